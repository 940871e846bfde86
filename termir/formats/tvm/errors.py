"""TVM's exceptions as termir's errors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from termir.ir import UnsupportedError
from termir.term import TermirError

_MAX_LENGTH = 600
_FAILED_CHECK = re.compile(r"^(?:\w*Error: )?Check failed: .*? (?:is false|vs\. .*?\)) ?: (?=\S)")
"""The C++ condition with which a message begins. The words that follow it are the cause."""


class TVMError(UnsupportedError):
    """TVM refused a program, or failed on it. Its own exception is the `__cause__`."""


def cause_of(error: Exception) -> str:
    """What an exception from TVM says, on one line."""
    text = _FAILED_CHECK.sub("", " ".join(str(error).split())) or type(error).__name__
    return text if len(text) <= _MAX_LENGTH else text[:_MAX_LENGTH] + "..."


@contextmanager
def reported_as(failure: str, kind: type[TermirError] = TVMError) -> Iterator[None]:
    """TVM raises exceptions of a dozen classes, Python's own among them."""
    try:
        yield
    except TermirError:
        raise
    except Exception as error:
        raise kind(f"{failure}: {cause_of(error)}") from error
