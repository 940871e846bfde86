"""`T.float64` refuses a number beyond the range of float32.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: The builder of TVMScript. The number is first converted to a float32 `FloatImm`, whose range
    is checked.
Expected: A float64 literal.
Got: ValueError: Check failed: value <= std::numeric_limits<float>::max() (1e+300 vs. 3.40282e+38) :
    Literal value 1e+300 exceeds maximum of float32
Why: 1e300 is a float64.
Found: by `termir fuzz --target tvm`
"""

import sys

from tvm.script import tirx as T

try:
    T.float64(1e300)
except ValueError as error:
    if "exceeds maximum of float32" not in str(error):
        raise
    sys.exit(f"FAULT: ValueError: {error}")
