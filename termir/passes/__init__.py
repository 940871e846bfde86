"""How rule sets run on tensor programs, and passes by name. See docs/rules.md."""

from .contents import holds
from .context import Site
from .driver import propagate
from .forms import has_control_flow, is_atom, is_flat, is_value, operands, with_operands
from .law import TypeChangeError
from .module_pass import map_functions, module_pass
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
from .sites import DROP, Alias, Define, Nested, Rebind, Result, Roots
from .together import Several, Together, several, together
from .translation import Translation, rebuilt, retype, with_signature_rebuilt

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
    "Translation",
    "TypeChangeError",
    "get_pass",
    "has_control_flow",
    "holds",
    "is_atom",
    "is_flat",
    "is_value",
    "load_rules",
    "map_functions",
    "module_pass",
    "names_option",
    "operands",
    "parse_passes",
    "pass_names",
    "pass_options",
    "pass_summary",
    "propagate",
    "rebuilt",
    "register_pass",
    "require_option",
    "retype",
    "run_rules_file",
    "several",
    "together",
    "with_operands",
    "with_signature_rebuilt",
]
