"""`to_mixed_precision`: products take float16 operands, and results stay so while that is safe.

exp(relu(matmul(x, w)))   ==>   exp(f32(relu(f16(matmul(f16(x), f16(w), out_dtype="float32")))))
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from termir import RuleSet, Strategy, TermirError, bottom_up, ops, rule, wildcards
from termir.ir import (
    Block,
    Call,
    Constant,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    Module,
    TensorType,
    TupleType,
    Var,
    VarBinding,
    globals_used,
)
from termir.passes import Define, Site, names_option
from termir.term import postorder, substitute

from .stored import Storage, fields, forms, leaves_block, marked

v, e, name = wildcards("v e name")

HALF, SINGLE = "float16", "float32"

PRECISIONS = Storage(lambda x, have, want, ty: ops.astype(x, dtype=want or ty.dtype), shares=True)


def _is_single(value: Expr) -> bool:
    types = value.ty.fields if type(value.ty) is TupleType else (value.ty,)
    return bool(types) and all(type(ty) is TensorType and ty.dtype == SINGLE for ty in types)


def _fits(value: Expr) -> bool:
    """Whether it is a constant that neither overflows nor, as a lone epsilon would, vanishes."""
    if type(value) is not Constant:
        return False
    sizes, limits = np.abs(value.data[np.isfinite(value.data)]), np.finfo(np.float16)
    largest = float(sizes.max(initial=0))
    return largest == 0 or float(limits.tiny) <= largest <= float(limits.max)


def _accumulates(e: Any) -> bool:
    return (
        type(e) is Call
        and e.op.precision == "accumulates"
        and all(map(_is_single, (e, *e.args)))
        and all(_fits(arg) for arg in e.args if type(arg) is Constant)
    )


def _follows(e: Any) -> bool:
    return type(e) is Call and e.op.precision == "follows" and _is_single(e)


@rule(VarBinding(v, e), when=_follows, exact=False)
def follow_precision(v: Var, e: Call, ctx: Site) -> Any:
    """A call is in half precision if some operand is, and the others are constants that fit."""
    reals = [arg for arg in e.args if _is_single(arg)]
    tensors = [x for arg in reals for x in (fields(arg) if type(arg.ty) is TupleType else [arg])]
    plain = [x for x in tensors if forms(x) == [None]]
    if len(plain) == len(tensors) or not all(map(_fits, plain)) or e.attrs.get("out_dtype"):
        return None
    args = [PRECISIONS.view(arg, HALF if _is_single(arg) else None) for arg in e.args]
    form = (HALF,) * len(e.ty.fields) if type(e.ty) is TupleType else HALF
    return PRECISIONS.keep(v, e.replace(args=tuple(args)), form, ctx)


def _only_multiplied(root: Expr) -> dict[Any, int]:
    """The position of each parameter that is never needed in single precision."""
    found = {param: i for i, param in enumerate(getattr(root, "params", ()))}
    for term in postorder(root):
        if term is not root and not _accumulates(term):
            for part in term.children():
                found.pop(part, None)
    return found


@rule(e.is_a(Block), exact=False)
def narrow_parameters(e: Block, ctx: Site) -> Block:
    """Their casts open the block, where `lift_transform_params` and a reader look for them."""
    position = ctx.fact(_only_multiplied)
    used = {arg for b in e.bindings if _accumulates(b.value) for arg in b.value.children()}
    params = sorted(used & position.keys(), key=position.__getitem__)
    kind = DataflowVar if type(e) is DataflowBlock else Var
    casts = [cast for p in params if (cast := ops.astype(p, dtype=HALF)) not in ctx.available]
    return type(e)((*[VarBinding(kind("lv", cast.ty), cast) for cast in casts], *e.bindings))


def _narrowing_inputs(names: Sequence[str]) -> RuleSet:
    @rule(Define(name, e.is_a(Function)), exact=False)
    def narrow_inputs(name: str, e: Function, ctx: Site) -> Function | None:
        for missing in sorted(set(names) - ctx.module_fact(_input_names)):
            raise TermirError(f"no entry function has a {SINGLE} parameter {missing!r}")
        if name not in ctx.module_fact(_entries):
            return None
        chosen = [param for param in e.params if param.name in names and _is_input(param)]
        new = {param: param.replace(ty=param.ty.replace(dtype=HALF)) for param in chosen}
        body = substitute(e.body, {old: marked(var, HALF, old.ty) for old, var in new.items()})
        return e.replace(params=tuple(new.get(param, param) for param in e.params), body=body)

    return bottom_up(narrow_inputs)


def _is_input(param: Var) -> bool:
    return type(param.ty) is TensorType and _is_single(param)


def _entries(module: Module) -> set[str]:
    """The functions that no other calls, whose signatures are free to change."""
    called = {name for _, function in module.functions() for name in globals_used(function)}
    return {name for name, _ in module.functions() if name not in called}


def _input_names(module: Module) -> set[str]:
    entries = _entries(module)
    functions = [function for name, function in module.functions() if name in entries]
    return {param.name for function in functions for param in function.params if _is_input(param)}


def to_mixed_precision(
    out_dtype: str = SINGLE, fp16_input_names: Sequence[str] | None = None
) -> Strategy:
    """Run matrix products and convolutions on float16 operands, summing in `out_dtype`."""
    if out_dtype not in (HALF, SINGLE):
        raise TermirError(f'out_dtype is "{HALF}" or "{SINGLE}", found {out_dtype!r}')
    names = names_option("fp16_input_names", fp16_input_names)

    @rule(VarBinding(v, e), when=_accumulates, exact=False)
    def narrow_product(v: Var, e: Call, ctx: Site) -> Any:
        args = [PRECISIONS.view(arg, HALF) for arg in e.args]
        call = e.op(*args, **{**e.attrs, "out_dtype": out_dtype})
        if out_dtype == HALF:
            return PRECISIONS.keep(v, call, HALF, ctx)
        if leaves_block(v, ctx):
            return PRECISIONS.keep(v, call, None, ctx)
        return PRECISIONS.keep(v, ops.astype(call, dtype=HALF), HALF, ctx)

    before = [_narrowing_inputs(names)] if names else []
    rules = narrow_parameters, narrow_product, follow_precision
    return PRECISIONS.strategy(*rules, before=before).changing_meaning()
