"""With no option given, the answer is right or there is none."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch

import phonetorch
from phonetorch import InputError, fit, read_corpus
from phonetorch.classifiers import Pipeline
from phonetorch.features import MFCC, LogMel
from phonetorch.models import GMM, MLP, SVM, TDNN
from tests.cli.test_commands import table
from tests.experiment.test_runs import metrics
from tests.recordings import short_textgrid, write, write_audio, write_corpus


def rewritten(source, target, change, rate=16000):
    for path in Path(shutil.copytree(source, target)).rglob("*.wav"):
        write_audio(path, change(soundfile.read(path)[0]), rate)
    return Path(target)


def accuracy(classifier, utterances):
    guesses = np.array(classifier.classes)[classifier.score(utterances).argmax(1).cpu()]
    return np.mean(guesses == [s.label for u in utterances for s in u.segments])


def test_a_model_reads_the_channel_that_it_was_trained_on(command, tiny):
    rng = np.random.default_rng(0)
    root = rewritten(tiny, "c", lambda x: np.c_[rng.uniform(-0.9, 0.9, len(x)), x / 5])
    command("train", "data.root=c", "data.channel=2", "model=svm", "hydra.run.dir=run")
    shutil.copy("run/model.safetensors", "alone.safetensors")

    def right(out, *flags):
        command("predict", "alone.safetensors", "c/test", "--out", out, *flags)
        return np.mean([r["label"] == r["predicted"] for r in table(f"{out}/predictions.csv")])

    assert right("usual") == 1 and right("mixed", "--channel", "mix") < 0.7
    command("evaluate", "run=run", "data.root=c/test", "hydra.run.dir=scored")
    assert metrics("scored")["accuracy"] == 1
    u = read_corpus(root / "test").utterances[0]
    in_python = fit(Pipeline(model=SVM()), read_corpus(root, channel=2))
    for classifier in phonetorch.load("alone.safetensors"), in_python:
        assert classifier.predict(u.audio, u.segments) == [s.label for s in u.segments]
    for name, flags in ("saved", ["--run", "run"]), ("given", ["data.channel=2"]):
        command("export", "c/test", "--out", name, *flags)
    assert table("saved/vectors.csv") == table("given/vectors.csv")


@pytest.mark.parametrize("rate", [8000, 16000])
def test_narrow_audio_is_refused_with_advice_that_works(command, refusal, tiny, tiny_run, rate):
    def narrow(wave):
        return soxr.resample(soxr.resample(wave, 16000, 8000), 8000, rate)

    u = read_corpus(rewritten(tiny / "test", "c", narrow, rate)).utterances[0]
    for arguments in (
        ("predict", tiny_run, "c", "--out", "out"),
        ("evaluate", f"run={tiny_run}", "data.root=c"),
    ):
        message = refusal(*arguments)
        assert "sample_rate=8000" in message and "data.narrow_band=true" in message
        assert "Expect more errors" in command(*arguments, "data.narrow_band=true")
    with pytest.raises(InputError, match="narrow_band=True"):
        phonetorch.load(tiny_run).predict(u.audio, u.segments)
    with pytest.warns(UserWarning, match="lacks the band"):
        assert phonetorch.load(tiny_run).predict(u.audio, u.segments, narrow_band=True)
    command("train", f"data.root={tiny}", "model=svm", "sample_rate=8000", "hydra.run.dir=run")
    assert "Warning" not in command("evaluate", "run=run", "data.root=c", "hydra.run.dir=scored")
    assert metrics("scored")["accuracy"] > 0.9


@pytest.mark.filterwarnings("ignore:.*lacks the band")
def test_the_default_mlp_copes_with_telephone_speech(tmp_path):
    corpus, narrow = read_corpus(), []
    for u in (u for u in corpus.utterances if u.split == "test"):
        wave = soxr.resample(*soundfile.read(u.audio), 8000)
        path = write_audio(tmp_path / f"{u.speaker}.wav", wave, 8000)
        narrow.append(replace(u, audio=path, sample_rate=8000))
    assert accuracy(fit(Pipeline(model=MLP(epochs=6)), corpus), narrow) > 0.85


def test_the_tdnn_keeps_its_labels_when_few_segments_are_marked():
    corpus = read_corpus()
    test = [u for u in corpus.utterances if u.split == "test"]
    sparse = [replace(u, segments=u.segments[i::10]) for u in test for i in range(10)]
    model = TDNN(width=32, channels=0, layers=2, epochs=5, finetune=0.01)
    tdnn = fit(Pipeline(features=LogMel(), model=model), corpus)
    assert accuracy(tdnn, sparse) > accuracy(tdnn, test) - 0.12 > 0.78


def test_a_tdnn_that_never_saw_neighbours_ignores_them(tiny):
    corpus = read_corpus(tiny)
    sparse = [replace(u, segments=u.segments[::2]) for u in corpus.utterances]
    model = TDNN(width=8, channels=0, layers=1, epochs=2)
    tdnn = fit(Pipeline(model=model), replace(corpus, utterances=tuple(sparse)))
    together, alone = tdnn.score(corpus.utterances[:1])[::2], tdnn.score(sparse[:1])
    torch.testing.assert_close(together, alone, atol=1e-2, rtol=0)


def rare(rows, seed, share=0.1):
    """Two classes in so many dimensions that an SVM parts its training rows without error."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < share).astype(int)
    return rng.normal(size=(rows, 100)) + 0.25 * y[:, None], y


@pytest.mark.parametrize("validated", [False, True])
def test_balance_moves_an_svm_whose_multipliers_are_all_free(validated):
    test, truth = rare(3000, 2, 0.5)
    validation = rare(200, 1) if validated else None
    plain, balanced = (
        fit(SVM(balance=balance), *rare(400, 0), validation=validation) for balance in (False, True)
    )
    assert plain.alphas.max() < plain.C
    assert (balanced.predict(test) == truth).mean() > (plain.predict(test) == truth).mean() + 0.1
    assert (balanced(test).argmax(1).numpy() == balanced.predict(test)).all()


@pytest.mark.parametrize("kind", [lambda: GMM(covariance="diag"), lambda: MLP(hidden=64), SVM])
def test_a_rare_classs_probabilities_add_up_to_its_rate(kind):
    x, y = rare(600, 1)
    # The validation speakers say the rare class three times as often as the others do.
    uneven = np.flatnonzero((y == 1) | (np.arange(600) % 4 == 0))
    model = fit(kind(), *rare(1500, 0), validation=(x[uneven], y[uneven]))
    test, truth = rare(5000, 2)
    assert model(test)[:, 1].exp().mean().item() == pytest.approx(truth.mean(), abs=0.03)


def test_a_front_end_alone_does_not_pass_a_recordings_mean_for_the_speakers():
    with pytest.raises(InputError, match='normalize="recording"'):
        MFCC(normalize="speaker")(torch.zeros(1600))


@pytest.mark.parametrize("mark", ["?", "??", "*", "<unk>"])
def test_what_predict_takes_for_a_placeholder_is_no_class(command, tmp_path, mark):
    root = write_corpus(tmp_path / "c", "ab", rename=lambda label: label.replace("m", mark))
    command("train", "data.root=c", "model=svm", "hydra.run.dir=run")
    assert sorted(set(read_corpus(root).labels)) == phonetorch.load("run").classes
    assert mark not in read_corpus(root).labels and mark in read_corpus(root, unknown=[]).labels
    assert "Labelled 40" in command("predict", "run", "c", "--out", "out")


def test_predict_says_how_to_fill_the_speaker_column(command, tiny_run, tmp_path):
    write_corpus(tmp_path / "c", ["anna/monday", "ben/monday"], first_seed=70)
    assert "data.speaker_level=1 (anna)" in command("predict", tiny_run, "c", "--out", "empty")
    command("predict", tiny_run, "c", "--out", "out", "data.speaker_level=1")
    assert {row["speaker"] for row in table("out/predictions.csv")} == {"anna", "ben"}


@pytest.mark.parametrize("labels", [("a", "i"), ("she had", "your dark suit")])
def test_a_tier_of_sentences_does_not_pass_for_phones(command, refusal, tmp_path, labels):
    for seed, name in enumerate("ab"):
        write_audio(tmp_path / f"c/{name}/x.wav", np.random.default_rng(seed).random(25000), 1000)
        tier = {"text": [(0, 12, labels[0]), (12, 24, labels[1])]}
        write(tmp_path / f"c/{name}/x.TextGrid", short_textgrid(tier, 25))
    run = refusal if " " in labels[0] else command
    assert "12 s or more, which is more like sentences" in run("inspect", "c")


def test_training_holds_its_test_speech_to_the_same_band(refusal, tmp_path):
    write_corpus(tmp_path / "c", [*(f"train/s{i}" for i in range(11)), "test/t"], repeats=2)
    wave = soundfile.read(path := tmp_path / "c/test/t/take.wav")[0]
    write_audio(path, soxr.resample(soxr.resample(wave, 16000, 8000), 8000, 16000))
    assert "t/take.wav: the audio lacks" in refusal("train", "data.root=c", "model=svm")


def test_two_people_are_mixed_if_the_user_insists(command, refusal, tiny):
    rewritten(tiny, "c", lambda x: np.c_[np.r_[x, 0 * x], np.r_[0 * x, x]])
    assert "data.channel=mix" in refusal("train", "data.root=c", "model=svm")
    command("train", "data.root=c", "model=svm", "data.channel=mix", "hydra.run.dir=run")
    assert "Labelled 40" in command("predict", "run", "c/test", "--out", "out")
