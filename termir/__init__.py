"""Term rewriting for tensor programs: one rule is what runs, what is tested and what is proved."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import formats, ir, ops, passes
from .eval import Data, implement, run
from .formats import dumps, load, parse, save
from .ir import (
    BlockBuilder,
    Module,
    OpFamily,
    alpha_equal,
    check,
    const,
    constant,
    function,
    operator,
    tensor,
    var,
)
from .passes import Pipeline, get_pass, register_pass, several, together
from .rewrite import (
    Rule,
    RuleSet,
    Strategy,
    attributes,
    bottom_up,
    choice,
    fixpoint,
    innermost,
    once,
    repeat,
    rule,
    sequence,
    top_down,
    wildcards,
)
from .term import Term as _Term
from .term import TermirError

__all__ = [
    "BlockBuilder",
    "Data",
    "Module",
    "OpFamily",
    "Pipeline",
    "Rule",
    "RuleSet",
    "Strategy",
    "TermirError",
    "alpha_equal",
    "attributes",
    "bottom_up",
    "check",
    "choice",
    "const",
    "constant",
    "dumps",
    "fixpoint",
    "formats",
    "function",
    "get_pass",
    "implement",
    "innermost",
    "ir",
    "load",
    "once",
    "operator",
    "ops",
    "parse",
    "passes",
    "register_pass",
    "repeat",
    "rule",
    "run",
    "saturate",
    "save",
    "sequence",
    "several",
    "tensor",
    "together",
    "top_down",
    "var",
    "wildcards",
]


def _notebook_html(subject: Module | _Term) -> str:
    return str(_import_module("termir.tools").to_html(subject))


for _shown in (Module, _Term):
    _shown._repr_html_ = _notebook_html  # type: ignore[union-attr]

if TYPE_CHECKING:
    from . import analysis as analysis
    from . import discover as discover
    from . import language as language
    from . import prove as prove
    from . import saturation as saturation
    from . import testing as testing
    from . import tools as tools
    from .saturation import saturate
else:

    def __getattr__(name: str) -> object:
        if name == "saturate":
            return _import_module("termir.saturation").saturate
        if name not in (
            "analysis",
            "discover",
            "language",
            "prove",
            "saturation",
            "testing",
            "tools",
        ):
            raise AttributeError(f"module 'termir' has no attribute {name!r}")
        return _import_module(f"termir.{name}")
