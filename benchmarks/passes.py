"""Every registered pass on the transformer, beside TVM's pass of the same name if it has one."""

from itertools import count

import numpy as np

import termir
from termir.passes import pass_names

from . import programs
from .measure import Job, apart, race
from .relax import sides
from .report import at_least, skipped, table
from .tasks import COMPOSITES, Termir, inputs, size

LIMIT_SECONDS = 120
_RUNS = count()

OPTIONS = {
    "bind_params": {"func_name": "main", "params": {"b1": np.zeros(16, "float32")}},
    "bind_symbolic_vars": {"binding_map": {"n": 4}},
    "convert_layout": {"desired_layouts": {"relax.nn.conv2d": ["NHWC", "OHWI"]}},
    "fuse_ops_by_pattern": {"patterns": COMPOSITES},
    "gradient": {"func_name": "main"},
    "inline_compiler_functions_bound_to": {"global_vars": ["fused_relax_add"]},
    "update_param_type": {"ty_func": lambda var: None},
}
"""What each pass that needs options is given."""

INPUTS = {
    "gradient": "with_loss",
    "bundle_model_params": "with_weights",
    "lift_transform_params": "with_weights",
    "convert_to_dataflow": "without_dataflow",
    "merge_composite_functions": "with_composites",
    "inline_compiler_functions_bound_to": "with_composites",
    "mark_compiler_functions_as_extern": "with_compiler_globals",
    "outline_compiler_functions": "with_compiler_functions",
    "outline_compiler_functions_with_existing_global_symbols": "with_compiler_functions",
}
"""How the transformer is changed for a pass that would otherwise refuse it or have no work."""


def _unseen(module):
    """The module with functions that no rule set has a result for."""
    return module.updated({n: f.with_attrs(run=next(_RUNS)) for n, f in module.functions()})


def _ours(name, module, repeats):
    options = {"calibration": [inputs(module)]} if name == "quantize" else OPTIONS.get(name, {})
    step = termir.get_pass(name, **options)
    subject = getattr(Termir, INPUTS[name])(module) if name in INPUTS else module
    return race(Job(step, lambda: _unseen(subject), size), repeats=repeats)[0]


def _theirs(name, peer):
    job = peer.transform(name, OPTIONS.get(name, {}), INPUTS.get(name))
    return job and race(job, repeats=2)[0]


def _row(name, modules, peer):
    (small, few), (large, many) = modules.items()
    try:
        a, b = (apart(_ours, name, *run, limit=LIMIT_SECONDS) for run in ((few, 2), (many, 1)))
    except (ChildProcessError, TimeoutError) as error:
        return f"`{name}`", f"**failed**: {str(error)[:100]!r}"
    costs = a.seconds / small * 1e6, b.seconds / large * 1e6
    row = f"`{name}`", *costs, costs[1] / costs[0], a.digest
    try:
        theirs = peer and apart(_theirs, name, peer, limit=LIMIT_SECONDS / 6)
    except (ChildProcessError, TimeoutError) as error:
        return *row, None, "failed" if type(error) is ChildProcessError else str(error)
    if theirs is None:
        return row
    return (
        *row,
        theirs.digest,
        theirs.seconds / small * 1e6,
        at_least(theirs.seconds / a.seconds)[0],
    )


def _subjects(text, small, large):
    modules = {n: Termir(text(n)).module() for n in (small, large)}
    _, peer, *_ = *sides(text(small)), None
    return modules, peer


def report(quick):
    if not programs.GENERATOR.exists():
        yield from skipped("this section", "../shared/bench")
        return
    small, large = (50, 100) if quick else (10_000, 100_000)
    plain = _, peer = _subjects(programs.transformer, small, large)
    others = {"bind_symbolic_vars": _subjects(programs.symbolic_transformer, small, large)}
    columns = f"Pass|µs a binding at {small:,}|at {large:,}|Growth|Left of {small:,}"
    rows = (_row(name, *others.get(name, plain)) for name in pass_names())
    yield from table(f"{columns}|Left by TVM|TVM at {small:,}|Ratio", rows)
    if peer is None:
        yield from skipped("the comparison", "TVM")
