"""Timing, the inputs, and the table."""

import re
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
from phonetorch.features import LPCC, MFCC
from phonetorch.pooling import Segmental
from phonetorch.transforms import LDA, Standardize

HEADER = (
    "| Task | Input | Ours, s | Peer | Peer, s | Ratio | Remark |\n|---|---|--:|---|--:|--:|---|"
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
        return bool(self.only.search(f"{task}, {given}"))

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
    ) -> tuple[Any, Any]:
        """Time both sides. `judge` turns a result into an accuracy. Returns the last results."""
        seconds, result = self.time(ours)
        theirs = None
        for name, peer in peers.items() if self.peers and peers else [("", None)]:
            cells, remark = ["", "", ""], f"{100 * judge(result):.1f}%" if judge else ""
            if peer:
                other, theirs = self.time(peer)
                cells = [name, f"{other:.3g}", f"{other / seconds:.1f}"]
                remark += f" against {100 * judge(theirs):.1f}%" if judge else ""
            self.record([task, given, f"{seconds:.3g}", *cells, remark])
        return result, theirs

    def record(self, cells: list[str]) -> None:
        row = f"| {' | '.join(cells)} |"
        print(row, flush=True)
        if self.out:
            self.out.parent.mkdir(parents=True, exist_ok=True)
            text = self.out.read_text() if self.out.exists() else ""
            before, _, rest = text.partition(HEADER)
            table, _, after = rest.partition("\n\n")
            rows = {_key(line): line for line in [*table.strip().splitlines(), row]}
            self.out.write_text(
                "\n".join([before + HEADER, *rows.values(), "", after]).rstrip() + "\n"
            )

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


def _key(row: str) -> tuple[str, ...]:
    _, task, given, _, peer, *_ = row.split("|")
    return task, given, peer
