"""`to_mixed_precision`: products take float16 operands, and results stay so while that is safe.

    exp(relu(matmul(x, w)))   ==>   exp(f32(relu(f16(matmul(f16(x), f16(w), out_dtype="float32")))))

It is a change of representation (see stored.py), in which a form is a dtype.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from termir import RuleSet, Strategy, TermirError, ops
from termir.ir import (
    Attrs,
    Block,
    Call,
    Constant,
    Expr,
    Function,
    Module,
    TensorType,
    TupleType,
    Type,
    Var,
    globals_used,
)
from termir.passes import map_functions, module_pass, names_option, operands
from termir.term import constructor

from .stored import (
    Form,
    Representation,
    Scope,
    Stored,
    compound_terms,
    in_normal_form,
    open_gemm,
    represented,
)

HALF, SINGLE = "float16", "float32"

_TO_HALF, _TO_SINGLE = Attrs.of(dtype=HALF), Attrs.of(dtype=SINGLE)
_new_call = constructor(Call)


def _cast(tensor: Expr, form: Form) -> Call:
    return _new_call(ops.astype, (tensor,), _TO_HALF if form else _TO_SINGLE)


@lru_cache(maxsize=1024)
def _is_single(ty: Type) -> bool:
    types = ty.fields if isinstance(ty, TupleType) else (ty,)
    return bool(types) and all(isinstance(t, TensorType) and t.dtype == SINGLE for t in types)


@lru_cache(maxsize=256)
def _summing_in(dtype: str, attrs: Attrs) -> Attrs:
    return Attrs.of(attrs, out_dtype=dtype)


def _fits(value: Expr) -> bool:
    """Whether it is a constant that neither overflows nor, as a lone epsilon would, vanishes."""
    if type(value) is not Constant:
        return False
    return _is_in_range(value) if value.data.ndim else _is_scalar_in_range(value)


def _is_in_range(value: Constant) -> bool:
    sizes, limits = np.abs(value.data[np.isfinite(value.data)]), np.finfo(np.float16)
    largest = float(sizes.max(initial=0))
    return largest == 0 or float(limits.tiny) <= largest <= float(limits.max)


_is_scalar_in_range = lru_cache(maxsize=256)(_is_in_range)


def _is_product(call: Call) -> bool:
    if call.op.precision != "accumulates" or not _is_single(call.ty):
        return False
    return all(_is_single(a.ty) and (type(a) is not Constant or _fits(a)) for a in call.args)


def _narrowed(call: Call, attrs: Attrs, scope: Scope) -> Call:
    """The call on its operands in half precision."""
    args = [scope.atom(scope.view(a, HALF if _is_single(a.ty) else None)) for a in call.args]
    return _new_call(call.op, tuple(args), attrs, call.ty_args)


def _following(call: Call, scope: Scope) -> tuple[Expr, Form] | None:
    """A call is in half precision if some operand is, and the others are constants that fit."""
    if call.op.precision != "follows" or scope.are_plain(call.args):
        return None
    if not _is_single(call.ty) or call.attrs.get("out_dtype"):
        return None
    tensors = [t for arg in call.args if _is_single(arg.ty) for t in scope.stored(arg).tensors()]
    plain = [tensor.value for tensor in tensors if tensor.form is None]
    if len(plain) == len(tensors) or not all(map(_fits, plain)):
        return None
    form = (HALF,) * len(call.ty.fields) if type(call.ty) is TupleType else HALF
    return _narrowed(call, call.attrs, scope), form


def _in_mixed_precision(function: Function, out_dtype: str, inputs: Sequence[Var]) -> Function:
    terms = compound_terms(function)
    products = {term for term in terms if type(term) is Call and _is_product(term)}
    in_single = {part for term in terms if term not in products for part in operands(term)}
    only_multiplied = {
        param: position
        for position, param in enumerate(function.params)
        if param not in in_single and param not in inputs
    }

    def call(var: Var, call: Call, scope: Scope) -> tuple[Expr, Form] | None:
        if call not in products:
            return _following(call, scope)
        product = _narrowed(call, _summing_in(out_dtype, call.attrs), scope)
        if out_dtype == HALF:
            return product, HALF
        if scope.escapes(var):
            return product, None
        return _cast(scope.atom(product, shares=False), HALF), HALF

    def prologue(block: Block) -> Iterator[Expr]:
        """Casts of parameters open the block, where `lift_transform_params` looks for them."""
        used = {arg for b in block.bindings if b.value in products for arg in operands(b.value)}
        for param in sorted(only_multiplied.keys() & used, key=only_multiplied.__getitem__):
            yield _cast(param, HALF)

    params = {p: Stored(p.replace(ty=p.ty.replace(dtype=HALF)), HALF, p.ty) for p in inputs}
    half = Representation(call, lambda stored, form: _cast(stored.value, form), prologue=prologue)
    return represented(function, half, terms, params) if products or params else function


def _is_input(param: Var) -> bool:
    return isinstance(param.ty, TensorType) and param.ty.dtype == SINGLE


def _inputs(module: Module, names: Sequence[str]) -> dict[str, list[Var]]:
    """The parameters of these names, in the functions that no other calls."""
    called = {name for _, function in module.functions() for name in globals_used(function)}
    found = {
        name: [p for p in function.params if p.name in names and _is_input(p)]
        for name, function in module.functions()
        if name not in called
    }
    for missing in sorted(set(names) - {p.name for params in found.values() for p in params}):
        raise TermirError(f"no entry function has a {SINGLE} parameter {missing!r}")
    return found


def to_mixed_precision(
    out_dtype: str = SINGLE, fp16_input_names: Sequence[str] | None = None
) -> Strategy:
    """Run matrix products and convolutions on float16 operands, summing in `out_dtype`."""
    if out_dtype not in (HALF, SINGLE):
        raise TermirError(f'out_dtype is "{HALF}" or "{SINGLE}", found {out_dtype!r}')
    names = names_option("fp16_input_names", fp16_input_names)

    def narrow_products(module: Module) -> Module:
        inputs = _inputs(module, names) if names else {}
        return map_functions(
            module, lambda name, f: _in_mixed_precision(f, out_dtype, inputs.get(name, ()))
        )

    return (
        in_normal_form(RuleSet(open_gemm), module_pass(narrow_products))
        .inexact()
        .changing_meaning()
    )
