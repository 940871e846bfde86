"""Low-level functions are run, folded and differentiated; whole modules are compiled."""

import numpy as np
import pytest

import termir
from termir import Pipeline, TermirError
from termir.cli import main
from termir.eval import ArgumentError, EvalError
from termir.ir import Constant
from termir.testing import Tolerance, difference
from tests.support.lowered import VECTOR, with_kernel

tvm = pytest.importorskip("tvm")
bridge = pytest.importorskip("termir.formats.tvm")

X = np.float32([1, 2, 3, 4])
CONSTANT = 'R.const([1, 2, 3, 4], "float32")'


def script(params, *lines, pure=True):
    body = "".join(f"\n    {line}" for line in lines)
    return termir.parse(f"@R.function(pure={pure})\ndef main({params}):{body}", "tvmscript")


def lowered(module):
    return termir.get_pass("tvm.LegalizeOps")(module)


def test_a_kernel_is_compiled_once(monkeypatch):
    assert termir.run(with_kernel(), X).tolist() == [2, 4, 6, 8]
    monkeypatch.setattr(tvm, "compile", None)
    assert termir.run(with_kernel(), X[::-1]).tolist() == [8, 6, 4, 2]


def test_a_given_implementation_comes_first():
    externs = {"kernel": lambda x, out: np.negative(x, out=out)}
    assert termir.run(with_kernel(), X, externs=externs).tolist() == [-1, -2, -3, -4]


def test_values_are_never_overwritten():
    call = f"R.call_tir_inplace(cls.kernel, (x, x), inplace_indices=[1], out_ty={VECTOR})"
    given = X.copy()
    assert termir.run(with_kernel(main=f"return {call} + x"), given).tolist() == [3, 6, 9, 12]
    assert termir.run(with_kernel("x[i] = -x[i]; out[i] = x[i]"), given).tolist() == list(-X)
    assert (given == X).all()


def test_kernels_call_each_other_and_take_sizes():
    module = termir.parse(
        """
@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def square(data: T.handle("int64"), i: T.int64):
        out = T.decl_buffer((i + 1,), "int64", data=data)
        out[i] = i * i

    @T.prim_func(s_tir=True)
    def fill(a: T.handle, b: T.handle):
        n = T.int64()
        x = T.match_buffer(a, (n,), "float32")
        out = T.match_buffer(b, (n,), "int64")
        for i in range(n):
            Module.square(out.data, i)

    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        return R.call_tir(Module.fill, (x,), out_ty=R.Tensor((n,), "int64"))
""",
        "tvmscript",
    )
    assert termir.run(module, X).tolist() == [0, 1, 4, 9]


def test_what_would_crash_the_process_is_an_error():
    params = 'x: R.Tensor((2,), "int32"), i: R.Tensor((2,), "int32")'
    take = lowered(script(params, "return R.take(x, i, axis=0)"))
    with pytest.raises(EvalError, match=r"@take failed: the index 2147483647 is out of range"):
        termir.run(take, [5, 6], [1, 2**31 - 1])
    for op in ("divide", "floor_divide", "mod", "floor_mod"):
        module, edges = script(params, f"return R.{op}(x, i)"), ([-(2**31), -7], [-1, 2])
        assert (termir.run(lowered(module), *edges) == termir.run(module, *edges)).all()
        with pytest.raises(EvalError, match="divided by zero"):
            termir.run(lowered(module), [1, 1], [1, 0])


def test_lowering_keeps_effects_and_operators_of_the_runtime():
    module = script(
        f"x: {VECTOR}",
        'R.print(x, format="x is {}")',
        'R.assert_op(R.sum(x) > R.const(0, "float32"), format="negative")',
        "return R.unique(x * x), R.nonzero(x), R.shape_to_tensor(R.shape([2, 3]))",
        pure=False,
    )
    traces = [], []
    results = [termir.run(m, X, trace=t) for m, t in zip((module, lowered(module)), traces)]
    assert difference(*results) is None
    assert [[event.kind for event in trace] for trace in traces] == [["print"], ["print"]]
    with pytest.raises(EvalError, match="negative"):
        termir.run(lowered(module), -X)


def test_folding_runs_a_kernel_only_when_asked():
    once = f"R.call_tir(cls.kernel, ({CONSTANT},), out_ty={VECTOR})"
    module = with_kernel(main=f"return R.call_tir(cls.kernel, ({once},), out_ty={VECTOR})")
    assert termir.get_pass("fold_constant")(module) is module
    body = termir.get_pass("fold_constant", low_level=True)(module)["main"].body
    assert isinstance(body, Constant)
    assert body.data.tolist() == [4, 8, 12, 16]
    failing = with_kernel("assert x[i] < 0, 'positive'", main=f"return {once}")
    assert termir.get_pass("fold_constant", low_level=True)(failing) is failing


def with_derivative(name, options=""):
    call = f'R.call_tir_with_grad(cls.kernel, (x,), {VECTOR}, te_grad_name="{name}"{options})'
    return with_kernel("out[i] = x[i] * x[i]", main=f"y = {call}\nreturn R.sum(y * x)")


def slope(module):
    module = termir.get_pass("gradient")(module)
    termir.check(module)
    value, (gradient,) = termir.run(module, X, entry="main_adjoint")
    assert value == 100
    assert difference((value, (gradient,)), bridge.compile(module, "main_adjoint")(X)) is None
    return gradient.tolist()


@pytest.mark.parametrize(
    "derivative",
    [
        f"@R.function\ndef twice(g: {VECTOR}, x: {VECTOR}):\n    return g * (x + x)",
        """
@T.prim_func(s_tir=True)
def twice(g: T.Buffer((4,), "float32"), x: T.Buffer((4,), "float32"), dx: T.Buffer((4,), "float32")):
    for i in range(4):
        dx[i] = g[i] * (x[i] + x[i])
""",  # noqa: E501
    ],
)
def test_a_derivative_in_the_module(derivative):
    function = termir.parse(derivative, "tvmscript")["twice"]
    assert slope(with_derivative("twice").add("twice", function)) == list(3 * X * X)


def test_a_derivative_that_is_registered_with_tvm():
    from tvm.relax.training.utils import register_te_gradient

    @register_te_gradient("termir_test_scaled")
    def _(grad, x, k):
        return tvm.te.compute(x.shape, lambda i: grad[i] * x[i] * k)

    module = with_derivative("termir_test_scaled", ', te_grad_kwargs={"k": T.float32(2)}')
    assert slope(module) == list(3 * X * X)
    with pytest.raises(TermirError, match="define its derivative as the function @absent"):
        slope(with_derivative("absent"))


def test_a_compiled_module_takes_and_gives_the_evaluators_values():
    module = script(
        'x: R.Tensor(("n",), "int32"), pair: R.Tuple(R.Shape(["m"]), R.Tensor((), "int32"))',
        "return R.power(R.take(x, pair[1], axis=0), x), (R.shape([n + m]), R.tuple())",
    )
    compiled, args = bridge.compile(module), ([2, -1, 3], ((5,), -1))
    assert difference(termir.run(module, *args), compiled(*args), Tolerance()) is None
    with pytest.raises(ArgumentError):
        compiled(X, args[1])


def test_the_commands_take_lowered_modules(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    termir.save(script(f"x: {VECTOR}", "return R.nn.relu(-(-x)) + x"), "in.py")
    termir.save(with_kernel(), "other.py")
    assert main(["opt", "in.py", "-p", "simplify,tvm.LegalizeOps", "-o", "low.py"]) == 0
    for backend in ("numpy", "tvm"):
        assert main(["run", "low.py", "[1, -2, 3, 4]", "--backend", backend]) == 0
        assert capsys.readouterr().out == "[ 2., -2.,  6.,  8.]\n"
    assert main(["equal", "--by-running", "low.py", "other.py"]) == 1
    termir.save(Pipeline("tvm.LegalizeOps")(script(f"x: {VECTOR}", "return x + x")), "sum.py")
    assert main(["equal", "--by-running", "sum.py", "other.py"]) == 0
    assert main(["run", "low.py", "[1, 2, 3, 4]", "--backend", "tvm", "--trace"]) == 2
