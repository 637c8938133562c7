"""A result is reused only if it is whole, and all that went into it is unchanged."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest
import torch

from phonetorch.core import registry
from phonetorch.models import MLP
from phonetorch.models.fitting import Examples
from phonetorch.training import callbacks, fitter
from phonetorch.training.fitter import Fitter
from tests.experiment.test_sweeps import results, written
from tests.models.test_training import noisy
from tests.recordings import write, write_corpus
from tests.test_formats import FOLDER as FORMATS

NOTEBOOK = """
import torch, phonetorch
from phonetorch.features import Spectral

BANDS = {bands}

def squash(sums):
    return sums.{squash}()

class Mine(Spectral):
    def weights(self, hertz):
        return (torch.arange(BANDS)[:, None] == (hertz / hertz[-1] * {scale}).floor()).double()

    def finish(self, sums):
        return squash(sums)

phonetorch.register("features", "mine", Mine)
"""
FIRST = {"bands": 8, "squash": "log", "scale": 8}


@pytest.fixture
def sweep(command, tiny, monkeypatch):
    monkeypatch.setitem(registry.TABLE, "features", dict(registry.TABLE["features"]))
    where = f"data.root={tiny}", "hydra.sweep.dir=sweep"
    return lambda *settings: command("train", "-m", "model=svm", *where, *settings)


def views():
    return [path.read_bytes() for path in Path("sweep").glob("*/00000/transformed/tensors.tsv")]


def test_an_edited_tree_redoes_its_cells_and_outdates_the_others(sweep):
    write(Path("tree.yaml"), "a: [aa, iy, uw]\nb: [m, s]\n")
    sweep("classifier=hierarchy", "classifier.tree=tree.yaml", "model.C=1,2")
    before = written("sweep")
    write(Path("tree.yaml"), "a: [aa, s]\nb: [m, iy, uw]\n")
    sweep("classifier=hierarchy", "classifier.tree=tree.yaml", "model.C=1")
    assert len(before.items() - written("sweep").items()) == 1
    assert results("sweep", "model.C", "status") == [("1", "done"), ("2", "outdated")]


@pytest.mark.parametrize("edit", [{"bands": 7}, {"squash": "sqrt"}, {"scale": 16}])
def test_a_stage_from_a_notebook_is_reused_until_it_is_edited(sweep, edit):
    exec(NOTEBOOK.format(**FIRST), {"__name__": "__main__"})
    sweep("features=mine")
    before = written("sweep"), views()
    exec(NOTEBOOK.format(**FIRST), {"__name__": "__main__"})
    sweep("features=mine")
    assert written("sweep") == before[0]
    exec(NOTEBOOK.format(**FIRST | edit), {"__name__": "__main__"})
    sweep("features=mine")
    assert views() != before[1]


def test_an_edit_to_a_module_that_a_stage_calls_is_noticed(sweep, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    code = "import helping\n" + NOTEBOOK.format(**FIRST).replace(
        "return squash", "return helping.f"
    )
    seen = []
    for body in "log", "sqrt":
        write(tmp_path / "helping.py", f"def f(x):\n    return x.{body}()\n")
        monkeypatch.delitem(sys.modules, "helping", raising=False)
        importlib.invalidate_caches()
        exec(code, {"__name__": "__main__"})
        sweep("features=mine")
        seen.append(views())
    assert seen[0] != seen[1]


@pytest.mark.parametrize("finished", [0, 1])
def test_an_interrupted_sweep_on_changed_data_reports_no_old_cell(
    sweep, command, tmp_path, monkeypatch, finished
):
    from phonetorch.experiment.tasks import classify

    settings = "data.root=c", "data.keep=[aa,s],[iy,m],[aa,m]"
    write_corpus(tmp_path / "c", "ab")
    sweep(*settings)
    write_corpus(tmp_path / "c", "abc")
    calls, finish = [], classify.write_results

    def interrupted(*arguments):
        if len(calls) == finished:
            raise KeyboardInterrupt
        return calls.append(1) or finish(*arguments)

    monkeypatch.setattr(classify, "write_results", interrupted)
    with pytest.raises(SystemExit, match="130"):
        sweep(*settings)
    command("report", "sweep")
    expected = [("done", "24")] * finished + [("outdated", "")] * (3 - finished)
    assert results("sweep", "status", "segments") == expected


@pytest.mark.parametrize("name", ["model.safetensors", "predictions.csv", "view.json"])
def test_a_damaged_cell_is_redone(sweep, name):
    sweep()
    [path] = Path("sweep").glob(f"*/{name}")
    whole = path.read_bytes()
    path.write_bytes(whole[:-9] + b"?" * 9)
    sweep()
    assert path.read_bytes()[-500:] == whole[-500:]


@pytest.mark.parametrize("name", ["metrics.json", "model.safetensors"])
def test_a_report_names_a_damaged_cell(sweep, command, name):
    sweep("model.C=1,2")
    next(Path("sweep").glob(f"*/{name}")).write_text("{")
    command("report", "sweep")
    assert results("sweep", "status") == [("damaged",), ("done",)]


def test_a_released_sweep_is_widened_without_loss(command):
    before = written(shutil.copytree(FORMATS / "1/sweep", "sweep"))
    settings = "model=gmm", "model.components=1,2,3", "transform=lda", "data.keep=[iː,oː,uː,d]"
    command("train", "-m", *settings, "hydra.sweep.dir=sweep")
    assert results("sweep", "model.components", "status") == [(n, "done") for n in "123"]
    assert len(list(Path("sweep").rglob("model.safetensors"))) == len(before) + 3


@pytest.mark.parametrize("damage", ["cut", "flipped"])
@pytest.mark.parametrize("kind", ["*.ckpt", "*.safetensors"])
def test_the_work_behind_a_damaged_checkpoint_is_redone(tmp_path, monkeypatch, kind, damage):
    monkeypatch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fitter, "WORTH_KEEPING_SECONDS", 0 if kind == "*.safetensors" else 99)
    first, second = (MLP(hidden=256, epochs=3) for _ in range(2))
    Fitter(checkpoints=tmp_path).fit_model(first, Examples(*noisy(60)))
    [path] = tmp_path.glob(kind)
    content = bytearray(path.read_bytes())
    for place in range(len(content) // 4, len(content) * 3 // 4, 4):
        content[place] ^= 0x55
    path.write_bytes(content[:100] if damage == "cut" else content)
    Fitter(checkpoints=tmp_path).fit_model(second, Examples(*noisy(60)))
    torch.testing.assert_close(second.state_dict(), first.state_dict(), atol=1e-9, rtol=1e-9)


def test_a_refused_sweep_keeps_the_figures_of_the_one_before(sweep, command):
    write_corpus(Path("c"), "ab")
    sweep("data.root=c")
    before = results("sweep")
    Path("c").rename("gone")
    with pytest.raises(SystemExit, match="no such"):
        sweep("data.root=c")
    assert results("sweep") == before and "100.0" in command("report", "sweep")


def test_an_edited_map_outdates_cells_with_other_data_settings(sweep):
    write(Path("map.txt"), "aa iy\n")
    sweep("data.map=map.txt", "data.validation=0.2,0.4")
    write(Path("map.txt"), "aa iy\nm s\n")
    sweep("data.map=map.txt", "data.validation=0.2")
    assert results("sweep", "data.validation", "status") == [("0.2", "done"), ("0.4", "outdated")]


@pytest.mark.parametrize("state", ["[]", "[__import__('threading').Lock()]"])
def test_a_stage_that_keeps_state_does_not_outdate_its_own_cells(sweep, state):
    code = NOTEBOOK.format(**FIRST).replace("return sums.", "return SEEN.append(1) or sums.")
    exec(f"SEEN = {state}\n{code}", {"__name__": "__main__"})
    sweep("features=mine", "transform=none,lda")
    assert results("sweep", "status") == [("done",)] * 2
