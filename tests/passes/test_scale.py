"""Large and deep programs, at Python's default recursion limit."""

import pytest

import termir

N = 20_000

PROGRAMS = {
    "bindings": "".join(f"let %x = %x + {i % 2};" for i in range(N)) + "%x",
    "depth": "negative(" * N + "%x" + ")" * N,
    "doubling": "%0 = %x;" + "".join(f"%{i + 1} = %{i} + %{i};" for i in range(N)) + f"%{N}",
    "nested_blocks": "let %y = (" * (N // 4) + "%x" + "); %y + 1" * (N // 4),
    "nested_branches": "if (%x == 0) { 0 } else {" * (N // 4) + "%x" + "}" * (N // 4),
    "nested_calls": "(fn (%x: int32) {" * (N // 10) + "%x" + "})(%x + 1)" * (N // 10),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_parse_check_rewrite_print_and_run(name):
    module = termir.parse(f"def @main(%x: int32) {{ {PROGRAMS[name]} }}")
    result = termir.Pipeline("defunctionalize,canonicalize", check=True)(module)
    assert termir.run(termir.parse(termir.dumps(result)), 3) == termir.run(module, 3)
