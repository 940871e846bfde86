"""What the author of a pass over tensor programs needs, in one place. See docs/analyses.md.

The built-in passes themselves are in the package `termir_rules`.
"""

from .ir.contents import holds
from .ir.translation import Translation, rebuilt, retype, with_signature_rebuilt
from .pipeline.module_pass import map_functions, module_pass
from .pipeline.options import names_option, require_option
from .pipeline.pipeline import Pipeline, Timing, parse_passes
from .pipeline.registry import (
    get_pass,
    pass_names,
    pass_options,
    pass_summary,
    register_pass,
)
from .pipeline.rules_file import list_rules, load_rules
from .sweep.answers import DROP, Alias, Define, Drop, Nested, Rebind, Result, Roots
from .sweep.driver import propagate
from .sweep.forms import (
    has_control_flow,
    is_atom,
    is_flat,
    is_straight,
    is_value,
    operands,
    with_operands,
)
from .sweep.law import TypeChangeError
from .sweep.site import Site
from .sweep.together import Several, several, together

__all__ = [
    "DROP",
    "Alias",
    "Define",
    "Drop",
    "Nested",
    "Pipeline",
    "Rebind",
    "Result",
    "Roots",
    "Several",
    "Site",
    "Timing",
    "Translation",
    "TypeChangeError",
    "get_pass",
    "has_control_flow",
    "holds",
    "is_atom",
    "is_flat",
    "is_straight",
    "is_value",
    "list_rules",
    "load_rules",
    "map_functions",
    "module_pass",
    "names_option",
    "operands",
    "parse_passes",
    "pass_names",
    "pass_options",
    "pass_summary",
    "propagate",
    "rebuilt",
    "register_pass",
    "require_option",
    "retype",
    "several",
    "together",
    "with_operands",
    "with_signature_rebuilt",
]
