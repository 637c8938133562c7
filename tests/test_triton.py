"""Every Triton loop compiles for an H100, which needs no GPU."""

import os
import subprocess
import sys

import pytest

COMPILE = """
import pkgutil, triton
from triton.backends.compiler import GPUTarget
kernel, types = pkgutil.resolve_name("phonetorch.{name}"), "{types}".split()
for constants, warps in {variants}:
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    source = triton.compiler.ASTSource(kernel, signature, constants)
    built = triton.compile(source, GPUTarget("cuda", 90, 32), dict(num_warps=warps))
    assert "sm_90" in built.asm["ptx"] and built.asm["cubin"]
"""
KERNELS = {
    "models.svm.smo_cuda:smo": (
        "*fp32 *i64 *fp32 *i64 *i64 *i64 *fp64 *fp64 *fp64 *fp64 *i8 *fp64 *i64 *fp64 *i64"
        " i32 i32 i32",
        [({"BLOCK": 128}, 1), ({"BLOCK": 2048}, 16)],
    ),
    "decoding.search_cuda:search": (
        "*fp32 *fp64 *i64 *i64 *i64 *i1 *fp64 *fp64 *i64 *i64 *i64 *i64 *i64 *fp64 *fp32 *fp64"
        " *i64 *fp64 *fp64 *i64 *fp64 i32 i32",
        [({"BEST": best, "BLOCK": 256}, 4) for best in (False, True)],
    ),
    "models.gaussian.trellis_cuda:trellis": (
        "*fp64 *i64 *i64 *i64 *fp64 *fp64 *fp64 i32 i32 i32 i32",
        [
            ({"BEST": a, "BACKWARD": b, "BLOCK": 32}, 1)
            for a in (False, True)
            for b in (False, True)
        ],
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_loop_compiles_for_sm_90(name):
    pytest.importorskip("triton")
    code = COMPILE.format(name=name, types=KERNELS[name][0], variants=KERNELS[name][1])
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)
