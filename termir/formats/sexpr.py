"""Terms and rules of your own language as S-expressions.

    (Let x (Add a 1) (Mul x x))            ; a kind, then its fields in order
    (Add ?a (Neg ?b)) ==> (Sub ?a ?b)      ; a rule

A bare number, string or truth value is the term of the first kind that holds just such a value. Any
other word is a kind without fields, or else a variable. `#1=(...)` labels a term; `#1` repeats it.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import NamedTuple

from termir.language import Language
from termir.rewrite import Pattern, Rule, Wildcard
from termir.term import (
    NameSupply,
    ParseError,
    Role,
    Span,
    Symbol,
    Term,
    TermirError,
    Variable,
    brief,
    constructor,
    postorder,
)

from .files import read_text

Kinds = Language | Iterable[type[Term]] | Mapping[str, type[Term] | tuple[type[Term], ...]]
"""A language, some kinds, or kinds by their spellings. Those that share one differ in arity."""

_TOKEN = re.compile(r'\s+|;.*|([()\[\]]|#\d+=|"(?:[^"\\\n]|\\.)*"|[^\s()\[\];"]+|")')
_INTEGER = re.compile(r"[-+]?(\d+|0[xX][0-9a-fA-F]+|0[bB][01]+)", re.ASCII)
_FLOAT = re.compile(r"[-+]?(\d+\.\d*|\.\d+|\d+)([eE][-+]?\d+)?|[-+](inf|nan)", re.ASCII)
_WORDS = {"true": True, "false": False, "#none": None}
_CLOSING = {"(": ")", "[": "]"}
_REPEATED_SIZE = 8
"""A shared subterm of more nodes than this is printed once, under a label."""
_PATTERN_DEPTH = 100


class _Token(NamedTuple):
    text: str
    span: Span


@dataclass
class _Open:
    """A list or a label that has begun."""

    token: _Token
    kinds: list[type[Term]] = field(default_factory=list)
    items: list[object] = field(default_factory=list)


def _spellings(kinds: Kinds) -> dict[str, list[type[Term]]]:
    if isinstance(kinds, Language):
        kinds = kinds.kinds
    if isinstance(kinds, Mapping):
        return {name: list(k) if isinstance(k, tuple) else [k] for name, k in kinds.items()}
    return {kind.__name__: [kind] for kind in kinds}


def _literal_kind(spellings: Mapping[str, list[type[Term]]], value: object) -> type[Term] | None:
    kinds = [kind for group in spellings.values() for kind in group]
    holders = [k for k in kinds if [f.plain for f in k.parameters] == [type(value).__name__]]
    return holders[0] if holders else None


def _tokens(text: str, source: str) -> Iterator[_Token]:
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        for found in _TOKEN.finditer(line):
            if found[1]:
                yield _Token(found[1], Span(source, number, found.start() + 1))


class _Reader:
    def __init__(self, text: str, kinds: Kinds, source: str, has_wildcards: bool) -> None:
        self.tokens = list(_tokens(text, source))[::-1]
        self.end = Span(source, text.count("\n") + 1, len(text.rpartition("\n")[2]) + 1)
        self.spellings, self.has_wildcards = _spellings(kinds), has_wildcards
        self.variables: dict[str, Term] = {}
        self.labels: dict[str, object] = {}

    def next(self, expected: str) -> _Token:
        if not self.tokens:
            raise ParseError(f"expected {expected}, found the end of the text", self.end)
        return self.tokens.pop()

    def term(self) -> Term | Pattern:
        """The next whole expression."""
        stack: list[_Open] = []
        while True:
            token = self.next(
                f"the end of the list at {stack[-1].token.span}" if stack else "a term"
            )
            try:
                if token.text in _CLOSING or re.fullmatch(r"#\d+=", token.text):
                    stack.append(_Open(token, self.head() if token.text == "(" else []))
                    if self.has_wildcards and len(stack) > _PATTERN_DEPTH:
                        raise ParseError(f"a side of a rule has at most {_PATTERN_DEPTH} levels")
                    continue
                if token.text not in _CLOSING.values():
                    value = self.atom(token.text)
                elif stack and _CLOSING.get(stack[-1].token.text) == token.text:
                    token, value = stack[-1].token, stack[-1].items
                    value = (
                        self.node(stack.pop()) if token.text == "(" else tuple(stack.pop().items)
                    )
                else:
                    raise ParseError(f"this {token.text} closes nothing")
                while stack and stack[-1].token.text not in _CLOSING:
                    self.labels[stack.pop().token.text[:-1]] = value
                if not stack:
                    return self.child(value)
            except TermirError as error:
                raise ParseError(error.message, error.span or token.span) from None
            stack[-1].items.append(value)

    def head(self) -> list[type[Term]]:
        name, span = self.next("the name of a kind")
        if name not in self.spellings:
            known = " ".join(self.spellings)
            raise ParseError(f"expected one of the kinds {known}, found {brief(name)}", span)
        return self.spellings[name]

    def atom(self, text: str) -> object:
        try:
            if text.startswith('"'):
                return json.loads(text)
            if _INTEGER.fullmatch(text):
                return int(text, 10 if text.lstrip("+-").isdigit() else 0)
        except ValueError:
            raise ParseError(f"cannot read the string or number {brief(text)}") from None
        if _FLOAT.fullmatch(text):
            return float(text)
        if text in _WORDS or text in self.labels:
            return _WORDS[text] if text in _WORDS else self.labels[text]
        if text.startswith("#"):
            raise ParseError(f"there is no label {text} before here")
        if text.startswith("?") and self.has_wildcards:
            return Wildcard(text[1:])
        if text in self.spellings and not self.spellings[text][0].parameters:
            return self.spellings[text][0]()
        return self.variables.setdefault(text, Symbol(text))

    def node(self, opened: _Open) -> object:
        """A last field that holds several children takes all the items that are left."""
        items = opened.items
        for kind in opened.kinds:
            fields = kind.parameters
            last = len(fields) - 1
            if fields and fields[-1].role is Role.CHILDREN and len(items) >= last:
                return self.built(kind, [*items[:last], tuple(items[last:])])
            if len(items) == len(fields):
                return self.built(kind, items)
        counts = " or ".join(str(len(kind.parameters)) for kind in opened.kinds)
        raise ParseError(f"{opened.kinds[0].__name__} has {counts} fields, found {len(items)}")

    def built(self, kind: type[Term], items: list[object]) -> object:
        fields: list[object] = []
        for (name, role, _, plain, over, _), item in zip(kind.parameters, items):
            if role is Role.CHILD and over and not isinstance(item, (Variable, Pattern)):
                raise ParseError(f"{kind.__name__}.{name} is a variable, found {brief(item)}")
            if plain and not isinstance(item, Pattern) and type(item).__name__ != plain:
                if not (type(item) is int and plain == "float" and abs(item) < 2**1023):
                    raise ParseError(f"{kind.__name__}.{name} takes {plain}, found {brief(item)}")
                item = float(item)
            if role is Role.CHILDREN and isinstance(item, tuple):
                item = tuple(map(self.child, item))
            fields.append(self.child(item) if role is Role.CHILD else item)
        return kind(*fields)

    def child(self, value: object) -> Term | Pattern:
        if isinstance(value, (Term, Pattern)):
            return value
        if (kind := _literal_kind(self.spellings, value)) is None:
            raise ParseError(f"expected a term, found {brief(value)}, which no kind holds alone")
        return constructor(kind)(value)


def parse(
    text: str, kinds: Kinds, variables: Iterable[Variable] = (), source: str = "<text>"
) -> Term:
    """The term that a text spells. One name is one variable: of `variables`, or else a new one.

    Given a `Language`, the term must be well sorted.
    """
    reader = _Reader(text, kinds, source, has_wildcards=False)
    reader.variables = {variable.name: variable for variable in variables}
    term = reader.term()
    assert isinstance(term, Term)
    for extra, span in reader.tokens[-1:]:
        raise ParseError(f"expected one term, but {brief(extra)} follows it", span)
    if isinstance(kinds, Language):
        try:
            kinds.check(term)
        except TermirError as error:
            raise error.inside(source) from None
    return term


def load(path: str | PathLike[str], kinds: Kinds) -> Term:
    return parse(read_text(path), kinds, source=fspath(path))


def parse_rules(text: str, kinds: Kinds, source: str = "<text>") -> list[Rule]:
    """The equations `left ==> right` of a text, named by their lines. `?a` is a wildcard."""
    reader, rules, names = _Reader(text, kinds, source, has_wildcards=True), [], NameSupply()
    while reader.tokens:
        span, left = reader.tokens[-1].span, reader.term()
        if (arrow := reader.next("==>")).text != "==>":
            raise ParseError(f"expected ==>, found {brief(arrow.text)}", arrow.span)
        rules.append(Rule(names.fresh(f"line_{span.line}"), left, reader.term(), span=span))
    return rules


def dumps(root: Term, kinds: Kinds = ()) -> str:
    """A term on one line, which `parse` reads back with the same kinds."""
    spellings = _spellings(kinds)
    heads = {kind: name for name, group in spellings.items() for kind in group}
    order = postorder(root, enter=lambda term: term.interned)
    supply = NameSupply([*spellings, *_WORDS, *(type(term).__name__ for term in order)])
    texts = {v: supply.fresh(_as_word(v.name)) for v in order if isinstance(v, Variable)}
    names: dict[Term, str] = dict(texts.items())
    parents = Counter(child for term in order for child in term.children())
    sizes: Counter[Term] = Counter()
    for term in order:
        sizes[term] = min(1 + sum(sizes[child] for child in term.children()), _REPEATED_SIZE + 1)

    out: list[str] = []
    stack: list[object] = [root]
    while stack:
        item = stack.pop()
        if isinstance(item, _Closing):
            out[-1] += item.bracket
        elif isinstance(item, tuple):
            out.append("[")
            stack += (_Closing("]"), *item[::-1])
        elif not isinstance(item, Term):
            out.append(_datum(item))
        elif item in names:
            out.append(names[item])
        else:
            kind, label = type(item), ""
            fields = [getattr(item, field.name) for field in kind.parameters]
            if len(fields) == 1 and _literal_kind(spellings, fields[0]) is kind:
                out.append(_datum(fields[0]))
                continue
            if parents[item] > 1 and sizes[item] > _REPEATED_SIZE:
                names[item] = f"#{len(names) - len(texts) + 1}"
                label = f"{names[item]}="
            if fields and kind.parameters[-1].role is Role.CHILDREN:
                fields += fields.pop()
            out.append(f"{label}({heads.get(kind, kind.__name__)}")
            stack += (_Closing(")"), *fields[::-1])
    return " ".join(out)


@dataclass
class _Closing:
    bracket: str


def _as_word(name: str) -> str:
    """A name that reads back as a variable."""
    word = re.sub(r"[^\w'.]", "_", name)
    return word if word[:1].isalpha() or word[:1] == "_" else f"v{word}"


def _datum(value: object) -> str:
    if value is None or isinstance(value, bool):
        return next(word for word, meant in _WORDS.items() if meant is value)
    if isinstance(value, (int, float)):
        text = repr(value)
        return f"+{text}" if text in ("inf", "nan") else text
    if isinstance(value, str):
        return json.dumps(value)
    raise TermirError(f"an S-expression cannot hold {brief(value)}")
