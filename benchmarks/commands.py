"""Whole commands from a cold cache, with start-up, decoding, plotting and saving."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import FOLDERS, Bench

NO_HMM = ",".join(
    f"kocsor/{m}_{t}" for m in ("mlp", "gmm", "svm") for t in ("none", "lda", "pca", "ica")
)


def _python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def run(bench: Bench) -> None:
    def train(given: str, *settings: str, keep: Path | None = None) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            out = keep or f"{scratch}/out"
            folders = f"cache.dir={scratch}", f"hydra.run.dir={out}", f"hydra.sweep.dir={out}"
            root = f"data.root={bench.corpora / FOLDERS[given]}"
            _python(
                "-m", "phonetorch", "train", root, f"device={bench.device}", *folders, *settings
            )

    one_cell = "model=kocsor_mlp", "model.hidden=50", "features=lpcc", "transform=lda"
    for task, given, settings, job in (
        ("command: one cell", "small", one_cell, "mlp"),
        ("command: one cell", "large", one_cell, "mlp"),
        (
            "command: Kocsor table less HMM",
            "small",
            ("experiment=kocsor", f"cell={NO_HMM}"),
            "vectors",
        ),
        ("command: Kocsor table", "small", ("experiment=kocsor",), "table"),
    ):
        if bench.wants(task, given):
            root = bench.corpora / FOLDERS[given]
            script = {"benchmarks/peers.py": lambda r=root, j=job: _python(peers.__file__, r, j)}
            bench.compare(task, given, lambda g=given, s=settings: train(g, *s), script)

    if bench.wants("command: predict", "one sentence"):
        with tempfile.TemporaryDirectory() as scratch:
            train("small", "model=svm", keep=Path(scratch, "run"))
            audio = bench.corpus("small").utterances[0].audio

            def predict() -> None:
                out = tempfile.mkdtemp(dir=scratch)
                _python(
                    "-m",
                    "phonetorch",
                    "predict",
                    f"{scratch}/run",
                    audio,
                    "--out",
                    out,
                    "--device",
                    bench.device,
                )

            bench.compare(
                "command: predict",
                "one sentence",
                predict,
                {"importing torch": lambda: _python("-c", "import torch")},
            )
