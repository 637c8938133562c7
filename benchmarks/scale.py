"""Time and memory of whole commands on the large corpus, on ten times as much, and on two hours.

    python -m benchmarks.scale CORPORA SCRATCH [JOB ...]

A job is align, english or a model's name. SCRATCH needs 5 GB. The copies differ in speed and in
noise.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile

import phonetorch
from phonetorch.core.files import write_csv

JOBS = "mlp", "gmm", "kocsor_hmm", "hmm", "align", "english"
SEGMENTS = "audio", "start", "end", "label", "speaker", "split"
TRANSCRIPTS = "audio", "text", "speaker"
RATE, COPIES, LONG_SECONDS = 16000, 10, 7200


def measure(name: str, *arguments: object) -> None:
    began = time.perf_counter()
    command = [sys.executable, "-m", "phonetorch", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as cache:
        cold = os.environ | {"PHONETORCH_CACHE": cache}
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=cold)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, gigabytes = time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9
    figures = f"{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU, {gigabytes:.2f} GB"
    print(f"{name}: {'failed' if status else figures}", flush=True)


def write_copies(utterances: list, scratch: Path) -> None:
    """Tables of segments and of transcripts, for one copy and for all."""
    rng, segments, transcripts = np.random.default_rng(0), [], []
    for u in utterances:
        wave = soundfile.read(u.audio, dtype="float32")[0]
        for copy in range(COPIES if u.split == "train" else 1):
            # The same samples under another rate are the same speech at another speed.
            rate, name = RATE + 100 * copy, f"{u.audio.stem}-{copy}.wav"
            noise = rng.standard_normal(len(wave), np.float32) * 2e-4 * copy
            soundfile.write(scratch / name, wave + noise, rate)
            segments += [
                (name, s.start * RATE / rate, s.end * RATE / rate, s.label, u.speaker, u.split)
                for s in u.segments
            ]
            if u.split == "train":
                transcripts.append((name, " ".join(s.label for s in u.segments), u.speaker))
    for name, header, rows in ("segments", SEGMENTS, segments), ("said", TRANSCRIPTS, transcripts):
        write_csv(scratch / f"{name}-{COPIES}.csv", header, rows)
        write_csv(scratch / f"{name}-1.csv", header, [x for x in rows if x[0].endswith("-0.wav")])


def write_long(utterances: list, scratch: Path) -> None:
    rows, now = [], 0.0
    with soundfile.SoundFile(scratch / "long.wav", "w", RATE, 1) as joined:
        for u in (u for u in utterances if now < LONG_SECONDS):
            joined.write(soundfile.read(u.audio, dtype="float32")[0])
            rows += [("long.wav", now + s.start, now + s.end, s.label) for s in u.segments]
            now += u.duration
    write_csv(scratch / "long.csv", SEGMENTS[:4], rows)


def write_inputs(corpora: Path, scratch: Path) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    utterances = phonetorch.read_corpus(corpora / "librispeech_large").utterances
    write_copies(utterances, scratch)
    write_long(utterances, scratch)


def command(job: str, copies: int, scratch: Path, out: Path) -> tuple:
    said = scratch / f"said-{copies}.csv"
    if job == "align":
        return "align", said, "data.lexicon=phones", "--out", out
    if job == "english":
        return "recognize", "english", said, "--out", out
    stages = f"model={job}", "features=lpcc", f"transform={'none' if 'hmm' in job else 'lda'}"
    folders = f"data.root={scratch / f'segments-{copies}.csv'}", f"hydra.run.dir={out}"
    return "train", *stages, *folders, "cache.gigabytes=0"


def main(corpora: Path, scratch: Path, *jobs: str) -> None:
    if not (scratch / "long.csv").exists():
        # A command's peak memory would count this process's own.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs, corpora, scratch).result()
    for job in jobs or JOBS:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            for copies in 1, COPIES:
                out = Path(folder, str(copies))
                measure(f"{job} on {copies} copies", *command(job, copies, scratch, out))
            if job not in ("align", "english"):
                labelling = out, scratch / "long.csv", "--out", Path(folder, "labelled")
                measure(f"{job} labels two hours", "predict", *labelling)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]), *sys.argv[3:])
