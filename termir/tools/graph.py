"""A module or a term as boxes and arrows, and which of them two versions have in common."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from termir.ir import (
    Apply,
    Binding,
    Call,
    Constant,
    Constructor,
    Expr,
    Function,
    GlobalVar,
    If,
    Instantiate,
    Match,
    MatchCast,
    Module,
    SeqExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    Var,
)
from termir.saturation import EGraph
from termir.term import (
    Role,
    Task,
    Term,
    TermirError,
    Variable,
    brief,
    find_all,
    postorder,
    trampoline,
)

_WIDTH = 44


@dataclass(eq=False)
class Box:
    title: str
    notes: list[str]
    role: str
    """One of "input", "constant", "operation" and "result"."""
    anchor: Term | None
    """The variable or term that it stands for."""


class Arrow(NamedTuple):
    source: Box
    target: Box
    label: str


class Graph:
    """`items` are boxes, titles that open a frame, and None where a frame closes."""

    def __init__(self, subject: Module | Term | EGraph) -> None:
        self.items: list[Box | str | None] = []
        self.arrows: list[Arrow] = []
        self.is_program = isinstance(subject, (Module, Expr))
        self._boxes: dict[Term, Box] = {}
        if isinstance(subject, Module):
            for name, definition in subject.definitions:
                self._boxes = {}
                trampoline(self._frame(f"@{name}", definition))
        elif isinstance(subject, Expr):
            trampoline(self._result(subject))
        elif isinstance(subject, Term):
            self._tree(subject)
        elif isinstance(subject, EGraph):
            self._classes(subject)
        else:
            raise TermirError(f"expected a module or a term, found {brief(subject)}")
        self.boxes = [item for item in self.items if isinstance(item, Box)]

    def _box(self, title: str, notes: list[str], role: str, anchor: Term | None) -> Box:
        box = Box(title, [note for note in notes if note], role, anchor)
        self.items.append(box)
        return box

    def _connect(self, sources: list[Box], target: Box, numbered: bool = True) -> None:
        for position, source in enumerate(sources):
            label = str(position) if numbered and len(sources) > 1 else ""
            self.arrows.append(Arrow(source, target, label))

    def _node(self, term: Term) -> Box:
        """A box for a term without its children."""
        if isinstance(term, Expr) and term.interned:
            title, notes, _ = _describe(term)
        else:
            fields = [field for field in type(term).parameters if field.role is Role.DATA]
            notes = [brief(getattr(term, field.name), _WIDTH) for field in fields]
            title = term.name if isinstance(term, Variable) else type(term).__name__
        is_leaf = isinstance(term, Constant) or not term.children()
        role = "input" if not term.interned else "constant" if is_leaf else "operation"
        box = self._boxes[term] = self._box(title, notes, role, term)
        return box

    def _tree(self, root: Term) -> None:
        """A term of any language: one box for each distinct subterm."""
        for term in postorder(root):
            self._connect([self._boxes[child] for child in term.children()], self._node(term))

    def _classes(self, graph: EGraph) -> None:
        """A frame for each class. An arrow from a class starts at its first node."""
        for representative, nodes in graph.classes.items():
            self.items.append(_type(representative) if isinstance(representative, Expr) else "")
            for node in nodes:
                self._node(node)
            self.items.append(None)
        for node, children in graph.nodes.items():
            firsts = [self._boxes[next(iter(graph.classes[child]))] for child in children]
            self._connect(firsts, self._boxes[node])

    def _frame(self, title: str, body: Expr, inputs: Sequence[Var] = ()) -> Task[Box]:
        self.items.append(title)
        for var in inputs:
            self._input(var)
        box: Box = yield self._result(body) if title[0] == "@" else self._inside(body)
        self.items.append(None)
        return box

    def _result(self, body: Expr) -> Task[Box]:
        value: Box = yield self._inside(body)
        if type(body) is Function:
            self._connect([value], self._box("return", [], "result", None))
        return value

    def _inside(self, body: Expr) -> Task[Box]:
        if type(body) is not Function:
            return self._value(body)
        for param in body.params:
            self._input(param)
        return self._value(body.body)

    def _input(self, var: Var) -> Box:
        box = self._boxes[var] = self._box(var.name, [_type(var)], "input", var)
        return box

    def _value(self, term: Expr, var: Var | None = None) -> Task[Box]:
        """The box that gives a value. One that is bound to `var` gets a box of its own."""
        if var is None and term in self._boxes:
            return self._boxes[term]
        if var is None and isinstance(term, Var):
            return self._input(term)
        if type(term) is SeqExpr:
            for binding in term.bindings():
                self._boxes[binding.var] = yield self._binding(binding)
            return self._boxes.setdefault(term, (yield self._value(term.body)))
        title, notes, operands = _describe(term)
        sources = []
        for operand in operands:
            sources.append((yield self._value(operand)))
        frames = []
        for name, body, inputs in _scopes(term, var):
            frames.append((yield self._frame(name, body, inputs)))
        is_leaf = not sources and not frames and type(term) is not Call
        typed = _type(term) if not is_leaf or type(term) is Constant else ""
        notes.append(typed if var is None else f"{var.name}: {_type(var)}")
        box = self._box(
            title, notes, "constant" if is_leaf else "operation", term if var is None else var
        )
        self._connect(sources, box, not (type(term) is Call and term.op.commutative))
        self._connect(frames, box, numbered=False)
        # A small literal is drawn again at each use, which saves long arrows.
        if not is_leaf or (type(term) is Constant and term.data.size > 1):
            self._boxes[term] = box
        return box

    def _binding(self, binding: Binding) -> Task[Box]:
        if type(binding) is not MatchCast:
            return (yield from self._value(binding.value, binding.var))
        source, var = (yield self._value(binding.value)), binding.var
        box = self._box("match_cast", [f"{var.name}: {_type(var)}"], "operation", var)
        self._connect([source], box)
        return box


def _type(term: Expr) -> str:
    ty = term.ty
    if type(ty) is TensorType and ty.shape is not None:
        sizes = ", ".join("?" if size is None else brief(size, 20) for size in ty.shape)
        return f"{ty.dtype or '?'}[{sizes}]"
    return brief(ty, _WIDTH)


def _describe(term: Expr) -> tuple[str, list[str], tuple[Expr, ...]]:
    """The title of a node, what is written under it, and the operands that point at it."""
    match term:
        case Call(op, args, attrs):
            given = [(k, v) for k, v in attrs.items() if op.defaults.get(k, attrs) != v]
            return op.name, [f"{name}={brief(value, _WIDTH)}" for name, value in given], args
        case Apply(callee=GlobalVar() | Constructor()):
            return _describe(term.callee)[0], [], term.args
        case Apply():
            return "call", [], (term.callee, *term.args)
        case Instantiate(function):
            return "instantiate", [], (function,)
        case GlobalVar(name=name):
            return f"@{name}", [], ()
        case Constructor(name=name):
            return name, [], ()
        case Constant():
            return (" ".join(str(term.data).split()) if term.data.size <= 4 else "constant"), [], ()
        case TupleGetItem(value, index):
            return f"[{index}]", [], (value,)
        case Tuple(fields):
            return "tuple", [], fields
        case Var():
            return "=", [], (term,)
        case If(value) | Match(value):
            return type(term).__name__.lower(), [], (value,)
        case Function():
            return "fn", [], ()
    return brief(term, _WIDTH), [], ()


def _scopes(term: Expr, var: Var | None) -> list[tuple[str, Expr, list[Var]]]:
    """The frames that belong to a node: a title, a body, and the variables bound there."""
    match term:
        case If(_, then, otherwise):
            return [("then", then, []), ("else", otherwise, [])]
        case Match(_, clauses):
            return [
                (f"case {brief(c.pattern, _WIDTH)}", c.body, find_all(c.pattern, Var))
                for c in clauses
            ]
        case Function():
            return [("fn" if var is None else f"fn {var.name}", term, [])]
    return []


def changes(before: Graph, after: Graph) -> set[Box | Arrow]:
    """The boxes and arrows of each graph that have no counterpart in the other."""
    partner: dict[Box, Box] = {}
    for by_anchor in (True, False):
        waiting: dict[tuple[object, ...], deque[Box]] = defaultdict(deque)
        for graph in (before, after):
            for box in graph.boxes:
                if box not in partner:
                    # Two large constants look alike, so only their anchors tell them apart.
                    anchor = box.anchor if by_anchor or type(box.anchor) is Constant else None
                    alike = waiting[anchor, box.title, *box.notes]
                    if graph is before:
                        alike.append(box)
                    elif alike:
                        partner[box] = other = alike.popleft()
                        partner[other] = box
    arrows = {*before.arrows, *after.arrows}
    return {box for box in before.boxes + after.boxes if box not in partner} | {
        arrow
        for arrow in arrows
        if (partner.get(arrow.source), partner.get(arrow.target), arrow.label) not in arrows
    }
