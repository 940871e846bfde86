"""The calling convention of continuation-passing style, for an answer type R.

    [fn(A) -> B]    =  fn([A], fn([B]) -> R) -> R
    [fn (x) { e }]  =  fn (x, k) { k([e]) }
    [f(a)]          =  [f]([a], _)

Code outside the module keeps the direct style, so a function that crosses over gets a wrapper.
"""

from __future__ import annotations

from typing import Any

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
    SeqExpr,
    Tuple,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    globals_used,
    let,
)
from termir.term import Task, binders, collector_paused, substitute, trampoline, visitor

from ..cleanup.dead_code import entry_points
from .common import belongs_to_backend, terms_of
from .function_values import (
    at_types,
    has_function_type,
    is_name,
    literal_of,
    uses_cell,
    without_types,
)

_HOLE = "<continuation>"


def is_hole(expr: Expr) -> bool:
    return type(expr) is ExternFunc and expr.symbol == _HOLE


def is_foreign(definition: Any) -> bool:
    return type(definition) is not Function or belongs_to_backend(definition)


class Translation:
    """For a module in A-normal form, in which a name that is a value is one of its functions."""

    def __init__(self, module: Module) -> None:
        self.source = module
        self.foreign = {name for name, f in module.definitions if is_foreign(f)}
        terms = terms_of(module)
        outward = [term for term in terms if self.leaves(term)]
        named = [without_types(arg) for call in outward if type(call) is Call for arg in call.args]
        seen = [name.name for name in named if type(name) is GlobalVar]
        seen += [
            used for name in module if name in self.foreign for used in globals_used(module[name])
        ]
        names = [name for name in entry_points(module) + seen if name not in self.foreign]
        self.wrapped: dict[str, Any] = {name: module[name] for name in names}
        """The functions that something calls in direct style."""
        crossing = {part.ty for call in outward for part in (call, *call.args) if not is_name(part)}
        crossing.update([part for f in self.wrapped.values() for part in f.ty.children()])
        self.first_order = not any(has_function_type(ty, module) for ty in crossing)
        results = [*{f.ty.ret for f in self.wrapped.values()}]
        is_known = self.first_order and len(results) == 1 and not results[0].is_open
        self.answer = results[0] if is_known else ANY
        functions = [term for term in terms if type(term) is Function]
        self.pure = self.first_order and all(
            f.pure and "relax.force_pure" not in f.attrs for f in functions
        )
        """A continuation has all the effects to come, so one impure function makes all so."""
        self.names = {name: self.inner_name(name) for name in self.wrapped}
        self.done: dict[Any, Any] = {}
        self.translate = visitor(self.any_term)
        self.translate.register(FuncType)(self.function_type)
        self.translate.register(Function)(self.function)
        self.translate.register(Apply, Call)(self.call)
        self.translate.register(GlobalVar, ExternFunc, Constructor)(self.name)

    def inner_name(self, name: str) -> str:
        name += "_cps"
        while name in self.source:
            name += "_"
        return name

    def leaves(self, term: Any) -> bool:
        """Whether it calls an operator or a function that stays in direct style."""
        if type(term) is not Apply:
            return type(term) is Call and not uses_cell(term)
        callee = term.callee
        return type(callee) is ExternFunc or (
            type(callee) is GlobalVar and callee.name in self.foreign
        )

    def continuation(self, result: Type) -> FuncType:
        return FuncType((result,), self.answer, self.pure)

    # The equations

    def any_term(self, term: Any) -> Task[Any]:
        old = term.children()
        new = tuple((yield old))
        return term if new == old else term.rebuild(new)

    def function_type(self, ty: FuncType) -> Task[FuncType]:
        k = self.continuation((yield ty.ret))
        params = None if ty.params is None else (*(yield ty.params), k)
        return ty.replace(params=params, ret=self.answer, pure=self.pure)

    def function(self, function: Function) -> Task[Function]:
        k = Var("k", self.continuation((yield function.ret_ty)))
        params, body = (yield function.params), (yield function.body)
        body = let(body.bindings(), k(body.body)) if type(body) is SeqExpr else let((), k(body))
        new = Function((*params, k), body, self.answer, self.pure, NO_ATTRS)
        return new.replace(type_params=function.type_params, sizes=function.sizes)

    def name(self, name: Any) -> Task[Any]:
        if type(name) is Constructor:
            return name.replace(ty=name.ty.rebuild(tuple((yield name.ty.children()))))
        if type(name) is ExternFunc or name.name in self.foreign:
            return name
        return GlobalVar(self.names.get(name.name, name.name), (yield name.ty))

    def call(self, call: Any) -> Task[Expr]:
        if self.leaves(call):
            args = list((yield call.args))
            for index, old in enumerate(call.args):
                args[index] = old if is_name(old) else self.coerced(args[index], old.ty, False)
            result = Var("result", call.ty)
            inward, call = self.coerced(result, call.ty, True), call.replace(args=tuple(args))
            return call if inward is result else let([(result, call)], inward)
        if type(call) is Call or type(call.callee) is Constructor:
            return (yield from self.any_term(call))  # type: ignore[no-any-return]
        hole = ExternFunc(_HOLE, self.continuation((yield call.ty)))
        return Apply((yield call.function), (*(yield call.args), hole))

    # The boundary

    def coerced(self, value: Expr, ty: Type, inward: bool) -> Expr:
        """A value of type `ty` as one of type [ty]; or, unless `inward`, the other way."""
        return value if self.first_order else trampoline(self._coerced(value, ty, inward))

    def _coerced(self, value: Expr, ty: Any, inward: bool) -> Task[Expr]:
        if not has_function_type(ty, self.source):
            return value
        if type(ty) is TupleType:
            fields = []
            for index, field in enumerate(ty.fields):
                fields.append((yield self._coerced(value[index], field, inward)))
            return Tuple(tuple(fields))
        if type(ty) is not FuncType or ty.params is None:
            raise UnsupportedError(
                f"code outside the module sees a {ty}, and the functions in it cannot be wrapped"
            )
        return (yield (self.passing if inward else self.waiting)(value, ty))  # type: ignore[no-any-return]

    def waiting(self, inner: Expr, ty: FuncType) -> Task[Function]:
        """fn (x) { inner(x, fn (y) { y }) }"""
        shell = literal_of(ty, lambda *_: Var("unused", ANY))
        args = []
        for param in shell.params:
            args.append((yield self._coerced(param, param.ty, True)))
        y, result = (Var(name, self.translate(shell.ret_ty, self.done)) for name in ("y", "result"))
        call = at_types(inner, shell.type_params)(*args, Function((y,), y, self.answer, self.pure))
        body = let([(result, call)], (yield self._coerced(result, shell.ret_ty, False)))
        hides_effects = ty.pure and not self.pure
        return shell.replace(
            body=body, attrs=Attrs.of({"relax.force_pure": True} if hides_effects else {})
        )

    def passing(self, outer: Expr, ty: FuncType) -> Task[Function]:
        """fn (x, k) { k(outer(x)) }"""
        shell = literal_of(ty, lambda *_: Var("unused", ANY))
        params = [Var("x", self.translate(param.ty, self.done)) for param in shell.params]
        k = Var("k", self.continuation(self.translate(shell.ret_ty, self.done)))
        args = []
        for param, old in zip(params, shell.params):
            args.append((yield self._coerced(param, old.ty, False)))
        result = Var("result", shell.ret_ty)
        call = at_types(outer, shell.type_params)(*args)
        body = let([(result, call)], k((yield self._coerced(result, result.ty, True))))
        return shell.replace(params=(*params, k), body=body, ret_ty=self.answer, pure=self.pure)

    @collector_paused()
    def install(self, module: Module) -> Module:
        functions: dict[str, Any] = {}
        for name, old in module.functions():
            if name not in self.foreign:
                functions[self.names.get(name, name)] = self.translate(old, self.done)
        for name, entry in self.wrapped.items():
            inner = self.names[name]
            wrapper = trampoline(self.waiting(GlobalVar(inner, functions[inner].ty), entry.ty))
            functions[name] = _like(wrapper, entry)
        types = [self.translate(definition, self.done) for definition in module.types]
        return module.updated(functions, types=types)


def _like(wrapper: Function, entry: Function) -> Function:
    """The wrapper with the entry point's own parameters and attributes."""
    body = substitute(wrapper.body, dict(zip(binders(wrapper), binders(entry))))
    return entry.replace(body=body, attrs=Attrs.of({**entry.attrs, **wrapper.attrs}))
