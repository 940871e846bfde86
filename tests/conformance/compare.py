"""Whether two modules are the same, up to the names of variables and of private functions."""

from difflib import unified_diff

import termir
from termir.ir import GlobalVar, Module, PrimFunc, SizeOp, sizes
from termir.term import brief, find_all, transform
from termir.term.alpha import first_difference

from .cases import Differs


def check_same(found, expected):
    """The same functions under the same names."""
    if termir.alpha_equal(found, expected):
        return
    summary = "the modules' attributes or data types differ"
    if set(found) != set(expected):
        summary = f"expected the functions {sorted(expected)}, found {sorted(found)}"
    else:
        for name in expected:
            if (place := first_difference(found[name], expected[name])) is not None:
                summary = f"@{name}: expected {brief(place.right)}, found {brief(place.left)}"
                break
    texts = [repr(module).splitlines() for module in (expected, found)]
    lines = unified_diff(*texts, "expected", "found", lineterm="")
    raise Differs("\n".join([*(line[:200] for line in lines), " ".join(summary.split())]))


def check_same_output(found, expected):
    """As `check_same`, whatever private functions are called and however sizes are spelled."""
    check_same(_canonical(found), _canonical(expected))


def _canonical(module):
    """Private functions are numbered as the public ones reach them, then in order of name."""
    order = sorted(name for name in module if module.is_public(name))
    names = {name: name for name in order}
    unreached = iter(sorted(module))
    for position in range(len(module)):
        if position == len(order):
            order.append(next(name for name in unreached if name not in names))
            names[order[-1]] = f"private{len(names)}"
        for used in find_all(module[order[position]], GlobalVar):
            if used.name not in names and used.name in module:
                names[used.name] = f"private{len(names)}"
                order.append(used.name)

    def respell(term):
        if type(term) is GlobalVar:
            return term.replace(name=names.get(term.name, term.name))
        if type(term) is PrimFunc:
            return term.replace(text=term.text.partition("def ")[2].partition("(")[2])
        return term

    spellings = {}
    for name in order:
        spellings |= {size: sizes.simplify(size) for size in find_all(module[name], SizeOp)}
    spellings = {old: new for old, new in spellings.items() if old.op != "value"}
    functions = {names[name]: transform(module[name], respell, dict(spellings)) for name in order}
    return Module(functions, module.types, module.attrs, module.global_infos)
