"""Formants beside Praat's, both against Hillenbrand's hand-corrected measurements."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import phonetorch
from benchmarks.commands import written
from benchmarks.harness import FOLDERS, Bench, python
from phonetorch.features import Formants
from phonetorch.features.store import FeatureStore

POINTS = (0.2, 0.5, 0.8)
TASKS = "files to formants|command: export formants"
DIFFERENCE = "we try seven ceilings and track the pitch; Praat tries one, and writes nothing"
SCRIPT = """import sys, parselmouth
for path in sys.argv[1:]: parselmouth.Sound(path).to_formant_burg(0.01, maximum_formant=5500)"""


def measured_by_hand(corpus: Path, half: int | None = None) -> tuple[list, np.ndarray]:
    """Utterances, and their formants (vowels, points, 3). Half 0 chose our settings."""
    lines = (corpus / "vowdata.dat").read_text().splitlines()
    table = {x[:5]: x.split()[7:16] for x in lines if re.match(r"[mwbg]\d\d[a-z]{2} ", x)}
    everything = phonetorch.read_corpus(corpus / "segments.csv")
    speakers = everything.speakers if half is None else everything.speakers[half::2]
    utterances = [u for u in everything.utterances if u.speaker in speakers]
    truth = np.array([table[u.audio.stem] for u in utterances], float).reshape(-1, len(POINTS), 3)
    return utterances, np.where(truth > 0, truth, np.nan)


def ours(utterances: list, device: object = "cpu") -> np.ndarray:
    frames = FeatureStore(utterances).frames(Formants().to(device))
    return frames.at(POINTS, [s for u in utterances for s in u.segments])[..., :3].cpu().numpy()


def praat(utterances: list) -> np.ndarray:
    import parselmouth

    found = []
    for u in utterances:
        sound, (start, end, *_) = parselmouth.Sound(str(u.audio)), u.segments[0]
        track = sound.to_formant_burg(time_step=0.01, maximum_formant=5500)
        times = [start + point * (end - start) for point in POINTS]
        found.append([[track.get_value_at_time(n, time) for n in (1, 2, 3)] for time in times])
    return np.array(found)


def gross_errors(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The share of F1, F2 and F3 that is off by over a tenth."""
    known = np.isfinite(truth)
    return (known & ~(abs(found / truth - 1) <= 0.1)).sum((0, 1)) / known.sum((0, 1))


def run(bench: Bench) -> None:
    if bench.wants(TASKS, "vowels"):
        vowels, truth = measured_by_hand(bench.corpora / "hillenbrand")
        _compare(bench, "vowels", vowels, lambda found: 1 - gross_errors(found, truth).mean())
    if bench.wants(TASKS, "small"):
        _compare(bench, "small", bench.corpus("small").utterances, None)


def _compare(bench: Bench, given: str, utterances: list, judge: Callable | None) -> None:
    if bench.wants("files to formants", given):
        peer = {"Praat": lambda: praat(utterances)}
        work = partial(ours, utterances, bench.device)
        bench.compare("files to formants", given, work, peer, judge, DIFFERENCE)
    if bench.wants("command: export formants", given):
        root = bench.corpora / FOLDERS[given]
        work = partial(written, bench, "export", root, "--features", "formants")
        peer = {"Praat": partial(python, "-c", SCRIPT, *(u.audio for u in utterances))}
        bench.compare("command: export formants", given, work, peer, None, DIFFERENCE)
