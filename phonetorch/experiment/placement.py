"""Dealing the jobs that run side by side on one machine over its GPUs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from phonetorch.core.folders import PRIVATE

VISIBLE = "CUDA_VISIBLE_DEVICES"
LOCAL, JOBLIB = "LocalLauncher", "JoblibLauncher"


def reveal_gpus(launcher: str, gpus: str | None) -> None:
    """submitit's local launcher hides them all from its jobs. Call this before CUDA is used."""
    if launcher.endswith(LOCAL) and os.environ.get(VISIBLE) == "":
        del os.environ[VISIBLE]
        os.environ.update({} if gpus is None else {VISIBLE: gpus})


@contextmanager
def device_for(launcher: str, sweep: Path) -> Iterator[str]:
    """Running jobs hold the lowest free places, which go round the cards. Slurm shows a job only
    its own."""
    import torch

    if not (launcher.endswith((LOCAL, JOBLIB)) and torch.cuda.is_available()):
        yield "auto"
        return
    for place in count():
        try:
            held = FileLock(sweep / PRIVATE / f"place-{place}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield f"cuda:{place % torch.cuda.device_count()}"
        return
