"""Tuning a process that ends with the command. A library's caller keeps theirs as it is."""

import ctypes
import gc
import io
import logging
import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

CGROUP = Path("/sys/fs/cgroup")
# The files that hold a quota and its period, in versions 2 and 1 of Linux's control groups.
QUOTA_FILES = ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGEST_REUSED_BYTES, MOST_KEPT_BYTES = 2**25, 2**28
METRIC_MODULES = {"Metric": "torchmetrics.metric", "MetricCollection": "torchmetrics.collections"}


@cache
def tune() -> None:
    # Threads that spin while they wait take the cores from each other on a busy machine. A brief
    # spin still bridges the gap between two operations.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if cores := allowed_cores():
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))
    # Importing torch makes a million objects, and searching them for garbage slows every start.
    gc.set_threshold(300_000, 20, 100)
    _keep_freed_memory()
    _defer_torchmetrics()
    # Each of Lightning's Trainers would read the files of all installed packages again.
    metadata.entry_points = cache(metadata.entry_points)  # type: ignore[assignment]
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def for_workers() -> Callable[[], None] | None:
    """A sweep's workers are tuned if this process is. A library's caller may use them again."""
    return tune if tune.cache_info().currsize else None


def discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def allowed_cores() -> int | None:
    """A container's quota, if that is below the cores that torch would count."""
    for names in QUOTA_FILES:
        with suppress(OSError, ValueError):
            quota, period = (int(x) for name in names for x in (CGROUP / name).read_text().split())
            if 0 < (cores := math.ceil(quota / period)) < (os.cpu_count() or 1):
                return cores
    return None


def _keep_freed_memory() -> None:
    """glibc would give each large tensor's pages back, and touching new ones is slow."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BYTES)
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT_BYTES)


def _defer_torchmetrics() -> None:
    """Lightning wants two of its classes and its version. The rest of that package imports
    transformers and scipy.signal, for seconds, and so waits until somebody asks for it."""
    if "torchmetrics" in sys.modules or not (spec := find_spec("torchmetrics")):
        return
    package = sys.modules["torchmetrics"] = module_from_spec(spec)

    def attribute(name: str) -> Any:
        if name in METRIC_MODULES:
            # Should a release need more of its package for them, all of it is imported.
            with suppress(ImportError):
                import_module("torchmetrics.utilities")
                return getattr(import_module(METRIC_MODULES[name]), name)
        vars(package).pop("__getattr__", None)
        spec.loader.exec_module(package)  # type: ignore[union-attr]
        return getattr(package, name)

    vars(package).update(
        __getattr__=attribute,
        __version__=metadata.version("torchmetrics"),
        _logger=logging.getLogger("torchmetrics"),
    )
