"""The files of ELAN, the Montreal Forced Aligner, Buckeye, Kaldi and phones."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pympi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonetorch import InputError, read_corpus
from phonetorch.data.audio import decoding
from phonetorch.data.formats.elan import eaf_text, read_eaf
from phonetorch.data.formats.textgrid import Tier, read_textgrid
from phonetorch.data.records import Utterance
from tests.recordings import SEGMENTS, short_textgrid, speak, triples, write, write_audio


def elan_file(path, media="x.wav", origin=None, segments=SEGMENTS):
    """Written by pympi: Eva's phones and words, and her phones again in a dependent tier."""
    document = pympi.Eaf()
    document.add_linked_file(f"file:///elsewhere/{media}", f"./{media}", time_origin=origin)
    document.add_linguistic_type("copy", "Symbolic_Association", False)
    document.add_tier("phones_Eva", part="Eva")
    document.add_tier("Eva words", part="Eva")
    document.add_tier("broad", "copy", "phones_Eva", part="Eva")
    document.add_annotation("Eva words", 0, 400, "eye")
    for start, end, label in segments:
        times = [round(1000 * time) - (origin or 0) for time in (start, end)]
        document.add_annotation("phones_Eva", *times, label)
        document.add_ref_annotation("broad", "phones_Eva", times[0] + 1, label.upper())
    path.parent.mkdir(exist_ok=True)
    document.to_file(str(path))
    return path


@pytest.mark.parametrize(("name", "origin"), [("x", None), ("x", 50), ("session 1", None)])
def test_an_elan_file_is_read_by_its_links_and_participants(tmp_path, name, origin):
    write_audio(tmp_path / "x.wav")
    elan_file(tmp_path / f"{name}.eaf", origin=origin)
    corpus = read_corpus(tmp_path)
    assert (corpus.speakers, triples(corpus.utterances[0])) == (["Eva"], SEGMENTS)
    assert corpus.column("word") == ["eye", "eye", ""]
    assert triples(read_corpus(tmp_path, tier="broad").utterances[0])[1] == (0.2, 0.35, "IY")


def test_elans_boundaries_that_nobody_placed_are_not_made_up(tmp_path):
    write_audio(tmp_path / "x.wav")
    path = elan_file(tmp_path / "x.eaf")
    write(path, path.read_text().replace('TIME_VALUE="350"', ""))
    corpus = read_corpus(tmp_path)
    assert corpus.labels == ["aa", "s"] and "without times" in corpus.notes[0]


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(st.characters(exclude_categories=["C"]), min_size=1), min_size=1))
def test_an_elan_file_is_read_back_by_us_and_by_pympi(tmp_path_factory, labels):
    items = [(i / 8, (i + 1) / 8, label) for i, label in enumerate(labels)]
    audio, path = Path("x.wav"), tmp_path_factory.getbasetemp() / "round.eaf"
    write(path, eaf_text([Tier(labels[0], 0, 0, items, speaker="Jörg")], audio))
    [tier] = read_eaf(path, audio).tiers
    assert (tier.name, tier.speaker, tier.items) == (labels[0], "Jörg", items)
    found = pympi.Eaf(str(path), suppress_version_warning=True).get_annotation_data_for_tier(
        labels[0]
    )
    assert [(a / 1000, b / 1000, x) for a, b, x in found] == items


def test_predict_adds_a_tier_to_an_elan_file_and_keeps_the_rest(command, tiny_run, tmp_path):
    wave, segments = speak(["aa", "s", "iy"], seed=99)
    write_audio(tmp_path / "new/x.wav", wave)
    before = pympi.Eaf(str(elan_file(tmp_path / "new/x.eaf", origin=50, segments=segments)))
    command("predict", tiny_run, "new", "--out", "out")
    after = pympi.Eaf("out/x.eaf")
    for name in before.get_tier_names():
        assert after.get_annotation_data_for_tier(name) == before.get_annotation_data_for_tier(name)
    predicted = after.get_annotation_data_for_tier("Eva - predicted")
    assert predicted == before.get_annotation_data_for_tier("phones_Eva")


def test_predict_fills_overlapping_intervals_and_writes_elan_on_request(command, tiny_run):
    write_audio(Path("new/x.wav"))
    overlapping = [(0, 0.9, "aa"), (0.2, 0.6, "s"), (0.6, 1.02, "iy")]
    write(Path("new/x.TextGrid"), short_textgrid({"phones": overlapping}))
    assert "overlap" in command("predict", tiny_run, "new", "--out", "out", "--eaf")
    assert all(item[2] for item in read_textgrid(Path("out/x.TextGrid")).tiers[1].items)
    tiers = read_eaf(Path("out/x.eaf"), Path("x.wav")).tiers
    assert sum(len(tier.items) for tier in tiers) == 6


MFA = {
    "x.csv": "Begin,End,Label,Type,Speaker\n0,0.4,eye,words,eva\n"
    + "".join(f"{a},{b},{label},phones,eva\n" for a, b, label in SEGMENTS),
    "x.json": json.dumps(
        {
            "start": 0,
            "end": 1.0,
            "tiers": {
                "eva - words": {"type": "interval", "entries": [[0, 0.4, "eye"]]},
                "eva - phones": {"type": "interval", "entries": SEGMENTS},
            },
        },
        indent=4,
    ),
}


@pytest.mark.parametrize("name", MFA)
def test_the_montreal_aligners_files_are_read_and_labelled(command, tiny_run, name):
    write_audio(Path("c/x.wav"))
    write(Path("c", name), MFA[name])
    for root in "c", f"c/{name}":
        corpus = read_corpus(root)
        assert (corpus.speakers, triples(corpus.utterances[0])) == (["eva"], SEGMENTS)
        assert corpus.column("word") == ["eye", "eye", ""]
    command("predict", tiny_run, "c", "--out", "out")
    assert read_corpus("c", annotations="out").rows[0][1] == corpus.rows[0][1]


def test_buckeye_gives_phones_words_and_speakers_but_not_the_interviewer(tmp_path):
    header = "signal s0301a\ntype 0\nseparator ;\nnfields 3\n#\n"
    phones = " 0.1 121 {B_TRANS}\n 0.2 122 aa\n 0.35 122 iy; *\n 0.5 122 IVER\n 0.625 122 s\n"
    write(tmp_path / "s03/s0301a/s0301a.phones", header + phones)
    write(tmp_path / "s03/s0301a/s0301a.words", header + "0.35 121 eye; ay; aa iy; NN\n")
    write_audio(tmp_path / "s03/s0301a/s0301a.wav")
    corpus = read_corpus(tmp_path)
    assert (corpus.speakers, triples(corpus.utterances[0])) == (["s03"], SEGMENTS)
    assert corpus.column("word") == ["eye", "eye", ""] and corpus.notes[0].endswith("(2)")


def kaldi(folder, recording="audio/r.wav", **more):
    lists = {
        "wav.scp": f"rec {recording}\n",
        "segments": "u1 rec 0.1 0.35\nu2 rec 0.5 -1\n",
        "utt2spk": "u1 eva\nu2 jo\n",
        "text": "u1 ai\nu2 s\n",
    }
    for name, content in (lists | more).items():
        write(folder / name, content)
    return folder


@pytest.mark.parametrize(
    "more",
    [
        {"ali.ctm": "u1 1 0 0.1 aa\nu1 1 0.1 0.15 iy\nu2 1 0 0.125 s\n"},
        {"ali.ctm": "".join(f"rec 1 {a} {b - a:.3f} {x}\n" for a, b, x in SEGMENTS)},
        {
            "ali.ctm": "".join(f"call A {a} {b - a:.3f} {x}\n" for a, b, x in SEGMENTS),
            "reco2file_and_channel": "rec call A\n",
        },
    ],
)
def test_a_kaldi_folders_ctm_counts_from_utterances_or_recordings(tmp_path, more):
    write_audio(tmp_path / "audio/r.wav")
    eva, jo = read_corpus(kaldi(tmp_path / "data/train", **more)).utterances
    assert (eva.speaker, jo.speaker, triples(eva) + triples(jo)) == ("eva", "jo", SEGMENTS)


def test_kaldi_folders_are_splits_and_text_labels_whole_utterances(tmp_path):
    write_audio(tmp_path / "audio/r.wav")
    for name in "train", "test", "train/split2/1":
        kaldi(tmp_path / "data" / name, spk2gender="eva f\n")
    corpus = read_corpus(tmp_path / "data")
    assert [(u.split, *s[:3]) for u, s in corpus.rows][1:3] == [
        ("test", 0.5, 1.0, "s"),
        ("train", 0.1, 0.35, "ai"),
    ]
    assert corpus.column("sex") == ["f", "", "f", ""]


@pytest.mark.parametrize(
    ("line", "channel"),
    [("/tools/sph2pipe -f wav -p -c 2 'a b.wav' |", 2), ("flac -c -d -s 'a b.wav'|", None)],
)
def test_the_file_in_a_plain_command_is_read(tmp_path, line, channel):
    audio = write_audio(tmp_path / "a b.wav", np.random.default_rng(0).normal(0, 0.1, (16000, 2)))
    u = read_corpus(kaldi(tmp_path / "data", line)).utterances[0]
    assert (u.audio, u.channel) == (audio, channel)


@pytest.mark.parametrize(
    "line",
    ["touch ran |", "sph2pipe -t 1:2 r.wav |", "flac -c -d r.wav | sox - -t wav - speed 0.9 |"],
)
def test_any_other_command_is_refused_and_never_run(tmp_path, monkeypatch, line):
    monkeypatch.chdir(write_audio(tmp_path / "r.wav").parent)
    with pytest.raises(InputError, match=r"wav\.scp, line 1: phonetorch runs no command"):
        read_corpus(kaldi(tmp_path / "data", line))
    assert not Path("ran").exists()


def mpeg4(path, wave, late=0):
    with av.open(str(path), "w", options={"movflags": "faststart"}) as file:
        stream = file.add_stream("aac", 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
        frame.sample_rate, frame.time_base, frame.pts = 16000, Fraction(1, 16000), late
        file.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize(("suffix", "late"), [("m4a", 0), ("mp4", 0), ("mp4", 8000)])
def test_mpeg4_sound_keeps_its_time(tmp_path, monkeypatch, suffix, late):
    wave = speak(["aa", "iy", "s"] * 3)[0]
    path = mpeg4(tmp_path / f"x.{suffix}", wave, late)
    monkeypatch.setattr(decoding, "PIECE_SAMPLES", 5000)
    found = np.concatenate(list(decoding.Recording(Utterance(path))))
    assert len(found) == decoding.read_header(path).samples
    assert np.corrcoef(found[late : late + len(wave)], wave)[0, 1] > 0.95


def test_a_cut_mpeg4_file_and_a_playlist_are_refused(tmp_path):
    content = mpeg4(tmp_path / "x.m4a", speak(["aa", "s"] * 10)[0]).read_bytes()
    for damaged in content[: len(content) // 2], b"", b"ffconcat version 1.0\nfile x.m4a\n":
        with pytest.raises(InputError, match="truncated"):
            decoding.Recording(Utterance(write(tmp_path / "y.m4a", damaged)))


def test_where_two_kaldi_speakers_overlap_a_recordings_phones_are_nobodys(tmp_path):
    write_audio(tmp_path / "audio/r.wav")
    ctm = "".join(f"rec 1 {a} {b - a:.3f} {x}\n" for a, b, x in SEGMENTS)
    folder = kaldi(tmp_path / "data", segments="u1 rec 0 1\nu2 rec 0.2 0.4\n", **{"a.ctm": ctm})
    assert [(u.speaker, s.label) for u, s in read_corpus(folder).rows] == [
        ("eva", "aa"),
        ("eva", "s"),
    ]


def test_every_participant_is_found_whatever_their_initials(tmp_path):
    tiers = [Tier(f"phones@{name}", 0, 0, SEGMENTS, speaker=name) for name in "PI"]
    write(tmp_path / "x.eaf", eaf_text(tiers, write_audio(tmp_path / "x.wav")))
    assert read_corpus(tmp_path).speakers == ["I", "P"]


def test_each_participant_is_cut_from_their_own_linked_recording(tmp_path):
    document = pympi.Eaf()
    document.add_linked_file("file:///v.mp4", mimetype="video/mp4")
    for name in "Eva", "Jo":
        write_audio(tmp_path / f"mic_{name}.wav")
        document.add_linked_file(f"file:///mic_{name}.wav")
        document.add_tier(f"{name[0]}_phones", part=name)
        document.add_annotation(f"{name[0]}_phones", 0, 100, "a")
    document.to_file(str(tmp_path / "talk.eaf"))
    found = [(u.speaker, u.audio.stem) for u in read_corpus(tmp_path).utterances]
    assert found == [("Eva", "mic_Eva"), ("Jo", "mic_Jo")]


def test_a_ctm_that_runs_past_its_utterance_is_refused(tmp_path):
    write_audio(tmp_path / "audio/r.wav")
    with pytest.raises(InputError, match=r"a\.ctm, line 1: .* after u1 does"):
        read_corpus(kaldi(tmp_path / "data", **{"a.ctm": "u1 1 0.3 0.1 a\n"}))
