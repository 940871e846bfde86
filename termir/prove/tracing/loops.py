"""A `for` statement that only searches a list, or fills others, is run once for all positions.

    for a, n in enumerate(shape):          def step(item, added):
        if n is None:                          a, n = item
            return None          ==>           if n is None:
        if n != 1:                                 return True
            kept.append(a)                     if n != 1:
                                                   added.append((0, a))

The statement itself stays, for a list whose length is known or whose items are not alike.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from copy import deepcopy

LOOPED = "_looped_"
"""The name of the function that runs a step; see `tracer.looped`."""

_TEMPLATE = f"""
def _step_(_item_, _added_):
    pass
_listed_ = _
_found_ = {LOOPED}(_step_, _listed_, {{count}})
if _found_ is None:
    pass
elif _found_ is False:
    {{stop}}
else:
    ({{lists}}) = [{{extended}}]
"""


def summarise_loops(function: ast.FunctionDef) -> None:
    """Rewrite those that are in no other loop."""
    blocks = [function.body]
    for block in blocks:
        blocks += [part for s in block if isinstance(s, ast.If) for part in (s.body, s.orelse)]
    loops = [(block, s) for block in blocks for s in block if isinstance(s, ast.For)]
    summaries = [_summary(loop, function) for _, loop in loops]
    for (block, loop), summary in zip(loops, summaries):
        block[block.index(loop) : block.index(loop) + 1] = summary or [loop]


def _summary(loop: ast.For, function: ast.FunctionDef) -> list[ast.stmt] | None:
    lists, results = list[str](), set[str]()
    body = _step(deepcopy(loop.body), lists, results)
    pauses = any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in _nodes(loop))
    if body is None or loop.orelse or len(results) > 1 or pauses:
        return None
    if not _stored(loop).isdisjoint(_names_outside(function, loop)):
        return None
    if not all(_is_private(name, loop, body, function) for name in lists):
        return None
    text = _TEMPLATE.format(
        count=len(lists),
        stop=results.pop() if results else "raise",
        lists="".join(f"{name}, " for name in lists),
        extended=", ".join(f"[*{name}, *_found_[{n}]]" for n, name in enumerate(lists)),
    )
    step, source, _, choice = statements = ast.parse(text).body
    unpacking = ast.Assign([deepcopy(loop.target)], ast.Name("_item_", ast.Load()))
    vars(step)["body"], vars(source)["value"] = [unpacking, *body], loop.iter
    vars(choice)["body"] = [ast.For(loop.target, ast.Name("_listed_", ast.Load()), loop.body, [])]
    return statements


def _step(block: Sequence[ast.stmt], lists: list[str], results: set[str]) -> list[ast.stmt] | None:
    """The body of the step, if it has only these statements. It notes the lists that are filled,
    and the statements that return."""
    made: list[ast.stmt] = []
    for statement in block:
        match statement:
            case ast.If(test, body, orelse):
                then, otherwise = _step(body, lists, results), _step(orelse, lists, results)
                if then is None or otherwise is None:
                    return None
                made.append(ast.If(test, then, otherwise))
            case ast.Return(None | ast.Constant()):
                results.add(ast.unparse(statement))
                made.append(ast.Return(ast.Constant(True)))
            case ast.Continue():
                made.append(ast.Return(None))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name) as owner, "append"), [_] as args)):
                lists += [] if name in lists else [name]
                owner.id = "_added_"
                args[0] = ast.Tuple([ast.Constant(lists.index(name)), args[0]], ast.Load())
                made.append(statement)
            case ast.Assign(targets) if ast.Subscript not in map(type, _nodes(*targets)):
                made.append(statement)
            case ast.Assert() | ast.Raise() | ast.Pass():
                made.append(statement)
            case _:
                return None
    return made


def _nodes(*trees: ast.AST) -> Iterator[ast.AST]:
    return (node for tree in trees for node in ast.walk(tree))


def _stored(*trees: ast.AST) -> set[str]:
    names = [node for node in _nodes(*trees) if isinstance(node, ast.Name)]
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _names_outside(node: ast.AST, loop: ast.For) -> set[str]:
    """Those by which a value could get into the loop or out of it. Other loops have their own."""
    if isinstance(node, (ast.Name, ast.arg)):
        return {node.id if isinstance(node, ast.Name) else node.arg}

    def among(*parts: ast.AST) -> set[str]:
        return {name for part in parts for name in _names_outside(part, loop)}

    match node:
        case ast.For(target, source, body, orelse):
            inner = set() if node is loop else among(*body) - _stored(target)
            return among(source, *orelse) | inner
        case ast.ListComp(_, [first, *_]) | ast.GeneratorExp(_, [first, *_]):
            return among(first.iter) | among(*ast.iter_child_nodes(node)) - _stored(first.target)
    return among(*ast.iter_child_nodes(node))


def _is_private(name: str, loop: ast.For, step: list[ast.stmt], function: ast.FunctionDef) -> bool:
    """Whether a list is made in the function, and until the loop ends is only appended to."""
    uses = [n for n in _nodes(function) if isinstance(n, ast.Name) and n.id == name]
    harmless: list[ast.AST] = []
    for node in _nodes(function):
        match node:
            case ast.Assign([target], ast.List()) | ast.AnnAssign(target, _, ast.List()):
                harmless.append(target)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if all(
                isinstance(value, ast.List) for value in values
            ):
                harmless += targets
            case ast.Call(ast.Attribute(owner, "append")):
                harmless.append(owner)
    earlier = [use for use in uses if use.lineno <= (loop.end_lineno or 0)]
    is_made = any(isinstance(use.ctx, ast.Store) for use in earlier)
    parameters = [node.arg for node in _nodes(function) if isinstance(node, ast.arg)]
    is_read = any(isinstance(node, ast.Name) and node.id == name for node in _nodes(*step))
    return is_made and not is_read and name not in parameters and set(earlier) <= set(harmless)
