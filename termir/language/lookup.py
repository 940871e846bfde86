"""Finding the language that a rule is about, or that a file declares."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from importlib.util import find_spec
from os import PathLike, fspath
from pathlib import Path
from types import ModuleType

from termir.pipeline.rules_file import rules_among, run_rules_file
from termir.rewrite import Exact, Pattern, Rule, Wildcard
from termir.rewrite.pattern import NodePattern, OfKind
from termir.term import Kind, Term, TermirError, Variable, postorder

from .declaration import LANGUAGES, Language


class NoMeaning(TermirError):
    """A rule is about kinds that no `Language` gives a meaning."""


def kinds_in(*rules: Rule) -> list[type[Term]]:
    """The kinds that the patterns of rules name, other than variables and the tensor language's."""
    found: list[type] = []
    sides = [side for rule in rules for side in (rule.lhs, rule.rhs) if isinstance(side, Pattern)]
    for part in (part for side in sides for part in side.subpatterns()):
        match part:
            case NodePattern(kind=kind) | Wildcard(language=Kind() as kind):
                found.append(kind)
            case OfKind():
                found += part.kinds
            case Exact(value=Term() as term):
                found += map(type, postorder(term))
    return [k for k in dict.fromkeys(found) if issubclass(k, Term) and _is_a_users(k)]


def _is_a_users(kind: type[Term]) -> bool:
    homes = "termir.ir", "termir.ops", "termir.sweep", "termir_rules"
    is_built_in = any(base.__module__.startswith(homes) for base in kind.__mro__)
    return not (is_built_in or kind is Term or issubclass(kind, Variable))


def language_of(*rules: Rule) -> Language | None:
    """The latest language that has all the kinds of these rules; None if they are about tensors."""
    kinds = kinds_in(*rules)
    if not kinds:
        return None
    members = [kind for kind in LANGUAGES if issubclass(kind, kinds[0])]
    candidates = [language for kind in members for language in reversed(LANGUAGES[kind])]
    for language in candidates:
        if all(map(language.kinds_under, kinds)):
            return language
    missing = [kind for kind in kinds if not (candidates and candidates[0].kinds_under(kind))]
    entries = ", ".join(map(_outline, missing))
    advice = (
        f"add `language.extended({{{entries}}})`"
        if candidates
        else f"add `termir.language.Language(sort, {{{entries}}})` beside the kinds, "
        "with a sort such as Boolean, Integer or Word(32)"
    )
    names, verb = ", ".join(kind.__name__ for kind in missing), "have" if missing[1:] else "has"
    raise NoMeaning(f"{names} {verb} no meaning: {advice}")


def _outline(kind: type[Term]) -> str:
    fields = ", ".join(field.name for field in kind.parameters if field.over is None)
    return f"{kind.__name__}: lambda {fields}: ..."


def language_in(names: Mapping[str, object]) -> Language | None:
    """The last language among a file's globals; or else that of its rules, or of its kinds."""
    values = list(names.values())
    declared = [value for value in values if isinstance(value, Language)]
    of_kinds = [each for kind in LANGUAGES for v in values if v is kind for each in LANGUAGES[kind]]
    return declared[-1] if declared else language_of(*rules_among(values)) or [None, *of_kinds][-1]


def import_file(path: str | PathLike[str]) -> Mapping[str, object]:
    """The globals of a Python file. As by `import`, it is run once, so its kinds are shared."""
    file = Path(path).resolve()
    for name in (file.stem, str(file), *[n for n in sys.modules if n.endswith(f".{file.stem}")]):
        known = getattr(sys.modules.get(name), "__file__", None)
        if known and Path(known).resolve() == file:
            return vars(sys.modules[name])
    module = ModuleType(file.stem)
    vars(module).update(run_rules_file(path), __name__=file.stem, __file__=str(file))
    is_free = file.stem.isidentifier() and file.stem not in sys.modules
    other = find_spec(file.stem) if is_free else None
    is_free &= other is None or Path(other.origin or "").resolve() == file
    sys.modules[file.stem if is_free else str(file)] = module
    return vars(module)


def import_language(path: str | PathLike[str]) -> Language:
    """The language that a Python file declares, or imports. See `import_file`."""
    if (language := language_in(import_file(path))) is None:
        raise TermirError(f"{fspath(path)} declares no `termir.language.Language`")
    return language
