"""The round trip through Relay text, as a check."""

from termir.formats.relay import dumps, parse
from termir.term import alpha_equal


def round_trip(module):
    """Assert that the module's text reads back as the module, and return the text."""
    text = dumps(module)
    back = parse(text)
    assert list(back) == list(module), text
    for name in module:
        assert alpha_equal(back[name], module[name]), text
    assert (back.attrs, back.global_infos) == (module.attrs, module.global_infos)
    assert dumps(back) == text
    return text
