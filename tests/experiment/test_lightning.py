"""The Trainer, callbacks and loggers, from the command and from Python."""

import csv
import shutil
import sys
from pathlib import Path

import pytest
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import phonetorch
from phonetorch import InputError, fit, read_corpus
from phonetorch.classifiers import Committee, Pipeline
from phonetorch.features import MFCC
from phonetorch.models import GMM, MLP, SVM, TDNN
from phonetorch.training.gradient import GradientModule
from tests.experiment.test_runs import metrics
from tests.experiment.test_sweeps import results, written
from tests.models.test_training import count_epochs, noisy
from tests.recordings import write

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
NOTE = """
import time
from pathlib import Path
from lightning.pytorch import Callback

class Note(Callback):
    def on_train_epoch_end(self, trainer, module):
        with open("notes", "a") as file:
            print(trainer.current_epoch, *sorted(trainer.callback_metrics), file=file)

class Watch(Callback):
    def on_train_end(self, trainer, module):
        for _ in range(500):
            if any(b"train/loss" in p.read_bytes() for p in Path("run").rglob("events.*")):
                return Path("seen").touch()
            time.sleep(0.01)
"""


@pytest.fixture
def train(command, tiny, monkeypatch):
    write(Path("mine.py"), NOTE)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    return lambda *settings: command("train", f"data.root={tiny}", "hydra.run.dir=run", *settings)


def curves(name):
    board = EventAccumulator(f"run/curves/{name}").Reload()
    return {tag: [e.value for e in board.Scalars(tag)] for tag in board.Tags()["scalars"]}


def own_trainer(**arguments):
    silent = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    return Trainer(**{"accelerator": "cpu", **silent, **arguments})


class Spy(Callback):
    def __init__(self):
        self.epochs, self.norms, self.autocast = [], [], set()

    def on_train_epoch_end(self, trainer, module):
        self.epochs.append(trainer.current_epoch)

    def on_train_start(self, trainer, module):
        def before_step(optimizer, *_):
            weights = (p for p in module.parameters() if p.grad is not None)
            self.norms.append(torch.nn.utils.get_total_norm([p.grad for p in weights]).item())

        trainer.optimizers[0].register_step_post_hook(before_step)
        for layer in module.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.register_forward_hook(lambda _, x, out: self.autocast.add(out.dtype))


def test_max_epochs_overrides_the_models_and_each_epoch_is_logged(train):
    train("trainer.max_epochs=3", "model.epochs=50", "+callbacks.note._target_=mine.Note")
    found = curves("tune")
    tags = "train/loss", "train/accuracy", "train/learning_rate", "val/loss", "val/accuracy"
    assert [len(found[tag]) for tag in tags] == [3] * 5
    assert found["train/learning_rate"][-1] < 0.1 * found["train/learning_rate"][0]
    assert found["train/accuracy"][-1] > 0.9 and found["val/loss"][-1] < found["val/loss"][0]
    assert Path("notes").read_text().splitlines()[0].split() == ["0", *sorted(tags)]


def test_curves_can_be_read_while_training_runs(train):
    train("trainer.max_epochs=2", "+callbacks.watch._target_=mine.Watch")
    assert Path("seen").exists()


def test_each_fold_and_node_has_a_run_of_its_own(train):
    write(Path("tree.yaml"), "../a: [aa, iy, uw]\nb: [m, s]\n")
    train("model=gmm", "classifier=hierarchy", "classifier.tree=tree.yaml", "data.folds=2")
    for name in "fold 1/tune/root", "fold 2/all/root/b", "final/tune/root/%2E%2E%2Fa":
        assert curves(name)["train/log_likelihood"]


def test_a_resumed_run_keeps_the_csv_curves_from_before(train, monkeypatch):
    monkeypatch.setattr("phonetorch.training.callbacks.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("phonetorch.training.fitter.WORTH_KEEPING_SECONDS", 0)
    count_epochs(monkeypatch, GradientModule, interrupt_at=6)
    settings = "model.epochs=4", "model.finetune=1.0", "logger=csv"
    with pytest.raises(SystemExit):
        train(*settings)
    train(*settings)

    def epochs(name):
        rows = csv.DictReader(Path("run/curves", name).read_text().splitlines())
        return [int(row["epoch"]) for row in rows if row["train/loss"]]

    assert epochs("tune/metrics.csv") == [0, 1, 2, 3]
    assert (epochs("all/metrics_1.csv"), epochs("all/metrics.csv")) == ([0, 1], [1, 2, 3])


def test_the_csv_logger_writes_into_the_run(train):
    train("trainer.max_epochs=2", "logger=csv")
    rows = list(csv.DictReader(Path("run/curves/tune/metrics.csv").read_text().splitlines()))
    assert sum(bool(row["val/accuracy"]) for row in rows) == 2


@pytest.mark.parametrize("model", ["mlp", "gmm"])
def test_lightnings_own_callbacks_work_although_the_last_fit_has_no_validation(train, model):
    stopping = "callbacks.early_stopping.min_delta=100", "callbacks.early_stopping.patience=1"
    train(f"model={model}", "callbacks=[early_stopping,checkpoint]", *stopping)
    assert len(curves("tune")["val/loss"]) == 2 and list(Path("run").glob("curves/**/*.ckpt"))


@pytest.mark.parametrize("model", ["mlp", "tdnn model.width=8 model.channels=2"])
def test_settings_that_change_a_result_make_cells_of_their_own(train, model):
    base = "-m", *f"model={model}".split(), "trainer.max_epochs=1", "trainer.precision=32-true"
    train(*base)
    train(*base, "trainer.max_epochs=2")
    train(*base, "trainer.accumulate_grad_batches=4")
    train(*base, "trainer.gradient_clip_val=0.001")
    train(*base, "trainer.gradient_clip_val=0.001", "trainer.precision=bf16-mixed")
    before = written("run")
    train(*base, "logger=csv", "trainer.log_every_n_steps=1")
    assert written("run") == before and results("run", "status") == [("done",)] * 5
    sums = {float(sum(p.sum() for p in phonetorch.load(path).parameters())) for path in before}
    assert len(sums) == 5


@pytest.mark.parametrize("model", ["mlp", "tdnn model.width=8 model.channels=2"])
def test_whole_epochs_give_the_weights_and_curves_of_single_steps(train, model):
    found = []
    for stepwise in (), ("trainer.num_sanity_val_steps=0",):
        shutil.rmtree("run", ignore_errors=True)
        train(*f"model={model}".split(), "model.epochs=3", "logger=csv", *stepwise)
        paths = sorted(Path("run").glob("curves/*/metrics.csv"))
        points = {
            (place, tag, int(row["step"])): float(value)
            for place, path in enumerate(paths)
            for row in csv.DictReader(path.read_text().splitlines())
            for tag, value in row.items()
            if value
        }
        found.append((phonetorch.load("run").state_dict(), points))
    torch.testing.assert_close(found[0][0], found[1][0], rtol=0, atol=0)
    assert found[0][1] == pytest.approx(found[1][1]) and (0, "train/loss", 15) in found[0][1]


@pytest.mark.parametrize(
    "setting",
    [
        *("fast_dev_run=true", "max_steps=5", "min_epochs=2", "limit_train_batches=0.5"),
        *("limit_val_batches=0", "check_val_every_n_epoch=2", "val_check_interval=0.5"),
        *("num_sanity_val_steps=1", "deterministic=true", "profiler=simple", "barebones=true"),
        *("enable_progress_bar=true", "enable_checkpointing=true", "max_time=00:00:10:00"),
        *("inference_mode=false", "reload_dataloaders_every_n_epochs=1", "precision=16-mixed"),
    ],
)
def test_other_arguments_of_the_trainer_work(train, setting):
    train("model.hidden=64", "model.epochs=2", f"trainer.{setting}")
    assert metrics("run")["accuracy"] > 0.2 and not torch.are_deterministic_algorithms_enabled()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("trainer.max_epoch=3", "Did you mean max_epochs"),
        ("trainer.max_epochs=-1", "needs an end"),
        ("trainer.accelerator=cpu", "Set device=cpu"),
        ("trainer.precision=64-true", "kept in float32"),
        ("trainer.gradient_clip_val=x", "should be an int or a float"),
        ("trainer.max_epochs=3 model=svm", "solved in one call"),
        ("trainer.gradient_clip_val=1 model=gmm", "it is for networks"),
        ("+callbacks.a._target_=mine.Absent", "cannot be imported"),
        ("+callbacks.a._target_=builtins.dict", "must derive from"),
        ("+callbacks.a.patience=3", "needs a class"),
        ("callbacks=early_stopping callbacks.early_stopping.monitor=x", "not available"),
        ("task=sing", "The choices are align, classify"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(train, refusal, tiny, settings, message):
    assert message in refusal("train", f"data.root={tiny}", *settings.split())


def test_a_sweep_says_that_a_setting_passes_the_svm_by(train):
    assert "does not apply" in train("-m", "model=svm,mlp", "trainer.max_epochs=1")
    assert results("run", "status") == [("done",)] * 2


def test_ones_own_trainer_clips_accumulates_and_sets_the_precision():
    spy, settings = Spy(), {"gradient_clip_val": 0.01, "accumulate_grad_batches": 4}
    trainer = own_trainer(max_epochs=3, precision="bf16-mixed", callbacks=[spy], **settings)
    fit(MLP(hidden=8), *noisy(), trainer=trainer)
    assert spy.epochs == [0, 1, 2] and trainer.global_step == 3 * 16 / 4
    assert 0.009 < max(spy.norms) < 0.0101 and spy.autocast == {torch.bfloat16}
    with pytest.raises(InputError, match="has been used"):
        fit(MLP(), *noisy(), trainer=trainer)
    with pytest.raises(InputError, match="solved in one call"):
        fit(SVM(), *noisy(), trainer=own_trainer())


def test_a_plain_trainer_gives_the_model_that_ours_does():
    ours, theirs = (
        fit(MLP(hidden=8, epochs=4), *noisy(), validation=noisy(seed=1), device="cpu", trainer=t)
        for t in (None, own_trainer())
    )
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)


def test_ones_own_trainer_serves_every_fit_of_a_classifier(tiny):
    spy, stopper = Spy(), EarlyStopping("val/loss", min_delta=100, patience=2)
    trainer = own_trainer(max_epochs=5, callbacks=[spy, stopper], gradient_clip_val=1.0)
    members = {"a": {}, "b": {}, "c": {"model": {"name": "gmm", "tolerance": 0.0}}}
    model = TDNN(width=8, channels=2, layers=1)
    fit(Committee(model=model, members=members), read_corpus(tiny), trainer=trainer)
    assert spy.epochs == [0, 1, 2] * 3 + [0, 1] * 2 + [0, 1, 2, 3, 4]


def test_a_trainer_that_only_a_network_could_obey_is_refused(tiny):
    with pytest.raises(InputError, match="for networks"):
        fit(Pipeline(model=GMM()), read_corpus(tiny), trainer=own_trainer(gradient_clip_val=1))


def test_steps_after_the_last_validation_are_not_thrown_away():
    trainer = own_trainer(max_epochs=5, check_val_every_n_epoch=3)
    model = fit(MLP(hidden=8), *noisy(), validation=noisy(seed=1), trainer=trainer)
    assert model.best_epoch == 5


def test_a_front_ends_own_weights_are_the_ones_that_are_used(tiny):
    class Projected(MFCC):
        def setup(self):
            super().setup()
            self.mix = torch.nn.Buffer(torch.randn(17, 17))

        def finish(self, sums):
            return self.mix @ super().finish(sums)

    corpus = read_corpus(tiny)
    classifier, u = fit(Pipeline(features=Projected(), model=SVM()), corpus), corpus.utterances[-1]
    assert classifier.predict(u.audio, u.segments) == [s.label for s in u.segments]


def test_a_callback_can_set_the_learning_rate():
    class Halt(Callback):
        def on_train_epoch_start(self, trainer, module):
            trainer.optimizers[0].param_groups[0]["lr"] = 0.0
            self.before = module.model.layers[-1].weight.clone()

    halt = Halt()
    model = fit(MLP(hidden=8), *noisy(), trainer=own_trainer(max_epochs=1, callbacks=[halt]))
    assert torch.equal(model.layers[-1].weight, halt.before)


@pytest.mark.parametrize("setting", ["accumulate_grad_batches=-2", "max_steps=0"])
def test_a_number_that_would_train_nothing_is_refused(refusal, setting):
    assert "must be" in refusal("train", f"trainer.{setting}")
