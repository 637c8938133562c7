"""Fingerprints and bands, against copies and filters that other libraries make."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
import torchaudio
from scipy import signal

from phonetorch import read_corpus
from phonetorch.data import Utterance
from phonetorch.data.audio import decoding
from phonetorch.data.audio.fingerprints import find_matches
from phonetorch.data.audio.sounds import sounds_of
from tests.recordings import write_audio, write_corpus


@pytest.fixture(scope="module")
def speech():
    wave, rate = soundfile.read(read_corpus().utterances[0].audio)
    return soxr.resample(wave, rate, 16000)[: 16000 * 12]


def listen(*paths):
    return sounds_of([Utterance(Path(path)) for path in paths])


@pytest.mark.parametrize("seed", range(5))
def test_an_excerpt_is_found_at_its_true_offset(speech, tmp_path, seed, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_SAMPLES", 50_000)
    rng = np.random.default_rng(seed)
    first, rate = int(rng.integers(16000 * 7)), int(rng.choice([8000, 16000, 48000]))
    part = soxr.resample(speech[first : first + 16000 * 4] * rng.uniform(0.05, 1), 16000, rate)
    paths = write_audio(tmp_path / "a.wav", speech), write_audio(tmp_path / "b.mp3", part, rate)
    matches = list(find_matches([sound.marks for sound in listen(*paths)]))
    assert matches and all(m.shift == pytest.approx(-first / 16000, abs=0.02) for m in matches)


def test_voices_that_say_the_same_words_are_no_copies():
    assert not list(find_matches([sound.marks for sound in sounds_of(read_corpus().utterances)]))


@pytest.mark.parametrize("name", ["hillenbrand", "timit_sample", "librispeech"])
def test_real_corpora_have_no_false_copy_and_no_false_cliff(corpora, name):
    sounds = sounds_of(read_corpus(corpora / name).utterances)
    assert not list(find_matches([sound.marks for sound in sounds]))
    assert {sound.band for sound in sounds} == {8000}


NARROWINGS = {
    "soxr": lambda x: soxr.resample(soxr.resample(x, 16000, 8000), 8000, 16000),
    "scipy": lambda x: signal.resample_poly(signal.resample_poly(x, 1, 2), 2, 1),
    "torchaudio": lambda x: torchaudio.functional.resample(
        torchaudio.functional.resample(torch.tensor(x), 16000, 8000), 8000, 16000
    ).numpy(),
    "linear": lambda x: np.interp(
        np.arange(len(x)) / 2, np.arange(len(x) // 2), signal.decimate(x, 2)
    ),
    "telephone": lambda x: signal.sosfilt(
        signal.ellip(8, 0.5, 80, [300, 3400], "band", fs=16000, output="sos"), x
    ),
}


@pytest.mark.parametrize("suffix", [".wav", ".mp3"])
@pytest.mark.parametrize("kind", NARROWINGS)
def test_the_band_is_judged_by_the_sound(speech, tmp_path, kind, suffix):
    narrow = write_audio(tmp_path / f"narrow{suffix}", NARROWINGS[kind](speech))
    found, whole = listen(narrow, write_audio(tmp_path / f"wide{suffix}", speech))
    assert 3300 < found.band < 4400 and whole.band > 6500


def test_an_upsampled_corpus_is_trained_at_the_rate_that_it_had(command, tmp_path):
    for path in write_corpus(tmp_path / "c", "ab").glob("*/*.wav"):
        write_audio(path, NARROWINGS["soxr"](soundfile.read(path)[0]))
    assert "at 8000 Hz" in command("train", "data.root=c", "model=svm")
    assert "lack the top of their band (2)" in command("inspect", "c")
