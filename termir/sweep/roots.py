"""Fires rules with several roots on a block, just before the forward sweep enters it.

The block's terms are finished in order. At the first root of a group, whatever the other roots are
computed from is finished too, which moves its bindings up. If that would take an effect or one of
the roots, the group is not formed; so there is never a cycle. Partners are found by hashing the
wildcards that they share, and the limits below keep failed searches linear.
"""

from __future__ import annotations

from collections import ChainMap, Counter, deque
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from termir.ir import Binding, Constant, Expr, Type, VarBinding
from termir.rewrite import Match, Rule
from termir.rewrite.walker import Walker
from termir.term import Term, TermirError, binders, free_vars

from .answers import Roots
from .environment import truncate
from .forms import is_atom, operands, with_operands
from .site import Site, State
from .together import Several, Together

MAX_PARTNERS = 64
"""How many partners are tried for a root, by a rule that declines them."""
MAX_STUCK = 8
"""How many partners that cannot move up end the search for a root."""
MAX_MOVED = 128
"""How many terms and bindings may move up for the sake of one root."""

_Node = Expr | Binding
_Group = tuple[Sequence[Expr], Iterable[_Node]]
"""Roots, and what must move up for them."""
_Queue = deque[tuple[Expr, Match]]


class Region:
    """A block, and the result after it if that may share new bindings with it."""

    def __init__(
        self, sweep: Walker, state: State, bindings: Sequence[Binding], result: Expr
    ) -> None:
        self.sweep, self.state, self.ctx = sweep, state, Site(state.journal.root, state)
        self.bindings, self.result = bindings, result
        self.owners: dict[Term, Binding] = {
            var: binding for binding in bindings for var in binders(binding)
        }
        self.order: dict[_Node, None] = {}
        """The bindings, and the terms that they always evaluate, each after its parts."""
        self.done: dict[_Node, Expr] = {}
        """The value that each finished term or binding has come to."""
        self.finished: list[tuple[Expr, Binding]] = []
        self._queues: dict[tuple[Rule, tuple[str, ...]], dict[Hashable, _Queue]] = {}
        self._needs: dict[_Node, list[_Node]] = {}
        self._offered: set[tuple[Rule, Expr]] = set()
        for binding in bindings:
            self.order |= dict.fromkeys([*_computed(binding.value, self.order), binding])
        self.order |= dict.fromkeys(_computed(result, self.order))
        self.values = {t: None for t in self.order if isinstance(t, Expr) and not t.effect}

    def rewritten(self) -> tuple[list[tuple[Expr, Binding]], Expr]:
        """The bindings in their new order, each after the value that it had; and the result."""
        definitions, rules = self.state.env.definitions, self.sweep.index.rooted_at(Together)
        self.state.journal.consulted = True  # these rules have not seen what this sweep makes
        length = len(definitions)
        for binding in self.bindings:
            if type(binding) is VarBinding and not binding.value.effect:
                value = binding.value
                definitions.setdefault(binding.var, definitions.get(value, value))
        for rule, pattern in rules.items():
            if rule in self.sweep.index.by_root_only:
                self.show_misses(rule, pattern)
        for node in self.order:
            if isinstance(node, Expr) and not (
                node in self.done or node.effect or self.sweep.muted
            ):
                groups = (g for pair in rules.items() for g in self.groups(*pair, node))
                any(self.fire(*group) for group in groups)
            self.finish(node)
        truncate(definitions, length)
        return self.finished, self.done.get(self.result, self.result)

    def finish(self, node: _Node) -> None:
        done = self.done
        if node in done:
            return
        if isinstance(node, Binding):
            value = done[node] = done.get(node.value, node.value)
            binding = node if value is node.value else node.replace(value=value)
            self.finished.append((node.value, binding))
        else:
            done[node] = _over(node, done)

    def fire(self, roots: Sequence[Expr], moved: Iterable[_Node]) -> bool:
        frame = self.state.env.frame
        emitted = len(frame.bindings)
        answer: Roots | None = self.sweep.fire(Roots(tuple(roots)))
        if len(frame.bindings) != emitted:
            raise TermirError("a rule with several roots cannot bind values: it answers with them")
        if answer is None:
            return False
        for node in moved:
            self.finish(node)
        changed = {old: new for old, new in zip(roots, answer.values) if new is not old}
        for old, new in zip(changed, self.placed(list(changed.values()), roots[0])):
            self.done[old] = new
            self.state.journal.replaced(old, new)
        return True

    def placed(self, values: list[Expr], root: Expr) -> list[Expr]:
        """A right side's values over finished parts. In a block, what they share is named."""
        new: dict[Expr, None] = {}
        results = ChainMap({}, self.done)
        for value in values:
            new |= dict.fromkeys(_computed(value, results))
        uses = Counter([*values, *[part for term in new for part in operands(term)]])
        for term in new:
            results[term] = value = _over(term, results)
            if self.bindings and uses[term] > 1 and not is_atom(value):
                results[term] = var = self.state.naming.variable(value)
                self.state.journal.moved(value, var)
                self.finished.append((root, VarBinding(var, value)))
        return [results.get(value, value) for value in values]

    # Which terms may be roots together

    def needs(self, node: _Node) -> Iterator[_Node]:
        """The terms and bindings of the region that a term or a binding is directly made from."""
        if node not in self._needs:
            parts = (node.value, node.var.ty) if isinstance(node, Binding) else node.children()
            evaluated = (node.value,) if isinstance(node, Binding) else operands(node)
            found = self._needs[node] = []
            for position, part in enumerate(parts):
                if position < len(evaluated) and operands(part):
                    found.append(evaluated[position])
                elif part.is_open if isinstance(part, Type) else type(part) is not Constant:
                    used = free_vars(part) if part.interned else (part,)
                    found += [self.owners[var] for var in used if var in self.owners]
        return iter(self._needs[node])

    def joins(self, root: Expr, group: dict[Expr, None], moved: dict[_Node, None]) -> bool:
        """Add a root to the group, and to `moved` what it needs, if that can all move up."""
        if root in group or root in moved:
            return False
        entered: set[_Node] = {root}
        needed = []
        stack: list[tuple[_Node, Iterator[_Node]]] = [(root, self.needs(root))]
        while stack:
            node = next(stack[-1][1], None)
            if node is None:
                needed.append(stack.pop()[0])
            elif node not in entered and node not in moved and node not in self.done:
                value = node.value if isinstance(node, Binding) else node
                if node in group or value.effect or len(entered) > MAX_MOVED:
                    return False
                entered.add(node)
                stack.append((node, self.needs(node)))
        group[root] = None
        moved.update(dict.fromkeys(needed[:-1]))
        return True

    def groups(self, rule: Rule, pattern: Together, first: Expr) -> Iterator[_Group]:
        """The roots that the rule may take with `first`, and what must move up for them."""
        for position, alone in enumerate(pattern.alone):
            if not alone.lhs.admits(first):
                continue
            for way in alone.matches(first, self.ctx):
                if isinstance(pattern, Several):
                    yield from self.all_like(rule, pattern, first, way)
                else:
                    yield from self.movable(first, self.completed(pattern, {position: first}, way))

    def movable(self, first: Expr, choices: Iterator[list[Expr]]) -> Iterator[_Group]:
        stuck = 0
        for roots in filter(None, islice(choices, MAX_PARTNERS)):
            group: dict[Expr, None] = {first: None}
            moved: dict[_Node, None] = {}
            if all(self.joins(root, group, moved) for root in roots if root is not first):
                yield roots, moved
            elif (stuck := stuck + 1) == MAX_STUCK:
                return

    def completed(
        self, pattern: Together, chosen: dict[int, Expr], known: Match
    ) -> Iterator[list[Expr]]:
        """Each way to choose the remaining roots, and an empty list for each dead end."""
        remaining = {i: alone for i, alone in enumerate(pattern.alone) if i not in chosen}
        if not remaining:
            yield [chosen[i] for i in sorted(chosen)]
            return
        shared = {
            i: tuple(
                n for n, sure in alone.lhs.names().items() if sure and known.get(n) is not None
            )
            for i, alone in remaining.items()
        }
        position = max(shared, key=lambda i: len(shared[i]))
        queue = self.queue(remaining[position], shared[position], known)
        partners = list(islice(self.drained(queue), MAX_PARTNERS))
        queue.extendleft(reversed(partners))
        for root, way in partners:
            if root not in chosen.values():
                yield from self.completed(pattern, chosen | {position: root}, way | known)
        yield []

    def all_like(self, rule: Rule, pattern: Several, first: Expr, way: Match) -> Iterator[_Group]:
        """The largest group, once: a rule that declines it is not offered its parts."""
        if (rule, first) in self._offered:
            return
        queue = self.queue(pattern.alone[0], pattern.shared, way, rule)
        group: dict[Expr, None] = {first: None}
        moved: dict[_Node, None] = {}
        misses = []
        for root, its_way in self.drained(queue):
            if root not in group and not self.joins(root, group, moved):
                misses.append((root, its_way))
                if len(misses) == MAX_STUCK:
                    break
        queue.extendleft(reversed(misses))
        if len(group) > 1:
            self._offered.update((rule, root) for root in group)
            yield list(group), moved

    def queue(
        self, alone: Rule, shared: tuple[str, ...], known: Match, owner: Rule | None = None
    ) -> _Queue:
        """The terms that match a root with these values for the wildcards that it shares."""
        ctx, name = self.ctx, (owner or alone, shared)
        if name not in self._queues:
            table = self._queues[name] = {}
            for term in filter(alone.lhs.admits, self.values):
                for way in alone.matches(term, ctx):
                    key = ctx.key(tuple(way[n] for n in shared))
                    table.setdefault(key, deque()).append((term, way))
        return self._queues[name].get(ctx.key(tuple(known[n] for n in shared)), deque())

    def drained(self, queue: _Queue) -> Iterator[tuple[Expr, Match]]:
        while queue:
            if (entry := queue.popleft())[0] not in self.done:
                yield entry

    def show_misses(self, rule: Rule, pattern: Together) -> None:
        """Let an observer see the rule tried on neighbours that have the right operators."""
        parts = pattern.roots * (2 if isinstance(pattern, Several) else 1)
        columns = [list(filter(part.admits, self.values)) for part in parts]
        for start in range(min(max(map(len, columns)), MAX_PARTNERS)):
            roots: list[Expr] = []
            for column in columns:
                near = column[start : start + len(parts)] + column[: len(parts)]
                roots += [term for term in near if term not in roots][:1]
            self.sweep.index.matcher_of(rule)(Roots(tuple(roots)), self.ctx)
            self.state.journal.end_attempt(accepted=False)


def _computed(value: Expr, known: Container[_Node]) -> list[Expr]:
    """The terms with operands that a value always evaluates, and that are new."""
    stack, found, seen = [(value, False)], [], set()
    while stack:
        term, is_ready = stack.pop()
        if is_ready:
            found.append(term)
        elif term not in seen and (inner := operands(term)) and term not in known:
            seen.add(term)
            stack += [(term, True), *[(part, False) for part in inner[::-1]]]
    return found


def _over(term: Expr, results: Mapping[_Node, Expr]) -> Expr:
    parts = operands(term)
    return with_operands(term, tuple([results.get(p, p) for p in parts])) if parts else term
