"""Passes against their recorded outputs, values and errors."""

import json
import re
from functools import cache, partial

import numpy as np

import termir
from termir.eval import Data
from termir.formats import relay
from termir.ir import (
    Apply,
    Attrs,
    FuncType,
    GlobalVar,
    Module,
    TensorType,
    TupleType,
    field_types,
    same_type,
)
from termir.term import find_all, transform
from tests.support.outside import CORPUS

from .arguments import options_of
from .cases import (
    Absent,
    Case,
    Differs,
    case,
    check_values,
    compare_values,
    module_of,
    recorded_run,
    records,
    refusal,
)
from .compare import check_same_output
from .signatures import CALLERS

RELAY = CORPUS / "relay"
RENAMED = {"Defunctionalization": "defunctionalize"}
INEXACT = {"ToMixedPrecision": 1e-2}
"""How far a pass may move a value, relative to the largest, if more than rounding does."""


def snake_case(name):
    return RENAMED.get(name) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _name(recorded):
    name = snake_case(recorded)
    if name not in termir.passes.pass_names():
        raise Absent(f"there is no pass {name}")
    return name


def _apply(record):
    return termir.get_pass(_name(record["pass"]), **options_of(record))(module_of(record))


def _output(record):
    found = _apply(record)
    if record["input_well_formed"] or record["output_well_formed"]:
        termir.check(found)
    if record["pass"] == "FuseOpsByPattern":
        found = _as_relax_labels_composites(found)
    if record["pass"] == "Gradient":
        return _same_gradients(record, found)
    return check_same_output(found, module_of(record, "output"))


def _as_relax_labels_composites(module):
    """Without `PartitionedFromPattern`, which Relay adds and Relax does not."""

    def unlabelled(term):
        return term.without("PartitionedFromPattern") if type(term) is Attrs else term

    return module.updated({name: transform(f, unlabelled) for name, f in module.functions()})


def _same_gradients(record, found):
    """Derivatives can be spelled in many ways, so both adjoints are run instead."""
    expected, entry = module_of(record, "output"), f"{record['args']['func_name']}_adjoint"
    if not same_type(found[entry].ty, expected[entry].ty) or set(found) != set(expected):
        raise Differs(f"expected a {expected[entry].ty}, found {found[entry].ty}")
    random = np.random.default_rng(0)

    def draw(ty):
        if type(ty) is TupleType:
            return tuple(map(draw, ty.fields))
        shape = [size if type(size) is int else 3 for size in ty.shape]
        return random.uniform(0.5, 1.05, shape).astype(ty.dtype)

    inputs = [draw(param.ty) for param in found[entry].params]
    compare_values(*(termir.run(module, *inputs, entry=entry) for module in (found, expected)))


def _values(record):
    if record["pass"] in CALLERS:
        (inputs, expected), entry = recorded_run(record), record["run"]["entry"]
        modules = module_of(record), _apply(record)
        found = CALLERS[record["pass"]](*modules, entry, inputs, options_of(record))
        return compare_values(found, expected)
    return check_values(record, _apply(record), INEXACT.get(record["pass"]))


def _refused(record):
    module_of(record)
    refusal(lambda: _apply(record))


def _each(kind, check, keep=lambda record: True):
    return (case(r, check, group=r["pass"]) for r in records(kind) if keep(r))


def _can_run(record):
    """TVM's output was run on the same inputs, so the pass leaves the entry's signature alone;
    or `CALLERS` says how to call it."""
    return record["runnable"] and ("output_run" in record or record["pass"] in CALLERS)


@cache
def _relay_program(name):
    """Where the index gives the types of its constants, each is filled with its number."""
    (record,) = (record for record in _relay_records() if record["id"] == name)
    listed = enumerate(record["meta_constants"] or ())
    constants = [np.full(constant["shape"], i, constant["dtype"]) for i, constant in listed]
    meta = {"relay.Constant": constants} if constants else None
    return relay.parse((RELAY / f"{name}.rly").read_text("utf-8"), f"{name}.rly", meta)


@cache
def _relay_records():
    return [json.loads(line) for line in (RELAY / "index.jsonl").read_text("utf-8").splitlines()]


def _first_order(module):
    """Whether no call that `main` reaches takes or returns a function."""
    reached = ["main"]
    for name in reached:
        reached += {used.name for used in find_all(module[name], GlobalVar)} - set(reached)
    calls = [call for name in reached for call in find_all(module[name], Apply)]
    return not any(find_all(part.ty, FuncType) for call in calls for part in (call, *call.args))


def _relay(program, check):
    steps = [step for step in check["run"] if step["name"] != "InferType"]
    names = [_name(step["name"]) for step in steps]
    found = before = _relay_program(program)
    for name, step in zip(names, steps):
        options = dict(zip(termir.passes.pass_options(name).parameters, step["args"] or ()))
        found = termir.get_pass(name, **options, **step["kwargs"])(found)
    termir.check(found)
    if check["compare"] == "behaviour":
        if not _first_order(found):
            raise Differs("a call still takes or returns a function")
        inputs = _inputs(before)
        compare_values(*(_plain(termir.run(module, *inputs)) for module in (found, before)))
    elif check["compare"] == "module":
        check_same_output(found, _relay_program(check["expected"]))
    else:
        mains = (Module({"main": m["main"]}) for m in (found, _relay_program(check["expected"])))
        check_same_output(*mains)


def _inputs(module):
    """Arguments for `main`: counting tensors, and lists of three of them."""

    def make(ty, depth):
        if type(ty) is TensorType:
            return (
                (np.arange(np.prod(ty.shape, dtype=int)) + depth).reshape(ty.shape).astype(ty.dtype)
            )
        choose = max if depth else min
        made = choose(module.type_def(ty.name).constructors, key=lambda c: len(c.ty.params))
        return Data(made.name, tuple(make(field, depth - 1) for field in field_types(made, ty)))

    return [make(param.ty, 3) for param in module["main"].params]


def _plain(value):
    """A value of a data type as a tuple of its fields; passes may rename constructors."""
    return tuple(map(_plain, value.fields)) if hasattr(value, "fields") else value


def _relay_cases():
    for record in _relay_records():
        for check in record["passes"] or ():
            (name, *_) = (step["name"] for step in check["run"] if step["name"] != "InferType")
            run = partial(_relay, record["id"], check)
            yield Case(record["id"], run, tuple(record["operators"]), name)


KINDS = {
    "pass": lambda: _each("pass", _output),
    "pass_values": lambda: _each("pass", _values, _can_run),
    "pass_error": lambda: _each("pass_error", _refused),
    "relay_pass": _relay_cases,
}
