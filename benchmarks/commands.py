"""Whole commands from a cold cache, with start-up, decoding, plotting and saving."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import torch

from benchmarks import peers
from benchmarks.harness import FOLDERS, Bench, python

CELL = "model=kocsor_mlp", "model.hidden=50", "features=lpcc", "transform=lda"
SVM = "model=svm", "features=lpcc"
MAIN = "model=mlp", "features=lpcc", "transform=lda"
TDNN = "model=tdnn", "features=logmel", "model.epochs=1", "data.validation=0"
MORE = "we also fit twice, calibrate, plot and save"
ONCE = "one fit a cell, without calibration; we also plot and save"
COMMANDS = (
    ("one cell", "small", CELL, "mlp", MORE),
    ("one cell", "large", CELL, "mlp", MORE),
    ("model=svm", "small", SVM, "svm", MORE),
    ("model=svm", "large", SVM, "svm", MORE),
    ("Kocsor table", "small", ("experiment=kocsor",), "table", MORE),
    (
        "Kocsor table, fitted once",
        "small",
        ("experiment=kocsor", "data.validation=0"),
        "table",
        ONCE,
    ),
    # These have no peer, or one that would take an hour.
    ("the main job", "small", MAIN, None, ""),
    ("one epoch of the TDNN", "vowels", TDNN, None, ""),
    ("one epoch of the TDNN", "small", TDNN, None, ""),
    ("Kocsor table", "large", ("experiment=kocsor",), None, ""),
)


def train(bench: Bench, given: str, *settings: str, keep: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = keep or f"{scratch}/out"
        folders = f"cache.dir={scratch}", f"hydra.run.dir={out}", f"hydra.sweep.dir={out}"
        root = f"data.root={bench.corpora / FOLDERS[given]}"
        python("-m", "phonetorch", "train", root, f"device={bench.device}", *folders, *settings)


def written(bench: Bench, *arguments: object) -> None:
    """A command that writes to a new folder."""
    with tempfile.TemporaryDirectory() as out:
        python("-m", "phonetorch", *arguments, "--device", bench.device, "--out", out)


def run(bench: Bench) -> None:
    for name, given, settings, job, difference in COMMANDS:
        if bench.wants(task := f"command: {name}", given):
            script = partial(python, peers.__file__, "train", bench.corpora / FOLDERS[given], job)
            ours = partial(train, bench, given, *settings)
            others = {"benchmarks/peers.py": script} if job else {}
            bench.compare(task, given, ours, others, None, difference)
    if bench.wants(task := "command: the main job, on a busy machine", "small"):
        with _busy():
            bench.compare(task, "small", partial(train, bench, "small", *MAIN), {})
    if bench.wants("command: predict", "one sentence"):
        with tempfile.TemporaryDirectory() as scratch:
            _predict(bench, Path(scratch, "run"), Path(scratch, "pickle"))


@contextmanager
def _busy() -> Iterator[None]:
    """A process spins for each core."""
    with ExitStack() as stack:
        for _ in range(torch.get_num_threads()):
            spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.callback(stack.enter_context(spinner).kill)
        yield


def _predict(bench: Bench, run: Path, pickled: Path) -> None:
    train(bench, "small", *SVM, keep=run)
    if bench.peers:
        python(peers.__file__, "train", bench.corpora / FOLDERS["small"], "svm", pickled)
    audio = bench.corpus("small").utterances[0].audio
    bench.compare(
        "command: predict",
        "one sentence",
        partial(written, bench, "predict", run, audio),
        {"benchmarks/peers.py": partial(python, peers.__file__, "predict", pickled, audio)},
        difference="the peer only prints labels; we also write a TextGrid and rates",
    )
