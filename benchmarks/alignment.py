"""Aligning transcripts, beside the Montreal Forced Aligner's commands if `mfa` is on the path."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import phonetorch
from benchmarks.harness import Bench
from phonetorch.data.lexicons import Lexicon
from phonetorch.data.scripts import scripts_of
from phonetorch.recognizers import Aligner

CORPORA = {"TIMIT sample": "timit_sample", "small": "librispeech", "large": "librispeech_large"}
TASKS = "command: align, learning|command: align --run|aligner fit|align one sentence"
DIFFERENCE = "MFA trains monophones and triphones"
# The first two stages of MFA's default recipe, which do better on small corpora than all of it.
RECIPE = """training:
  - monophone: {subset: 10000, boost_silence: 1.25}
  - triphone: {subset: 20000, boost_silence: 1.25, num_leaves: 2000, max_gaussians: 10000}
"""


def run(bench: Bench) -> None:
    for given, name in CORPORA.items():
        if bench.wants(TASKS, given):
            with tempfile.TemporaryDirectory() as scratch:
                _prepare(
                    bench.corpora / name, bench.corpora / "cmudict/cmudict.dict", Path(scratch)
                )
                _compare(bench, given, Path(scratch))
                _from_python(bench, given, Path(scratch))


def _prepare(root: Path, cmudict: Path, scratch: Path) -> None:
    """Audio beside transcripts, without boundaries, and a dictionary of their words."""
    utterances = phonetorch.read_corpus(root, transcripts=True).utterances
    scripts, entries = scripts_of(utterances, Lexicon([str(cmudict)], scratch)), set()
    for u, script in zip(utterances, scripts, strict=True):
        # Where a corpus has only phones, each stands for a word.
        words = [(text or own[0][0], own) for turn in script for text, own in turn.words]
        audio = scratch / "corpus" / u.speaker / u.audio.name
        audio.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(u.audio, audio)
        audio.with_suffix(".lab").write_text(" ".join(text.lower() for text, _ in words))
        for text, pronunciations in words:
            phones = (re.sub(r"\d", "", " ".join(own)).lower() for own in pronunciations)
            entries |= {f"{text.lower()}\t{own}\n" for own in phones}
    (scratch / "words.dict").write_text("".join(sorted(entries)))
    (scratch / "recipe.yaml").write_text(RECIPE)


def _compare(bench: Bench, given: str, scratch: Path) -> None:
    def call(*command: object) -> Path:
        """With a cold cache, and a new folder after the last argument."""
        out = Path(tempfile.mkdtemp(dir=scratch))
        caches = {"PHONETORCH_CACHE": f"{out}.cache", "MFA_ROOT_DIR": f"{out}.cache"}
        arguments = [*map(str, command), str(out)]
        subprocess.run(
            arguments, cwd=scratch, env=os.environ | caches, check=True, capture_output=True
        )
        return out

    ours = [sys.executable, "-m", "phonetorch", "align", "corpus", "data.lexicon=words.dict"]
    ours += ["--device", bench.device]
    jobs = ["--no_use_postgres", "--num_jobs", os.cpu_count()]
    train = ["mfa", "train", *jobs, "-c", "recipe.yaml", "corpus", "words.dict", "model.zip"]
    peer = bool(shutil.which("mfa")) and given != "large"
    model, _ = bench.compare(
        "command: align, learning",
        given,
        lambda: call(*ours, "--out"),
        {"mfa train": lambda: call(*train, "--output_directory")} if peer else {},
        difference=DIFFERENCE,
    )
    apply = ["mfa", "align", *jobs, "corpus", "words.dict", "model.zip"]
    bench.compare(
        "command: align --run",
        given,
        lambda: call(*ours, "--run", model, "--out"),
        {"mfa align": lambda: call(*apply)} if peer else {},
        difference=DIFFERENCE,
    )


def _from_python(bench: Bench, given: str, scratch: Path) -> None:
    corpus = phonetorch.read_corpus(scratch / "corpus", transcripts=True)
    settings = {"lexicon": str(scratch / "words.dict"), "device": bench.device}
    aligner, _ = bench.compare(
        "aligner fit", given, lambda: phonetorch.fit(Aligner(), corpus, **settings), {}
    )
    u = corpus.utterances[0]
    bench.compare(
        "align one sentence",
        given,
        lambda: aligner.align(u.audio, u.transcript[0].label, settings["lexicon"]),
        {},
    )
