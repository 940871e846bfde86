"""How rule sets run on tensor programs, and passes by name. See docs/rules.md."""

from .context import Site
from .driver import propagate
from .forms import has_control_flow, is_atom, is_flat, is_value, operands, with_operands
from .law import TypeChangeError
from .options import names_option, require_option
from .pipeline import Pipeline, Timing, parse_passes
from .registry import (
    get_pass,
    load_rules,
    pass_names,
    pass_options,
    pass_summary,
    register_pass,
    run_rules_file,
)
from .retype import retype
from .sites import DROP, Alias, Define, Nested, Rebind, Result, Roots
from .together import Several, Together, several, together

__all__ = [
    "DROP",
    "Alias",
    "Define",
    "Nested",
    "Pipeline",
    "Rebind",
    "Result",
    "Roots",
    "Several",
    "Site",
    "Timing",
    "Together",
    "TypeChangeError",
    "get_pass",
    "has_control_flow",
    "is_atom",
    "is_flat",
    "is_value",
    "load_rules",
    "names_option",
    "operands",
    "parse_passes",
    "pass_names",
    "pass_options",
    "pass_summary",
    "propagate",
    "register_pass",
    "require_option",
    "retype",
    "run_rules_file",
    "several",
    "together",
    "with_operands",
]
