"""TVMScript, the Python-like text of TVM's Relax. See docs/formats.md."""

from .printer import dumps, dumps_apart
from .reader import parse
from .statements import member_names
from .vocabulary import virtual_devices

__all__ = [
    "dumps",
    "dumps_apart",
    "member_names",
    "parse",
    "virtual_devices",
]
