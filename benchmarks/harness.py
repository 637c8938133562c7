"""Timing, the inputs, and the table."""

import csv
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
import torch

import phonetorch
from phonetorch.classifiers import SegmentView
from phonetorch.core.files import write_csv
from phonetorch.features import LPCC, MFCC
from phonetorch.pooling import Segmental
from phonetorch.transforms import LDA, Standardize

COLUMNS = (
    *("task", "input", "seconds", "peer", "peer_seconds", "ratio"),
    *("accuracy", "peer_accuracy", "difference", "hardware"),
)
FOLDERS = {"small": "librispeech", "large": "librispeech_large", "vowels": "hillenbrand"}


@dataclass(eq=False)
class Bench:
    corpora: Path
    device: torch.device
    only: re.Pattern
    peers: bool
    out: Path | None

    def wants(self, task: str, given: str) -> bool:
        """Tasks that are timed together are given as "SVM fit|SVM predict"."""
        return any(self.only.search(f"{name}, {given}") for name in task.split("|"))

    def time(self, work: Callable[[], Any]) -> tuple[float, Any]:
        """The best of up to seven runs. Only a run of over ten seconds is not repeated."""
        times = []
        # Let the other library's idle threads stop spinning.
        time.sleep(0.3)
        while not times or (len(times) < 7 and sum(times[1:]) < 1 and times[0] < 10):
            began = time.perf_counter()
            result = work()
            if self.device.type == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - began)
        return min(times), result

    def compare(
        self,
        task: str,
        given: str,
        ours: Callable,
        peers: dict[str, Callable],
        judge: Callable | None = None,
        difference: str = "",
    ) -> tuple[Any, Any]:
        """Time both sides, and return their last results.

        Args:
            judge: Turns a result into an accuracy.
            difference: Where the two sides do not do the same work.
        """
        (seconds, result), theirs = self.time(ours), None
        row = {"task": task, "input": given, "seconds": f"{seconds:.3g}"}
        row |= {"accuracy": f"{100 * judge(result):.1f}"} if judge else {}
        if not (self.peers and peers):
            self.record(row)
        for name, peer in peers.items() if self.peers else ():
            other, theirs = self.time(peer)
            row |= {"peer": name, "peer_seconds": f"{other:.3g}", "ratio": f"{other / seconds:.1f}"}
            row |= {"peer_accuracy": f"{100 * judge(theirs):.1f}"} if judge else {}
            self.record(row | {"difference": difference})
        return result, theirs

    def record(self, row: dict[str, str]) -> None:
        """It takes the place of an earlier row for the same task, input and peer."""
        print(*filter(None, map(row.get, COLUMNS)), sep=" | ", flush=True)
        if not self.out:
            return
        rows = [*read_rows(self.out)] if self.out.exists() else []
        rows.append(row | {"hardware": hardware(self.device)})
        latest = {(x["task"], x["input"], x.get("peer", "")): x for x in rows}
        self.out.parent.mkdir(parents=True, exist_ok=True)
        write_csv(self.out, COLUMNS, ([x.get(c, "") for c in COLUMNS] for x in latest.values()))

    @cache  # noqa: B019
    def corpus(self, name: str) -> Any:
        return phonetorch.read_corpus(self.corpora / FOLDERS[name])

    @cache  # noqa: B019
    def waves(self, name: str) -> tuple[list[np.ndarray], int]:
        """Decoded audio and its rate. "long" and "telephone" are made from the small corpus."""
        if name in FOLDERS:
            return [
                soundfile.read(u.audio, dtype="float32")[0] for u in self.corpus(name).utterances
            ], 16000
        waves = self.waves("small")[0]
        if name == "long":
            return [
                soxr.resample(np.concatenate(waves[i:100:2]), 16000, 44100) for i in (0, 1)
            ], 44100
        return [soxr.resample(wave, 16000, 8000) for wave in waves[:20]], 8000

    @cache  # noqa: B019
    def speech(self, name: str) -> tuple[SegmentView, np.ndarray, np.ndarray]:
        """The segments, their class numbers, and which are for training."""
        corpus = self.corpus(
            {"5 classes": "large", "2 classes": "large", "100 classes": "small"}.get(name, name)
        )
        train = np.array(
            [u.split == "train" or s.metadata.get("fold", "0") != "0" for u, s in corpus.rows]
        )
        labels = np.array(corpus.labels)
        if name == "100 classes":
            labels = np.char.add(np.char.add(labels, " "), np.roll(labels, -1))
        if name == "2 classes":
            labels = np.array([label[0] in "aeiou" for label in labels])
            kept = ~train | (train.cumsum() <= 50_000)
        else:
            count = int(name.split()[0]) if "classes" in name else None
            kept = np.isin(
                labels, [label for label, _ in Counter(labels[train]).most_common(count)]
            )
        return (
            _speech(self, corpus.root)[kept],
            np.unique(labels[kept], return_inverse=True)[1],
            train[kept],
        )

    @cache  # noqa: B019
    def vectors(
        self, name: str, front_end: str = "lpcc", lda: bool = False
    ) -> tuple[np.ndarray, ...]:
        """Standardised segmental vectors: training rows and labels, then test rows and labels."""
        speech, y, train = self.speech(name)
        x = speech.vectors({"lpcc": LPCC, "mfcc": MFCC}[front_end](), 0, Segmental())
        x = phonetorch.fit(LDA() if lda else Standardize(), x[train], y[train])(x).numpy()
        return x[train], y[train], x[~train], y[~train]

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)


@cache
def _speech(bench: Bench, root: Path) -> SegmentView:
    return SegmentView.of(
        bench.corpus(next(k for k, v in FOLDERS.items() if v in root.parts)).utterances
    )


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.get_num_threads()} cores, {torch.backends.cpu.get_cpu_capability()}"


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
