"""Only what we wrote is deleted, and a folder never holds parts of two runs."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import phonetorch
from phonetorch import InputError
from tests.recordings import write
from tests.test_formats import FOLDER as FORMATS


def contents(folder):
    files = (p for p in Path(folder).rglob("*") if p.is_file() and not p.name.endswith("lock"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def plant(folder, *names):
    for name in names:
        write(Path(folder, name), f"my own {name}")
        os.utime(Path(folder, name), (0, 0))
    return {name: f"my own {name}".encode() for name in names}


def test_making_room_in_the_cache_spares_the_users_files(command, tiny):
    names = "results/thesis.csv", "results/.notes", "unfinished/draft/a.tex", "locks/abc"
    mine = plant(".", *names, f"results/{'a' * 40}.safetensors")
    save_file({"w": torch.ones(3)}, weights := Path(f"results/{'b' * 40}.safetensors"))
    for features in "mfcc", "lpcc", "plp":
        settings = f"features={features}", "cache.dir=.", "cache.gigabytes=0.0002"
        command("train", f"data.root={tiny}", "model=svm", *settings)
    assert mine.items() <= contents(".").items() and weights.exists()
    assert sum(path.stat().st_size for path in Path("results").iterdir()) < 250_000


def test_a_run_leaves_other_files_where_they_are_and_shelves_those_in_its_way(command, tiny):
    others = plant("run", "events.out.tfevents.1.mine", "00000/transformed/mine.tsv", "notes.txt")
    in_the_way = plant("run", "metrics.json", "projector_config.pbtxt", ".hydra/config.yaml")
    for _ in range(2):
        command("train", f"data.root={tiny}", "model=svm", "hydra.run.dir=run")
    assert others.items() <= contents("run").items()
    assert contents("run/earlier") == {f"1/{name}": text for name, text in in_the_way.items()}


def test_a_result_that_the_user_has_edited_is_never_overwritten(command, tiny):
    arguments = "train", f"data.root={tiny}", "model=svm", "hydra.run.dir=run"
    command(*arguments)
    mine = plant("run", "suspects.csv")
    command(*arguments)
    assert mine.items() <= contents("run/earlier/1").items()


def test_a_sweep_spares_the_users_files(command, tiny):
    arguments = "train", "-m", f"data.root={tiny}", "model=svm", "hydra.sweep.dir=sweep"
    others = plant("sweep", "mine/failure.txt", "mine/run.json", "more/metrics.json")
    write(Path("sweep/more/run.json"), '{"number": 3}')
    in_the_way = plant("sweep", "results.csv", "multirun.yaml")
    command(*arguments)
    annotated = plant("sweep", "results.tex")
    command("report", "sweep")
    command(*arguments)
    assert others.items() <= contents("sweep").items()
    assert sorted(contents("sweep/earlier").values()) == sorted((in_the_way | annotated).values())


@pytest.mark.parametrize(
    "mistake", ["model.C=-1", "data.root=nowhere", "model.max_rows=3", "classifier.tree=few.yaml"]
)
def test_a_refused_command_changes_nothing(refusal, tiny, tiny_run, mistake):
    write(Path("few.yaml"), "a: [aa]\nb: [s]\n")
    before = contents(shutil.copytree(tiny_run, "run"))
    settings = f"data.root={tiny}", "model=svm", "classifier=hierarchy", mistake
    refusal("train", *settings, "hydra.run.dir=run")
    assert "holds a training run" in refusal("evaluate", "run=run", "hydra.run.dir=run")
    assert contents("run") == before


def test_a_refused_sweep_leaves_its_finished_cells_and_its_record(command, refusal, tiny):
    arguments = "train", "-m", f"data.root={tiny}", "model=svm", "hydra.sweep.dir=sweep"
    command(*arguments)
    before, [cell] = contents("sweep"), Path("sweep").glob("mfcc*")
    refusal(*arguments, "transform=none,ldaa")
    assert contents("sweep") == before
    before = contents(cell)
    assert "cannot be used" in refusal(*arguments, "device=gpu")
    assert contents(cell) == before


@pytest.mark.parametrize("name", ["", "model.safetensors"])
@pytest.mark.parametrize("released", [False, True])
def test_saving_into_a_run_shelves_that_run_whole(tiny_run, tmp_path, name, released):
    run = shutil.copytree(FORMATS / "1/run" if released else tiny_run, tmp_path / "run")
    before = {k: v for k, v in contents(run).items() if not k.startswith(".phonetorch")}
    for _ in range(2):
        phonetorch.save(phonetorch.load(FORMATS / "1/flat.safetensors"), run / name)
    assert contents(run / "earlier") == {f"1/{name}": content for name, content in before.items()}
    assert not (run / "metrics.json").exists() and len(phonetorch.load(run).classes) == 4


def test_saving_never_replaces_another_programs_file(tiny_run, tmp_path):
    save_file({"w": torch.ones(3)}, tmp_path / "model.safetensors")
    for target in tmp_path, write(tmp_path / "notes.txt", "mine"):
        with pytest.raises(InputError, match="would be lost"):
            phonetorch.save(phonetorch.load(tiny_run), target)


def test_two_runs_at_once_take_turns(tiny, tmp_path):
    base = [sys.executable, "-m", "phonetorch", "train", f"data.root={tiny}", "model=svm"]
    runs = [
        subprocess.Popen([*base, f"data.keep={keep}", f"hydra.run.dir={tmp_path}"])
        for keep in ("[aa,s]", "[iy,m,uw]")
    ]
    assert [run.wait() for run in runs] == [0, 0]
    for folder in tmp_path, tmp_path / "earlier/1":
        classes = json.loads((folder / "metrics.json").read_bytes())["classes"]
        assert sorted(classes) == phonetorch.load(folder).classes
        assert f"- {min(classes)}" in (folder / ".hydra/config.yaml").read_text()


def test_saving_waits_for_a_run_that_is_under_way(command, tiny, tiny_run, tmp_path, monkeypatch):
    from phonetorch.experiment.tasks import classify

    other, finish = phonetorch.load(FORMATS / "1/flat.safetensors"), classify.write_results
    saving = threading.Thread(target=phonetorch.save, args=[other, tmp_path / "run"])

    def meanwhile(*arguments):
        saving.start()
        saving.join(0.3)
        return finish(*arguments)

    monkeypatch.setattr(classify, "write_results", meanwhile)
    command("train", f"data.root={tiny}", "model=svm", "hydra.run.dir=run")
    saving.join()
    assert phonetorch.load("run").classes == other.classes
    assert not Path("run/metrics.json").exists() and Path("run/earlier/1/metrics.json").exists()


def test_an_interrupted_run_leaves_the_finished_one(command, tiny, tiny_run, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    before = contents(shutil.copytree(tiny_run, "run"))
    monkeypatch.setattr("phonetorch.experiment.tasks.classify.write_results", interrupt)
    with pytest.raises(SystemExit, match="130"):
        command("train", f"data.root={tiny}", "model=gmm", "hydra.run.dir=run")
    assert {k: v for k, v in contents("run").items() if "unfinished" not in k} == before
