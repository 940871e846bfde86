"""Small modules with low-level functions."""

from textwrap import dedent, indent

import termir

VECTOR = 'R.Tensor((4,), "float32")'


def with_kernel(statement="out[i] = x[i] * T.float32(2)", main=None, preamble="pass"):
    """A module whose `main` calls a kernel that runs the statement for each element."""
    main = main or f"return R.call_tir(cls.kernel, (x,), out_ty={VECTOR})"
    return termir.parse(
        f"""
@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def kernel(x: T.Buffer((4,), "float32"), out: T.Buffer((4,), "float32")):
        {preamble}
        for i in range(4):
            {statement}

    @R.function
    def main(x: {VECTOR}):
        cls = Module
{indent(dedent(main), " " * 8)}
""",
        "tvmscript",
    )
