import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call

from phonetorch import read_corpus
from tests.recordings import short_textgrid, speak, write, write_audio, write_corpus, write_pair

WAVE, SPOKEN = speak(["aa", "s", "iy", "m", "uw"], seed=40)


def in_praat(path):
    """Each tier's name and items, as Praat itself reads them."""
    grid, tiers = parselmouth.read(str(path)), []
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        intervals = call(grid, "Is interval tier", tier)
        unit, asked = (
            ("interval", ("start time", "end time", "label"))
            if intervals
            else ("point", ("time", "label"))
        )
        numbers = range(1, call(grid, f"Get number of {unit}s", tier) + 1)
        items = [
            tuple(call(grid, f"Get {what} of {unit}", tier, n) for what in asked) for n in numbers
        ]
        tiers.append((call(grid, "Get tier name", tier), items))
    return tiers


def table(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


@pytest.fixture
def new(tmp_path):
    """A recording whose intervals carry a class, a placeholder, two other labels and a class."""
    phones = [
        (a, b, label)
        for (a, b, _), label in zip(SPOKEN, ["aa", "?", 'r"', "=ʃ", "iy"], strict=True)
    ]
    text = short_textgrid(
        {"words": [(0.1, 0.5, "two\nlines")], "phones": phones}, len(WAVE) / 16000
    )
    text = text.replace(
        "<exists>\n2", '<exists>\n3\n"TextTier" "tones" 0 0.7 1 0.123456789012 "H*"'
    )
    write(tmp_path / "new/day/anna/x.TextGrid", "\ufeff" + text, "utf-16-be")
    return write_audio(tmp_path / "new/day/anna/x.wav", WAVE)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], ["aa", "s", "", "", "uw"]),
        (["--all"], ["aa", "s", "iy", "m", "uw"]),
        (["--only", "=ʃ,aa"], ["aa", "", "", "m", ""]),
    ],
)
def test_predict_adds_one_tier_and_keeps_the_rest(command, tiny_run, new, flags, expected):
    printed = command("predict", tiny_run, "new", "--out", "out", *flags)
    *kept, (name, items) = in_praat("out/day/anna/x.TextGrid")
    assert kept == in_praat(new.with_suffix(".TextGrid"))
    assert name == "predicted" and items[1:-1] == [
        (a, b, x) for (a, b, _), x in zip(SPOKEN, expected, strict=True)
    ]
    assert (f"Skipped {expected.count('')}" in printed) == ("" in expected)


def test_the_table_has_probabilities_words_and_neighbours(command, tiny_run, new):
    command("predict", tiny_run, new, "--out", "out")
    row = table("out/predictions.csv")[1]
    assert [row[k] for k in ("label", "predicted", "previous", "next")] == [
        "?",
        "s",
        "aa",
        'r"',
    ] and "two" in row["word"]
    assert sum(float(v) for k, v in row.items() if k.startswith("p_")) == pytest.approx(1, abs=1e-4)
    assert row["confidence"] == row["p_s"]


def test_predict_overwrites_nothing(command, refusal, tiny_run, new):
    before = new.with_suffix(".TextGrid").read_bytes()
    assert "would be overwritten" in refusal("predict", tiny_run, "new", "--out", "new")
    assert (
        new.with_suffix(".TextGrid").read_bytes() == before
        and not Path("new/predictions.csv").exists()
    )
    for _ in range(2):
        command("predict", tiny_run, "new", "--out", "new/labelled")
    assert "would be overwritten" in refusal(
        "predict", tiny_run, "new", "--out", "new/labelled", "--all"
    )


def test_a_table_with_overlaps_becomes_a_textgrid_that_praat_opens(
    command, tiny_run, new, tmp_path
):
    rows = [*SPOKEN[:2], (SPOKEN[0][0] + 0.01, SPOKEN[0][1], "?")]
    write(
        tmp_path / "t.csv",
        "audio,start,end,label\n" + "".join(f"{new},{a},{b},{c}\n" for a, b, c in rows),
    )
    command("predict", tiny_run, "t.csv", "--out", "out")
    tiers = {
        name: [text for *_, text in items if text]
        for name, items in in_praat("out/new/day/anna/x.TextGrid")
    }
    assert tiers == {
        "phones": ["aa", "s"],
        "predicted": ["aa", "s"],
        "phones 2": ["?"],
        "predicted 2": ["aa"],
    }


def test_blank_intervals_are_labelled_on_request_and_bare_audio_is_explained(
    command, refusal, tiny_run, tmp_path
):
    audio = write_audio(tmp_path / "x.wav", WAVE)
    assert "phonetorch align" in refusal("predict", tiny_run, audio, "--out", "out")
    write(
        tmp_path / "x.TextGrid", short_textgrid({"mine": [(a, b, "") for a, b, _ in SPOKEN]}, 0.7)
    )
    assert "--blank" in refusal("predict", tiny_run, audio, "--out", "out")
    command("predict", tiny_run, audio, "--out", "out", "--blank")
    assert [row["predicted"] for row in table("out/predictions.csv")][1:6] == [
        label for *_, label in SPOKEN
    ]


@pytest.mark.parametrize("name", ["voxangeles", "festvox_ru"])
@pytest.mark.filterwarnings("ignore:.*lacks the band")
def test_praat_opens_what_is_written_for_real_files(command, corpora, tiny_run, name):
    command("predict", tiny_run, corpora / name, "--out", "out", "--all", "data.narrow_band=true")
    written = list(Path("out").rglob("*.TextGrid"))
    assert len(written) == len(read_corpus(corpora / name).utterances)
    for path in written:
        *kept, added = in_praat(path)
        original = corpora / name / path.relative_to("out")
        assert added[0] == "predicted" and (name == "festvox_ru" or kept == in_praat(original))


def test_inspect_shows_the_corpus_and_every_problem(command, refusal, tiny, tmp_path):
    printed = command("inspect", tiny, "data.keep=[aa,s]")
    for fact in (
        "8, told apart by their folders",
        "16000 Hz (8)",
        "64 in 2 classes",
        "Split test",
        "left out for their labels (96)",
    ):
        assert fact in printed
    shutil.copytree(tiny, tmp_path / "c")
    write(tmp_path / "c/train/s0/take.TextGrid", "rubbish")
    write(write_pair(tmp_path / "c/train/s1/more"), b"")
    message = refusal("inspect", "c")
    assert "2 problems" in message and "s0/take.TextGrid" in message and "more.wav" in message


def test_export_writes_the_same_numbers_for_numpy_and_for_r(command, refusal, tmp_path):
    corpus = read_corpus(write_corpus(tmp_path / "c", "ab"))
    command("export", "c", "--out", "out", "--features", "lpcc", "--pooling", "mean")
    arrays, vectors, frames = (
        np.load("out/features.npz"),
        table("out/vectors.csv"),
        table("out/frames.csv"),
    )
    assert arrays["label"].tolist() == [row["label"] for row in vectors] == corpus.labels
    own = [row for row in frames if row["segment"] == "25"]
    assert all(
        float(vectors[25]["start"]) <= float(row["time"]) < float(vectors[25]["end"]) for row in own
    )
    assert np.mean([float(row["c3"]) for row in own]) == pytest.approx(
        float(vectors[25]["v3"]), abs=1e-4
    )
    assert arrays["vectors"][25, 3] == pytest.approx(float(vectors[25]["v3"]), abs=1e-5)
    assert "there already" in refusal("export", "c", "--out", "out")


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "phonetorch", *map(str, arguments)]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_commands_import_only_what_they_need(tiny, tiny_run, tmp_path):
    for arguments in ["--help"], ["train", "--help"], ["inspect", tiny]:
        modules = imported_by(*arguments)
        assert "argparse" in modules and "torch" not in modules
    modules = imported_by("predict", tiny_run, tiny / "test", "--out", tmp_path)
    assert "torch" in modules and not modules & {"lightning", "hydra", "numba", "matplotlib"}


def test_a_reader_that_leaves_early_causes_no_error_message(tiny):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "phonetorch", "inspect", tiny]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
