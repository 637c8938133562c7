"""What each kind of device can afford, and the precision in which it works.

A CPU is fastest on blocks that stay in its caches. A GPU is fastest on as few launches as its
memory allows.
"""

import os
import shutil
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from phonetorch.core.errors import InputError

# A batch system's limit on memory does not show as less free.
MOST_SPARE_CPU_BYTES = 8e9


@dataclass(frozen=True)
class Budget:
    """How much each kind of work takes on at a time."""

    # Whether independent pieces of work go to threads, a core each.
    threads: bool
    # Whether work is queued, so that reading a result makes the device wait.
    runs_ahead: bool
    # So a loop asks whether it is done only this often.
    steps_between_checks: int
    front_end_frames: int
    fft_values: int
    mapped_values: int
    pooled_values: int
    moment_values: int
    ica_rows: int
    network_rows: int
    network_frames: int
    aligned_frames: int
    recognized_frames: int
    em_values: int
    density_values: int
    whitened_values: int
    scored_values: int
    kernel_values: int
    support_vectors: int
    margin_rows: int
    margin_values: int


CPU = Budget(
    threads=True,
    runs_ahead=False,
    steps_between_checks=1,
    front_end_frames=2**13,
    fft_values=2**18,
    mapped_values=2**19,
    pooled_values=2**21,
    moment_values=2**20,
    ica_rows=2**11,
    network_rows=2**12,
    network_frames=2**12,
    aligned_frames=2**13,
    recognized_frames=2**10,
    em_values=2**21,
    density_values=2**20,
    whitened_values=2**17,
    scored_values=2**21,
    kernel_values=2**20,
    support_vectors=2**10,
    margin_rows=2**8,
    margin_values=2**22,
)
GPU = Budget(
    threads=False,
    runs_ahead=True,
    steps_between_checks=4,
    front_end_frames=2**16,
    fft_values=2**27,
    mapped_values=2**26,
    pooled_values=2**26,
    moment_values=2**25,
    ica_rows=2**24,
    network_rows=2**16,
    network_frames=2**17,
    aligned_frames=2**18,
    recognized_frames=2**18,
    em_values=2**27,
    density_values=2**27,
    whitened_values=2**27,
    scored_values=2**26,
    kernel_values=2**26,
    support_vectors=2**15,
    margin_rows=2**13,
    margin_values=2**27,
)


def budget(device: torch.device) -> Budget:
    return CPU if device.type == "cpu" else GPU


def has_triton(device: torch.device) -> bool:
    """Whether the sequential loops can run on this device. Otherwise they run on the CPU."""
    if device.type != "cuda":
        return False
    if lack := _lack_of_triton():
        warnings.warn(
            f"The SVM's, the HMM's and the search's loops run on the CPU: {lack}.", stacklevel=1
        )
    return not lack


@cache
def _lack_of_triton() -> str:
    if not find_spec("triton"):
        return "Triton is not installed"
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton needs a C compiler, such as gcc"
    # Debian's own scheme names a folder under /usr/local, where the headers are not.
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists():
        return "Triton needs Python.h, which is in packages such as python3-dev"
    return ""


def spare_bytes(device: torch.device) -> float:
    """The memory that one fit may take: a third of what is free."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] / 3
    import psutil

    return min(psutil.virtual_memory().available / 3, MOST_SPARE_CPU_BYTES)


def choose_device(name: str | torch.device = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        # Statistics are kept in float64, which not every accelerator has.
        torch.zeros(1, dtype=torch.float64, device=device).item()
    except (RuntimeError, AssertionError, TypeError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f'The device "{name}" cannot be used here. Try auto or cpu. ({cause})'
        ) from None
    return device


def half_precision(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def exact_float32() -> Iterator[None]:
    """Keep TF32 and bfloat16 out of products and convolutions, whatever the caller has set."""
    every: Any = torch.backends
    backends = every.cuda.matmul, every.cudnn.conv, every.mkldnn.matmul, every.mkldnn.conv
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        with ExitStack() as stack:
            for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
                stack.enter_context(torch.autocast(kind, enabled=False))
            yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision
