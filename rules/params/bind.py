"""`bind_params` and `bind_symbolic_vars`: a parameter, or a size, gets its value now.

def @main(%x: Tensor[(m, n)], %w: Tensor[(n,)]) { %x * %w }    with w = [1, 2]
    ==>   def @main(%x: Tensor[(m, 2)]) { %x * [1, 2] }
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from termir import Module, Strategy, TermirError, bottom_up, const, rule, wildcards
from termir.ir import (
    Attrs,
    Constant,
    Expr,
    Function,
    GlobalVar,
    MatchCast,
    PrimType,
    PrimValue,
    ShapeExpr,
    ShapeType,
    Size,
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
from termir.passes import holds, map_functions, module_pass, propagate
from termir.term import Variable, bound_vars, brief, find_all, free_vars, substitute

from .signatures import Variables, function_named, redefined, split_params

v, x, sizes = wildcards("v x sizes")


def literal(value: object, ty: Type) -> Expr:
    """A Python value as a literal. Numbers and lists take their sort and dtype from `ty`."""
    match value, ty:
        case Expr(), _:
            return value
        case tuple() | list(), TupleType() if len(value) == len(ty.fields):
            return Tuple(tuple(map(literal, value, ty.fields)))
        case tuple() | list(), ShapeType() if all(map(_is_size, value)):
            return ShapeExpr(tuple(value))
        case int() | float() | np.number(), PrimType():
            return PrimValue(_exactly(value, ty.dtype).data.item(), ty.dtype)
        case np.ndarray() | np.generic(), _:
            return const(value)
    if hasattr(value, "__dlpack__"):  # a tensor of TVM's, or of another framework
        return const(np.from_dlpack(value))
    return _exactly(value, ty.dtype) if isinstance(ty, TensorType) else as_expr(value)


def _exactly(value: object, dtype: str | None) -> Constant:
    """Floats may round, but 1.5 is no integer."""
    made = const(value, dtype)
    if value is None or not (
        dtypes.is_float(made.ty.dtype) or np.array_equal(made.data, np.asarray(value))
    ):
        raise TypeCheckError(f"{brief(value)} is not a value of dtype {dtype}")
    return made


def _is_size(value: object) -> bool:
    return isinstance(value, (int, np.integer)) and type(value) is not bool and bool(value >= 0)


def bound(function: Function, values: Mapping[Var, Expr]) -> Function:
    """The function without these parameters, and without the sizes that their values tell."""
    pairs = [(param.ty, value.ty) for param, value in values.items() if param.ty.is_open]
    told = bind_sizes(set(function.sizes), pairs)
    known: dict[Variable, Size | Expr] = {size: n for size, n in told.items() if n is not None}
    known.update(values.items())
    for param, value in values.items():
        expected = param.ty
        if expected.is_open:
            expected = substitute(
                expected, {v: known[v] for v in free_vars(expected) if v in known}
            )
        if conflicts(value.ty, expected):
            raise TypeCheckError(f"{param.name} is a {expected}, but its value is a {value.ty}")
        for free in () if type(value) is Constant else free_vars(value):
            raise TermirError(f"the value of {param.name} has the free variable {free.name}")
    params = tuple(param for param in function.params if param not in values)
    rest = tuple(size for size in function.sizes if size not in known)
    attrs = function.attrs
    if "num_input" in attrs:
        attrs = Attrs.of(attrs, num_input=sum(p not in values for p in split_params(function)[0]))
    return propagate(function.replace(params=params, attrs=attrs, sizes=rest), known)


def bind_params(
    func_name: str = "main", params: Mapping[str, object] | Mapping[Var, object] | None = None
) -> Strategy:
    """Replace parameters of a function, given by name or as variables, with constants."""
    entries = _entries({} if params is None else params, "params")
    given = [(key, const(v) if isinstance(v, np.ndarray) else v) for key, v in entries]

    def bind(function: Function) -> Function:
        variables = Variables(function.params, func_name)
        values: dict[Var, Expr] = {}
        for key, value in given:
            param = variables.find(key, "parameter")
            if param in values:
                raise TermirError(f"the parameter {param.name} is given two values")
            values[param] = literal(value, param.ty)
        return bound(function, values)

    def bind_values(module: Module) -> Module:
        function_named(module, func_name)
        return redefined(module, [func_name], bind) if given else module

    return module_pass(bind_values).changing_meaning()


def _entries(option: object, name: str) -> list[tuple[object, object]]:
    if not isinstance(option, Mapping):
        raise TermirError(f"{name} maps names to values, found {brief(option)}")
    return list(option.items())


def with_sizes(function: Function, known: Mapping[SizeVar, Size]) -> Function:
    """The function with these sizes replaced. A cast that bound one now checks it."""

    def check_known_size(v: Var, x: Expr, sizes: tuple[SizeVar, ...]) -> MatchCast | None:
        rest = tuple(size for size in sizes if size not in known)
        return None if rest == sizes else MatchCast(v, x, rest)

    if not known.keys() <= set(function.sizes):
        checking = rule(MatchCast(v, x, sizes))(check_known_size)
        function = bottom_up(checking, keep_orphans=True)(function)
    rest = [size for size in function.sizes if size not in known]
    new = [size for n in known.values() if isinstance(n, SizeExpr) for size in free_vars(n)]
    return propagate(function.replace(sizes=tuple(dict.fromkeys(rest + new))), known)


def _own_sizes(function: Function) -> list[SizeVar]:
    """Those that its parameters and casts bind. Its inner functions' are chosen at each call."""
    if not holds(function, MatchCast):
        return list(function.sizes)
    theirs = {size for inner in find_all(function.body, Function) for size in bound_vars(inner)}
    casts = [size for cast in find_all(function.body, MatchCast) for size in cast.sizes]
    return [*function.sizes, *(size for size in casts if size not in theirs)]


def _size(key: object, value: object) -> Size:
    if isinstance(value, (int, np.integer)) and _is_size(value):
        return int(value)
    if not isinstance(value, SizeExpr):
        raise TermirError(f"the size {key} must be a whole number, found {brief(value)}")
    return value


def bind_symbolic_vars(
    binding_map: Mapping[str, Size] | Mapping[SizeVar, Size], func_name: str | None = None
) -> Strategy:
    """Replace symbolic sizes, given by name, with numbers: in one function, or in all."""
    given = {key: _size(key, value) for key, value in _entries(binding_map, "binding_map")}

    def bind(function: Function, sizes: list[SizeVar]) -> Function:
        values = {size: given.get(size, given.get(size.name)) for size in sizes}
        known = {size: value for size, value in values.items() if value is not None}
        if not known:
            return function
        try:
            result = with_sizes(function, known)
            told = sizes_bound_by(param.ty for param in result.params)
            for size in (size for size in result.sizes if size not in told):
                raise TermirError(f"no parameter would give {size.name} a value")
        except TermirError as error:
            raise TypeCheckError(f"it cannot have these sizes: {error.message}") from None
        return result

    def replace_sizes(module: Module) -> Module:
        names = [name for name, _ in module.functions()] if func_name is None else [func_name]
        own = {name: _own_sizes(function_named(module, name)) for name in names}
        found = [size for sizes in own.values() for size in sizes]
        keys = {*found, *(size.name for size in found)}
        for key in (key for key in given if key not in keys):
            where = "the module" if func_name is None else f"@{func_name}"
            known = ", ".join(dict.fromkeys(size.name for size in found)) or "none"
            raise TermirError(f"{where} has no symbolic size {key!r}; it has: {known}")
        has_calls = holds(module, GlobalVar)
        return map_functions(module, lambda n, f: bind(f, own.get(n, [])), relink=has_calls)

    return module_pass(replace_sizes).changing_meaning()
