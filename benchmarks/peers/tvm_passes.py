"""TVM's side of the table of passes."""

import pickle
from collections import Counter
from functools import partial

import tvm
import tvm_ffi
from tvm import relax
from tvm.relax import distributed
from tvm.relax.dpl import is_op, wildcard

from termir.formats.tvm import from_tvm, to_tvm

from ..measure import Disagreement, Job


def counterpart(name):
    """The maker of TVM's pass for one of ours, or None."""
    makers = vars(relax.transform) | vars(distributed.transform)
    spellings = {known.lower(): make for known, make in makers.items() if known[0].isupper()}
    return spellings.get(name.replace("_", ""))


def _chain(operators):
    pattern = wildcard()
    for name in operators.split():
        pattern = is_op(f"relax.{name}")(pattern, *[wildcard()] * (name != "nn.relu"))
    return pattern


def _retyping(types):
    table = {name: relax.TensorType(ty.shape, ty.dtype) for name, ty in types.items()}
    return lambda var: table.get(var.name)


_OPTIONS = {
    "params": lambda arrays: {name: tvm.runtime.tensor(array) for name, array in arrays.items()},
    "patterns": lambda chains: [(name, _chain(operators)) for name, operators in chains.items()],
    "ty_func": _retyping,
}
"""How the options that TVM spells differently are converted."""


def _nested(module):
    """As `models.nested`. TVM's reader has named every call, so that is undone."""
    main = module["main"]
    bindings = main.body.blocks[0].bindings
    uses = Counter(arg for binding in bindings for arg in {*binding.value.args})
    inlined, kept = {}, []
    for binding in bindings:
        call = binding.value
        value = relax.Call(call.op, [inlined.get(arg, arg) for arg in call.args], call.attrs)
        if uses[binding.var] == 1:
            inlined[binding.var] = value
        else:
            kept.append(relax.VarBinding(binding.var, value))
    body = relax.SeqExpr([relax.DataflowBlock(kept)], main.body.body)
    return tvm.IRModule({"main": relax.Function(main.params, body, main.ret_ty, attrs=main.attrs)})


def job(name, stored, options):
    """TVM's job on a pickled module, and the pickled module that termir is to be given."""
    module = to_tvm(pickle.loads(stored))
    if name == "normalize":
        module = _nested(module)
    elif name == "fuse_ops":  # TVM fuses only calls of low-level functions, so both sides get those
        module = relax.transform.AnnotateTIROpPattern()(relax.transform.LegalizeOps()(module))
        stored = pickle.dumps(from_tvm(module))
    converted = {key: _OPTIONS[key](options[key]) for key in options.keys() & _OPTIONS.keys()}
    step = counterpart(name)(**options | converted)

    def digest(result):
        if tvm_ffi.structural_equal(module, result):
            raise Disagreement(f"TVM's {name} left its workload unchanged")
        return partial(from_tvm, result)  # later: live terms would spare termir its interning

    return Job(step, module.clone, digest), stored
