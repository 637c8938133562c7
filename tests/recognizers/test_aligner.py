"""Aligning synthetic speech, whose true boundaries are known."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from praatio import textgrid as praatio

import phonetorch
from phonetorch import InputError, read_corpus
from phonetorch.cli import main
from phonetorch.data.formats.textgrid import read_textgrid
from phonetorch.data.records import Corpus, Segment
from phonetorch.ops.edits import pair_units
from phonetorch.recognizers import Aligner
from phonetorch.recognizers.acoustics import Acoustics, Statistics
from phonetorch.recognizers.corrections import compare
from tests.recordings import WORDS, say, short_textgrid, write, write_audio, write_transcribed

SPEAKERS = ["anna", "ben", "carl"]


def table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def within_20_ms(truth, found):
    errors = [b.error for b in compare([Segment(*s) for s in truth], found)]
    return np.mean(np.abs(errors) <= 0.02)


def phones_in(path, name="phones"):
    tier = next(tier for tier in read_textgrid(Path(path)).tiers if tier.name == name)
    return [Segment(*item) for item in tier.items if item[2]]


@pytest.fixture(scope="module")
def aligned(tmp_path_factory):
    """A corpus, its true phones, and the folder that aligning it from a flat start gave."""
    root = tmp_path_factory.mktemp("transcribed")
    truth = write_transcribed(root / "c", SPEAKERS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHONETORCH_CACHE", str(root / "cache"))
        main(["align", str(root / "c"), "--out", str(root / "out"), "--device", "cpu"])
    return root / "c", truth, root / "out"


def test_a_flat_start_finds_the_boundaries(aligned):
    _, truth, out = aligned
    shares = [within_20_ms(own, phones_in(out / f"{stem}.TextGrid")) for stem, own in truth.items()]
    assert np.mean(shares) > 0.95


def test_the_output_is_read_by_praatio_and_by_training(aligned):
    root, truth, out = aligned
    grid = praatio.openTextgrid(str(out / "anna/0.TextGrid"), includeEmptyIntervals=False)
    assert [x.label for x in grid.getTier("words").entries] == (
        root / "anna/0.txt"
    ).read_text().split()
    corpus = read_corpus(root, annotations=out)
    assert corpus.labels == [label for stem in sorted(truth) for *_, label in truth[stem]]
    rows = [row for row in table(out / "alignment.csv") if row["tier"] == "phones"]
    assert [row["label"] for row in rows] == corpus.labels
    assert np.median([float(row["confidence"]) for row in rows]) > 0.8


def test_a_saved_model_aligns_a_path_or_an_array_alike(aligned, tmp_path, device):
    aligner = phonetorch.load(aligned[2], device)
    wave, truth = say(["see", "moo", "mas", "see"], seed=99)
    found = aligner.align(
        write_audio(tmp_path / "x.wav", wave, subtype="FLOAT"), "See moo, mas: see"
    )
    assert [word.label for word in found.words] == ["See", "moo", "mas", "see"]
    assert within_20_ms(truth, found.phones) > 0.9
    assert aligner.align(torch.tensor(wave), "See moo, mas: see", sample_rate=16000) == found


def test_the_sound_picks_the_pronunciation_which_keeps_its_spelling(aligned, tmp_path):
    aligner, wave = phonetorch.load(aligned[2]), say(["see", "moo"], seed=7)[0]
    lexicon = write(tmp_path / "d", "a  S AA1\na(2)  S IY1\nb  M UW0\nb(2)  M IY0\nc  ZH\n")
    found = aligner.align(wave, "a b", lexicon, 16000)
    assert [phone.label for phone in found.phones] == ["S", "IY1", "M", "UW0"]
    with pytest.raises(InputError, match="lacks the phones ZH"):
        aligner.align(wave, "a c", lexicon, 16000)


def test_the_model_file_names_no_path_and_no_person(aligned):
    content = (aligned[2] / "model.safetensors").read_bytes()
    assert b"anna" not in content and str(aligned[0]).encode() not in content


def test_each_bad_file_gets_its_reason_and_stops_no_other(aligned, command):
    wave = say(["see", "moo", "mas"], seed=50)[0]
    cases = {
        "good": (wave, "see moo mas", ""),
        "wrong": (wave, "ami ami sumi", ""),
        "unknown": (wave, "see qqq mas", ""),
        "silent": (0 * wave, "see", "silent"),
        "empty": (wave, " \n", "transcript is empty"),
        "crowded": (wave[:3200], "see moo mas " * 5, "35 phones do not fit into 0.20 s"),
        "damaged": (np.r_[wave, np.nan], "see", "NaN"),
        "dots": (wave, "...", "transcript is empty"),
        "mute": (wave, None, "no transcript"),
    }
    for name, (audio, text, _) in cases.items():
        write_audio(Path(f"c/s/{name}.wav"), audio, subtype="FLOAT")
        if text:
            write(Path(f"c/s/{name}.txt"), text)
    printed = command("align", "c", "--out", "out", "--run", aligned[2])
    rows = {Path(row["audio"]).stem: row for row in table("out/review.csv")}
    assert all(problem in rows[name]["problem"] for name, (*_, problem) in cases.items())
    assert [name for name, row in rows.items() if not row["problem"]][0::2] == ["wrong", "good"]
    assert sorted(p.stem for p in Path("out/s").iterdir()) == ["good", "unknown", "wrong"]

    assert Path("out/unknown_words.txt").read_text() == "qqq\tspn\n"
    write(Path("out/unknown_words.txt"), "qqq\tm uw\n")
    advice = printed.split()[-1]
    command("align", "c", advice, "--out", "again", "--run", aligned[2])
    assert phones_in("again/s/unknown.TextGrid") == phones_in("again/s/good.TextGrid")


def test_nothing_is_overwritten(aligned, refusal):
    root, _, out = aligned
    assert "would be overwritten" in refusal("align", root, "--out", out)
    mine = write(Path("o/anna/0.TextGrid"), "mine")
    assert "would be overwritten" in refusal("align", root, "--out", "o", "--run", out)
    assert mine.read_text() == "mine" and not Path("o/ben").exists()


def test_each_speakers_turns_are_aligned_beside_their_tiers(aligned, command):
    (first, _), (second, truth) = say(["see", "mas"], seed=60), say(["moo", "ami"], seed=61)
    middle, end = len(first) / 16000, (len(first) + len(second)) / 16000
    write_audio(Path("c/x.wav"), np.r_[first, second])
    tiers = {"eva": [(0, middle, "see mas")], "jo": [(middle, end, "moo ami")]}
    write(Path("c/x.TextGrid"), short_textgrid(tiers, end))
    command("align", "c", "--out", "out", "--run", aligned[2], "--eaf")
    names = [tier.name for tier in read_textgrid(Path("out/x.TextGrid")).tiers]
    assert names == ["eva", "jo", "eva - words", "eva - phones", "jo - words", "jo - phones"]
    moved = [(a + middle, b + middle, label) for a, b, label in truth]
    assert within_20_ms(moved, phones_in("out/x.TextGrid", "jo - phones")) > 0.8
    assert read_corpus("c", annotations="out").speakers == ["eva", "jo"]


def test_one_long_recording_is_aligned_from_a_flat_start(command, aligned):
    words = np.random.default_rng(0).choice(list(WORDS), 300).tolist()
    wave, truth = say(words, seed=1)
    write_audio(Path("c/x.wav"), wave)
    write(Path("c/x.txt"), " ".join(words))
    command(
        "align", "c", f"data.lexicon={aligned[0]}/lexicon.txt", "aligner.rounds=6", "--out", "o"
    )
    assert len(table("o/review.csv")) > 3
    assert within_20_ms(truth, phones_in("o/x.TextGrid")) > 0.95


def test_a_long_transcripts_faults_stay_where_they_are(corpora):
    utterances = read_corpus(corpora / "timit_sample", transcripts=True).utterances
    corpus = Corpus(corpora, utterances[:100])
    lexicon = corpora / "cmudict/cmudict.dict"
    aligner = phonetorch.fit(Aligner(boundaries=False), corpus, lexicon=lexicon)
    unique = [u for u in utterances[100:] if not u.audio.stem.startswith("sa")]
    wave = np.concatenate([soundfile.read(u.audio)[0] for u in unique[:40]])
    texts = [u.transcript[0].label for u in unique]
    clean = aligner.align(wave, " ".join(texts[:40]), sample_rate=16000)
    faulty = [*texts[4:15], *texts[44:], *texts[15:25], *texts[28:40]]
    starts = np.array(
        [x.start for x in aligner.align(wave, " ".join(faulty), sample_rate=16000).words]
    )
    late = [word.start for word in clean.words[-60:]]
    assert np.mean(np.abs(starts[-60:] - late) < 0.05) > 0.9


def test_a_little_speech_in_a_long_silence_is_heard(aligned):
    wave, truth = say(["see", "moo"], seed=4)
    wave = np.r_[wave, np.random.default_rng(0).normal(0, 1e-3, 16000 * 30)]
    found = phonetorch.load(aligned[2]).align(wave, "see moo", sample_rate=16000)
    assert within_20_ms(truth, found.phones) > 0.7


def test_pairing_goes_on_across_a_gap_in_the_reference():
    found = [(i, i + 1, str(i % 7)) for i in range(3000)]
    kept = [*range(50), *range(1500, 1550)]
    assert [j for _, j in pair_units([found[i] for i in kept], found)] == kept


def test_an_interrupted_run_resumes_to_the_same_result(aligned, command, refusal, monkeypatch):
    from phonetorch.recognizers.flat_start import FlatStart

    step, done = FlatStart.step, []

    def interrupted(self, number, rounds):
        done.append(number)
        if done == list(range(11)):
            raise InputError("Stop.")
        return step(self, number, rounds)

    monkeypatch.setattr(FlatStart, "step", interrupted)
    monkeypatch.setattr("phonetorch.training.callbacks.CHECKPOINT_SECONDS", 0)
    # A GPU adds up in no fixed order.
    arguments = "align", aligned[0], "--out", "out", "--device", "cpu"
    refusal(*arguments)
    assert "Resuming" in command(*arguments)
    assert done[11:] == [10, 11, 12, 13]
    assert Path("out/alignment.csv").read_bytes() == (aligned[2] / "alignment.csv").read_bytes()


def test_given_boundaries_teach_a_labellers_habit(command, tmp_path):
    """This labeller puts every boundary 30 ms late."""
    truth = write_transcribed(tmp_path / "c", ["train/a", "train/b", "test/c"])
    for stem, phones in truth.items():
        late = [(round(a + 0.03, 3), round(b + 0.03, 3), label) for a, b, label in phones]
        seconds = soundfile.info(f"c/{stem}.wav").duration
        write(Path(f"c/{stem}.TextGrid"), short_textgrid({"phones": late}, seconds))
    settings = "task=align", "data.root=c", "aligner.rounds=6", "hydra.sweep.dir=s"
    printed = command("train", "-m", *settings, "aligner.boundaries=true,false")
    accuracy = {
        row["aligner.boundaries"].lower(): float(row["accuracy"]) for row in table("s/results.csv")
    }
    assert accuracy["true"] > 0.9 > 0.5 > accuracy["false"]
    assert "boundaries of 1 unseen speaker" in printed
    assert "Boundary errors" in Path("s/report.html").read_text("utf-8")


def test_folds_score_every_speaker_and_the_run_is_applied(command, refusal, tiny):
    printed = command(
        "train",
        "task=align",
        f"data.root={tiny}",
        "data.folds=2",
        "trainer.max_epochs=3",
        "hydra.run.dir=r",
    )
    metrics = json.loads(Path("r/metrics.json").read_bytes())
    assert len(metrics["speakers"]) == 8 and metrics["speaker_independent"]
    assert len(table("r/boundaries.csv")) == metrics["segments"] == 8 * 21
    assert "--run r" in printed and Path("r/curves/fold 2/all").is_dir()
    command("align", tiny / "test", "--out", "o", "--run", "r")
    assert read_corpus(tiny / "test", annotations="o").utterances[0].tier_number == 3
    assert "is an aligner" in refusal("predict", "r", tiny, "--out", "p")


def test_transcripts_alone_train_a_model_that_is_not_scored(aligned, command, refusal):
    printed = command("train", "task=align", f"data.root={aligned[0]}", "hydra.run.dir=r")
    assert "no test recording has boundaries" in printed and phonetorch.load("r").phones[2] == "aa"
    assert "a model of its own" in refusal("train", "task=align", "model=svm")
    assert "add task=align" in refusal("train", "data.lexicon=letters")


def test_a_further_front_end_is_heard_and_saved(aligned, command, tiny_encoder):
    settings = "features=pretrained", f"features.encoder={tiny_encoder}", "features.layers=[2]"
    command("align", aligned[0], *settings, "aligner.rounds=2", "--out", "o")
    aligner = phonetorch.load("o")
    assert aligner.acoustics.means.shape[1] == 26 + 16
    assert len(aligner.align(aligned[0] / "anna/0.wav", "see").phones) == 2


def test_fitting_in_python_gives_the_commands_model(aligned, device):
    corpus = read_corpus(aligned[0], transcripts=True)
    ours = phonetorch.fit(Aligner(), corpus, lexicon=aligned[0] / "lexicon.txt", device=device)
    saved = phonetorch.load(aligned[2], device)
    torch.testing.assert_close(ours.acoustics.means, saved.acoustics.means, atol=1e-2, rtol=0)


def test_a_speakers_map_undoes_an_affine_change():
    generator = torch.Generator().manual_seed(0)
    model, draw = Acoustics(), lambda *shape: torch.randn(shape, generator=generator).double()
    model.means, states = draw(12, 3), torch.arange(600_000) % 12
    changed = (model.means[states] + 0.1 * draw(len(states), 3)) @ (
        torch.eye(3) + draw(3, 3) / 4
    ) + 1
    frames = torch.nn.functional.pad(changed, (0, 1), value=1.0)
    model.precision = 100 * torch.eye(3).double()
    sums = torch.zeros(12, 4).double().index_add_(0, states, frames)
    [maps] = model.maps_for(Statistics(sums[None], (frames.T @ frames)[None]))
    torch.testing.assert_close(sums @ maps / sums[:, -1:], model.means, atol=0.01, rtol=0)


@pytest.mark.parametrize("seed", range(20))
def test_pairing_makes_the_fewest_edits(seed):
    from torchaudio.functional import edit_distance

    rng = np.random.default_rng(seed)
    first, second = (rng.choice(list("abc"), rng.integers(1, 15)).tolist() for _ in range(2))
    pairs = pair_units(*([(i, i + 1, x) for i, x in enumerate(own)] for own in (first, second)))
    edits = len(first) + len(second) - sum(1 + (first[i] == second[j]) for i, j in pairs)
    assert edits == edit_distance(first, second)


def test_a_map_leaves_alone_a_direction_in_which_no_state_differs():
    generator = torch.Generator().manual_seed(0)
    model, draw = Acoustics(), lambda *shape: torch.randn(shape, generator=generator).double()
    model.means, model.precision = draw(12, 3) * torch.tensor([3, 3, 1e-3]), torch.eye(3).double()
    states = torch.arange(600_000) % 12
    frames = torch.nn.functional.pad(model.means[states] + draw(len(states), 3), (0, 1), value=1.0)
    sums = torch.zeros(12, 4).double().index_add_(0, states, frames)
    [maps] = model.maps_for(Statistics(sums[None], (frames.T @ frames)[None]))
    torch.testing.assert_close(maps.abs(), torch.eye(4, 3).double(), atol=0.02, rtol=0)


def test_rounding_does_not_turn_a_map_of_fewer_states_than_dimensions():
    generator = torch.Generator().manual_seed(0)
    model, draw = Acoustics(), lambda *shape: torch.randn(shape, generator=generator).double()
    model.means, model.precision = draw(3, 8), torch.eye(8).double()
    states = torch.arange(900) % 3
    frames = torch.nn.functional.pad(model.means[states] + draw(len(states), 8), (0, 1), value=1.0)
    sums, scatter = torch.zeros(3, 9).double().index_add_(0, states, frames), frames.T @ frames
    maps = (model.maps_for(Statistics(sums + 1e-7 * draw(1, 3, 9), scatter[None])) for _ in "ab")
    torch.testing.assert_close(*maps, atol=1e-4, rtol=0)


def test_applying_a_model_imports_neither_lightning_nor_hydra(aligned, tmp_path):
    arguments = ["align", str(aligned[0]), "--run", str(aligned[2]), "--out", str(tmp_path)]
    code = f"import sys; from phonetorch.cli import main; main({arguments}); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numba" in printed and not {"lightning", "hydra"} & set(printed)
