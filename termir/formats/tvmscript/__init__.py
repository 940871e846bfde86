"""TVMScript, the Python-like text of TVM's Relax. See docs/tvmscript.md."""

from .printer import dumps
from .reader import parse
from .vocabulary import virtual_devices

__all__ = [
    "dumps",
    "parse",
    "virtual_devices",
]
