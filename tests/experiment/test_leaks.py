"""No heard speech is passed off as unseen, and a model file names nobody."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import phonetorch
from phonetorch import InputError, read_corpus
from phonetorch.classifiers import Pipeline
from phonetorch.data.audio.copies import token_numbers
from phonetorch.data.splits import Splitting
from phonetorch.models import SVM
from tests.cli.test_commands import table
from tests.data.test_splits import voices
from tests.experiment.test_runs import metrics
from tests.recordings import short_textgrid, triples, write, write_audio, write_corpus, write_pair
from tests.test_formats import FOLDER as FORMATS

# The file's suffix, its rate, its gain, and the samples that come before the original's.
COPIES = {
    "flac": (".flac", 16000, 1, 0),
    "shifted": (".wav", 16000, 1, 3),
    "quiet and late": (".wav", 16000, 0.05, 20_011),
    "resampled": (".wav", 44100, -1, 0),
    "mp3": (".mp3", 16000, 1, 5),
    "vorbis": (".ogg", 16000, 1, 0),
}


def copy(utterance, folder, kind):
    suffix, rate, gain, lead = COPIES[kind]
    wave = np.r_[np.zeros(lead), gain * soundfile.read(utterance.audio)[0]]
    write_audio(Path(folder, f"copy{suffix}"), soxr.resample(wave, 16000, rate), rate)
    moved = [(a + lead / 16000, b + lead / 16000, x) for a, b, x in triples(utterance)]
    write(Path(folder, "copy.TextGrid"), short_textgrid({"phones": moved}, len(wave) / 16000))


def said_by(root, speaker):
    return next(u for u in read_corpus(root).utterances if u.speaker == speaker)


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_of_a_test_recording_is_not_trained_on(tiny, tmp_path, kind):
    copy(said_by(tiny, "t0"), shutil.copytree(tiny, tmp_path / "c") / "train/s0", kind)
    corpus = read_corpus(tmp_path / "c")
    plan = Splitting().plan(corpus)
    for fold in plan.final, Splitting().everyone(corpus):
        heard = corpus.utterances_of(np.r_[fold.train, fold.validation])
        assert {u.audio.name for u in heard} == {"take.wav"} and len(heard) >= 5
    assert "s0/copy" in plan.description


@pytest.mark.parametrize("split", ["train", "dev"])
def test_validation_is_never_on_a_copy_of_a_training_recording(tiny, tmp_path, split):
    for name in "b", "c":
        copy(said_by(tiny, "s0"), tmp_path / split / name, "shifted")
    shutil.copytree(tiny / "train/s0", tmp_path / "train/a")
    shutil.copytree(tiny / "test", tmp_path / "test")
    assert not len(Splitting().plan(read_corpus(tmp_path)).final.validation)


@pytest.mark.parametrize("kind", ["flac", "quiet and late", "mp3"])
def test_a_copied_recording_counts_as_heard_whatever_the_user_says(command, tiny, tiny_run, kind):
    copy(said_by(tiny, "s2"), "c/other", kind)
    write_corpus(Path("c"), ["new"], first_seed=70)
    shutil.copy(tiny_run / "model.safetensors", "alone.safetensors")
    settings = "data.root=c", "data.same_speakers=false", "hydra.run.dir=scored"
    command("evaluate", "run=alone.safetensors", *settings)
    assert list(metrics("scored")["speakers"]) == ["new"]


def test_training_speakers_in_the_dev_split_are_refused(tmp_path):
    corpus = read_corpus(write_corpus(tmp_path, ["train/a", "train/b", "dev/A", "test/c"]))
    for attempt in Splitting().plan, lambda c: phonetorch.fit(Pipeline(model=SVM()), c):
        with pytest.raises(InputError, match=r"[aA] would be both trained and validated on"):
            attempt(corpus)
    assert "voices heard in training" in Splitting(within_speaker=True).plan(corpus).description


def test_validating_on_the_only_training_speaker_is_said(tmp_path):
    corpus = read_corpus(write_corpus(tmp_path, ["train/a", "test/c"]))
    assert "validated on voices heard in training" in Splitting().plan(corpus).description


@pytest.mark.parametrize(("people", "ranked"), [(100, False), (25, True)])
def test_folds_take_turns_among_validation_speakers(tmp_path, people, ranked):
    for number in range(people):
        write_pair(tmp_path / f"p{number}/x")
    corpus = read_corpus(tmp_path)
    ease = (lambda rows: {f"p{n}": n for n in range(people)}) if ranked else None
    served = [voices(corpus, fold.validation) for fold in Splitting().plan(corpus, ease).folds]
    assert len(set.union(*served)) >= 0.9 * sum(map(len, served))


def test_predict_marks_the_tokens_that_were_trained_on(command, tmp_path):
    count = iter(range(999))
    write_corpus(tmp_path / "c", "abc", rename=lambda label: label if next(count) % 3 else "?")
    command("train", "data.root=c", "model=svm", "hydra.run.dir=run")
    write_corpus(tmp_path / "c", ["new"], first_seed=70)
    copy(said_by(write_corpus(tmp_path / "whole", "a"), "a"), "c/again", "quiet and late")
    assert "trained on 53 of them" in command("predict", "run", "c", "--out", "out")
    rows = {name: [] for name in ("a", "b", "c", "new", "again")}
    for row in table("out/predictions.csv"):
        rows[row["speaker"]].append(row["trained_on"] == "True")
        if row["speaker"] in "abc":
            assert rows[row["speaker"]][-1] == (row["label"] != "?")
    assert rows["again"] == rows["a"] and not any(rows["new"])


def test_a_namesake_in_another_corpus_needs_the_users_word(command, refusal, tiny_run):
    write_corpus(Path("c"), ["S1", "new"], first_seed=70)
    arguments = "evaluate", f"run={tiny_run}", "data.root=c"
    message = refusal(*arguments)
    for answer, scored in ("true", ["new"]), ("false", ["S1", "new"]):
        setting = f"data.same_speakers={answer}"
        assert setting in message
        command(*arguments, setting, f"hydra.run.dir={answer}")
        assert (
            list(metrics(answer)["speakers"]) == scored and metrics(answer)["speaker_independent"]
        )


def test_in_the_training_corpus_a_name_is_the_person(command, tiny):
    shutil.copytree(tiny, "c")
    command("train", "data.root=c", "model=svm", "hydra.run.dir=run")
    write_corpus(Path("c/later"), ["s1", "new"], first_seed=70)
    command("evaluate", "run=run", "data.root=c/later", "hydra.run.dir=scored")
    assert list(metrics("scored")["speakers"]) == ["new"]


def test_a_model_file_names_nobody_and_claims_no_more_than_it_knows(command, refusal, tmp_path):
    root = write_corpus(tmp_path / "clinic", ["zebedee", "quintin", "xanthe"])
    for path in root.glob("*/*.TextGrid"):
        path.write_text(path.read_text().replace('"phones"', f'"{path.parent.name} - code"'))
    settings = "data.tier=code", "data.split_by=speaker", "data.test=[xanthe]", "model=svm"
    command("train", f"data.root={root}", *settings, "hydra.run.dir=run")
    phonetorch.save(phonetorch.load("run"), "alone.safetensors")
    for path in "run/model.safetensors", "alone.safetensors":
        for secret in b"clinic", b"zebedee", b"xanthe", str(tmp_path.name).encode():
            assert secret not in Path(path).read_bytes()
    assert json.loads(Path("run/provenance.json").read_bytes())["speakers"] == [
        "quintin",
        "zebedee",
    ]

    assert "data.root=PATH" in refusal("evaluate", "run=alone.safetensors")
    write_corpus(tmp_path / "later", ["zebedee"], first_seed=70)
    assert "may have been heard" in command("evaluate", "run=alone.safetensors", "data.root=later")
    assert "1 unseen speaker" in command("evaluate", "run=alone.safetensors", "data.root=clinic")


def test_saving_a_released_model_again_takes_the_names_out(tmp_path):
    assert b'"m01"' in (FORMATS / "1/run/model.safetensors").read_bytes().replace(b"\\", b"")
    phonetorch.save(phonetorch.load(FORMATS / "1/run"), tmp_path / "new.safetensors")
    assert b"m01" not in (tmp_path / "new.safetensors").read_bytes()


def test_a_speaker_who_has_a_copy_of_test_speech_may_be_the_test_speaker(command, tiny):
    shutil.copytree(tiny, "c")
    for suffix in ".wav", ".TextGrid":
        shutil.copy(f"c/test/t0/take{suffix}", f"c/train/s0/again{suffix}")
    assert "may be the same people" in command(
        "train", "data.root=c", "model=svm", "hydra.run.dir=r"
    )
    assert phonetorch.load("r").provenance["speakers"] == [f"s{i}" for i in range(1, 6)]


def test_files_of_one_phone_are_known_as_copies(tiny, tmp_path):
    u = phonetorch.read_corpus(tiny).utterances[0]
    wave, rows = soundfile.read(u.audio)[0], ["audio,start,end,label"]
    for suffix in "wav", "flac":
        for i, (start, end, label, _) in enumerate(u.segments):
            write_audio(tmp_path / f"{i}.{suffix}", wave[round(start * 16e3) : round(end * 16e3)])
            rows.append(f"{i}.{suffix},0,0.05,{label}")
    numbers = token_numbers(phonetorch.read_corpus(write(tmp_path / "t.csv", "\n".join(rows))))
    assert (numbers[:20] == numbers[20:]).all()
    # Two synthetic tokens of one vowel can be the same sound, but those of two phones cannot.
    labels = [segment.label for segment in u.segments]
    assert len(set(zip(numbers, labels, strict=False))) == len(set(numbers)) > 15


def test_names_struck_from_the_provenance_are_simply_unknown(command, tiny_run):
    path = Path(shutil.copytree(tiny_run, "run"), "provenance.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"speakers": None}))
    assert "2 unseen speakers" in command("evaluate", "run=run")
