"""Recognising LibriSpeech's test speech, beside PocketSphinx's allphone search on every core."""

import subprocess
import sys
import tempfile

import phonetorch
from benchmarks import sphinx
from benchmarks.harness import Bench


def run(bench: Bench) -> None:
    folder = bench.corpora / "librispeech/test"
    if bench.wants("recognize", "test speech"):
        english = phonetorch.load("english", bench.device)
        utterances = phonetorch.read_corpus(folder).utterances
        with sphinx.workers() as pool:
            bench.compare(
                "recognize",
                "test speech",
                lambda: english.recognize_all(utterances, {}),
                {"PocketSphinx": lambda: sphinx.recognize(pool, folder)},
            )
    if bench.wants("command: recognize", "test speech"):

        def python(*arguments: object) -> None:
            with tempfile.TemporaryDirectory() as out:
                command = [sys.executable, *map(str, arguments), out]
                subprocess.run(command, check=True, capture_output=True)

        ours = "-m", "phonetorch", "recognize", "english", folder, "--device", bench.device, "--out"
        bench.compare(
            "command: recognize",
            "test speech",
            lambda: python(*ours),
            {"benchmarks/sphinx.py": lambda: python(sphinx.__file__, folder)},
        )
