"""`bind_params` and `bind_symbolic_vars`: a parameter, or a size, gets its value now.

def @main(%x: Tensor[(m, n)], %w: Tensor[(n,)]) { %x * %w }    with w = [1, 2]
    ==>   def @main(%x: Tensor[(m, 2)]) { %x * [1, 2] }
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from termir import Module, Strategy, TermirError, bottom_up, const, rule, wildcards
from termir.ir import (
    Expr,
    Function,
    MatchCast,
    PrimType,
    PrimValue,
    ShapeExpr,
    ShapeType,
    SizeExpr,
    SizeVar,
    TensorType,
    Tuple,
    TupleType,
    Type,
    TypeCheckError,
    Var,
    as_expr,
    bind_sizes,
    conflicts,
    dtypes,
    sizes_bound_by,
)
from termir.passes import Define, propagate
from termir.rewrite import sequence, staged
from termir.term import bound_vars, brief, free_vars, postorder, substitute

from .bundle import has_weights
from .signatures import Variables, function_named, redefining, split_params

name, f, v, x, sizes = wildcards("name f v x sizes")


def literal(value: Any, ty: Type) -> Expr:
    """A Python value as a literal. Numbers and lists take their sort and dtype from `ty`."""
    if isinstance(value, Expr):
        return value
    is_sequence = isinstance(value, (tuple, list))
    if type(ty) is TupleType and is_sequence and len(value) == len(ty.fields):
        return Tuple(tuple(map(literal, value, ty.fields)))
    if type(ty) is ShapeType and is_sequence and all(map(_is_size, value)):
        return ShapeExpr(tuple(value))
    if type(ty) is PrimType and isinstance(value, (int, float, np.number)):
        return PrimValue(_exactly(value, ty.dtype).data.item(), ty.dtype)
    if isinstance(value, (np.ndarray, np.generic)):
        return const(value)
    if hasattr(value, "__dlpack__"):  # a tensor of TVM's, or of another framework
        return const(np.from_dlpack(value))
    return _exactly(value, ty.dtype) if type(ty) is TensorType else as_expr(value)


def _exactly(value: Any, dtype: str | None) -> Any:
    """Floats may round, but 1.5 is no integer."""
    made = const(value, dtype)
    if value is None or not (dtypes.is_float(made.ty.dtype) or np.array_equal(made.data, value)):
        raise TypeCheckError(f"{brief(value)} is not a value of dtype {dtype}")
    return made


def _is_size(value: Any) -> bool:
    return isinstance(value, (int, np.integer)) and type(value) is not bool and bool(value >= 0)


def bound(function: Function, values: Mapping[Var, Expr]) -> Function:
    """The function without these parameters, and without the sizes that their values tell."""
    told = bind_sizes(set(function.sizes), [(param.ty, v.ty) for param, v in values.items()])
    known: dict[Any, Any] = {size: n for size, n in told.items() if n is not None} | dict(values)
    for param, value in values.items():
        expected = substitute(param.ty, {v: known[v] for v in free_vars(param.ty) if v in known})
        if conflicts(value.ty, expected):
            raise TypeCheckError(f"{param.name} is a {expected}, but its value is a {value.ty}")
        for free in free_vars(value):
            raise TermirError(f"the value of {param.name} has the free variable {free.name}")
    params = tuple(param for param in function.params if param not in values)
    rest = tuple(size for size in function.sizes if size not in known)
    if has_weights(function):
        inputs = split_params(function)[0]
        function = function.with_attrs(num_input=sum(param not in values for param in inputs))
    return propagate(function.replace(params=params, sizes=rest), known)  # type: ignore[no-any-return]


def bind_params(func_name: str = "main", params: Mapping[Any, Any] | None = None) -> Strategy:
    """Replace parameters of a function, given by name or as variables, with constants."""
    given = _table({} if params is None else params, "params")

    def bind(name: str, function: Function) -> Function:
        variables = Variables(function.params, name)
        values: dict[Var, Expr] = {}
        for key, value in given.items():
            param = variables.find(key, "parameter")
            if param in values:
                raise TermirError(f"the parameter {param.name} is given two values")
            values[param] = literal(value, param.ty)
        return bound(function, values)

    def checked(module: Module) -> Strategy:
        function_named(module, func_name)
        return redefining("bind_params", [func_name] if given else [], bind)

    return (
        staged(checked, redefining("bind_params", [], bind))
        .described("bind_params")
        .changing_meaning()
    )


def _table(option: Any, name: str) -> dict[Any, Any]:
    if not isinstance(option, Mapping):
        raise TermirError(f"{name} maps names to values, found {brief(option)}")
    return dict(option)


def with_sizes(function: Function, known: Mapping[Any, Any]) -> Function:
    """The function with these sizes replaced. A cast that bound one now checks it."""

    @rule(MatchCast(v, x, sizes))
    def check_known_size(v: Var, x: Expr, sizes: tuple[SizeVar, ...]) -> MatchCast | None:
        rest = tuple(size for size in sizes if size not in known)
        return None if rest == sizes else MatchCast(v, x, rest)

    if not known.keys() <= set(function.sizes):
        function = bottom_up(check_known_size, keep_orphans=True)(function)
    rest = [size for size in function.sizes if size not in known]
    new = [size for n in known.values() if isinstance(n, SizeExpr) for size in free_vars(n)]
    return propagate(function.replace(sizes=tuple(dict.fromkeys(rest + new))), known)  # type: ignore[no-any-return]


def _own_sizes(function: Function) -> list[SizeVar]:
    """Those that its parameters and casts bind. Its inner functions' are chosen at each call."""
    binders = [term for term in postorder(function.body) if type(term) in (Function, MatchCast)]
    theirs = {size for term in binders if type(term) is Function for size in bound_vars(term)}
    casts = [size for term in binders if type(term) is MatchCast for size in term.sizes]
    return [*function.sizes, *(size for size in casts if size not in theirs)]


def bind_symbolic_vars(binding_map: Mapping[Any, Any], func_name: str | None = None) -> Strategy:
    """Replace symbolic sizes, given by name, with numbers: in one function, or in all."""
    given = _table(binding_map, "binding_map")
    for key, value in given.items():
        if not (_is_size(value) or isinstance(value, SizeExpr)):
            raise TermirError(f"the size {key} must be a whole number, found {brief(value)}")
    given = {key: n if isinstance(n, SizeExpr) else int(n) for key, n in given.items()}

    def require_sizes(module: Module) -> Module:
        names = [name for name, _ in module.functions()] if func_name is None else [func_name]
        found = [size for name in names for size in _own_sizes(function_named(module, name))]
        keys = {*found, *(size.name for size in found)}
        for key in (key for key in given if key not in keys):
            where = "the module" if func_name is None else f"@{func_name}"
            known = ", ".join(dict.fromkeys(size.name for size in found)) or "none"
            raise TermirError(f"{where} has no symbolic size {key!r}; it has: {known}")
        return module

    @rule(Define(name, f.is_a(Function)))
    def bind_size(name: str, f: Function) -> Function | None:
        values = {size: given.get(size, given.get(size.name)) for size in _own_sizes(f)}
        known = {size: value for size, value in values.items() if value is not None}
        if not known or func_name not in (None, name):
            return None
        try:
            result = with_sizes(f, known)
            told = sizes_bound_by(param.ty for param in result.params)
            for size in (size for size in result.sizes if size not in told):
                raise TermirError(f"no parameter would give {size.name} a value")
        except TermirError as error:
            raise TypeCheckError(f"@{name} cannot have these sizes: {error.message}") from None
        return result

    return (
        sequence(require_sizes, bottom_up(bind_size))
        .described("bind_symbolic_vars")
        .changing_meaning()
    )
