"""Waiting for a sweep's Slurm jobs.

submitit gives up at the first job that was cancelled or killed. Where Slurm keeps no accounts, it
waits for that job for ever.
"""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any
from unittest.mock import patch

from hydra.core.utils import JobReturn, JobStatus
from submitit import SlurmJob
from submitit.core.utils import FailedJobError

from phonetorch.core.errors import InputError

POLL_SECONDS, POLLS_A_QUERY = 1.0, 10


@contextmanager
def watched(lost: list[str]) -> Iterator[None]:
    """`lost` receives a message for each job that ends without a result."""
    finished = SlurmJob.results

    def results(job: Any) -> list[Any]:
        if _awaited(job):
            return finished(job)
        lost.append(
            f"Slurm job {job.job_id} was cancelled, or ran out of time or memory: see "
            f"{job.paths.folder}. Run the sweep again into the same hydra.sweep.dir to finish it."
        )
        return [JobReturn(status=JobStatus.COMPLETED)]

    try:
        with patch.object(SlurmJob, "results", results):
            yield
    except FailedJobError as error:
        if not str(error).startswith("sbatch"):
            raise
        raise InputError(
            f"{str(error).strip()}\nSet hydra.launcher.partition, cpus_per_task and mem_gb to what "
            "the cluster has. Without GPUs, add hydra.launcher.gpus_per_node=null."
        ) from None


def _awaited(job: Any) -> bool:
    """A shared disk may show the result late, so the job must be missed twice."""
    misses = 0
    for poll in count(1):
        if job.paths.result_pickle.exists() or misses == 2:
            break
        time.sleep(POLL_SECONDS)
        if poll % POLLS_A_QUERY == 0:
            misses = 0 if _queued(job.job_id) else misses + 1
    return misses < 2


def _queued(job: str) -> bool:
    """A controller that does not answer may still have it."""
    done = subprocess.run(["squeue", "--noheader", "--jobs", job], capture_output=True, text=True)
    return bool(done.stdout.strip() or (done.returncode and "Invalid job id" not in done.stderr))
