"""A sweep under a real Slurm of one node, where Debian's slurm-wlm is installed."""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.experiment.test_sweeps import results

SCRIPT = Path(__file__).parents[2] / "scripts/slurm.sh"
SMALL = "launcher=slurm", "hydra.launcher.cpus_per_task=1", "hydra.launcher.mem_gb=1"


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    if not shutil.which("slurmctld"):
        pytest.skip("Slurm's controller is not installed")
    folder = tmp_path_factory.mktemp("slurm") / "node"
    subprocess.run([SCRIPT, "start", folder], check=True)
    monkeypatch.setattr("phonetorch.experiment.slurm.LOOKS_UNTIL_GONE", 2)
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    yield
    subprocess.run([SCRIPT, "stop", folder], check=True)


def cancel_the_first_job():
    for _ in range(300):
        time.sleep(0.2)
        if jobs := subprocess.check_output(["squeue", "-hr", "-tR", "-o%i"], text=True).split():
            return subprocess.check_call(["scancel", min(jobs)])
    raise TimeoutError


def test_a_sweep_with_a_cancelled_job_is_resumed_to_the_local_table(
    cluster, command, refusal, tiny
):
    grid = "train", "-m", "model=svm,gmm", f"data.root={tiny}"
    advice = refusal(*grid, *SMALL).split()[-1].rstrip(".")
    sweep = *grid, *SMALL, advice, "hydra.sweep.dir=spread"
    with ThreadPoolExecutor() as pool:
        pool.submit(cancel_the_first_job)
        assert "was cancelled" in refusal(*sweep)
    assert ("gmm", "done") in results("spread", "model", "status")
    [kept] = Path("spread").glob("*/metrics.json")
    written = kept.stat().st_mtime_ns
    command(*sweep)
    assert kept.stat().st_mtime_ns == written
    command(*grid, "hydra.sweep.dir=plain", "cache.gigabytes=0")
    columns = "model", "status", "accuracy", "validation_accuracy"
    assert results("spread", *columns) == results("plain", *columns)
