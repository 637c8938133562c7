"""Waiting for a sweep's Slurm jobs.

submitit gives up at the first job that was cancelled or killed. Where Slurm keeps no accounts, it
waits for that job for ever.
"""

import subprocess
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any
from unittest.mock import patch

from hydra.core.utils import JobReturn, JobStatus
from submitit import SlurmJob
from submitit.core.utils import FailedJobError

from phonetorch.core.errors import InputError

POLL_SECONDS, POLLS_A_LOOK = 1.0, 10
# NFS may hide a new file for a minute.
LOOKS_UNTIL_GONE = 8


@contextmanager
def watched(lost: list[str]) -> Iterator[None]:
    """`lost` receives a message for each job that ends without a result."""
    finished, queue_of = SlurmJob.results, cache(_Queue)

    def results(job: Any) -> list[Any]:
        if queue_of(job.job_id.partition("_")[0]).wait(job):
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


class _Queue:
    """Which of an array's jobs Slurm has. A shared disk may show a result late, so a job counts
    as gone only when several looks in a row have missed it."""

    def __init__(self, array: str) -> None:
        self.command = ["squeue", "--noheader", "--array", "--format=%i", "--jobs", array]
        self.looks = deque[list[str]](maxlen=LOOKS_UNTIL_GONE)

    def wait(self, job: Any) -> bool:
        """Whether it has left a result."""
        for poll in count(1):
            missed = sum(job.job_id not in look for look in self.looks)
            if missed == LOOKS_UNTIL_GONE or job.paths.result_pickle.exists():
                break
            time.sleep(POLL_SECONDS)
            if poll % POLLS_A_LOOK == 0:
                self._look()
        return job.paths.result_pickle.exists()

    def _look(self) -> None:
        done = subprocess.run(self.command, capture_output=True, text=True)
        # A controller that does not answer may still have the jobs.
        if not done.returncode or "Invalid job id" in done.stderr:
            self.looks.append(done.stdout.split())
