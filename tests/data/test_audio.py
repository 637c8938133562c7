import numpy as np
import pytest
import soxr
import torch

from phonetorch import InputError, read_corpus
from phonetorch.data.audio import decoding
from phonetorch.data.records import Utterance
from phonetorch.features import FBLE
from phonetorch.features.extraction import extract
from tests.recordings import speak, write, write_audio, write_pair

WAVE = speak(["aa", "iy", "s", "uw", "m"] * 3)[0]


def features(path, channel=None):
    return extract(FBLE(), [Utterance(path, channel=channel)])[0]


@pytest.fixture
def clean(tmp_path):
    return features(write_audio(tmp_path / "clean.wav", WAVE, subtype="FLOAT"))


@pytest.mark.parametrize(
    ("name", "format", "tolerance"),
    [
        *(("x.wav", {"subtype": kind}, 0.01) for kind in ("PCM_16", "PCM_24", "PCM_32", "DOUBLE")),
        ("x.wav", {"subtype": "PCM_U8"}, 0.3),
        ("x.wav", {"subtype": "ULAW"}, 0.1),
        ("x.flac", {}, 0.01),
        ("x.sph", {"format": "NIST"}, 0.01),
        ("x.aiff", {}, 0.01),
        ("x.ogg", {}, 0.4),
        ("x.opus", {"format": "OGG", "subtype": "OPUS"}, 0.5),
        ("x.mp3", {}, 0.4),
    ],
)
def test_every_format_is_on_one_scale_and_in_time(tmp_path, clean, name, format, tolerance):
    path = write_audio(tmp_path / name, WAVE, **format)
    assert decoding.read_header(path).samples == len(WAVE)
    loud = clean > clean.quantile(0.75)
    assert (features(path) - clean)[loud].abs().mean() < tolerance


@pytest.mark.parametrize("rate", [22050, 44100, 44101, 96000])
def test_other_rates_are_resampled(tmp_path, clean, rate):
    found = features(
        write_audio(tmp_path / "x.wav", soxr.resample(WAVE, 16000, rate), rate, subtype="FLOAT")
    )
    assert (found - clean)[:, :-1].abs().mean() < 0.02


@pytest.mark.parametrize(
    "changed",
    [WAVE / 10, WAVE + 0.2, np.c_[WAVE, WAVE / 2], np.c_[WAVE, -WAVE], np.c_[0 * WAVE, WAVE]],
    ids=["quiet", "offset", "stereo", "antiphase", "dead channel"],
)
def test_level_offset_and_ordinary_stereo_change_nothing(tmp_path, clean, changed):
    found = features(write_audio(tmp_path / "x.wav", changed, subtype="FLOAT"))
    torch.testing.assert_close(found, clean, atol=2e-3, rtol=0)


def test_two_people_on_two_channels_are_never_blended(tmp_path):
    first, second = np.r_[WAVE, 0 * WAVE], np.r_[0 * WAVE, WAVE[::-1]] / 3
    path = write_audio(
        tmp_path / "x.wav", np.c_[first + second / 20, second + first / 60], subtype="FLOAT"
    )
    with pytest.raises(InputError, match=r"x\.wav.*different people.*data\.channel"):
        features(path)
    alone = write_audio(tmp_path / "y.wav", second + first / 60, subtype="FLOAT")
    torch.testing.assert_close(features(path, channel=2), features(alone), atol=2e-3, rtol=0)


@pytest.mark.parametrize(("name", "rate"), [("x.flac", 16000), ("x.mp3", 44100)])
def test_a_recording_read_in_pieces_has_the_same_features(tmp_path, monkeypatch, name, rate):
    path = write_audio(tmp_path / name, soxr.resample(WAVE, 16000, rate), rate)
    whole = features(path)
    monkeypatch.setattr(decoding, "PIECE_SAMPLES", 5000)
    assert not decoding.Recording(Utterance(path)).in_memory
    torch.testing.assert_close(features(path), whole, atol=2e-3, rtol=0)


def test_all_bad_files_are_listed_at_once(tmp_path):
    causes = {}

    def damage(name, cause, content):
        write_pair(tmp_path / "a" / name.partition(".")[0]).unlink()
        causes[name] = cause
        write(tmp_path / "a" / name, content)

    def encoded(wave=WAVE, **format):
        return write_audio(tmp_path / ".scratch", wave, **format).read_bytes()

    for suffix, format in {
        "wav": "WAV",
        "sph": "NIST",
        "flac": "FLAC",
        "aiff": "AIFF",
        "ogg": "OGG",
    }.items():
        content = encoded(np.tile(WAVE, 4), format=format)
        damage(f"cut{suffix}.{suffix}", "truncated", content[: len(content) * 3 // 4])
    damage("empty.wav", "empty", b"")
    damage("hollow.wav", "empty", encoded(WAVE[:0], format="WAV"))
    damage("nan.wav", "NaN", encoded(np.r_[WAVE, np.nan], format="WAV", subtype="FLOAT"))
    damage(
        "old.sph",
        "shorten",
        encoded(format="NIST").replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00"),
    )
    with pytest.raises(InputError) as error:
        read_corpus(tmp_path)
    for name, cause in causes.items():
        assert any(
            f"{name}:" in line and cause in line.partition(": ")[2]
            for line in str(error.value).splitlines()
        ), name


@pytest.mark.parametrize("size", [2**32 - 1, 2 * len(WAVE) + 44])
def test_a_wav_whose_writer_gave_no_true_size_is_not_called_truncated(tmp_path, size):
    content = bytearray(write_audio(tmp_path / "x.wav", WAVE).read_bytes())
    content[4:8] = content[40:44] = size.to_bytes(4, "little")
    assert decoding.read_header(write(tmp_path / "x.wav", bytes(content))).samples == len(WAVE)
