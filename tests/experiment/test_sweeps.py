import csv
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from phonetorch.experiment.cache import Cache
from phonetorch.features import store
from phonetorch.transforms import LDA
from tests.recordings import write_corpus

GRID = "-m", "model=svm,gmm", "transform=none,lda"


def results(folder, *columns):
    rows = csv.DictReader(Path(folder, "results.csv").read_text(encoding="utf-8").splitlines())
    return sorted(
        tuple(row[c] for c in columns or ("model", "transform", "accuracy", "calibration_error"))
        for row in rows
    )


def written(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).glob("*/model.safetensors")}


def test_a_sweep_shares_work_and_a_second_run_does_only_what_is_missing(command, tiny, monkeypatch):
    monkeypatch.setattr("phonetorch.data.splits.ENOUGH_TO_BE_TYPICAL", 0)
    calls, extract, estimate = [], store.extract, LDA.estimate
    monkeypatch.setattr(store, "extract", lambda *a: calls.append("features") or extract(*a))
    monkeypatch.setattr(LDA, "estimate", lambda *a: calls.append("lda") or estimate(*a))
    where = f"data.root={tiny}", "hydra.sweep.dir=sweep"
    printed = command("train", *GRID, *where)
    # LDA is fitted once without the validation speakers, and once with them.
    assert calls == ["features", "lda", "lda"]
    assert "Too few test speakers (2)" in printed and len(results("sweep")) == 4
    before = written("sweep")
    command("train", "-m", "transform=pca,none,lda", "model=gmm,svm", *where)
    assert before.items() < written("sweep").items() and len(results("sweep")) == 6
    table = results("sweep")
    Path("sweep/results.csv").unlink()
    assert "Accuracy, %" in command("report", "sweep") and results("sweep") == table


def test_a_failed_cell_stops_no_other_and_shows_in_the_exit_status(refusal, command, tiny):
    where = f"data.root={tiny}", "hydra.sweep.dir=sweep", "model=svm"
    assert "model.C=0 failed: model.C must be" in refusal("train", "-m", "model.C=0,1", *where)
    assert results("sweep", "model.C", "status") == [("0", "failed"), ("1", "done")]
    command("train", "-m", "model.C=1,2", *where)
    assert results("sweep", "model.C", "status") == [("1", "done"), ("2", "done")]


def test_seeds_are_one_cell_and_the_winner_is_chosen_on_validation_speakers(command, tiny):
    settings = (
        "seed=1,2",
        "model.hidden=2,64",
        "model.epochs=2",
        f"data.root={tiny}",
        "data.folds=2",
    )
    assert "±" in command("train", "-m", *settings, "hydra.sweep.dir=sweep")
    worse, better = results("sweep", "validation_accuracy", "best", "seeds", "p_against_best")
    assert (worse[1:3], better[1:]) == (("False", "2"), ("True", "2", "")) and 0 < float(
        worse[3]
    ) <= 1


@pytest.mark.parametrize(
    ("preset", "cells", "heading"), [("kocsor", 13, "hmm"), ("amami", 6, "mean of levels")]
)
@pytest.mark.reports
def test_the_papers_tables_run(command, tiny, preset, cells, heading):
    assert heading in command(
        "train", "-m", f"experiment={preset}", f"data.root={tiny}", "hydra.sweep.dir=sweep"
    )
    assert results("sweep", "status") == [("done",)] * cells


@pytest.mark.reports
def test_labels_stay_text_in_every_output(command, tmp_path):
    odd = {"aa": "=1+1", "iy": "<b>", "uw": "$x^$", "m": '"', "s": "@\x1b[2J"}
    write_corpus(tmp_path / "c", ["<i>", "=b", "c_d"], rename=odd.get)
    printed = command(
        "train", "-m", "data.root=c", "model=svm", "title=a_b,50%", "hydra.sweep.dir=sweep"
    )
    page = Path("sweep/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page and "<i>" not in page and "\x1b" not in printed
    assert 'src="data:' in page and 'src="http' not in page
    assert (
        r"a\_b" in Path("sweep/results.tex").read_text()
        and r"50\%" in Path("sweep/results.tex").read_text()
    )
    for path in Path("sweep").rglob("*.csv"):
        cells = [
            cell
            for row in csv.reader(path.read_text(encoding="utf-8").splitlines())
            for cell in row
        ]
        assert not any(cell.startswith(("=", "@")) for cell in cells)


def test_a_killed_sweep_ends_with_the_same_table(command, tiny, tmp_path):
    command("train", *GRID, f"data.root={tiny}", "hydra.sweep.dir=whole", "cache.gigabytes=0")
    arguments = ["train", *GRID, f"data.root={tiny}", "hydra.sweep.dir=killed"]
    process = subprocess.Popen(
        [sys.executable, "-m", "phonetorch", *arguments], stdout=subprocess.DEVNULL
    )
    while process.poll() is None and len(written("killed")) < 2:
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    command(*arguments)
    assert results("killed") == results("whole")


@pytest.mark.parametrize(
    ("launcher", "plugin"),
    [("joblib", "hydra_joblib_launcher"), ("local", "hydra_submitit_launcher")],
)
def test_launchers_give_the_same_table(command, tiny, launcher, plugin, monkeypatch, tmp_path):
    pytest.importorskip(f"hydra_plugins.{plugin}")
    monkeypatch.setattr("phonetorch.cli.train.for_workers", lambda: (tmp_path / "tuned").touch)
    arguments = "train", "-m", "model=svm", "transform=none,lda", f"data.root={tiny}"
    command(*arguments, f"launcher={launcher}", "hydra.sweep.dir=spread")
    assert Path("tuned").exists()
    command(*arguments, "hydra.sweep.dir=plain", "cache.gigabytes=0")
    columns = "transform", "status", "accuracy", "validation_accuracy"
    assert results("spread", *columns) == results("plain", *columns)


def test_the_cache_computes_once_under_contention_and_heals(tmp_path):
    calls = []

    def fetch(_=None):
        return (
            Cache(tmp_path, 1)
            .fetch("abc", lambda: calls.append(time.sleep(0.05)) or {"x": torch.arange(99)})["x"]
            .sum()
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fetch, range(4))) == [4851] * 4 and len(calls) == 1
    [path] = tmp_path.glob("results/*")
    for damaged in path.read_bytes()[:-1] + b"\x01", path.read_bytes()[:50]:
        path.write_bytes(damaged)
        assert fetch() == 4851
    assert len(calls) == 3


def test_the_cache_drops_what_was_used_longest_ago(tmp_path):
    for name in "abacad":
        Cache(tmp_path, 10_000e-9).fetch(name * 40, lambda: {"x": torch.zeros(1000)})
        time.sleep(0.02)
    assert sorted(path.stem[0] for path in tmp_path.glob("results/*")) == ["a", "d"]


def test_a_cache_that_cannot_be_written_is_no_obstacle(tmp_path):
    (tmp_path / "file").touch()
    assert Cache(tmp_path / "file", 1).fetch("a", lambda: {"x": torch.ones(1)})["x"] == 1


def test_cells_from_before_an_edit_of_the_corpus_are_not_compared(command, tmp_path):
    where = "data.root=c", "model=svm", "hydra.sweep.dir=sweep"
    for speakers, transforms in ("ab", "none,lda"), ("abc", "none,pca"):
        write_corpus(tmp_path / "c", speakers)
        command("train", "-m", f"transform={transforms}", *where)
    assert results("sweep", "transform", "status") == [
        ("lda", "outdated"),
        ("none", "done"),
        ("pca", "done"),
    ]
