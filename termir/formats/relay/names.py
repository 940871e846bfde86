"""Variables as TVM's importers name them, which its printer writes without quotes.

`%input.1`, `%onnx::Conv_497` and `%v/conv1/weights:0` are not made of tokens. Such a name is
learned where it is bound, as in `%input.1: Tensor[...]`, and is one token wherever it then stands.
"""

from __future__ import annotations

import re
from collections.abc import Callable

_PART = r'[^\s,(){}%"=]'
_ODD = rf'%[^\W\d]\w*+[^\w\s,(){{}}%"=]{_PART}*?'
_BOUND = re.compile(rf"{_ODD}(?=:\s| {{virtual_device)|%(?<=let %){_ODD[1:]}(?= +=\s)")
_USED = re.compile(rf"%{_PART}++")


def masked(code: str, is_token: Callable[[str], object]) -> tuple[str, dict[int, str]]:
    """The code with a plain name of the same length for each odd one, and those by offset."""
    names = {name for name in _BOUND.findall(code) if not is_token(name[1:])}
    lengths = sorted({len(name) for name in names}, reverse=True)
    found: dict[int, str] = {}

    def mask(run: re.Match[str]) -> str:
        for length in lengths:
            name, rest = run[0][:length], run[0][length:]
            if name in names and not rest[:1].isalnum() and rest[:1] != "_":
                found[run.start()] = name
                return "%".ljust(len(name), "_") + rest
        return run[0]

    return _USED.sub(mask, code) if names else code, found
