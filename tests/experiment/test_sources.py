"""Runs that start from a saved network, or from speech without labels."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import phonetorch
from phonetorch.cli import main
from phonetorch.recognizers.hidden import Hidden
from tests.recordings import speak, write_corpus

SMALL = "model=tdnn", "features=logmel", "model.width=16", "model.channels=4", "model.layers=2"


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_bytes())


@pytest.fixture(scope="module")
def first(tiny, tmp_path_factory):
    folder, cache = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("cache")
    where = f"data.root={tiny}", f"hydra.run.dir={folder}", f"cache.dir={cache}"
    main(["train", *SMALL, "model.stride=2", "model.epochs=12", "report=false", *where])
    return folder


@pytest.fixture
def other(tmp_path):
    """Other speakers, and other names for the phones."""
    return write_corpus(
        tmp_path / "other", ["train/a", "train/b", "test/c"], rename=str.upper, first_seed=40
    )


@pytest.mark.parametrize("task", ["classify", "recognize"])
def test_a_network_starts_from_the_saved_weights_in_either_task(command, first, other, task):
    still = "model.epochs=1", "model.learning_rate=1e-9"
    command(
        "train",
        f"data.root={other}",
        f"init={first}",
        f"task={task}",
        "model=tdnn",
        *still,
        "hydra.run.dir=run",
    )
    before, after = (phonetorch.load(run, "cpu").model.trunk.state_dict() for run in (first, "run"))
    torch.testing.assert_close(after, before, atol=1e-5, rtol=0)
    assert metrics("run")["sources"] == [f"init={first}"] and metrics("run")["speaker_independent"]


def test_whom_the_first_model_heard_counts_as_heard(command, first, tiny, other):
    printed = command(
        "train", f"data.root={tiny}", f"features={first}", "model=svm", "data.folds=2"
    )
    assert f"features={first.name} has heard s0" in printed and "unseen" not in printed
    command(
        "train",
        f"data.root={other}",
        f"init={first}",
        "model=tdnn",
        "model.epochs=1",
        "hydra.run.dir=run",
    )
    assert "heard in training" in command("evaluate", "run=run", f"data.root={tiny}/train")


def test_a_hidden_layer_serves_an_svm_and_travels_with_it(command, first, other, tmp_path):
    shutil.copytree(first, "copy")
    command("train", f"data.root={other}", "features=copy", "model=svm", "hydra.run.dir=run")
    assert metrics("run")["accuracy"] > 0.9
    shutil.rmtree("copy")
    weights = phonetorch.load("run", "cpu").features.trunk.entry.weight
    assert torch.equal(weights, phonetorch.load(first, "cpu").model.trunk.entry.weight)


def test_hidden_frames_are_the_trunks_wherever_blocks_end(first, device):
    saved = phonetorch.load(first, device)
    wave = torch.from_numpy(speak(["aa", "s", "iy", "m"] * 110)[0])
    direct = saved.model.trunk(saved.transform(saved.features(wave))[None])[0]
    found = Hidden.of(saved).to(device)(wave)
    torch.testing.assert_close(found[20:-20], direct[20:-20], atol=0.02, rtol=0)


def test_a_source_that_does_not_fit_is_refused(refusal, first, tiny_run):
    assert "model=tdnn" in refusal("train", f"init={first}", "model=svm")
    assert "features=logmel" in refusal("train", f"init={first}", "model=tdnn", "features=plp")
    assert "no network" in refusal("train", f"init={tiny_run}")
    assert "needs a TDNN" in refusal("train", f"features={tiny_run}")


def test_unlabelled_speech_is_learnt_from_without_the_test_speakers(
    command, refusal, other, tmp_path
):
    bare = write_corpus(tmp_path / "bare", ["C", "d", "e"], first_seed=60)
    shutil.copy(other / "test/c/take.wav", bare / "e/copy.wav")
    train = "train", f"data.root={other}", f"data.unlabelled={bare}"
    printed = command(*train, *SMALL, "model.epochs=4", "hydra.run.dir=run")
    assert "from 1 recording without" in printed and "left out (3)" in printed
    assert phonetorch.load("run").provenance["speakers"] == ["a", "b", "d"]
    assert "serves a TDNN" in refusal(*train, "model=svm")


def test_a_start_from_a_saved_network_keeps_the_users_columns(command, refusal, first, other):
    Path(other, "speakers.csv").write_text("speaker,age\na,20\nb,60\nc,40\n")
    settings = f"data.root={other}", "features.columns=[age]", "model.epochs=1"
    committee = "classifier=committee", "classifier.members.second=null", "model=tdnn"
    third = "classifier.members.third.model=svm", "features=logmel"
    command("train", *settings, *committee, *third, f"init={first}", "hydra.run.dir=run")
    assert list(phonetorch.load("run").pipelines()[1].features.columns) == ["age"]
    command("train", settings[0], "model.epochs=1", "hydra.run.dir=plain")
    assert "its own features.columns" in refusal("train", *settings, "init=plain")


def test_a_network_on_a_borrowed_front_end_can_be_started_from(command, first, other, monkeypatch):
    quick = "train", f"data.root={other}", "model.epochs=1"
    command(*quick, f"features={first}", "hydra.run.dir=middle")
    for again in [], [f"features={first}"]:
        # As in a new process.
        monkeypatch.setattr("phonetorch.recognizers.hidden._LENT", {})
        command(*quick, *again, "init=middle", "hydra.run.dir=last")
        weights = phonetorch.load("last", "cpu").features.trunk.entry.weight
        assert torch.equal(weights, phonetorch.load(first, "cpu").model.trunk.entry.weight)


def test_self_training_never_learns_the_validation_part_of_a_recording(command, refusal, tmp_path):
    lone = write_corpus(tmp_path / "lone", ["train/a", "test/c"])
    bare = write_corpus(tmp_path / "bare", ["d"], first_seed=60)
    train = "train", f"data.root={lone}", f"data.unlabelled={bare}", *SMALL, "model.epochs=1"
    assert "Accuracy" in command(*train, refusal(*train).split()[-1].rstrip("."))


def test_one_heard_speaker_among_new_ones_is_counted_as_one(command, refusal, first, tmp_path):
    mixed = write_corpus(tmp_path / "mixed", ["train/a", "test/s0", "test/new"], first_seed=80)
    train = "train", f"data.root={mixed}", f"features={first}", "model=svm"
    assert "data.same_speakers=true" in refusal(*train)
    assert "2 voices, 1 of them heard" in command(*train, "data.same_speakers=true")
