"""How the sequential loops are compiled for a CPU. Importing this loads numba, which is slow."""

import numba
from numba.extending import register_jitable

# A function's cache holds these flags and imported constants, and is renewed only when its own
# file changes. Assigning an array to a slice adds seconds to compiling: write the loop.
compiled = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
# For a function that only compiled ones call. It compiles sooner.
inner = register_jitable(fastmath=True, error_model="numpy")
