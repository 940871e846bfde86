"""The rules file. Its `RuleSet` terminates, and its `saturate` has the other rules too."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from termir.term import NameSupply

from .vocabulary import Draft, Tree, Vocabulary, parts_of

_WIDTH = 100
_DOCSTRING = '''"""Rules that `termir discover` found and proved.

`termir opt --rules` applies those of `simplifying`, each of which makes a term smaller.
With `--saturate` it applies all.
"""'''


def size_of(tree: Tree) -> int:
    return sum(not isinstance(part, str) for part in parts_of(tree))


def rules_file(vocabulary: Vocabulary, drafts: Sequence[Draft], output: Path) -> str:
    simplifying: list[Draft] = []
    for draft in filter(lambda draft: _shrinks(vocabulary, draft), drafts):
        rule = vocabulary.rule(draft)
        if not any(vocabulary.rule(earlier).shadows(rule) for earlier in simplifying):
            simplifying.append(draft)
    supply, names = NameSupply(), vocabulary.variables
    entries = {draft: _entry(supply.fresh(_name(draft)), draft) for draft in drafts}
    others = [draft for draft in drafts if draft not in simplifying]
    lines = [
        _DOCSTRING,
        "",
        vocabulary.preamble(output),
        "",
        f'{", ".join(names)}{"," * (len(names) == 1)} = wildcards("{" ".join(names)}")',
        "",
        "simplifying = RuleSet(",
        *map(entries.__getitem__, simplifying),
        ")",
        "",
        "equalities = saturate(",
        *["    simplifying,"] * bool(simplifying),
        *map(entries.__getitem__, others),
        ")",
    ]
    return "\n".join(lines) + "\n"


def _shrinks(vocabulary: Vocabulary, draft: Draft) -> bool:
    """Whether it removes an operator, and copies no wildcard."""
    left, right = (Counter(p for p in parts_of(s) if p in vocabulary.variables) for s in draft[:2])
    return size_of(draft.right) < size_of(draft.left) and right <= left


def _name(draft: Draft) -> str:
    operators = [part.operator.name for part in parts_of(draft.left) if not isinstance(part, str)]
    words = [re.sub(r"\W+", "_", name.rpartition(".")[2], flags=re.ASCII) for name in operators]
    return "_".join(words).lower()


def _entry(name: str, draft: Draft) -> str:
    arguments = [f'"{name}"', *draft.arguments()]
    note = f"    # {draft.note}\n" if draft.note else ""
    line = f"    rule({', '.join(arguments)}),"
    if len(line) > _WIDTH:
        line = "".join(["    rule(\n", *[f"        {_folded(a)},\n" for a in arguments], "    ),"])
    return note + line


def _folded(argument: str) -> str:
    return argument if len(argument) < _WIDTH - 8 else argument.replace(") & (", ")\n        & (")
