"""Time and memory on ten times the large corpus, and on a two-hour recording.

    python -m benchmarks.scale CORPORA SCRATCH

SCRATCH needs 4 GB. The copies differ in speed and in noise.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import soundfile

import phonetorch
from phonetorch.core.files import write_csv

HEADER = "audio", "start", "end", "label", "speaker", "split"


def measure(name: str, *arguments: object) -> None:
    began = time.perf_counter()
    command = [sys.executable, "-m", "phonetorch", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds, gigabytes = time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9
    print(
        f"{name}: " + ("failed" if status else f"{seconds:.1f} s, {gigabytes:.2f} GB"), flush=True
    )


def write_copies(corpus, scratch: Path) -> None:
    rng, tables, long, now = np.random.default_rng(0), {1: [], 10: []}, [], 0.0
    with soundfile.SoundFile(scratch / "long.wav", "w", 16000, 1) as joined:
        for u in corpus.utterances:
            wave = soundfile.read(u.audio, dtype="float32")[0]
            for copy in range(10 if u.split == "train" else 1):
                # The same samples under another rate are the same speech at another speed.
                rate, name = 16000 + 100 * copy, f"{u.audio.stem}-{copy}.wav"
                noisy = wave + rng.standard_normal(len(wave), np.float32) * 2e-4 * copy
                soundfile.write(scratch / name, noisy, rate)
                rows = [
                    (
                        name,
                        s.start * 16000 / rate,
                        s.end * 16000 / rate,
                        s.label,
                        u.speaker,
                        u.split,
                    )
                    for s in u.segments
                ]
                tables[10] += rows
                tables[1] += rows * (copy == 0)
            if now < 7200:
                joined.write(wave)
                long += [("long.wav", now + s.start, now + s.end, s.label) for s in u.segments]
                now += u.duration
    for times, rows in tables.items():
        write_csv(scratch / f"{times}.csv", HEADER, rows)
    write_csv(scratch / "long.csv", HEADER[:4], long)


def main(corpora: Path, scratch: Path, *models: str) -> None:
    if not (scratch / "long.csv").exists():
        scratch.mkdir(parents=True, exist_ok=True)
        write_copies(phonetorch.read_corpus(corpora / "librispeech_large"), scratch)
    for model in models or ("mlp", "gmm", "kocsor_hmm"):
        for times in 1, 10:
            stages = (
                f"model={model}",
                "features=lpcc",
                "transform=none" if "hmm" in model else "transform=lda",
            )
            folders = f"data.root={scratch / f'{times}.csv'}", f"hydra.run.dir={scratch / model}"
            measure(f"{model} on {times} copies", "train", *stages, *folders, "cache.gigabytes=0")
        out = scratch / f"labelled-{time.time_ns()}"
        measure(
            f"{model} labels two hours",
            "predict",
            scratch / model,
            scratch / "long.csv",
            "--out",
            out,
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]), *sys.argv[3:])
