"""The vocabulary of chosen tensor operators. Variables are square matrices, and one is a scalar."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from hashlib import blake2b
from pathlib import Path

import numpy as np

from termir import ops
from termir.eval import EvalError, compute
from termir.ir import (
    Call,
    Expr,
    Op,
    TensorType,
    TupleGetItem,
    TupleType,
    const,
    dtypes,
    var,
)
from termir.term import Term, TermirError
from termir.testing import Dice
from termir.testing.generate.arrays import Flavour, draw_array

from .guards import weakest
from .vocabulary import Draft, Equation, Job, Kernel, Operator, Tree, Values, Vocabulary

SIDE = 4
_SCALES = 0.3, -1, 3, -3
_FLAVOURS: tuple[Flavour, ...] = ("benign", "hostile", "corners", "spread", "hostile") * 3


class TensorVocabulary(Vocabulary):
    has_typed_constants = False

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        if not job.operators:
            raise TermirError("name the --operators to use, or a --language")
        if job.dtype not in ("bool", *[f"{k}{n}" for k in ("int", "float") for n in (32, 64)]):
            raise TermirError(f"the dtype is bool, int32, int64, float32 or float64: {job.dtype!r}")
        self.by_bits = job.exact or not dtypes.is_float(job.dtype)
        self.dtype = job.dtype if self.by_bits else "float64"
        shapes = {**dict.fromkeys("xyzwuv"[: job.variables], (SIDE, SIDE)), "s": ()}
        self.variables = {name: var(name, shape, job.dtype) for name, shape in shapes.items()}
        self.names = {"ops": ops}
        self.operators = list({each: None for text in job.operators for each in _operators(text)})
        self._kernels: dict[Hashable, Kernel | None] = {}
        dice, random = Dice(), np.random.default_rng(0)
        leaves: dict[str, tuple[Hashable, Values]] = {}
        for name, shape in shapes.items():
            if self.by_bits:
                arrays = [draw_array(dice, shape, self.dtype, flavour) for flavour in _FLAVOURS]
            else:  # in general position, with each sign and ever greater magnitudes
                arrays = [np.asarray(random.normal(size=shape) * scale) for scale in _SCALES]
                arrays = (
                    arrays if shape else [np.asarray(s * random.uniform(1, 2)) for s in _SCALES]
                )
            leaves[name] = TensorType(shape, self.dtype), tuple(arrays)
        for number in job.constants or ():
            array = const(number, self.dtype).data
            leaves[repr(number)] = TensorType((), self.dtype), (array,) * len(arrays)
        self.leaves = leaves

    def term(self, tree: Tree) -> Term:
        built: object = super().term(tree)
        return built if isinstance(built, Term) else const(built, self.job.dtype)

    def kernel(self, operator: Operator, sorts: tuple[Hashable, ...]) -> Kernel | None:
        if (operator, sorts) not in self._kernels:
            self._kernels[operator, sorts] = self._kernel(operator, sorts)
        return self._kernels[operator, sorts]

    def _kernel(self, operator: Operator, sorts: tuple[Hashable, ...]) -> Kernel | None:
        """A result has whole matrices for blocks, or the sorts would have no end."""
        types = [ty for ty in sorts if isinstance(ty, TensorType)]
        inputs = {f"a{n}": var(f"a{n}", ty.shape, ty.dtype) for n, ty in enumerate(types)}
        try:
            term = eval(
                operator.opening + ", ".join(inputs) + operator.closing, {"ops": ops, **inputs}
            )
        except TermirError:
            return None
        shape = term.ty.static_shape if isinstance(term.ty, TensorType) else None
        if shape is None or any(size != 1 and size % SIDE for size in shape):
            return None
        return Kernel(term.ty, partial(_applied, term))

    def fingerprint(self, values: Values) -> Hashable | None:
        if not values:
            return None
        array = np.array(values)
        if array.dtype.kind == "f":
            if not self.by_bits:
                array = (array.round(7) + 0.0).astype(np.float32)
            if not np.isfinite(array).any():
                return None
            array[np.isnan(array)] = np.nan
        return blake2b(array.tobytes(), digest_size=16).digest()

    def proved(self, equation: Equation) -> Draft | None:
        return weakest(self, equation)

    def preamble(self, output: Path) -> str:
        return "from termir import RuleSet, ops, rule, saturate, wildcards"


def _applied(term: Expr, *operands: Values) -> Values:
    call = term.value if isinstance(term, TupleGetItem) else term
    assert isinstance(call, Call)
    rows = zip(*operands)
    takes_a_list = isinstance(call.args[0].ty, TupleType)
    try:
        results = [compute(call, (row,) if takes_a_list else row) for row in rows]
    except EvalError:
        return ()
    return tuple(each[term.index] if isinstance(term, TupleGetItem) else each for each in results)


def _operators(text: str) -> Iterator[Operator]:
    """One for each axis of a matrix, unless that is given, and for each item of a tuple result."""
    op, given = _parsed(text)
    axes = [{}] if "axis" in given or "axis" not in op.attributes else [{"axis": 0}, {"axis": 1}]
    is_list = op.operand(0).sort == "Tensors"
    arity = 2 if is_list else sum(operand.required for operand in op.operands)
    opening, matrix = f"ops.{op.name}({'[' * is_list}", var("x", (SIDE, SIDE), "float32")
    for axis in axes:
        closing = (
            "]" * is_list + "".join(f", {k}={v!r}" for k, v in {**given, **axis}.items()) + ")"
        )
        result, cause = None, ""
        for dtype in ("bool", "int32", "float32"):
            operands = [matrix.replace(ty=TensorType((SIDE, SIDE), dtype))] * arity
            operands[0] = var("c", (SIDE, SIDE), "bool") if op is ops.where else operands[0]
            try:
                result = op(*([operands] if is_list else operands), **given, **axis)
            except TermirError as error:
                cause = error.message
        if result is None or result.effect:
            raise TermirError(f"cannot apply {text} to matrices: {cause or 'it is not pure'}")
        count = len(result.ty.fields) if isinstance(result.ty, TupleType) else None
        for item in [""] if count is None else [f"[{index}]" for index in range(count)]:
            yield Operator(op.name, arity, opening, closing + item, op.commutative)


def _parsed(text: str) -> tuple[Op, Mapping[str, object]]:
    """Only the literal values of attributes reach the rules file, and none of the text itself."""
    name, bracket, rest = (part.strip() for part in text.partition("("))
    op: object = ops
    for word in name.split("."):
        op = getattr(op, word, None)
    if not isinstance(op, Op) or op.name != name or not op.operands:
        raise TermirError(f"there is no operator {name!r} in termir.ops that takes tensors")
    try:
        call = ast.parse(f"f{bracket or '()'}{rest}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
            raise ValueError
        return op, {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    except (SyntaxError, ValueError):
        raise TermirError(f"expected an operator like concat(axis=0), found {text!r}") from None
