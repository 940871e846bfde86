"""The built-in rules, a fingerprint of each, and the files that say what is known of them."""

from __future__ import annotations

import hashlib
import json
import linecache
import re
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from types import CodeType, FunctionType

import termir_rules
from termir.ir import Op, OpFamily
from termir.ir.patterns import CallPattern
from termir.rewrite import Formula, Guarded, Pattern, Rule, Strategy
from termir.testing import registered_rules

HERE = Path(__file__).parent
RECORD, ARGUMENTS = HERE / "rules.jsonl", HERE / "passes.md"
_RULES = Path(termir_rules.__file__).resolve().parent

Entry = dict[str, object]

CHANGE_MEANING = {"tensor/inference.py:stop_training"}
"""The rules whose job is to change a result. The record must have them as refuted."""


def built_in_rules() -> dict[str, Rule]:
    """The rules that rules/ defines at its top levels or that its plain passes hold, by place."""
    found = list(registered_rules())
    for module in walk_packages(termir_rules.__path__, "termir_rules."):
        for value in vars(import_module(module.name)).values():
            if isinstance(value, (Rule, Strategy)):
                found += [value] if isinstance(value, Rule) else value.rules
    keyed: dict[str, Rule] = {}
    for rule in found:
        path = Path(rule.span[0] if rule.span else "").resolve()
        if path.is_relative_to(_RULES):
            keyed.setdefault(f"{path.relative_to(_RULES).as_posix()}:{rule.name}", rule)
    return dict(sorted(keyed.items()))


def is_tensor_rule(rule: Rule) -> bool:
    """Whether its left side names an operator."""
    return any(isinstance(part, CallPattern) for part in rule.lhs.subpatterns())


def fingerprint(rule: Rule) -> str:
    """A hash of its patterns, and of the source and tables of all that it calls in its package."""

    sides = [side for side in (rule.lhs, rule.rhs) if isinstance(side, Pattern)]
    parts = [part for side in sides for part in side.subpatterns()]
    texts = [*map(repr, sides), *(repr(p.ops) for p in parts if isinstance(p, CallPattern))]
    guards = [part.condition for part in parts if isinstance(part, Guarded)]
    found = [rule.rhs, rule.when, *guards]
    for item in found:
        found += [named for named in _named_by(item) if not any(named is old for old in found)]
    functions = [_source(item) for item in found if type(item) is FunctionType and _is_own(item)]
    data = [repr(item) for item in found if type(item) in (int, float, str, Op, Formula)]
    text = "\n".join([*texts, repr((rule.exact, rule.within)), *sorted({*functions, *data})])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _is_own(function: FunctionType) -> bool:
    """The standard library has caches, and differs from one Python to the next."""
    package = function.__module__.partition(".")[0]
    return package != "termir" and package not in sys.stdlib_module_names


def _named_by(item: object) -> list[object]:
    match item:
        case FunctionType() if _is_own(item):
            cells = [cell.cell_contents for cell in item.__closure__ or ()]
            used = [item.__globals__.get(name) for name in _names(item.__code__)]
            return [item.__defaults__, item.__kwdefaults__, *cells, *used]
        case partial():
            return [item.func, item.args, item.keywords]
        case OpFamily():
            return list(item.ops)
        case dict():
            return [*item, *item.values()]
        case tuple() | list() | set() | frozenset():
            return list(item)
    return []


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _source(function: FunctionType) -> str:
    code = function.__code__
    last = max(end or 0 for _, end, _, _ in code.co_positions())
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last]
    return " ".join("".join(lines).split())


def read_record() -> dict[str, Entry]:
    lines = RECORD.read_text(encoding="utf-8").splitlines() if RECORD.exists() else []
    return {entry["id"]: entry for entry in map(json.loads, lines)}


def write_record(entries: dict[str, Entry]) -> None:
    text = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries.values())
    RECORD.write_text(text, encoding="utf-8", newline="\n")


def passes_without_argument() -> list[str]:
    """The built-in passes that no heading of passes.md names."""
    headings = re.findall(r"^#+ .*", ARGUMENTS.read_text(encoding="utf-8"), re.MULTILINE)
    argued = set(re.findall(r"`(\w+)`", "\n".join(headings)))
    return [name for name in termir_rules.PASSES if name not in argued]


def differences(recorded: dict[str, Entry], found: dict[str, Entry]) -> list[str]:
    """What keeps the record from being current. `found` may hold fingerprints alone."""
    problems = [f"{key}: the rule is gone" for key in recorded if key not in found]
    for key, entry in found.items():
        old = recorded.get(key)
        if entry.get("verdict") == "refuted" and key not in CHANGE_MEANING:
            problems.append(f"{key}: refuted: {entry['counterexample']}")
        elif old is None:
            problems.append(f"{key}: no entry")
        elif old["fingerprint"] != entry["fingerprint"]:
            problems.append(f"{key}: the rule has changed since its entry was made")
        elif "verdict" in entry and any(old[part] != entry[part] for part in ("verdict", "limits")):
            now = entry["scope"] or entry["reason"]
            problems.append(
                f"{key}: was {old['verdict']} {old['limits']}; is {entry['verdict']} {now}"
            )
    return problems
