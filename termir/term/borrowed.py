"""Bytes that a term holds without copying them."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    _Bytes = bytes
else:
    _Bytes = object


class Borrowed(_Bytes):
    """Another object's memory, which reads as `bytes` do. Make one with `borrow`.

    Its owner may yet write to it, so it is interned by identity: no other term shares it because
    the two happen to hold the same bytes now. It compares, and is stored, by its content.
    """

    owner: object

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, (bytes, Borrowed)) and self[:] == other[:])

    def __reduce__(self) -> tuple[Callable[[bytes], bytes], tuple[bytes]]:
        return bytes, (self[:],)


@cache
def _of_length(length: int) -> type[ctypes.Array[ctypes.c_char]]:
    return type("Borrowed", (Borrowed, ctypes.c_char * length), {})


def borrow(owner: object, address: int, length: int) -> Borrowed:
    """The bytes at an address, which stay there for as long as `owner` lives."""
    view = _of_length(length).from_address(address)
    assert isinstance(view, Borrowed)
    view.owner = owner
    return view
