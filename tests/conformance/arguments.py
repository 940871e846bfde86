"""A recorded pass's arguments, as options of `termir.get_pass`.

To support another pass, add to `DECODERS` if its arguments have a tag that is not here, or to
`ADAPTERS` if it takes an option in another form than the recorded one.
"""

import base64

import numpy as np

from termir.formats import tvmscript
from termir.ir import dtypes, get_op

from .cases import Absent, require_tvm
from .patterns import fusion_patterns


def _tensor(node, decode):
    fields = node["tensor"]
    element = dtypes.to_numpy(fields["dtype"])
    return np.frombuffer(base64.b64decode(fields["base64"]), element).reshape(fields["shape"])


def _main(parameters, result):
    text = f"@R.function\ndef main({parameters}):\n    return {result}"
    return tvmscript.parse(text, check=False)["main"]


def _callback(node, decode):
    raise Absent("the record does not hold the Python callback that the pass was given")


DECODERS = {
    "tensor": _tensor,
    "var": lambda node, decode: node["var"],
    "op": lambda node, decode: get_op(node["op"].removeprefix("relax.")),
    "type": lambda node, decode: _main(f"x: {node['type']}", "x").params[0].ty,
    "expr": lambda node, decode: _main("", node["expr"]).body,
    "opaque": _callback,
}
"""By tag: a function of the tagged object, and of the function that decodes its parts."""


def _is_tagged(node, tag):
    """A dataflow pattern has further fields; any other tag stands alone."""
    return "id" in node and isinstance(node[tag], str) if tag == "pattern" else len(node) == 1


def decode(node):
    if isinstance(node, list):
        return [decode(item) for item in node]
    if not isinstance(node, dict):
        return node
    for tag, decoder in DECODERS.items():
        if tag in node and _is_tagged(node, tag):
            return decoder(node, decode)
    return {key: decode(value) for key, value in node.items()}


def _update_param_type(options, record):
    return {"ty_func": lambda param: options["ty_func"].get(param.name)}


def _fuse_ops(options, record):
    level = options["fuse_opt_level"]
    return {"fuse_opt_level": record["context"]["opt_level"] if level == -1 else level}


def _fold_constant(options, record):
    if record["features"]["has_primfunc"]:
        require_tvm()
    return {"low_level": record["features"]["has_primfunc"]}


ADAPTERS = {
    "UpdateParamType": _update_param_type,
    "FuseOps": _fuse_ops,
    "FoldConstant": _fold_constant,
}
"""By TVM's name for the pass: a function of the decoded options and of the whole record."""


def options_of(record):
    options = {
        name: (fusion_patterns if name == "patterns" else decode)(value)
        for name, value in record["args"].items()
    }
    return ADAPTERS.get(record["pass"], lambda options, record: options)(options, record)
