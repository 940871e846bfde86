"""Reading, printing, refusing, typing and running the corpus's programs."""

import json
import re
from functools import cache

import termir
from termir.formats import tvmscript
from termir.ir import ShapeType, TensorType, same_type
from termir.term import free_vars, transform

from .cases import (
    RELAX,
    Case,
    Differs,
    case,
    check_values,
    file_of,
    module_of,
    records,
    refusal,
    require_tvm,
)
from .compare import check_same

OPAQUE_FAMILIES = ("vision.", "ccl.", "dist.", "vm.")


def _each_text(check):
    for record in records("module", "pass", "pass_error"):
        yield case(record, check, "input")
        if record["kind"] == "pass" and record["changed"]:
            yield case(record, check, "output")._replace(id=record["id"] + ".after")


def _through(record, side, format):
    """The module, printed in a format and read again."""
    text = termir.dumps(module_of(record, side), format)
    unchecked = format == "tvmscript" and not record.get(f"{side}_well_formed", True)
    options = {"check": False} if unchecked else {}
    return termir.parse(text, format, **options)


def _round_trip(format):
    return lambda record, side: check_same(_through(record, side, format), module_of(record, side))


@cache
def _tvm():
    require_tvm()
    import tvm
    import tvm_ffi

    return tvm, tvm_ffi


def read_with_tvm(text, well_formed=True):
    """A module or a lone function as TVM reads it, as a module."""
    tvm, _ = _tvm()
    try:
        found = tvm.script.from_source(text, check_well_formed=well_formed)
    except Exception as error:
        raise Differs(f"TVM refuses the text: {' '.join(str(error).split())[:600]}") from None
    if isinstance(found, tvm.IRModule):
        return found
    return tvm.IRModule({re.search(r"^def (\w+)", text, re.MULTILINE)[1]: found})


def check_same_in_tvm(text, original, well_formed=True):
    _, tvm_ffi = _tvm()
    found, expected = read_with_tvm(text, well_formed), read_with_tvm(original, well_formed)
    place = tvm_ffi.get_first_structural_mismatch(found, expected)
    if place is not None:
        raise Differs(f"TVM reads another module, at {place[0]}")


def _in_tvm(record, side):
    text = tvmscript.dumps(module_of(record, side))
    original = file_of(record, side).read_text("utf-8")
    check_same_in_tvm(text, original, record.get(f"{side}_well_formed", True))


def _refused(record):
    error = refusal(lambda: module_of(record))
    if error.span is None:
        raise Differs(f"the error has no position: {error}")


def _as_tvm_knows(ty):
    """TVM knows all of a shape's sizes or none."""

    def forget(part):
        field = {TensorType: "shape", ShapeType: "values"}.get(type(part))
        shape = getattr(part, field) if field else None
        return part.replace(**{field: (None,) * len(shape)}) if shape and None in shape else part

    variables = {var: var for var in free_vars(ty)}
    return transform(ty, forget, variables)


def _inferred(record):
    script = record["script"]
    if "error" in record:
        error = refusal(lambda: tvmscript.parse(script, check=False))
        if "there is no operator" in error.message:
            raise error
        return
    tvmscript.parse(script, check=False)
    # TVM spells a type in another way when it prints one outside a module.
    expected = record["type"].replace("T.Tuple(", "R.Tuple(").replace(":-1:", ":0:")
    annotated = re.sub(r"\bout = ", lambda _: f"out: {expected} = ", script)
    ((_, function),) = tvmscript.parse(annotated, check=False).functions()
    (out,) = (binding for binding in function.body.bindings() if binding.var.name == "out")
    if not same_type(_as_tvm_knows(out.value.ty), _as_tvm_knows(out.var.ty)):
        raise Differs(f"{out.value.op}{record['arg_types']} is {out.var.ty}, not {out.value.ty}")


def _infer():
    for path in sorted((RELAX / "infer").glob("*.jsonl")):
        for record in map(json.loads, path.read_text("utf-8").splitlines()):
            group = "(opaque families)" * record["op"].startswith(OPAQUE_FAMILIES)
            yield Case(record["id"], lambda r=record: _inferred(r), (record["op"],), group)


def _lowered(passes):
    def check(record):
        require_tvm()
        check_values(record, termir.Pipeline(passes)(module_of(record)))

    return _run(check)


def _run(check):
    for record in records("module", "pass", "pass_error"):
        if record["runnable"]:
            features = record["features"]
            opaque = any(op.startswith(OPAQUE_FAMILIES) for op in features["ops"])
            group = "(opaque families)" * opaque
            yield case(record, check, group=group)


KINDS = {
    "read": lambda: _each_text(module_of),
    "tvmscript": lambda: _each_text(_round_trip("tvmscript")),
    "relay": lambda: _each_text(_round_trip("relay")),
    "tvm": lambda: _each_text(_in_tvm),
    "illformed": lambda: (case(record, _refused) for record in records("illformed")),
    "infer": _infer,
    "run": lambda: _run(lambda record: check_values(record, module_of(record))),
    "lowered": lambda: _lowered("tvm.LegalizeOps,tvm.FuseTIR"),
    "fused": lambda: _lowered("tvm.LegalizeOps,tvm.AnnotateTIROpPattern,tvm.FuseOps,tvm.FuseTIR"),
}
