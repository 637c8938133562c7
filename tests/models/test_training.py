import csv
from functools import partial

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.loggers import CSVLogger

from phonetorch import fit
from phonetorch.evaluation.metrics import calibration_error
from phonetorch.models import GMM, HMM, MLP, TDNN
from phonetorch.models.calibration import Calibration
from phonetorch.models.fitting import Examples
from phonetorch.models.neural.muon import Muon
from phonetorch.models.neural.network import Dropout
from phonetorch.models.neural.trunk import Convolution
from phonetorch.ops.frames import Frames
from phonetorch.training import callbacks
from phonetorch.training.fitter import Fitter
from phonetorch.training.gradient import GradientModule
from phonetorch.training.statistics import StatisticsModule


def noisy(rows=300, seed=0, apart=1.0):
    generator = torch.Generator().manual_seed(seed)
    y = torch.arange(rows) % 3
    return apart * torch.eye(20)[y] + torch.randn(rows, 20, generator=generator), y


def count_epochs(monkeypatch, module, interrupt_at=None):
    epochs = []

    def counted(self):
        epochs.append(self.current_epoch)
        if len(epochs) == interrupt_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(module, "on_train_epoch_end", counted)
    return epochs


@pytest.mark.parametrize(
    ("make", "module"),
    [
        (lambda: MLP(hidden=16, epochs=6), GradientModule),
        (lambda: TDNN(width=8, channels=2, layers=1, epochs=6), GradientModule),
        (lambda: GMM(iterations=6, tolerance=0.0), StatisticsModule),
        (lambda: HMM(iterations=6, tolerance=0.0), StatisticsModule),
    ],
)
def test_an_interrupted_fit_resumes_to_the_same_model(tmp_path, monkeypatch, make, module):
    whole, resumed, (x, y) = make(), make(), noisy(60)
    x = Frames.of_sequences([row + noisy(4)[0] for row in x]) if whole.takes_frames else x
    Fitter().fit_model(whole, Examples(x, y, (x, y)))
    monkeypatch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
    epochs, job = count_epochs(monkeypatch, module, interrupt_at=4), Fitter(checkpoints=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        job.fit_model(make(), Examples(x, y, (x, y)))
    job.fit_model(resumed, Examples(x, y, (x, y)))
    assert epochs == [0, 1, 2, 3, 3, 4, 5]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=1e-9, rtol=1e-9)


def test_curves_go_on_where_a_fit_of_whole_epochs_resumes_step_by_step(tmp_path, monkeypatch):
    def job(**settings):
        logger = CSVLogger(tmp_path, version=len(settings))
        make = partial(Trainer, logger=logger, **settings)
        return Fitter(checkpoints=tmp_path, trainers=lambda context: make)

    def steps(version):
        with open(tmp_path / f"lightning_logs/version_{version}/metrics.csv") as file:
            return [int(row["step"]) for row in csv.DictReader(file)]

    monkeypatch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
    count_epochs(monkeypatch, GradientModule, interrupt_at=3)
    with pytest.raises(KeyboardInterrupt):
        job().fit_model(MLP(hidden=8, epochs=4), Examples(*noisy()))
    job(num_sanity_val_steps=0).fit_model(MLP(hidden=8, epochs=4), Examples(*noisy()))
    assert (steps(0), steps(1)) == ([15, 31, 47], [47, 63])


def test_overfitting_stops_training_and_the_best_epoch_is_kept(monkeypatch):
    epochs = count_epochs(monkeypatch, GradientModule)
    settings = {
        "hidden": 200,
        "epochs": 200,
        "patience": 5,
        "schedule": "constant",
        "weight_decay": 0.0,
    }
    mlp = fit(MLP(**settings), *noisy(), validation=noisy(seed=1))
    assert len(epochs) == mlp.best_epoch + 5 < 200
    short = fit(MLP(**settings | {"epochs": int(mlp.best_epoch)}), *noisy())
    assert torch.equal(mlp.layers[-1].weight, short.layers[-1].weight)


def test_the_papers_rule_stops_when_the_training_error_levels_off(monkeypatch):
    epochs = count_epochs(monkeypatch, GradientModule)
    rule = {"monitor": "training", "patience": 20, "threshold": 0.05, "schedule": "constant"}
    fit(MLP(hidden=150, activation="sigmoid", epochs=500, **rule), *noisy(60, apart=5))
    assert 20 < len(epochs) < 100


def test_two_processes_train_an_mlp():
    mlp = fit(
        MLP(hidden=16, epochs=5),
        *noisy(301, apart=5),
        validation=noisy(seed=2, apart=5),
        devices=2,
        device="cpu",
    )
    x, y = noisy(seed=1, apart=5)
    assert (mlp.predict(x) == y).float().mean() > 0.95 and mlp.best_epoch > 0


@pytest.mark.parametrize("distortion", [0.2, 1, 300])
def test_calibration_recovers_true_probabilities_and_keeps_the_order(distortion):
    generator = torch.Generator().manual_seed(0)
    true = (2 * torch.randn(8000, 6, generator=generator)).log_softmax(1)
    y, calibration = torch.multinomial(true.exp(), 1, generator=generator)[:, 0], Calibration()
    found = calibration.estimate(distortion * true + 7, y)
    assert (found.exp() - true.exp()).abs().mean() < 0.01
    assert torch.equal(found.argmax(1), true.argmax(1))
    assert calibration_error(found.exp().amax(1).numpy(), (found.argmax(1) == y).numpy()) < 0.025


def test_a_few_faultless_rows_do_not_claim_certainty():
    found = Calibration().estimate(10 * torch.eye(4), torch.arange(4))
    assert 0.6 < found.exp().max() < 0.95


def test_muon_steps_as_torchs_own():
    generator = torch.Generator().manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.ones(24, 8)) for _ in range(2))
    optimizers = (
        Muon([{"params": [ours], "half": False}], 0.1, weight_decay=0.2),
        torch.optim.Muon([theirs], 0.1, 0.2, 0.9, ns_steps=4),
    )
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(24, 8, generator=generator)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    output = Dropout(0.3)(torch.ones(999, 101))
    np.testing.assert_allclose([(output == 0).float().mean(), output.mean()], [0.3, 1], atol=0.01)


def test_dropout_treats_units_and_steps_independently():
    torch.manual_seed(0)
    masks = torch.stack([Dropout(0.5)(torch.ones(4, 8)).flatten() for _ in range(4000)])
    pairs = torch.cat([masks[1:], masks[:-1]], 1)
    torch.testing.assert_close(pairs.T.corrcoef(), torch.eye(64), atol=0.07, rtol=0)


def test_the_tdnn_scores_a_segment_alike_in_any_selection(device):
    values, starts = noisy(400)[0], torch.arange(0, 400, 5)
    spans, offsets = torch.stack([starts, starts + 5], 1), torch.tensor([0, 150, 400])
    frames = Frames(values, offsets, spans, torch.full((80,), 0.05), torch.arange(80)).to(device)
    tdnn = fit(TDNN(width=16, channels=4, epochs=1), frames, np.arange(80) % 3)
    rows = torch.tensor([79, 3, 29, 30, 50], device=device)
    torch.testing.assert_close(tdnn(frames[rows]), tdnn(frames)[rows], atol=2e-3, rtol=0)
    # Nothing crosses from one recording into the next.
    muted = frames.with_values(frames.values * (torch.arange(400, device=device) >= 150)[:, None])
    torch.testing.assert_close(tdnn(muted)[30:], tdnn(frames)[30:], atol=2e-3, rtol=0)


@pytest.mark.parametrize(("dilation", "rows"), [(1, 5), (3, 64), (4, 3)])
def test_a_convolution_is_torchs_by_either_route(dilation, rows):
    layer, x = Convolution(6, dilation), torch.randn(1, rows, 6)
    kernel = layer.linear.weight.view(6, 3, 6).mT
    expected = torch.conv1d(x.mT, kernel, layer.linear.bias, 1, dilation, dilation).mT
    torch.testing.assert_close(layer.eval()(x), expected)
    if rows > dilation:
        torch.testing.assert_close(layer.train()(x), expected)


def test_a_tdnns_scores_are_the_mean_over_three_vocal_tracts():
    generator = torch.Generator().manual_seed(0)
    segments = [torch.randn(9, 12, generator=generator) for _ in range(8)]
    model = fit(TDNN(width=8, epochs=1), segments, ["a", "i"] * 4)
    model.test_warps, bands = torch.tensor([-0.08, 0.08]), np.arange(12)
    found, model.test_warps = model.scores(Frames.of_sequences(segments)), torch.empty(0)

    def warped(frames, warp):
        return [np.interp(bands + warp * np.minimum(2 * bands, 6), bands, x) for x in frames]

    views = (np.array([warped(x, warp) for x in segments]) for warp in (-0.08, 0, 0.08))
    expected = sum(model.scores(Frames.of_sequences(list(view))) for view in views) / 3
    torch.testing.assert_close(found, expected, atol=2e-3, rtol=0)
