import numpy as np
import pytest
import soundfile

from phonetorch.data.audio import decoded, decoding
from phonetorch.data.records import Utterance


def heard(path, channel):
    return np.concatenate(list(decoding.Recording(Utterance(path, channel=channel))))


@pytest.mark.parametrize(("room", "openings"), [(10**6, 1), (100, 3)])
def test_a_file_is_decoded_once_if_there_is_room_and_again_if_it_changes(
    tmp_path, monkeypatch, room, openings
):
    noise, path = np.random.default_rng(0).uniform(-0.5, 0.5, (8000, 2)), tmp_path / "a.flac"
    soundfile.write(path, noise, 16000)
    plain, opened, plain_open = [heard(path, c) for c in (1, 2, 1)], [], decoding._open
    monkeypatch.setattr(decoding, "_open", lambda path: opened.append(path) or plain_open(path))
    monkeypatch.setattr(decoded, "MOST_BYTES", room)
    with decoded.DecodedAudio().in_use():
        np.testing.assert_array_equal([heard(path, c) for c in (1, 2, 1)], plain)
        assert len(opened) == openings
        soundfile.write(path, noise[:4000], 16000)
        assert len(heard(path, 1)) == 4000
