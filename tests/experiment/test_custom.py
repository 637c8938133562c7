"""A module from the user's own file."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import phonetorch
from phonetorch import InputError, fit
from phonetorch.models import Custom
from tests.experiment.test_runs import metrics
from tests.experiment.test_sweeps import results, written
from tests.recordings import write

NETS = """
from pathlib import Path
from torch import nn

Path("imported").touch()

class Net(nn.Module):
    def __init__(self, inputs, outputs, width):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.ReLU(), nn.LazyLinear(outputs)
        )
        self.tied = self.layers[0]

    def forward(self, x):
        return self.layers(x)

class Mute(nn.Linear):
    def forward(self, x):
        return super().forward(x)[:, 0]
"""
CUSTOM = "model=custom", "model.net._target_=mine.Net", "model.epochs=4"


@pytest.fixture
def edit(command, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def save(text=NETS):
        write(Path("mine.py"), text)
        Path("imported").unlink(missing_ok=True)
        sys.modules.pop("mine", None)
        importlib.invalidate_caches()

    save()
    yield save
    sys.modules.pop("mine", None)


def test_it_trains_in_folds_and_loads_only_when_its_class_is_named(command, refusal, edit, tiny):
    where = f"data.root={tiny}/train", "data.folds=2", "hydra.run.dir=run"
    assert "--net mine.Net" in command("train", *CUSTOM, "model.net.width=32", *where)
    assert metrics("run")["accuracy"] > 0.9 and metrics("run")["task"] == "classify"
    edit()
    commands = (
        ("predict", "run", tiny / "test", "--out", "out"),
        ("evaluate", "run=run", f"data.root={tiny}/test", "hydra.run.dir=scored"),
        ("export", tiny / "test", "--run", "run", "--out", "exported"),
    )
    for arguments in commands:
        assert "add --net mine.Net" in refusal(*arguments)
    assert not Path("imported").exists()
    for arguments in commands:
        command(*arguments, "--net", "mine.Net")
    assert metrics("scored")["accuracy"] > 0.9
    assert phonetorch.load("run", net=sys.modules["mine"].Net).model.module.tied.out_features == 32
    edit(NETS.replace("nn.BatchNorm1d(width), ", ""))
    with pytest.raises(InputError, match="not as it was in training"):
        phonetorch.load("run", net="mine.Net")


def test_a_sweep_redoes_its_cells_once_the_class_is_edited(command, edit, tiny):
    sweep = "train", "-m", *CUSTOM, "model.net.width=8,16", f"data.root={tiny}", "hydra.sweep.dir=s"
    command(*sweep)
    before = written("s")
    edit()
    command(*sweep)
    assert written("s") == before and results("s", "model.net.width") == [("16",), ("8",)]
    edit(NETS.replace("ReLU", "Tanh"))
    command(*sweep)
    assert not before.items() & written("s").items()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "model.net._target_=mine.Net"),
        ("model.net._target_=mine.Net", "missing a required argument: 'width'"),
        ("model.net._target_=mine.Mute", "must return scores of shape (batch, 5)"),
        ("model.net._target_=yours.Net", "No module named 'yours'"),
    ],
)
def test_a_mistake_is_named(refusal, edit, tiny, settings, message):
    assert message in refusal("train", "model=custom", f"data.root={tiny}", *settings.split())


class Rising(torch.nn.Linear):
    def forward(self, frames, lengths):
        last = frames[torch.arange(len(frames), device=frames.device), lengths - 1]
        return super().forward(last - frames[:, 0])


def test_a_module_can_take_each_segments_frames(device):
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    x = [np.linspace(c, 1 - c, rng.integers(2, 300))[:, None] for c in y]
    model = fit(Custom(net=Rising, input="frames", learning_rate=0.1), x, y, device=device)
    assert (model.predict(x) == y).all()
