"""How regard's Numba kernels are compiled: cached on disk, free of the GIL, and open to vectorizing.

A kernel calls only kernels of its own file, because Numba's cache does not notice a change in another.
"""

from typing import Any

import numpy as np
from numba import njit

# No "nnan" or "ninf" among the fast-math flags: removed pixels may hold NaN.
kernel: Any = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"})

f32: Any = np.float32
at: Any = np.uint64  # an unsigned index spares Numba's test for negative ones, which stops loops from vectorizing
