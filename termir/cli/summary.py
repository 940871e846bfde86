"""The table of `opt --summary`: the operators and the bytes of a program, before and after."""

from __future__ import annotations

from collections import Counter
from os.path import getsize
from typing import NamedTuple

from termir import formats
from termir.analysis import count_ops
from termir.ir import Constant, Module
from termir.term import find_all


class Census(NamedTuple):
    operators: Counter[str]
    bytes: int


def census(subject: Module | str) -> Census:
    """Of a module's calls and constants, or of the nodes and files of an ONNX model."""
    if isinstance(subject, str):
        files = (subject, *formats.onnx.data_files(subject))
        return Census(formats.onnx.count_nodes(subject), sum(map(getsize, files)))
    constants = {c for _, function in subject.functions() for c in find_all(function, Constant)}
    return Census(count_ops(subject), sum(len(constant.raw) for constant in constants))


def summary(before: Census, after: Census) -> str:
    old, new = before.operators, after.operators
    counts = [(name, old[name], new[name]) for name in sorted(old | new)]
    counts += [("total", old.total(), new.total()), ("bytes", before.bytes, after.bytes)]
    rows = [("", "before", "after", "change")]
    rows += [(name, f"{a:,}", f"{b:,}", f"{b - a:+,}" if a != b else "") for name, a, b in counts]
    first, *others = [max(map(len, column)) for column in zip(*rows)]
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows
    ]
    return "\n".join(map(str.rstrip, lines))
