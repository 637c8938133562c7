import numpy as np
import pytest

from phonetorch import InputError, read_corpus
from phonetorch.data.corpus import audio_problems
from tests.advice import advised, following_advice
from tests.recordings import short_textgrid, write, write_audio

FIRST, SECOND = [(0.0, 0.9, "o"), (0.9, 1.5, "f")], [(2.5, 3.9, "n")]


def dialogue(path, bleed=0.0, gain=1.0):
    """Someone speaks on channel 1 for 1.5 s, and someone else on channel 2 from 2.5 s."""
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 0.1, (2, 64000))
    first[24000:], second[:40000] = 0, 0
    wave = np.c_[first + bleed * second, gain * (second + bleed * first)]
    write_audio(path, wave + rng.normal(0, 1e-4, wave.shape))


def tiers(root, **segments):
    write(root / "x.TextGrid", short_textgrid({f"{k} - phones": v for k, v in segments.items()}, 4))


def channels(corpus):
    return {s.label: u.channel for u, s in corpus.rows}


@pytest.mark.parametrize(("bleed", "gain"), [(0, 1), (0.15, 1), (0.1, 0.05)])
def test_each_tier_gets_its_speakers_channel_in_any_order(tmp_path, bleed, gain):
    dialogue(tmp_path / "x.wav", bleed, gain)
    tiers(tmp_path, ben=SECOND, anna=FIRST)
    [problem, _] = audio_problems(read_corpus(tmp_path))
    assert channels(read_corpus(tmp_path, **advised(problem)[0])) == {"o": 1, "f": 1, "n": 2}


def test_one_channel_leaves_out_those_who_speak_on_the_other(tmp_path):
    dialogue(tmp_path / "x.wav")
    tiers(tmp_path, anna=FIRST, ben=SECOND)
    corpus = read_corpus(tmp_path, channel=2)
    assert channels(corpus) == {"n": 2}
    assert "silent on channel 2" in corpus.notes[0] and corpus.notes[0].endswith("(2)")


def test_a_models_channel_gives_way_to_the_sound(tmp_path):
    dialogue(tmp_path / "x.wav")
    tiers(tmp_path, anna=FIRST, ben=SECOND)
    assert channels(read_corpus(tmp_path, usual_channel=2)) == {"o": 1, "f": 1, "n": 2}


def test_a_lone_speaker_on_the_wrong_channel_is_refused(tmp_path):
    dialogue(tmp_path / "x.wav")
    tiers(tmp_path, ben=SECOND)
    assert channels(following_advice(tmp_path, "swapped", channel=1)) == {"n": 2}


def test_two_speakers_in_ordinary_stereo_may_share_a_channel(tmp_path):
    dialogue(tmp_path / "x.wav", bleed=0.8, gain=0.1)
    tiers(tmp_path, anna=FIRST, ben=SECOND)
    assert channels(read_corpus(tmp_path, channel=2)) == {"o": 2, "f": 2, "n": 2}


@pytest.mark.parametrize("sides", ["AB", "ab", "12", "01"])
def test_a_ctms_sides_are_channels(tmp_path, sides):
    dialogue(tmp_path / "x.wav")
    write(tmp_path / "a.ctm", f"x {sides[1]} 2.5 1 n\nx {sides[0]} 0 1 o\n")
    assert channels(read_corpus(tmp_path)) == {"o": 1, "n": 2}
    assert channels(chosen := read_corpus(tmp_path, channel=2)) == {"n": 2}
    assert "channel 1 (A) are left out" in chosen.notes[0]


def test_a_ctm_of_the_second_side_alone_is_not_mixed(tmp_path):
    dialogue(tmp_path / "x.wav")
    write(tmp_path / "a.ctm", "x B 2.5 1 n\n")
    assert channels(read_corpus(tmp_path)) == {"n": 2}


def test_a_table_with_swapped_channels_is_refused(tmp_path):
    dialogue(tmp_path / "x.wav")
    table = "audio,start,end,label,channel\nx.wav,0,1,o,{}\nx.wav,3,4,n,{}\n"
    path = write(tmp_path / "t.csv", table.format("left", "R"))
    assert channels(read_corpus(path)) == {"o": 1, "n": 2}
    write(path, table.format(2, 1))
    assert channels(following_advice(path, "silent on channel 2.*swapped")) == {"o": 0, "n": 0}
    write(path, table.format(1, 3))
    with pytest.raises(InputError, match="no channel 3"):
        read_corpus(path)


@pytest.mark.parametrize(("choice", "labels"), [(0, ["o", "n"]), (1, ["o"])])
def test_two_sides_of_a_mono_file_need_the_users_word(tmp_path, choice, labels):
    write_audio(tmp_path / "x.wav")
    write(tmp_path / "a.ctm", "x A 0 0.5 o\nx B 0.5 0.5 n\n")
    assert following_advice(tmp_path, "2 channels", choice).labels == labels


def test_labelled_pauses_in_which_the_other_speaks_are_no_sign_of_a_swap(tmp_path):
    dialogue(tmp_path / "x.wav")
    tiers(tmp_path, anna=[(0, 0.1, "o"), (2.5, 3, "sil"), (3, 4, "sp")])
    assert set(channels(read_corpus(tmp_path, channel=1)).values()) == {1}


@pytest.mark.parametrize("channel", [1, "tiers"])
def test_one_tier_of_two_people_is_refused(tmp_path, channel):
    dialogue(tmp_path / "x.wav")
    tiers(tmp_path, both=FIRST[:1] + SECOND)
    assert channels(following_advice(tmp_path, "two people", channel=channel)) == {"o": 0, "n": 0}
