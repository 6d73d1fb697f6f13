"""How the kernels are compiled. None allocates, so none needs to count references to arrays."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from uccrl_opt._base.kernels import kernel

_HERE = Path(__file__).parent
_CALLED = "envelope", "ranging", "relaxation"  # by kernels in other files
_CALLEES = (*_HERE.glob("sets/*.py"), *(_HERE / f"{name}.py" for name in _CALLED))

outer = partial(kernel, _CALLEES, _nrt=False, no_cfunc_wrapper=True)
# For kernels that only kernels call: the wrapper for Python takes most of the time to compile.
inner = partial(outer, no_cpython_wrapper=True)
# numba compiles a kernel anew for a literal or an unsigned argument, and `int` changes neither.
signed: Any = np.int64
