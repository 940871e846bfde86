"""What TVMScript's names mean, other than operators: types, literals and declarations.

Each is a plain function of values that are already evaluated. A text can call nothing else.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping

from termir.ir import (
    ANY,
    UNIT,
    Attrs,
    Constant,
    DataTypeImm,
    Expr,
    ExternFunc,
    FuncType,
    PrimType,
    PrimValue,
    ShapeExpr,
    ShapeType,
    Size,
    SizeExpr,
    SizeVar,
    StringImm,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    Var,
    as_expr,
    const,
    dtypes,
    sizes_bound_by,
)
from termir.term import ParseError, brief

from .metadata import load_constants
from .primitives import is_primitive, literal, scalar
from .values import Cast, Declaration, Device, Name, Value

MAX_RANK = 1024
DEVICE_TYPES = {
    **{"cpu": 1, "cuda": 2, "opencl": 4, "vulkan": 7, "metal": 8, "vpi": 9, "rocm": 10},
    **{"ext_dev": 12, "webgpu": 15, "hexagon": 16},
}


def as_value(value: Value) -> Expr:
    if isinstance(value, Name):
        raise ParseError(f"expected a value, found {value}")
    return as_expr(value)


def as_data(value: Value) -> Value:
    """The value of an attribute. A primitive value stays a term where a number loses its dtype."""
    if type(value) is list or type(value) is tuple:
        return tuple([item if type(item) is int else as_data(item) for item in value])
    if type(value) is dict:
        if not all(type(key) is str for key in value):
            raise ParseError("the names of attributes must be strings")
        return Attrs.of({str(key): as_data(item) for key, item in value.items()})
    if isinstance(value, StringImm | DataTypeImm):
        return value.value
    if type(value) is PrimValue and value.dtype in ("int64", "bool"):
        return scalar(value)
    if isinstance(value, Var) and is_primitive(value):
        return value.as_size()
    if isinstance(value, (Name, Declaration, Cast, bytes, complex, type(...), Var)):
        raise ParseError(f"{brief(value)} cannot be the value of an attribute")
    return value


def target_kind(vdevice: Attrs) -> str:
    target = vdevice["target"]
    return str(target.get("kind") if isinstance(target, Attrs) else target.split()[0])


def virtual_devices(global_infos: Attrs) -> dict[str, tuple[int | None, int, str]]:
    """Each virtual device by the name that types give it: its DLPack type, index and scope."""
    found = {}
    earlier: Counter[str] = Counter()
    for device in global_infos.get("vdevice", ()):
        kind, scope = target_kind(device), device["memory_scope"]
        number = DEVICE_TYPES.get({"llvm": "cpu", "c": "cpu", "nvptx": "cuda"}.get(kind, kind))
        found[f"{kind}:{earlier[kind]}:{scope}"] = number, device["vdevice_id"], scope
        earlier[kind] += 1
    return found


class Vocabulary:
    """The names that need to know the sizes in scope or the module's devices."""

    def __init__(self) -> None:
        self.bound: dict[SizeVar, None] = {}
        """The sizes that have a value here, oldest first."""
        self.global_infos = Attrs()
        self.functions: dict[str, Callable[..., Value]] = {
            **_FUNCTIONS,
            "R.Tensor": self.tensor,
            "R.DTensor": self.distributed_tensor,
            "R.Shape": self.shape_type,
            "R.Tuple": self.tuple_type,
            "R.Callable": self.function_type,
            "R.match_cast": lambda value, ty: Cast(as_value(value), self.type(ty)),
            "R.shape": self.shape,
            "R.ShapeExpr": self.shape,
            "R.dist.const": self.distributed_constant,
            "T.Buffer": self.buffer,
            "tvm.ir.load_json": self.metadata,
        }
        self.stand_ins: Mapping[Constant, Constant] = {}

    def metadata(self, text: Value) -> dict[Value, Value]:
        tables = load_constants(_text(text)).items()
        return {key: [self.stand_ins.get(entry, entry) for entry in table] for key, table in tables}

    def size_from_text(self, text: str) -> Value:
        """The value of a size that is written as a string."""
        raise ParseError(f"expected a size, found {text!r}")

    def size(self, value: Value) -> Size:
        size = scalar(self.size_from_text(value) if type(value) is str else value)
        if type(size) is not int and not isinstance(size, SizeExpr):
            raise ParseError(f"expected a size, found {brief(size)}")
        return size

    def sizes(self, values: Value, ndim: int | None = -1) -> tuple[Size, ...] | None:
        if ndim is None or ndim == -1:
            ndim = None
        elif type(ndim) is not int or not 0 <= ndim <= MAX_RANK:
            raise ParseError(f"expected a rank from 0 to {MAX_RANK}, found {brief(ndim)}")
        if values is None:
            return None if ndim is None else (None,) * ndim
        if type(values) is ShapeExpr:
            values = values.values
        if not isinstance(values, tuple | list):
            raise ParseError(f"expected a tuple or list of sizes, found {brief(values)}")
        if ndim not in (None, len(values)):
            raise ParseError(f"ndim is {ndim}, but there are {len(values)} sizes")
        return tuple([size if type(size) is int else self.size(size) for size in values])

    def shape(self, value: Value) -> ShapeExpr:
        if (values := self.sizes(value)) is None:
            raise ParseError("expected a tuple or list of sizes, found None")
        return ShapeExpr(values)

    def type(self, value: Value) -> Type:
        """A type, which may be named without parentheses."""
        if value is None:
            return UNIT
        if isinstance(value, Name):
            if value.startswith("T.") and dtypes.is_dtype(value[2:]):
                return PrimType(value[2:])
            value = self.functions[value]() if value in _BARE_TYPES else value
        if not isinstance(value, Type):
            raise ParseError(f"expected a type, found {brief(value)}")
        return value

    def types(self, value: Value) -> tuple[Type, ...]:
        return tuple(map(self.type, value if isinstance(value, tuple | list) else [value]))

    def tensor(
        self,
        shape: Value = None,
        dtype: str | None = None,
        vdevice: str | None = None,
        ndim: int = -1,
    ) -> TensorType:
        if type(shape) is str and dtype is None:
            shape, dtype = None, shape
        dtype = None if dtype in ("", "void") else dtype
        vdevice = None if vdevice is None else self.vdevice(vdevice)
        if isinstance(shape, Var) and type(shape.ty) is ShapeType:
            return TensorType(shape.ty.values, dtype, vdevice, shape_var=shape)
        return TensorType(self.sizes(shape, ndim), dtype, vdevice)

    def buffer(
        self, shape: Value, dtype: str = "float32", *layout: Value, **more: Value
    ) -> TensorType:
        return self.tensor(shape if isinstance(shape, (tuple, list)) else [shape], dtype)

    def distributed_tensor(
        self,
        shape: Value = None,
        dtype: str | None = None,
        device_mesh: str = "",
        placement: str = "",
        ndim: int = -1,
    ) -> TensorType:
        if type(device_mesh) is not str or type(placement) is not str:
            raise ParseError('expected a mesh and a placement, as in "mesh[0]", "S[0], R"')
        return self.tensor(shape, dtype, ndim=ndim).replace(sharding=(device_mesh, placement))

    def distributed_constant(self, value: Value, ty: TensorType) -> Constant:
        return Constant(_constant(value, ty.dtype).raw, ty)

    def shape_type(self, values: Value = None, ndim: int = -1) -> ShapeType:
        return ShapeType(self.sizes(values, ndim))

    def tuple_type(self, *fields: Value) -> TupleType:
        return TupleType(self.types(fields[0] if len(fields) == 1 else fields))

    def function_type(
        self,
        params: Value = None,
        ret: Value = None,
        purity: Value = None,
        derive_func: Value = None,
    ) -> FuncType:
        if params is None:
            return FuncType(None, ANY if ret is None else self.type(ret), bool(purity))
        types = self.types(params)
        own = sizes_bound_by(types, self.bound)
        return FuncType(types, self.type(ret), purity is None or bool(purity), sizes=own)

    def vdevice(self, name: str) -> str:
        """ "cuda", "cuda:1" or "vdevice:2", as "kind:index:scope"."""
        kind, index, *_ = [*name.split(":"), "0"]
        known = self.global_infos.get("vdevice", ())
        places = [i for i, device in enumerate(known) if kind in ("vdevice", target_kind(device))]
        if not index.isdecimal() or int(index) >= len(places):
            raise ParseError(f"the module's global infos have no virtual device {name!r}")
        return list(virtual_devices(self.global_infos))[places[int(index)]]


def _constant(value: Value, dtype: str | None = None) -> Constant:
    if type(value) is str:
        value = float(value)
    elif type(value) is PrimValue:
        value = value.value
    if not isinstance(value, (int, float, list, tuple)):
        raise ParseError(f"expected a number or a list of numbers, found {brief(value)}")
    return const(value, dtype)


def _prim_value(value: Value, dtype: str | None = None) -> Expr:
    scalar(value)
    return as_expr(value if dtype is None else literal(dtype, value))


def _text(value: Value) -> str:
    if type(value) is not str:
        raise ParseError(f"expected a string, found {brief(value)}")
    return value


def _dtype(value: Value) -> str:
    if not dtypes.is_dtype(_text(value)):
        raise ParseError(f'expected a dtype such as "float32", found {value!r}')
    return str(value)


def _device(
    device_type: int | str = 0, index: int = 0, dev_type: int = 0, dev_id: int = 0
) -> Device:
    """The last two are older names of the first two."""
    kind = device_type or dev_type
    return Device(DEVICE_TYPES[kind] if type(kind) is str else int(kind), index or dev_id)


def _prim_type(dtype: Value = None, value: Value = None) -> PrimType:
    """Older versions give the value in place of its dtype."""
    if dtype is None and value is not None:
        dtype = "int64" if type(value) is str else as_value(value).ty.dtype
    return PrimType(_dtype(dtype))


def _vdevice(target: Value, vdevice_id: int = 0, memory_scope: str = "global") -> Attrs:
    target = as_data(target) if type(target) is dict else _text(target)
    return Attrs.of(target=target, vdevice_id=int(vdevice_id), memory_scope=_text(memory_scope))


def _mesh(shape: Value, device_ids: Value) -> Attrs:
    return Attrs.of(shape=as_data(shape), device_ids=as_data(device_ids))


_BARE_TYPES = {f"R.{name}" for name in ["Any", "Object", "Tensor", "Shape", "Tuple", "Callable"]}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "R.Any": lambda: ANY,
    "R.Object": lambda: ANY,
    "I.StringType": lambda: ANY,
    "R.Prim": _prim_type,
    "R.const": _constant,
    "R.prim_value": _prim_value,
    "R.str": lambda value: StringImm(_text(value)),
    "R.dtype": lambda value: DataTypeImm(_dtype(value)),
    "R.tuple": lambda *fields: Tuple(tuple(map(as_value, fields))),
    "R.TupleGetItem": lambda value, index: TupleGetItem(as_value(value), int(index)),
    "R.ExternFunc": lambda symbol: ExternFunc(_text(symbol)),
    "R.device": _device,
    **{
        f"{space}.{kind}": lambda index=0, kind=kind: _device(kind, index)
        for space in ("R", "tvm")
        for kind in DEVICE_TYPES
    },
    "R.device_mesh": _mesh,
    "I.Range": lambda begin, end: Attrs.of(begin=int(begin), end=int(end)),
    "I.vdevice": _vdevice,
    "TypeVar": lambda name: Declaration(),
    **dict.fromkeys(("T.var", "T.Var", "T.SizeVar"), lambda *_, **__: Declaration()),
    "float": lambda value: float(value),
}
