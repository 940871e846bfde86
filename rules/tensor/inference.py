"""`decompose_ops_for_inference`: composite operators are spelt out as inference computes them.

batch_norm(x, g, b, mean, var)   ==>   ((x - mean) / sqrt(var + epsilon) * g + b, mean, var)
"""

from __future__ import annotations

from termir import RuleSet, Strategy, ops, rule, wildcards
from termir.ir import (
    Attrs,
    BlockBuilder,
    Call,
    Expr,
    ExternFunc,
    Module,
    ShapeExpr,
    ShapeType,
    SizeVar,
    Tuple,
    UnsupportedError,
    const,
)
from termir.passes import Site, require_option
from termir.rewrite import staged

x, gamma, beta, mean, var, attrs, call = wildcards("x gamma beta mean var attrs call")


@rule(ops.nn.batch_norm(x, gamma, beta, mean, var, training=True, attrs=attrs).named(call))
def stop_training(call: Call, attrs: Attrs) -> Expr:
    """It changes the meaning on purpose: the moving statistics replace those of the batch."""
    return call.replace(attrs=Attrs.of(attrs, training=False))


@rule(ops.nn.batch_norm(x, gamma, beta, mean, var, training=False, attrs=attrs), exact=False)
def decompose_batch_norm(
    x: Expr, gamma: Expr, beta: Expr, mean: Expr, var: Expr, attrs: Attrs
) -> Expr:
    rank, dtype = x.ty.ndim, x.ty.dtype
    if rank is None or dtype is None:
        raise UnsupportedError("nn.batch_norm: decomposing it needs the rank and dtype of its data")
    others = [axis for axis in range(rank) if axis != attrs["axis"] % rank]
    wide = "float32" if dtype in ("float16", "bfloat16") else dtype  # or epsilon might be 0

    def cast(values: Expr, to: str) -> Expr:
        return values if wide == dtype else ops.astype(values, dtype=to)

    def along(values: Expr) -> Expr:
        return cast(ops.expand_dims(values, axis=others) if others else values, wide)

    result = (cast(x, wide) - along(mean)) / ops.sqrt(along(var) + const(attrs["epsilon"], wide))
    result = result * along(gamma) if attrs["scale"] else result
    return Tuple((cast(result + along(beta) if attrs["center"] else result, dtype), mean, var))


@rule(ops.tensor_to_shape(x))
def decompose_tensor_to_shape(x: Expr) -> Expr:
    """The runtime reads the tensor, and a cast gives each size a name."""
    unknown = ops.tensor_to_shape(x).ty
    if unknown.ndim is None:
        raise UnsupportedError("tensor_to_shape: decomposing it needs the length of its operand")
    sizes = tuple(SizeVar("x") for _ in range(unknown.ndim))
    read = ops.call_pure_packed(ExternFunc("vm.builtin.tensor_to_shape"), x, ty_args=unknown)
    builder = BlockBuilder()
    builder.match_cast(builder.emit(read), ShapeType(sizes))
    return builder.finish(ShapeExpr(sizes))


DECOMPOSITIONS = RuleSet(stop_training, decompose_batch_norm, decompose_tensor_to_shape)


def decompose_ops_for_inference(func_name: str | None = None) -> Strategy:
    """Spell out `batch_norm` with its moving statistics, and `tensor_to_shape`."""
    require_option("func_name", func_name, str | None, "the name of a function")
    if func_name is None:
        return DECOMPOSITIONS.changing_meaning()

    def is_chosen(ctx: Site) -> bool:
        return ctx.name == func_name

    chosen = RuleSet(
        *[rule(r.name, r.lhs, r.rhs, when=is_chosen, exact=r.exact) for r in DECOMPOSITIONS]
    )

    def plan(module: Module) -> RuleSet:
        module.global_var(func_name)  # an unknown name is an error
        return chosen

    return staged(plan, chosen).changing_meaning()
