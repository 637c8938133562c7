import shutil

import numpy as np
import pytest
import soundfile

from phonetorch import InputError, read_corpus
from phonetorch.data import timit
from phonetorch.data.labels import label_mapper
from phonetorch.data.splits import Splitting
from tests.recordings import write, write_audio, write_corpus, write_pair


def voices(corpus, rows):
    return {corpus.voices[row] for row in rows}


@pytest.fixture
def people(tmp_path):
    write(
        tmp_path / "speakers.tsv",
        "speaker\tage\n" + "".join(f"s{i}\t{'child' if i < 2 else 'adult'}\n" for i in range(8)),
    )
    return read_corpus(write_corpus(tmp_path, [f"s{i}" for i in range(8)]))


@pytest.mark.parametrize("folds", [None, 2, 8])
def test_folds_test_each_row_once_and_share_no_speaker(people, folds):
    plan = Splitting(folds=folds).plan(people)
    assert len(plan.folds) == (folds or 5) and plan.speaker_independent
    assert sorted(row for fold in plan.folds for row in fold.test) == list(range(160))
    for fold in *plan.folds, plan.final:
        sides = [voices(people, rows) for rows in (fold.train, fold.validation, fold.test)]
        assert sum(map(len, sides)) == len(set.union(*sides)) == 8 and sides[1]
    assert not len(plan.final.test)


def test_a_column_of_speakers_is_the_split(people):
    [fold] = Splitting(split_by="age", test=["child"]).plan(people).folds
    assert voices(people, fold.test) == {"s0", "s1"}


def test_held_out_words_are_also_said_by_held_out_speakers(people):
    plan, words = Splitting(split_by="word", test=["word0"]).plan(people), people.column("word")
    for fold in plan.folds:
        heard = [*fold.train, *fold.validation]
        assert {words[row] for row in fold.test} == {"word0"} and "word0" not in {
            words[row] for row in heard
        }
        assert not voices(people, heard) & voices(people, fold.test)


def test_a_speaker_on_both_sides_must_be_asked_for(tmp_path):
    corpus = read_corpus(write_corpus(tmp_path, ["train/Anna", "train/ben", "test/anna"]))
    with pytest.raises(InputError, match=r"nna would be both.*data\.within_speaker=true"):
        Splitting().plan(corpus)
    assert not Splitting(within_speaker=True).plan(corpus).speaker_independent


def test_unknown_speakers_are_never_called_independent_and_moving_keeps_the_folds(tmp_path):
    for name in "abcdef":
        write_pair(tmp_path / "here" / name)
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    here, there = (Splitting().plan(read_corpus(tmp_path / name)) for name in ("here", "there"))
    assert not here.speaker_independent
    assert [fold.test.tolist() for fold in here.folds] == [
        fold.test.tolist() for fold in there.folds
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"folds": 9}, "between 2 and the 8"),
        ({"split_by": "agee", "test": ["child"]}, "Did you mean age"),
        ({"split_by": "age", "test": ["kid"]}, "adult, child"),
        ({"test": ["child"]}, "split_by"),
    ],
)
def test_impossible_splits_are_explained(people, settings, cause):
    with pytest.raises(InputError, match=cause):
        Splitting(**settings).plan(people)


@pytest.fixture
def full_timit(tmp_path):
    speakers = "TRAIN/DR1/FCJF0 TRAIN/DR2/MARC0 TEST/DR1/MDAB0"
    speakers += " TEST/DR1/FAKS0 TEST/DR1/MSTK0 TEST/DR2/MWEW0"
    phones = "h# q ax-h bcl ao ix zh epi".split()
    for folder in speakers.split():
        for name in "SA1", "SX1":
            write_audio(tmp_path / folder / f"{name}.WAV", format="NIST")
            write(
                tmp_path / folder / f"{name}.PHN",
                "".join(f"{i}000 {i + 1}000 {x}\n" for i, x in enumerate(phones)),
            )
            write(tmp_path / folder / f"{name}.TXT", "0 16000 She had your dark suit.\n")
    return tmp_path


def test_timits_protocol_sets_splits_and_maps(full_timit, command, tmp_path):
    corpus = read_corpus(full_timit, protocol="timit", map="timit48", drop=["q"])
    splits = {u.speaker: u.split for u in corpus.utterances}
    assert splits == {
        "fcjf0": "train",
        "marc0": "train",
        "mdab0": "test",
        "mwew0": "test",
        "faks0": "dev",
    }
    assert {u.audio.name for u in corpus.utterances} == {"SX1.WAV"}
    assert corpus.labels[:7] == "sil ax vcl ao ix zh epi".split()
    [fold] = Splitting().plan(corpus).folds
    assert voices(corpus, fold.validation) == {"faks0"} and not fold.reusable

    printed = command(
        "train", "data=timit", f"data.root={full_timit}", "model=svm", "hydra.run.dir=run"
    )
    assert "14 segments of 2 unseen speakers" in printed and "Without sil" in printed
    scored = [
        line.split(",")[4] for line in (tmp_path / "run/predictions.csv").read_text().splitlines()
    ]
    assert scored[1:8] == "sil ah sil aa ih sh sil".split()


@pytest.mark.parametrize("dialects", [["DR1"], ["paper"]])
def test_a_dialect_region_is_tested_on_all_its_test_speakers(full_timit, dialects):
    corpus = read_corpus(full_timit, protocol="timit", dialects=dialects)
    splits = {u.speaker: u.split for u in corpus.utterances}
    assert splits == {"fcjf0": "train", "mdab0": "test", "faks0": "test", "mstk0": "test"}


def test_timits_61_phones_fold_to_48_and_39(corpora):
    phones = set(read_corpus(corpora / "timit_sample").labels) - {"q"}
    assert [len(set(map(label_mapper(name), phones))) for name in ("timit48", "timit39")] == [
        48,
        39,
    ]
    assert (len(set(timit.CORE)), len(set(timit.DEVELOPMENT) - set(timit.CORE))) == (24, 50)


def test_a_copied_speaker_is_never_trained_on_while_the_original_is_tested(people):
    shutil.copytree(people.root / "s0", people.root / "s0 copy")
    corpus = read_corpus(people.root)
    plan = Splitting(folds=9).plan(corpus)
    for fold in plan.folds:
        heard = voices(corpus, [*fold.train, *fold.validation])
        assert bool(heard & {"s0", "s0 copy"}) != bool(
            voices(corpus, fold.test) & {"s0", "s0 copy"}
        )
    assert "s0 copy/take.wav" in plan.description


def test_rows_on_neither_side_are_counted(people):
    plan = Splitting(split_by="speaker", train=["s0", "s1"], test=["s2"]).plan(people)
    assert "100 segments are on neither side" in plan.description


@pytest.mark.parametrize("within", [False, True])
def test_recordings_without_segments_are_split_with_their_speakers(tmp_path, within):
    write_corpus(tmp_path, "abcd")
    for name in "a/bare", "e/bare", "f/bare":
        write_audio(tmp_path / f"{name}.wav")
    assert len(read_corpus(tmp_path).utterances) == 4
    corpus = read_corpus(tmp_path, transcripts=True)
    folds = Splitting(folds=3, within_speaker=within).plan(corpus).folds
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(80))
    assert set(np.concatenate([fold.utterances.test for fold in folds])) == set(range(7))
    for fold in folds:
        assert set(np.concatenate(fold.utterances)) == set(range(7))
        sides = [{corpus.utterances[i].speaker for i in side} for side in fold.utterances]
        assert {corpus.voices[row] for row in fold.test} <= sides[2]
        assert within or sum(map(len, sides)) == 6


def test_a_corpus_without_any_segments_is_split_and_its_copies_are_kept_out(tmp_path):
    for path in list(write_corpus(tmp_path, ["train/a", "train/b", "test/c"]).rglob("*.TextGrid")):
        path.unlink()
    write_audio(tmp_path / "train/d/x.flac", soundfile.read(tmp_path / "test/c/take.wav")[0])
    corpus = read_corpus(tmp_path, transcripts=True)
    sides = Splitting().plan(corpus).final.utterances
    speakers = [[corpus.utterances[i].speaker for i in side] for side in sides]
    assert sorted(speakers[0] + speakers[1]) == ["a", "b"] and speakers[2] == ["c"]
