import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import phonetorch
from phonetorch.cli import main
from phonetorch.core import registry
from phonetorch.features import Spectral
from tests.recordings import speak, write, write_audio, write_corpus

ROOT = Path(__file__).parents[2]
TDNN = "classifier.members.second.model"


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text(encoding="utf-8"))


def test_the_main_job_runs_cleanly_on_the_embedded_corpus(tmp_path, command):
    arguments = "model=mlp features=lpcc transform=lda hydra.run.dir=run".split()
    done = subprocess.run(
        [sys.executable, ROOT / "train.py", *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "synthetic speech" in done.stdout and "phonetorch predict run" in done.stdout
    assert metrics("run")["accuracy"] > 0.9
    assert (
        (tmp_path / "run/predictions.csv")
        .read_text()
        .startswith("audio,start,end,speaker,label,predicted,confidence")
    )
    board = EventAccumulator("run").Reload()
    assert "result/accuracy" in board.Tags()["scalars"]
    tags = {f"{side}/{figure}" for side in ("train", "val") for figure in ("loss", "accuracy")}
    assert tags < set(EventAccumulator("run/curves/tune").Reload().Tags()["scalars"])
    assert board.Tags()["images"] == ["confusion"] and board.PluginTagToContent("hparams")
    assert "transformed" in (tmp_path / "run/projector_config.pbtxt").read_text()

    shutil.move("run/model.safetensors", "alone.safetensors")
    command("evaluate", "run=alone.safetensors", "hydra.run.dir=again")
    assert (
        metrics("again")["accuracy"] == metrics("run")["accuracy"]
        and metrics("again")["speaker_independent"]
    )


def test_the_same_seed_gives_the_same_file_with_or_without_the_cache(command, tiny):
    for name, seed in ("cold", 1), ("warm", 1), ("other", 2):
        command(
            "train",
            f"data.root={tiny}",
            "transform=ica",
            "model.epochs=2",
            f"seed={seed}",
            f"hydra.run.dir={name}",
            "device=cpu",
        )
    cold, warm, other = (
        phonetorch.load(name).model.layers[1].weight for name in ("cold", "warm", "other")
    )
    assert torch.equal(cold, warm) and not torch.equal(cold, other)


def test_odd_paths_and_labels_are_typed_as_in_a_shell(command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    odd = {"aa": "no", "iy": "ʃ", "uw": "h#", "m": "2024", "s": "a:"}
    write_corpus(tmp_path / "Jörg (2) a=b's [x], ${y}", "abc", rename=odd.get)
    command(
        "train",
        "data.root=~/Jörg (2) a=b's [x], ${y}",
        "data.keep=[no,ʃ,h#,2024]",
        "data.map={h#:=1}",
        "model=svm",
        "hydra.run.dir=~/Läufe (1)",
    )
    assert phonetorch.load("~/Läufe (1)").classes == ["2024", "=1", "no", "ʃ"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model=mpl", "Did you mean mlp"),
        ("modle=mlp", "Did you mean model"),
        ("model.epoch=3", "Did you mean epochs"),
        ("model.epochs=-1", "whole number from 1"),
        ("model=svm model.kernel=cubic", "rbf or poly or linear"),
        ("data.rot=x", "Did you mean root"),
        ("data.root=nowhere", "nowhere: there is no such"),
        ("data=timit", "data.root=PATH"),
        ("+sed=3", "Did you mean seed"),
        ("seed=x", "seed must be"),
        ("device=gpu", "Try auto or cpu"),
        ("model=mlp,svm", "add -m"),
        ("model", "name=value"),
        ("model=null", "no choice"),
        ("~model", "model must be given"),
        ("model.name=[a]", "is unknown"),
        ("device=meta", "Try auto or cpu"),
        ("data.root=", "is empty"),
        ("data.keep=???", "data.keep"),
        ("-m experiment=kocsor,best", "Run it alone"),
        ("-m experiment=kocsor model=svm", "sets model in each cell"),
        ("classifier=hierarchy classifier.nodes.vowels.feature=fble", "Did you mean features"),
    ],
)
def test_a_mistake_gets_one_clear_message(refusal, arguments, message):
    assert message in refusal("train", *arguments.split())


def test_a_config_that_a_built_in_one_would_hide_is_refused(refusal, tmp_path):
    write(tmp_path / "mine/model/svm.yaml", "name: svm\nC: 3\n")
    assert "Rename it" in refusal("train", "--config-dir", "mine", "model=svm")


def test_nodes_are_overridden_from_the_command_line(command, tiny):
    overrides = (
        "classifier.nodes.vowels.features=fble",
        "+model@classifier.nodes.back.model=gmm",
        "classifier.nodes.root.model.C=3",
    )
    printed = command(
        "train",
        f"data.root={tiny}",
        "model=svm",
        "classifier=hierarchy",
        *overrides,
        "hydra.run.dir=run",
    )
    nodes = {fork.name: decider for fork, decider in phonetorch.load("run").each()}
    assert [type(stage).__name__ for stage in (nodes["back"].features, nodes["back"].model)] == [
        "FBLE",
        "GMM",
    ]
    assert nodes["root"].model.C == 3 and "Levels" in printed


def test_evaluation_never_passes_training_speakers_off_as_unseen(command, tiny, tiny_run, tmp_path):
    command("train", f"data.root={tiny}/train", "model=svm", "hydra.run.dir=folds")
    assert (metrics("folds")["segments"], metrics("folds")["speaker_independent"]) == (120, True)
    assert "heard in training" in command("evaluate", "run=folds", "hydra.run.dir=own")
    assert not metrics("own")["speaker_independent"]

    shutil.copytree(tiny / "train/s0", tmp_path / "mixed/renamed")
    write_corpus(tmp_path / "mixed", ["s1", "new"], first_seed=70)
    printed = command(
        "evaluate",
        f"run={tiny_run}",
        "data.root=mixed",
        "hydra.run.dir=other",
        "data.same_speakers=true",
    )
    assert "40 segments of renamed, s1, heard in training, are left out" in printed
    assert list(metrics("other")["speakers"]) == ["new"]


def test_an_edited_recording_is_not_served_from_the_cache(command, tiny, tmp_path):
    shutil.copytree(tiny, tmp_path / "c")
    command("train", "data.root=c", "model=svm", "hydra.run.dir=before")
    write_audio(tmp_path / "c/test/t0/take.wav", speak(["s"] * 40)[0])
    command("train", "data.root=c", "model=svm", "hydra.run.dir=after")
    assert (
        metrics("before")["accuracy"] == 1 and metrics("after")["speakers"]["t0"]["accuracy"] < 0.5
    )


def test_a_wrong_label_heads_the_suspects(command, tiny, tmp_path):
    path = shutil.copytree(tiny / "train", tmp_path / "c") / "s3/take.TextGrid"
    path.write_text(path.read_text().replace('"s"', '"aa"', 1))
    command("train", "data.root=c", "model=svm", "hydra.run.dir=run")
    first = next(csv.DictReader((tmp_path / "run/suspects.csv").read_text().splitlines()))
    assert (first["speaker"], first["label"], first["predicted"]) == ("s3", "aa", "s")


class Loudness(Spectral):
    bands: int = 6

    def weights(self, hertz):
        return (
            torch.arange(self.bands)[:, None] == (hertz / hertz[-1] * self.bands).floor()
        ).double()

    def finish(self, sums):
        return sums.log()


def test_a_registered_stage_trains_saves_and_loads(tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(registry.TABLE, "features", dict(registry.TABLE["features"]))
    phonetorch.register("features", "loudness", Loudness)
    main(
        [
            "train",
            f"data.root={tiny}",
            "features=loudness",
            "features.bands=16",
            "model=svm",
            f"hydra.run.dir={tmp_path}",
        ]
    )
    assert phonetorch.load(tmp_path).features.bands == 16 and metrics(tmp_path)["accuracy"] > 0.8
    del registry.TABLE["features"]["loudness"]
    with pytest.raises(phonetorch.InputError, match=r"phonetorch\.register"):
        phonetorch.load(tmp_path)


@pytest.mark.parametrize("preset", ["mmp", "best", "pretrained"])
def test_presets_work_with_folds_evaluate_and_predict(command, tiny, preset, request):
    quick = {
        "mmp": [],
        "best": ["model.epochs=1", "model.width=8", "model.channels=2"],
        "pretrained": [
            "features.layers=[1]",
            "model.epochs=1",
            f"{TDNN}.width=8",
            f"{TDNN}.epochs=1",
        ],
    }[preset]
    if preset == "pretrained":
        quick.append(f"features.encoder={request.getfixturevalue('tiny_encoder')}")
    command(
        "train",
        "-m",
        f"experiment={preset}",
        f"data.root={tiny}/train",
        "data.folds=2",
        *quick,
        "hydra.sweep.dir=sweep",
    )
    [run] = (path.parent for path in Path("sweep").glob("*/model.safetensors"))
    assert "2 unseen speakers" in command("evaluate", f"run={run}", f"data.root={tiny}/test")
    assert "Labelled 40 intervals" in command("predict", run, tiny / "test", "--out", "out")


def test_a_question_mark_is_no_class_unless_asked_for(command, tmp_path):
    write_corpus(tmp_path / "c", "ab", rename=lambda label: label.replace("m", "?"))
    assert "data.unknown=[]" in command("train", "data.root=c", "model=svm", "hydra.run.dir=run")
    command("train", "data.root=c", "model=svm", "data.unknown=[]", "hydra.run.dir=run")
    assert "?" in phonetorch.load("run").classes
    # The first run's model was moved aside, not overwritten.
    assert phonetorch.load("run/earlier/1").classes == ["aa", "iy", "s", "uw"]


def test_evaluate_refuses_a_training_setting(refusal, tiny_run):
    for setting in "model=gmm", "model.C=3":
        assert "model is none of them" in refusal("evaluate", f"run={tiny_run}", setting)
