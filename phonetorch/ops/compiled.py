"""How the sequential loops are compiled for a CPU. Importing this loads numba, which is slow."""

import numba

# A function's cache holds these flags and imported constants, and is renewed only when its own
# file changes.
compiled = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
