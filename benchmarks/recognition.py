"""Recognising LibriSpeech, beside PocketSphinx's allphone search on every core."""

import tempfile
from pathlib import Path

import phonetorch
from benchmarks import sphinx
from benchmarks.commands import written
from benchmarks.harness import Bench, python

INPUTS = {"test speech": "librispeech/test", "one speaker": "librispeech/train/1737"}


def run(bench: Bench) -> None:
    for given, name in INPUTS.items():
        _compare(bench, given, bench.corpora / name)


def _compare(bench: Bench, given: str, folder: Path) -> None:
    def script() -> None:
        with tempfile.TemporaryDirectory() as out:
            python(sphinx.__file__, folder, out)

    if bench.wants("recognize", given):
        english = phonetorch.load("english", bench.device)
        utterances = phonetorch.read_corpus(folder).utterances
        with sphinx.workers() as pool:
            bench.compare(
                "recognize",
                given,
                lambda: english.recognize_all(utterances, {}),
                {"PocketSphinx": lambda: sphinx.recognize(pool, folder)},
            )
    if bench.wants("command: recognize", given):
        bench.compare(
            "command: recognize",
            given,
            lambda: written(bench, "recognize", "english", folder),
            {"benchmarks/sphinx.py": script},
        )
