"""Importing or calling phonetorch leaves the caller's process as it was."""

import subprocess
import sys

import pytest

SCRIPT = """
import gc, logging, os, random, signal, sys, threading, warnings
import numpy as np, torch

def state():
    root, ours = logging.getLogger(), logging.getLogger("phonetorch")
    return {
        "threads": torch.get_num_threads(),
        "running": [t.name for t in threading.enumerate()],
        "random": (random.getstate(), np.random.get_state()[1].tolist()),
        "torch's random": torch.get_rng_state().tolist(),
        "logging": [(log.level, log.handlers[:], log.propagate) for log in (root, ours)],
        "warnings": warnings.showwarning,
        "environment": dict(os.environ),
        "arguments": (sys.argv[:], sys.path[:], os.getcwd(), sys.stdout.errors),
        "collector": (gc.get_threshold(), gc.get_freeze_count()),
        "signals": [signal.getsignal(s) for s in (signal.SIGINT, signal.SIGTERM)],
        "flags": (torch.is_grad_enabled(), torch.get_float32_matmul_precision()),
    }

os.environ |= {"PL_GLOBAL_SEED": "1", "WORLD_SIZE": "1"}
torch.set_num_threads(2)
before = state()

def check(step):
    changed = {name: value for name, value in state().items() if value != before[name]}
    assert not changed, (step, [*changed], set(os.environ) ^ set(before["environment"]))

import phonetorch
from phonetorch.classifiers import Pipeline
from phonetorch.cli import main
from phonetorch.estimators import SVC
from phonetorch.models import MLP
check("import")
corpus = phonetorch.read_corpus(sys.argv[1])
phonetorch.save(phonetorch.fit(Pipeline(model=MLP(hidden=8, epochs=1)), corpus), "saved")
check("fit")
phonetorch.load("saved").predict(corpus.utterances[0].audio, [(0.1, 0.2)])
check("predict")
SVC().fit(np.eye(4), [0, 1, 0, 1])
check("SVC")
root = f"data.root={sys.argv[1]}"
main(["train", "-m", root, "model=gmm", "search=optuna", "search.trials=1", "transform=lda,pca"])
check("search")
main(["evaluate", "run=saved", root])
check("evaluate")
"""


def test_nothing_global_changes(tiny, tmp_path):
    arguments = [sys.executable, "-c", SCRIPT, tiny]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "50000 100000"}, "1"),
        ({"cpu.max": "max 100000"}, "None"),
        ({"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"}, "3"),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "None"),
    ],
)
def test_the_command_keeps_to_a_containers_quota(tmp_path, monkeypatch, files, threads):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    code = (
        "import os, pathlib; from phonetorch.cli import process; os.cpu_count = lambda: 8;"
        "process.CGROUP = pathlib.Path(); process.tune();"
        "print(os.environ.get('OMP_NUM_THREADS'))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == threads


def test_the_command_imports_the_rest_of_torchmetrics_only_for_those_who_use_it():
    code = """
import sys, torch
from phonetorch.cli import process
process.tune()
import phonetorch.training.loop
print({"transformers", "scipy.signal", "torchmetrics.functional"} & set(sys.modules))
from torchmetrics.regression import MeanAbsoluteError
from torchmetrics import Accuracy, Metric
guess, truth = torch.tensor([1, 0, 1, 1]), torch.tensor([1, 0, 0, 1])
for metric in Accuracy("binary"), MeanAbsoluteError():
    print(isinstance(metric, Metric), float(metric(guess, truth)))
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.splitlines() == ["set()", "True 0.75", "True 0.25"]
