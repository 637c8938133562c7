"""Dealing the jobs that run side by side on one machine over its GPUs."""

import multiprocessing
import os
import re

VISIBLE = "CUDA_VISIBLE_DEVICES"
LOCAL, JOBLIB = "LocalLauncher", "JoblibLauncher"


def reveal_gpus(launcher: str, gpus: str | None) -> None:
    """submitit's local launcher hides them all from its jobs. Call this before CUDA is used."""
    if launcher.endswith(LOCAL) and os.environ.get(VISIBLE) == "":
        del os.environ[VISIBLE]
        os.environ.update({} if gpus is None else {VISIBLE: gpus})


def device_for(launcher: str, job: int) -> str:
    """A worker keeps to one card, whichever jobs it gets. Slurm shows a job only its own."""
    import torch

    if not (launcher.endswith((LOCAL, JOBLIB)) and torch.cuda.is_available()):
        return "auto"
    worker = re.search(r"-(\d+)$", multiprocessing.current_process().name)
    return f"cuda:{(int(worker[1]) if worker else job) % torch.cuda.device_count()}"
