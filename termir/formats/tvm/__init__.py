"""Apache TVM in the same process: its modules, its passes and its compiler. See docs/tvm.md.

Importing this package loads TVM. termir does so only to run a low-level function or a pass that is
named `tvm.NAME`.
"""

from importlib.util import find_spec

from termir.ir import UnsupportedError

if find_spec("tvm") is None:
    raise UnsupportedError("this needs Apache TVM: pip install 'termir[tvm]'")

from .convert import from_tvm, to_tvm
from .derivatives import te_derivative
from .errors import TVMError
from .kernels import compile_prim_func
from .native import compile, faulty_passes
from .passes import as_tvm_pass, from_tvm_pass, pass_maker

__all__ = [
    "TVMError",
    "as_tvm_pass",
    "compile",
    "compile_prim_func",
    "faulty_passes",
    "from_tvm",
    "from_tvm_pass",
    "pass_maker",
    "te_derivative",
    "to_tvm",
]
