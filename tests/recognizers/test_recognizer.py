"""Recognising synthetic speech, whose true phones and words are known."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from praatio import textgrid as praatio

import phonetorch
from phonetorch import InputError, artifact, read_corpus
from phonetorch.cli import main
from phonetorch.data.audio import chunks
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.scripts import Turn, phone_script
from phonetorch.evaluation import error_rates
from phonetorch.features.degrading import copied
from phonetorch.models.frames import FrameHMM, FrameMLP
from phonetorch.recognizers import Recognizer
from phonetorch.recognizers.tokens import Counting, edits, with_pauses
from tests.recordings import (
    WORDS,
    say,
    short_textgrid,
    write,
    write_audio,
    write_corpus,
    write_transcribed,
)

SPEAKERS = ["train/anna", "train/ben", "train/carl", "train/dora", "test/emil"]
SMALL = [
    "model.width=32",
    "model.channels=4",
    "model.layers=2",
    "model.blocks=0",
    "model.epochs=25",
]
SAID = ["moo", "sumi", "ami", "see", "mas", "ami"]


def table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_bytes())


def labels(segments):
    return [segment[2] for segment in segments]


def distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        diagonal, row[0] = row[0], i
        for j, y in enumerate(b, 1):
            diagonal, row[j] = row[j], min(row[j] + 1, row[j - 1] + 1, diagonal + (x != y))
    return row[-1]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Transcripts and a lexicon in `said`, and the same with boundaries too in `marked`."""
    root = tmp_path_factory.mktemp("recognition")
    truth = write_transcribed(root / "said", SPEAKERS)
    shutil.copytree(root / "said", root / "marked")
    for stem, phones in truth.items():
        end = soundfile.info(root / f"said/{stem}.wav").duration
        write(root / f"marked/{stem}.TextGrid", short_textgrid({"phones": phones}, end))
    return root


@pytest.fixture(scope="module")
def run(corpus):
    settings = [
        f"data.root={corpus}/marked",
        f"hydra.run.dir={corpus}/run",
        f"cache.dir={corpus}/cache",
    ]
    main(["train", "task=recognize", "experiment=best", *SMALL, *settings])
    return corpus / "run"


def test_a_run_scores_new_speakers_and_lists_each_edit(run):
    result, rows = metrics(run), table(run / "phones.csv")
    assert result["error_rate"] < 0.1 and result["boundaries_within"] > 0.8
    assert list(result["speakers"]) == ["emil"] and result["speaker_independent"]
    assert sum(row["given"] != row["recognized"] for row in rows) == round(
        68 * result["error_rate"]
    )
    assert result["segments"] == sum(bool(row["given"]) for row in rows) == 68


def test_evaluate_gives_the_runs_figure_and_knows_heard_speakers(command, run, corpus):
    assert "Phone errors" in command("evaluate", f"run={run}", "hydra.run.dir=again")
    assert metrics("again")["error_rate"] == metrics(run)["error_rate"]
    shutil.copytree(corpus / "said/train/anna", "copy/zoe")
    lexicon = f"data.lexicon={corpus}/said/lexicon.txt"
    command("evaluate", f"run={run}", "data.root=copy", lexicon, "hydra.run.dir=heard")
    assert metrics("heard")["heard_in_training"] and metrics("heard")["error_rate"] < 0.1


@pytest.mark.parametrize(
    "settings",
    [
        ["model=hmm", "transform=lda", "features=plp"],
        ["model=mlp", "model.hidden=64", "features.hop=0.02", "recognizer.copies=1"],
        ["model=hmm", "recognizer.rescorer=svm"],
    ],
)
def test_transcripts_alone_teach_phones_and_words(command, corpus, settings):
    given = f"data.root={corpus}/said", "recognizer.words=lexicon", "hydra.run.dir=run"
    assert "Word errors" in command("train", "task=recognize", *given, *settings)
    result = metrics("run")
    assert result["error_rate"] < 0.15 and result["word_error_rate"] < 0.15
    assert "boundaries_within" not in result and "lexicon's phones" in result["method"]
    recognizer = phonetorch.load("run/model.safetensors")
    assert (
        distance(labels(recognizer.recognize(say(SAID, 77)[0], sample_rate=16000).words), SAID) < 2
    )
    assert not recognizer.recognize(say(SAID, 77)[0], [], sample_rate=16000).words


def test_the_command_writes_textgrids_and_passes_over_bad_files(command, run, corpus):
    wave, truth = say(SAID, 50)
    write_audio(Path("new/zoe/a.wav"), wave)
    write(Path("new/zoe/a.TextGrid"), "not read")
    write(Path("new/zoe/b.wav"), "junk")
    assert "b.wav" in command("recognize", run, "new", "--out", "out")
    found = praatio.openTextgrid("out/zoe/a.TextGrid", False).getTier("phones").entries
    assert distance(labels(found), labels(truth)) < 2
    rows = table("out/recognition.csv")
    assert [row["label"] for row in rows] == labels(found)
    assert np.mean([float(row["confidence"]) for row in rows]) > 0.6

    write(Path("words.txt"), "\n".join(WORDS))
    command("recognize", run, "new/zoe/a.wav", "--out", "words", "--words", "words.txt")
    words = praatio.openTextgrid("words/a.TextGrid", False).getTier("words").entries
    assert labels(words) == SAID


def test_each_channel_can_be_recognised_apart(command, run):
    first, second = say(SAID, 51)[0], say(SAID[:3], 52)[0]
    write_audio(Path("a.wav"), np.stack([np.r_[first, 0 * second], np.r_[0 * first, second]], 1))
    command("recognize", run, "a.wav", "--out", "out", "data.channel=tiers")
    one, two = praatio.openTextgrid("out/a.TextGrid", False).tiers
    assert one.entries[-1].end <= len(first) / 16000 <= two.entries[0].start


def test_mistakes_are_refused_with_their_cause(refusal, command, run, corpus, tiny_run):
    train = "train", "task=recognize", f"data.root={corpus}/marked"
    assert "recognizer.rescorer=svm" in refusal(*train, "model=svm")
    assert "no classifier" in refusal(*train, "classifier=hierarchy")
    assert "features.normalize=recording" in refusal(*train, "features.normalize=speaker")
    assert "model.width must be" in refusal(*train, "model=tdnn", "model.width=0")
    assert "task=recognize" in refusal("train", "recognizer.order=3")
    assert "phonetorch recognize" in refusal("predict", run, corpus / "marked", "--out", "x")
    assert "task=recognize" in refusal("recognize", tiny_run, corpus / "said", "--out", "x")
    apply = "recognize", run, corpus / "said/test", "--out", "x"
    assert "lacks the words zzz" in refusal(*apply, "--words", write(Path("w"), "see zzz"))
    command(*apply)
    assert "overwritten" in refusal(*apply)


def test_sparse_marks_are_refused_unless_transcripts_tell_the_rest(refusal, command, corpus):
    shutil.copytree(corpus / "marked", "c")
    for u in read_corpus("c").utterances:
        write(u.source, short_textgrid({"phones": [s[:3] for s in u.segments[::7]]}, u.duration))
    command("train", "task=recognize", "model=hmm", "data.root=c", "hydra.run.dir=run")
    assert metrics("run")["segments"] == 68 and metrics("run")["error_rate"] < 0.15
    for path in Path("c").rglob("*.txt"):
        path.unlink()
    assert "cover only" in refusal("train", "task=recognize", "model=hmm", "data.root=c")


def test_a_sweep_shows_error_rates(command, corpus):
    settings = (
        f"data.root={corpus}/marked",
        "model=hmm",
        "recognizer.order=2,3",
        "hydra.sweep.dir=s",
    )
    assert "Phone errors, %" in command("train", "-m", "task=recognize", *settings)
    for row in table("s/results.csv"):
        assert float(row["error_rate"]) == pytest.approx(1 - float(row["accuracy"]))
    assert "deletions" in Path("s/report.html").read_text("utf-8")


def test_the_same_model_aligns(run, device):
    wave, truth = say(SAID, 53)
    found = phonetorch.load(run, device).align(wave, " ".join(SAID), sample_rate=16000)
    assert labels(found.phones) == labels(truth)
    assert (
        np.mean([abs(a[0] - b[0]) <= 0.02 for a, b in zip(found.phones, truth, strict=True)]) > 0.9
    )


def test_a_long_recording_is_taken_in_chunks_and_keeps_its_times(run, monkeypatch):
    monkeypatch.setattr(chunks, "SHORTEST", 26)
    monkeypatch.setattr(chunks, "LONGEST", 30)
    wave, truth = say(SAID * 35, 54)
    utterance = Utterance(Path("long"), samples=wave[:, None], sample_rate=16000)
    assert len(list(chunks.chunks_of(utterance))) == 3
    found = phonetorch.load(run).recognize(wave, sample_rate=16000).phones
    pairs = [edit for edit in edits([Segment(*s) for s in truth], found) if edit.right]
    assert len(pairs) > 0.85 * len(truth) and len(found) < 1.1 * len(truth)
    assert np.quantile([abs(a.start - b.start) for a, b in pairs], 0.9) < 0.03


@pytest.mark.parametrize("name", ["own", "english"])
def test_silence_and_steady_noise_have_no_phones(run, name, device):
    recognizer = phonetorch.load(run if name == "own" else name, device)
    noise = np.random.default_rng(0).normal(size=80000)
    hum = np.sin(np.arange(80000) * 0.02) + 0.01 * noise
    for wave in 0 * noise, noise, hum, noise[:100], np.convolve(noise, 0.9 ** np.arange(50)):
        assert recognizer.recognize(wave, sample_rate=16000).phones == []
    speech = say(SAID, 55)[0]
    for around in 0 * noise, 1e-3 * noise:
        found = recognizer.recognize(np.r_[around, speech, around], sample_rate=16000).phones
        assert found[0].start > 4.4 and found[-1].end < 5.6 + len(speech) / 16000


@pytest.mark.parametrize("model", [FrameHMM, lambda: FrameMLP(hidden=64)])
def test_python_fits_saves_and_loads(corpus, tmp_path, device, model):
    recognizer = phonetorch.fit(
        Recognizer(model=model()), read_corpus(corpus / "marked"), device=device
    )
    wave, truth = say(SAID, 56)
    found = recognizer.recognize(torch.from_numpy(wave), sample_rate=16000)
    assert distance(labels(found.phones), labels(truth)) < 4
    phonetorch.save(recognizer, tmp_path / "m.safetensors")
    assert (
        phonetorch.load(tmp_path / "m.safetensors", device).recognize(wave, sample_rate=16000)
        == found
    )
    with pytest.raises(InputError, match="not fitted"):
        Recognizer().recognize(wave, sample_rate=16000)


@pytest.mark.parametrize("seed", range(20))
def test_the_error_rate_is_the_edit_distance(seed):
    rng = np.random.default_rng(seed)
    given, found = (
        [
            Segment(t, t + 0.01, x)
            for t, x in zip(np.sort(rng.random(n)), rng.choice(list("abc"), n), strict=True)
        ]
        for n in rng.integers([1, 0], 30)
    )
    rates = error_rates.rates([(Utterance(Path("a")), edit) for edit in edits(given, found)])
    assert round(rates["error_rate"] * len(given)) == distance(labels(given), labels(found))
    assert round((rates["insertions"] - rates["deletions"]) * len(given)) == len(found) - len(given)


def test_timit_counts_each_run_of_closures_and_pauses_once_and_no_glottal_stop():
    said = [Segment(*s) for s in [(0, 1, "sil"), (1, 2, "cl"), (2, 3, "t"), (4, 5, "ix")]]
    whole = with_pauses(said, 6, [Segment(3, 4, "q")])
    mapped = {"cl": "sil", "ix": "ih"}
    assert labels(Counting(lambda x: mapped.get(x, x), True).tokens(whole)) == [
        "sil",
        "t",
        "ih",
        "sil",
    ]
    assert labels(Counting().tokens(whole)) == ["cl", "t", "ix"]


def test_degraded_copies_differ_and_keep_length_and_level():
    wave = torch.from_numpy(say(SAID, 57)[0])
    copies = [torch.cat(list(copied([wave], 16000, number))) for number in (2, 2, 3, 4, 5)]
    assert torch.equal(*copies[:2]) and len({float(copy[5000]) for copy in copies}) == 4
    for copy in copies:
        assert copy.shape == wave.shape and float(copy.norm() / wave.norm()) == pytest.approx(
            1, 0.01
        )


def test_english_is_small_and_needs_neither_lightning_nor_hydra(tmp_path):
    assert (artifact.ENGLISH / artifact.FILE_NAME).stat().st_size <= 5_000_000
    write_audio(tmp_path / "english/a.wav", say(SAID, 58)[0])
    code = (
        "import sys; from phonetorch.cli import main;"
        "main(['recognize', 'english', 'english', '--out', 'out']);"
        "assert not {'lightning', 'hydra', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_english_recognises_and_aligns_new_speakers(command, corpora):
    command("evaluate", "run=english", f"data.root={corpora}/librispeech/test", "hydra.run.dir=x")
    assert metrics("x")["error_rate"] < 0.23 and metrics("x")["speaker_independent"]
    u = read_corpus(corpora / "timit_sample/dr1-fvmh0/sa1.wav").utterances[0]
    text = "She had your dark suit in greasy wash water all year"
    words = phonetorch.load("english").align(u.audio, text, corpora / "cmudict/cmudict.dict").words
    starts = [
        int(line.split()[0]) / 16000
        for line in u.audio.with_suffix(".wrd").read_text().splitlines()
    ]
    assert np.median(np.abs(np.array([word.start for word in words]) - starts)) < 0.025


def test_a_long_silence_spoils_no_recording(run, monkeypatch):
    monkeypatch.setattr(chunks, "SHORTEST", 4)
    monkeypatch.setattr(chunks, "LONGEST", 5)
    wave = np.r_[say(SAID, 58)[0], np.zeros(16000 * 20)]
    assert phonetorch.load(run).recognize(wave, sample_rate=16000).phones


def test_another_speakers_turn_is_no_pause_of_this_one():
    mine = Utterance(Path("a.wav"), "anna", (Segment(1, 2, "a"), Segment(2, 3, "b")), duration=10)
    [turn] = phone_script(mine, [Turn(0.5, 2.5, [])])
    assert turn[:2] == (0.5, 3) and len(turn.words) == 2


def test_given_phones_that_it_cannot_say_are_named(command, run, tmp_path):
    write_corpus(tmp_path / "odd", ["zoe"], rename=lambda x: x.replace("uw", "ux"), first_seed=30)
    assert "ux (4): counted as errors" in command("evaluate", f"run={run}", "data.root=odd")
    assert "ux (4)" not in command("evaluate", f"run={run}", "data.root=odd", "data.map={ux:uw}")
