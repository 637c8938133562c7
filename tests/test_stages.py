"""One contract for every stage in the table of names."""

import numpy as np
import pytest
import torch
import yaml

from phonetorch import InputError, fit
from phonetorch.core import registry
from phonetorch.experiment.launch import CONF
from phonetorch.models import Model
from phonetorch.ops.frames import Frames
from tests.recordings import speak

FRONT_ENDS = [
    name for name in registry.TABLE["features"] if name not in ("pretrained", "none", "hidden")
]
FITTED = [(group, name) for group in ("transform", "model") for name in registry.TABLE[group]]
QUICK = {
    "custom": {"net": torch.nn.Linear, "epochs": 8, "learning_rate": 0.05},
    "mlp": {"hidden": 32, "epochs": 8},
    "tdnn": {"width": 16, "channels": 4, "epochs": 16, "warp": 0.0},
}


def build(group, name, **settings):
    return registry.build(group, {"name": name, **QUICK.get(name, {}), **settings})


def problem(stage, seed=0, rows=120, labels=(3, 7, 8), apart=4.0):
    rng = np.random.default_rng(seed)
    index = np.arange(rows) % len(labels)
    x = (apart * np.eye(6)[index] + rng.normal(size=(rows, 6))).astype(np.float32)
    if getattr(stage, "takes_frames", False):
        x = [row + rng.normal(0, 0.5, (rng.integers(1, 8), 6)).astype(np.float32) for row in x]
    return x, np.array(labels)[index]


@pytest.mark.parametrize("name", FRONT_ENDS)
@pytest.mark.parametrize("rate", [8000, 22050])
def test_a_batch_of_waveforms_equals_its_items(device, name, rate):
    front_end = build("features", name, sample_rate=rate, deltas=2).to(device)
    waves = torch.randn(3, 5000, generator=torch.Generator().manual_seed(0))
    batch = front_end(waves)
    assert batch.shape[:2] == (3, 1 + 5000 // front_end.step) and batch.device.type == device.type
    torch.testing.assert_close(
        batch,
        torch.cat([front_end(w[None]) for w in waves]),
        atol=0.1 if front_end.names else 1e-3,
        rtol=1e-4,
    )


def test_frames_do_not_depend_on_where_blocks_end():
    front_end, wave = (
        build("features", "mfcc"),
        torch.randn(160 * 8300, generator=torch.Generator().manual_seed(0)),
    )
    torch.testing.assert_close(
        front_end(wave)[8102:], front_end(wave[160 * 8100 :])[2:], atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("name", FRONT_ENDS)
def test_degenerate_signals_give_finite_features(device, name):
    time = np.arange(4000)
    waves = [
        0 * time,
        np.sin(0.3 * time),
        np.sin(0.01 * time),
        1 + 0 * time,
        (-1) ** time,
        np.sign(speak(["aa"])[0][:4000]),
    ]
    assert build("features", name).to(device)(np.array(waves)).isfinite().all()


@pytest.mark.parametrize(("group", "name"), FITTED)
def test_fitting_is_seeded_and_the_state_reloads(device, group, name):
    x, y = problem(build(group, name))
    before = torch.get_rng_state()
    first, second = (fit(build(group, name), x, y, seed=5, device=device) for _ in range(2))
    assert torch.equal(before, torch.get_rng_state())
    twin = registry.build(group, first.describe()).to(device)
    twin.load_state_dict(first.state_dict())
    assert first(x).device.type == device.type and torch.equal(twin(x), first(x))
    # Sums on a GPU come in any order.
    torch.testing.assert_close(second(x), first(x), rtol=0, atol=0 if device.type == "cpu" else 0.5)
    torch.testing.assert_close(first(x[:7]), first(x)[:7], atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("name", registry.TABLE["model"])
@pytest.mark.parametrize("labels", [(3, 7, 8), ("ʃ", "s")])
def test_models_learn_and_answer_in_the_labels_given(device, name, labels):
    model = build("model", name)
    (x, y), (test, truth) = (problem(model, seed, labels=labels) for seed in (0, 1))
    fit(model, x, y, validation=problem(model, 2, labels=labels), device=device)
    assert (model.predict(test) == truth).mean() > 0.9
    torch.testing.assert_close(model(test).exp().sum(1), torch.ones(len(test), device=device))


@pytest.mark.parametrize("name", registry.TABLE["model"])
def test_balancing_favours_the_rare_class(name):
    model = build("model", name)
    (x, y), (test, truth) = (problem(model, seed, 400, (0, 1), apart=0.5) for seed in (0, 1))
    kept = np.flatnonzero((y == 0) | (np.arange(400) < 50))
    x = [x[i] for i in kept] if model.takes_frames else x[kept]
    # A wide kernel and one broad Gaussian, so that the priors have a say.
    smooth = {"svm": {"gamma": 0.01}, "gmm": {"components": 1}}.get(name, {})
    plain, balanced = (
        fit(build("model", name, balance=b, **smooth), x, y[kept]).predict(test)
        for b in (False, True)
    )
    assert (balanced[truth == 1] == 1).mean() > (plain[truth == 1] == 1).mean() + 0.03


@pytest.mark.parametrize(("group", "name"), FITTED)
@pytest.mark.parametrize("fault", ["constant column", "class of one", "identical rows", "few rows"])
def test_degenerate_data_gives_finite_output(group, name, fault):
    stage = build(group, name, **{"epochs": 1} if name in QUICK else {})
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 4)), np.arange(30) % 3
    if fault == "constant column":
        x[:, 1] = 7
    elif fault == "class of one":
        y[0] = 3
    elif fault == "identical rows":
        x[:] = x[0]
    else:
        x, y = x[:2], y[:2]
    shaped = (
        (lambda rows: list(rows[:, None])) if getattr(stage, "takes_frames", False) else np.asarray
    )
    output = fit(stage, shaped(x), y)(shaped(np.r_[x, 100 * x]))
    assert output.isfinite().all() and output.shape[1] > 0


@pytest.mark.parametrize(("group", "name"), FITTED)
def test_bad_input_is_refused(group, name):
    stage = build(group, name)
    x, y = problem(stage)
    with pytest.raises(InputError, match="not fitted"):
        stage(x)
    with pytest.raises(InputError, match="120 labels"):
        fit(stage, x, y[1:])
    x[3][0] = np.nan
    with pytest.raises(InputError, match="NaN"):
        fit(stage, x, y)


@pytest.mark.parametrize(("group", "name"), FITTED)
def test_fitting_creates_no_tensor_on_the_default_device(group, name):
    """With "meta" as the default, a tensor made without naming its device breaks the first sum
    that it enters, as it would on a GPU."""
    stage = build(group, name, balance=True) if group == "model" else build(group, name)
    x, y = problem(stage)
    x = Frames.of_sequences(x) if isinstance(x, list) else torch.from_numpy(x)
    with torch.device("meta"):
        output = fit(stage, x, y, validation=(x, y) if isinstance(stage, Model) else None)(x)
    assert output.is_cpu and output.isfinite().all()


@pytest.mark.parametrize(
    ("group", "name"), [(g, n) for g in (*registry.STAGES, "classifier") for n in registry.TABLE[g]]
)
def test_each_config_file_states_its_classs_defaults(group, name):
    given = yaml.safe_load((CONF / group / f"{name}.yaml").read_text(encoding="utf-8"))
    assert given.pop("name") == name
    for key in ("defaults", "measures", "run") if name in ("formants", "hidden") else ():
        given.pop(key, None)
    for key, value in given.items():
        field = registry.lookup(group, name).__dataclass_fields__[key]
        default = field.default_factory() if callable(field.default_factory) else field.default
        assert value == (list(default) if isinstance(default, tuple) else default), key
