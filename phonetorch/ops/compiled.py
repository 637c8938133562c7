"""How the sequential loops are compiled for a CPU. Importing this loads numba, which is slow."""

import numba

# The cache holds imported constants too, and is renewed only when a function's own file changes.
compiled = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
