"""Damaged files are read or refused, but never crash or hang a reader.

PHONETORCH_FUZZ_SECONDS gives each file that long, in place of a few seeded rounds.
"""

import os
import random
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from phonetorch import InputError, read_corpus
from phonetorch.data import trees
from phonetorch.data.formats.annotated import annotated_files
from phonetorch.data.formats.elan import eaf_text
from phonetorch.data.formats.textgrid import Tier
from phonetorch.data.options import Options
from tests.data.test_label_files import FILES, TABLE
from tests.data.test_other_tools import MFA
from tests.recordings import SEGMENTS, short_textgrid, write, write_audio

ROUNDS = 100
KALDI = {
    "wav.scp": "x sph2pipe -f wav -c 1 anna/x.wav |\ny anna/x.wav\n",
    "segments": "u x 0.1 0.5\nv y 0 -1\n",
    "utt2spk": "u anna\nv ben\n",
    "text": "u a\nv b\n",
}
# Each corpus's files, any of which may be damaged.
CORPORA = {
    "textgrid": {"anna/x.TextGrid": short_textgrid({"a - phones": SEGMENTS, "words@a": SEGMENTS})},
    "phn": {"anna/x.phn": FILES["x.phn"], "anna/x.wrd": FILES["x.phn"]},
    "htk": {"anna/x.lab": '0 1000000 "a-b+c[2]" -1 \\303\\251 W\n1000000 2000000 a-b+c[3]\n///\n'},
    "xlabel": {"anna/x.phones": FILES["x.LAB"], "anna/x.words": FILES["x.LAB"]},
    "audacity": {"anna/x.txt": FILES["x.txt"]},
    "mlf": {"all.mlf": FILES["all.mlf"]},
    "ctm": {"all.ctm": FILES["all.ctm"]},
    "elan": {"anna/x.eaf": eaf_text([Tier("phones", 0, 0, SEGMENTS, speaker="a")], Path("/x.wav"))},
    "json": {"anna/x.json": MFA["x.json"]},
    "cells": {
        "t.csv": TABLE,
        "speakers.csv": "speaker;age\nanna;3\n",
        "map.txt": 'aa V\n"iy" V\n',
        "tree.yaml": "vowels: [aa, iy]\nothers: {a: s, b: m n}\n",
    },
    "aligner table": {"anna/x.csv": MFA["x.csv"]},
    "kaldi": KALDI,
    "kaldi ctm": KALDI | {"a.ctm": "u 1 0 0.1 a\ny A 0.2 0.1 b\n"},
}
JUNK = [
    *(bytes([byte]) for byte in b"\"'\n\r\t -+.,;:/\\~#@|[]{}<>&*=\0\xff"),
    *(b"1e999", b"nan", b"-1", b"0", b"9" * 30, b"9" * 5000, b"a" * 300, b"null", b"\\ud800"),
    *("²٣ʃ\u2028\ufeff".encode(), b" - ", b"..", b"\x1c"),
]


def damaged(content, rng):
    content = bytearray(content.encode())
    for _ in range(rng.randint(1, 4)):
        at, source = rng.randint(0, len(content)), rng.randint(0, len(content))
        junk = rng.choice([rng.choice(JUNK), rng.choice(JUNK), b"", content[source:][:30]])
        content[at : at + rng.choice([0, 0, 1, 2, 4, 9, 40])] = junk
    return bytes(content)


def use(root, files):
    if "tree.yaml" in files:
        with suppress(InputError):
            trees.paths(trees.load(str(root / "tree.yaml")), ["aa", "s"])
    corpus = read_corpus(root, map=str(root / "map.txt") if "map.txt" in files else None)
    for u in corpus.utterances:
        assert all(0 <= s.start < s.end <= 1 and s.label for s in u.segments)
    for text in annotated_files(
        corpus.utterances, {"predicted": corpus.labels}, root, Options(), True
    ).values():
        text.encode()


@pytest.mark.parametrize("kind", CORPORA)
def test_damaged_files_are_read_or_refused(tmp_path, kind):
    seconds, files = float(os.environ.get("PHONETORCH_FUZZ_SECONDS", 0)), CORPORA[kind]
    write_audio(tmp_path / "anna/x.wav")
    for name, content in files.items():
        write(tmp_path / name, content)
    use(tmp_path, files)
    deadline = time.monotonic() + seconds
    for seed in count():
        if seed >= ROUNDS and time.monotonic() > deadline:
            break
        rng = random.Random(seed)
        name = rng.choice(list(files))
        write(tmp_path / name, damaged(files[name], rng))
        with suppress(InputError):
            use(tmp_path, files)
        write(tmp_path / name, files[name])
