"""The translation that adds continuations, for an answer type R. A hole is written `_`.

    [fn(A) -> B]    =  fn([A], fn([B]) -> R) -> R
    [fn (x) { e }]  =  fn (x, k) { k([e]) }
    [f(a)]          =  [f]([a], _)

Code outside the module keeps the direct style, so a function that crosses over gets a wrapper.
"""

from __future__ import annotations

from termir import Module
from termir.ir import (
    ANY,
    NO_ATTRS,
    Apply,
    Attrs,
    Call,
    Constructor,
    Expr,
    ExternFunc,
    Function,
    FuncType,
    GlobalVar,
    Tuple,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    let,
)
from termir.passes import Translation, module_pass, rebuilt, with_signature_rebuilt
from termir.term import Task, binders, substitute, subtask, trampoline

from ..common import name_supply
from ..function_values import at_types, has_function_type, is_name, literal_of
from .continuations import hole, passed_to
from .convention import Convention, convention_for, is_direct_call, is_foreign, is_foreign_name


@module_pass
def add_continuations(module: Module) -> Module:
    """The module must be in A-normal form, and a name that is a value one of its own functions."""
    cps, names = convention_for(module), name_supply(module)
    inner_names = {name: names.fresh(f"{name}_cps") for name in cps.wrapped}
    translate = Translation()
    boundary = Boundary(cps, translate)

    @translate.register(FuncType)
    def function_type(ty: FuncType) -> Task[FuncType]:
        k = cps.continuation((yield ty.ret))
        params = None if ty.params is None else (*(yield ty.params), k)
        return ty.replace(params=params, ret=cps.answer, pure=cps.pure)

    @translate.register(Function)
    def function(old: Function) -> Task[Function]:
        k = Var("k", cps.continuation((yield old.ret_ty)))
        params, body = (*(yield old.params), k), passed_to(k, (yield old.body))
        return Function(params, body, cps.answer, cps.pure, NO_ATTRS, old.type_params, old.sizes)

    @translate.register(Apply, Call)
    def call(old: Apply | Call) -> Task[Expr]:
        if is_direct_call(old, module):
            return boundary.direct_call(old, (yield old.args))
        if isinstance(old, Call) or isinstance(old.callee, Constructor):
            return (yield from rebuilt(old))
        k = hole(cps.continuation((yield old.ty)))
        return Apply((yield old.function), (*(yield old.args), k))

    @translate.register(GlobalVar, ExternFunc)
    def global_name(name: GlobalVar | ExternFunc) -> Task[Expr]:
        if isinstance(name, ExternFunc) or is_foreign_name(name, module):
            return name
        return GlobalVar(inner_names.get(name.name, name.name), (yield name.ty))

    translate.register(Constructor)(with_signature_rebuilt)

    own = [(name, old) for name, old in module.functions() if not is_foreign(old)]
    functions = {inner_names.get(name, name): translate(old) for name, old in own}
    for name, inner in inner_names.items():
        functions[name] = boundary.entry_point(
            GlobalVar(inner, functions[inner].ty), cps.wrapped[name]
        )
    return module.updated(functions, types=map(translate, module.types))


class Boundary:
    """Coercions between a value in direct style, of a type A, and one of the type [A]."""

    def __init__(self, cps: Convention, translate: Translation) -> None:
        self.cps, self.translate = cps, translate
        self._met: set[tuple[Type, bool]] = set()
        self._shared: dict[tuple[Type, bool], Function] = {}

    def entry_point(self, inner: GlobalVar, old: Function) -> Function:
        """A function with the parameters and attributes of `old`, which calls its translation."""
        wrapper = trampoline(self._to_direct(inner, old.ty))
        body = substitute(wrapper.body, dict(zip(binders(wrapper), binders(old))))
        return old.replace(body=body, attrs=Attrs.of({**old.attrs, **wrapper.attrs}))

    def direct_call(self, old: Apply | Call, translated: list[Expr]) -> Expr:
        """A call that stays in direct style, on the translations of its arguments."""
        args = [
            arg if is_name(arg) else self.coerced(new, arg.ty, to_cps=False)
            for arg, new in zip(old.args, translated)
        ]
        call, result = old.replace(args=tuple(args)), Var("result", old.ty)
        coerced = self.coerced(result, old.ty, to_cps=True)
        return call if coerced is result else let([(result, call)], coerced)

    def coerced(self, value: Expr, ty: Type, to_cps: bool) -> Expr:
        return value if self.cps.first_order else trampoline(self._coerced(value, ty, to_cps))

    def _coerced(self, value: Expr, ty: Type, to_cps: bool) -> Task[Expr]:
        """A type that recurs gets one function for all its later uses, as types may double."""
        if not has_function_type(ty, self.cps.module):
            return value
        if (key := (ty, to_cps)) not in self._met:
            self._met.add(key)
            return (yield from subtask(self._spelt_out(value, ty, to_cps)))
        if key not in self._shared:
            param = Var("value", ty if to_cps else self.translate(ty))
            self._shared[key] = Function((param,), (yield self._spelt_out(param, ty, to_cps)))
        return self._shared[key](value)

    def _spelt_out(self, value: Expr, ty: Type, to_cps: bool) -> Task[Expr]:
        match ty:
            case TupleType(types):
                fields = []
                for index, field in enumerate(types):
                    fields.append((yield self._coerced(value[index], field, to_cps)))
                return Tuple(tuple(fields))
            case FuncType(params) if params is not None:
                return (yield from (self._to_cps if to_cps else self._to_direct)(value, ty))
        raise UnsupportedError(
            f"code outside the module sees a {ty}, and the functions in it cannot be wrapped"
        )

    def _to_direct(self, inner: Expr, ty: FuncType) -> Task[Function]:
        """fn (x) { inner(x, fn (y) { y }) }"""
        cps, shell = self.cps, _shell(ty)
        args = []
        for param in shell.params:
            args.append((yield self._coerced(param, param.ty, to_cps=True)))
        y, result = (Var(name, self.translate(shell.ret_ty)) for name in ("y", "result"))
        call = at_types(inner, shell.type_params)(*args, Function((y,), y, cps.answer, cps.pure))
        body = let([(result, call)], (yield self._coerced(result, shell.ret_ty, to_cps=False)))
        hides_effects = ty.pure and not cps.pure
        attrs = Attrs.of({"relax.force_pure": True}) if hides_effects else NO_ATTRS
        return shell.replace(body=body, attrs=attrs)

    def _to_cps(self, outer: Expr, ty: FuncType) -> Task[Function]:
        """fn (x, k) { k(outer(x)) }"""
        cps, shell = self.cps, _shell(ty)
        params = [Var("x", self.translate(param.ty)) for param in shell.params]
        k = Var("k", cps.continuation(self.translate(shell.ret_ty)))
        args = []
        for param, old in zip(params, shell.params):
            args.append((yield self._coerced(param, old.ty, to_cps=False)))
        result = Var("result", shell.ret_ty)
        call = at_types(outer, shell.type_params)(*args)
        body = let([(result, call)], k((yield self._coerced(result, result.ty, to_cps=True))))
        return shell.replace(params=(*params, k), body=body, ret_ty=cps.answer, pure=cps.pure)


def _shell(ty: FuncType) -> Function:
    """A function of this type, with new binders, whose body is yet to be given."""
    return literal_of(ty, lambda params, types: Var("unused", ANY))
