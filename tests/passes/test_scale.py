"""Large and deep programs, at Python's default recursion limit."""

import pytest

import termir
from tests.support.outside import slow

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
@slow
def test_parse_check_rewrite_print_and_run(name):
    module = termir.parse(f"def @main(%x: int32) {{ {PROGRAMS[name]} }}")
    result = termir.Pipeline("defunctionalize,canonicalize", check=True)(module)
    assert termir.run(termir.parse(termir.dumps(result)), 3) == termir.run(module, 3)


@pytest.mark.parametrize("name", ["canonicalize", "simplify", "normalize", "defunctionalize"])
@pytest.mark.parametrize(
    "step",
    [
        "if (%x > {n}) {{ let %a = %x * 1; %{n} + %a }} else {{ let %b = %x + 1; %{n} - %b }}",
        "match (%o) {{ Some(%a) => %{n} + %a * 1, None => {{ let %b = %x + 1; %{n} - %b }} }}",
    ],
)
def test_branches_that_share_a_branch(name, step):
    steps = "".join(f"%{n + 1} = {step.format(n=n)};" for n in range(40))
    module = termir.parse(f"def @main(%x: int32, %o: Option[int32]) {{ %0 = %x; {steps} %40 }}")
    result = termir.Pipeline(name, check=True)(module)
    args = 20, termir.Data("Some", (2,))
    assert termir.run(result, *args) == termir.run(module, *args)
