"""From a few coded tokens to rates, measurements and a report, by the commands."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from praatio.textgrid import openTextgrid

import phonetorch
from tests.recordings import write, write_coded, write_corpus, write_measured

SPEAKERS = [f"s{i}" for i in range(6)]


def rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def truth(command, tmp_path):
    truth = write_coded(tmp_path / "talk", SPEAKERS)
    command("train", "data.root=talk", "data.tier=code", "model=svm", "hydra.run.dir=run")
    return truth


def test_rates_cover_the_truth_also_in_a_moved_corpus(command, truth, tmp_path):
    shutil.move("talk", "moved")
    assert "95% interval" in command("predict", "run", "moved", "--out", "out")
    table = rows("out/rates.csv")
    assert list(table[0])[:6] == ["speaker", "class", "tokens", "rate", "low", "high"]
    assert [row["speaker"] for row in table[::2]] == ["", *SPEAKERS]
    for row in table:
        labels = truth.get(row["speaker"]) or [x for own in truth.values() for x in own]
        assert int(row["tokens"]) == len(labels) == 2 * int(row["coded"])
        assert (
            float(row["low"])
            <= round(labels.count(row["class"]) / len(labels), 5)
            <= float(row["high"])
        )
    assert [row["age"] for row in rows("out/rates_by_age.csv")] == ["old", "old", "young", "young"]
    assert ">young<" in (tmp_path / "out/rates_by_age.svg").read_text()


def test_without_the_folds_models_there_is_no_interval(command, truth):
    shutil.copy("run/folds/1.safetensors", "run/folds/2.safetensors")
    assert "not in folds" in command("predict", "run", "talk", "--out", "out")
    assert {row["low"] for row in rows("out/rates.csv")} == {""}


def test_labels_that_only_choose_the_intervals_are_not_coded(command, truth):
    command("predict", "run", "talk", "--out", "out", "--tier", "phones", "--only", "aa")
    assert {row["coded"] for row in rows("out/predictions.csv")} == {"False"}


def test_the_table_of_tokens_has_metadata_and_the_neighbours_from_the_phones(command, truth):
    command("predict", "run", "talk", "--out", "out")
    first, second = rows("out/predictions.csv")[:2]
    phones = phonetorch.read_corpus("talk").utterances[0].segments
    assert (first["previous"], first["next"]) == (phones[0].label, phones[2].label)
    assert (first["coded"], second["coded"], first["age"]) == ("True", "False", "young")
    assert float(first["duration"]) == pytest.approx(phones[1].end - phones[1].start)


def test_the_list_to_code_is_a_table_and_a_tier_and_its_copy_trains_again(command, truth):
    command("predict", "run", "talk", "--out", "out", "--to-code", 10)
    listed = rows("out/to_code.csv")
    assert [(row["rank"], row["label"]) for row in listed] == [(str(n + 1), "?") for n in range(10)]
    tier = openTextgrid(f"out/{listed[0]['speaker']}/take.TextGrid", False).getTier("to code")
    assert (float(listed[0]["start"]), float(listed[0]["end"]), "1") in map(tuple, tier.entries)
    grid = Path(f"out/{listed[0]['speaker']}/take.TextGrid")
    write(grid, grid.read_text().replace('"?"', '"au"', 1))
    train = "train", "data.root=talk", "data.annotations=out", "data.tier=code", "model=gmm"
    assert 'Only one token is labelled "au"' in command(*train, "hydra.run.dir=more")
    assert "with 49 tokens coded" in command("predict", "more", "talk", "--out", "again")


def test_a_threshold_moves_labels_and_no_rate(command, refusal, truth):
    command("predict", "run", "talk", "--out", "plain")
    command("predict", "run", "talk", "--out", "eager", "--threshold", "uw=0")
    assert {row["predicted"] for row in rows("eager/predictions.csv")} == {"uw"}
    assert rows("eager/rates.csv") == rows("plain/rates.csv")
    assert "uw=0.3" in refusal("predict", "run", "talk", "--out", "x", "--threshold", "0.3")


@pytest.mark.reports
def test_a_report_has_sound_only_on_request_and_leaves_with_its_run(command, tmp_path):
    write_corpus(
        tmp_path / "talk", SPEAKERS[:3], rename=lambda x: {"aa": "<b>ʃ$", "iy": "$x"}.get(x, x)
    )
    grid = tmp_path / "talk/s0/take.TextGrid"
    write(grid, grid.read_text().replace('"$x"', '"<b>ʃ$"', 1))
    train = (
        "train",
        "data.root=talk",
        "data.keep=[<b>ʃ$,$x]",
        "features=formants",
        "hydra.run.dir=run",
    )
    assert "AUC" in command(*train, "model=svm")
    page = (tmp_path / "run/report.html").read_text()
    assert "&lt;b&gt;ʃ$, taken for $x" in page and "<b>" not in page
    assert "image/png" in page and "<audio" not in page and str(tmp_path) not in page
    for name in "confusions", "roc", "precision_recall", "calibration", "vowels", "inputs":
        assert (tmp_path / f"run/plots/{name}.pdf").read_bytes()[:4] == b"%PDF"
    assert "&lt;b&gt;ʃ$" in (tmp_path / "run/plots/vowels.svg").read_text()

    command("report", "run", "--sound")
    assert "data:audio/wav" in (tmp_path / "run/report.html").read_text()
    shutil.move("talk", "gone")
    command("report", "run", "--sound")
    assert "no longer where it was" in (tmp_path / "run/report.html").read_text()
    command(*train, "data.root=gone", "model=gmm", "report=false")
    assert not {"report.html", "plots"} & {path.name for path in (tmp_path / "run").iterdir()}


@pytest.mark.parametrize("features", ["none", "mfcc"])
def test_measurements_with_gaps_serve_as_features(command, refusal, tiny, tmp_path, features):
    table = write_measured(tmp_path / "tokens.csv", tiny)
    settings = f"features={features}", "features.columns=[Tilt,noise]", "model=svm"
    command("train", f"data.root={table}", *settings, "hydra.run.dir=run")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    lost = metrics["importance"]
    assert metrics["accuracy"] > 0.85 and abs(lost["noise"]) < 0.06
    assert lost["Tilt" if features == "none" else "the sound"] > 0.5

    command("predict", "run", table, "--out", "out")
    assert min(float(row["noise"]) for row in rows("out/predictions.csv")) < 0
    utterance = phonetorch.read_corpus(table).utterances[0]
    labels = phonetorch.load("run").predict(utterance.audio, utterance.segments)
    assert labels == [row["predicted"] for row in rows("out/predictions.csv")][: len(labels)]
    assert 'no column "tilt"' in refusal("predict", "run", tiny, "--out", "other")
    write(table, table.read_text().replace(",NA,", ",high,", 1))
    assert '"high", which is no usable number' in refusal("train", f"data.root={table}", *settings)


def test_measurements_are_refused_where_no_model_would_hear_them(refusal):
    assert "model=mlp" in refusal("train", "features.columns=[tilt]", "model=hmm")
    assert "classifiers only" in refusal("train", "features.columns=[tilt]", "task=align")
    assert "features.columns" in refusal("train", "features=none")


def test_formants_are_exported_in_hertz_at_points_with_lobanovs_scores(command, tiny):
    command(
        "export",
        tiny,
        "--features",
        "formants",
        "--points",
        "25,50",
        "--lobanov",
        "--out",
        "out",
        "features.normalize=speaker",
    )
    table, frames = rows("out/points.csv"), rows("out/frames.csv")
    opened = [float(x["f1_50"]) for x in table if x["label"] == "aa"]
    assert np.median(opened) == pytest.approx(750, rel=0.1)
    assert {x["f0_50"] for x in table if x["label"] == "s"} == {""}
    own = [x for x in table if x["speaker"] == "s0"]
    hertz, scores = (
        np.array([[x[f"f1_{p}{end}"] for p in (25, 50)] for x in own], float)
        for end in ("", "_lobanov")
    )
    np.testing.assert_allclose(scores, (hertz - hertz.mean()) / hertz.std(ddof=1), atol=1e-4)
    first = [x for x in frames if x["segment"] == "0"]
    middle = (float(table[0]["start"]) + float(table[0]["end"])) / 2
    times, values = ([float(x[name]) for x in first] for name in ("time", "f1"))
    assert float(table[0]["f1_50"]) == pytest.approx(np.interp(middle, times, values), rel=1e-4)
