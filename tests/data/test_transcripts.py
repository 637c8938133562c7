"""Transcripts as people keep them, their words, and lexicons."""

import hashlib
import shutil
from pathlib import Path

import pytest

from phonetorch import InputError, read_corpus
from phonetorch.data import download
from phonetorch.data.formats.elan import eaf_text
from phonetorch.data.formats.textgrid import Tier
from phonetorch.data.lexicons import Lexicon
from phonetorch.data.scripts import scripts_of
from tests.recordings import SEGMENTS, short_textgrid, write, write_audio

NUMBERS = "one two three four five nineteen twenty ninety hundred thousand and point first"
WORDS = f"{NUMBERS} percent dollars she don't a.m. cat cats dog dogs hat hats bat bats rat cafe"


def turns(root, **options):
    corpus = read_corpus(root, transcripts=True, **options)
    return [
        (u.speaker, *turn[:2], turn.label.strip())
        for u in corpus.utterances
        for turn in u.transcript
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("anna/x.txt", "1 2 go\r\n"),
        ("anna/x.lab", "1 2 go"),
        ("anna/x.txt", "0 16000 1 2 go\n"),
        ("anna/transcripts/x.txt", "\ufeff1 2 go"),
        ("all.mlf", '#!MLF!#\n"*/x.lab"\n1\n2\ngo\n.\n'),
        ("anna/a.trans.txt", "x 1 2 go\n"),
        ("t.csv", "audio,speaker,text\nanna/x.wav,anna,1 2 go\n"),
    ],
)
def test_a_whole_recordings_transcript_is_found(tmp_path, name, content):
    write_audio(tmp_path / "anna/x.wav")
    write(tmp_path / name, content)
    [(speaker, start, end, text)] = turns(tmp_path)
    assert (speaker, start, text) == ("anna", 0, "1 2 go") and end >= 1


TALK = {"eva": [(0.0, 0.4, "so there")], "jo": [(0.5, 0.9, "yes")]}


@pytest.mark.parametrize(
    "files",
    [
        {"x.TextGrid": short_textgrid(TALK | {"notes": [(0, 1, "a door slams")]})},
        {"x.TextGrid": short_textgrid({f"{k} - utterances": v for k, v in TALK.items()})},
        {
            "x.eaf": eaf_text(
                [Tier(f"t{k}", 0, 0, v, speaker=k) for k, v in TALK.items()], Path("x")
            )
        },
        {"t.csv": "audio,start,end,speaker,text\nx.wav,0,0.4,eva,so there\nx.wav,0.5,0.9,jo,yes"},
        {
            "wav.scp": "r x.wav",
            "segments": "a r 0 0.4\nb r 0.5 0.9",
            "utt2spk": "a eva\nb jo",
            "text": "a so there\nb yes",
        },
    ],
    ids=["tiers", "named tiers", "elan", "table", "kaldi"],
)
def test_several_speakers_turns_are_found(tmp_path, files):
    write_audio(tmp_path / "x.wav")
    for name, content in files.items():
        write(tmp_path / name, content)
    assert turns(tmp_path) == [(speaker, *own[0]) for speaker, own in TALK.items()]


def test_boundaries_give_their_words_but_no_time(tmp_path):
    write_audio(tmp_path / "x.wav")
    words = [(0.1, 0.35, "no"), (0.5, 0.7, "no")]
    write(tmp_path / "x.TextGrid", short_textgrid({"words": words, "phones": SEGMENTS}))
    utterances = read_corpus(tmp_path, transcripts=True).utterances
    [[turn]] = scripts_of(utterances, Lexicon(["letters"], tmp_path))
    assert (turn.start, turn.end, [word.text for word in turn.words]) == (0, 1, ["no", "no"])
    [[turn]] = scripts_of(utterances, Lexicon(["phones"], tmp_path))
    assert [word.pronunciations for word in turn.words] == [(("aa",),), (("iy",),), (("s",),)]


def test_a_tier_of_a_few_phones_does_not_shorten_the_transcript(tmp_path):
    write_audio(tmp_path / "x.wav")
    words = [(0.1, 0.35, "no"), (0.35, 0.5, "sp"), (0.5, 0.7, "silence")]
    write(tmp_path / "x.TextGrid", short_textgrid({"words": words, "phones": SEGMENTS[:1]}))
    write(tmp_path / "x.txt", "An older wording")
    assert turns(tmp_path)[0][3] == "no silence"
    assert "Text files differ" in read_corpus(tmp_path, transcripts=True).notes[0]


@pytest.fixture
def lexicon(tmp_path):
    """Each word's phones are its letters."""
    entries = (f"{word.upper()}  {' '.join(filter(str.isalpha, word))}\n" for word in WORDS.split())
    return Lexicon([str(write(tmp_path / "d.dict", "".join(entries)))], tmp_path)


def said(lexicon, text):
    return {w.text: ["".join(p) for p in w.pronunciations] for w in lexicon.words([text])[0]}


def test_case_punctuation_and_marks_are_read_as_a_person_would(lexicon):
    found = said(lexicon, "“She—don’t… 'Cat'?” a.m., [door slams] <unk> (dog) -- café")
    assert list(said(lexicon, "BOB: Cat (laughs)").items()) == [
        ("Cat", ["cat"]),
        ("(laughs)", ["spn"]),
    ]
    assert found == {
        "She": ["she"],
        "don't": ["dont"],
        "Cat": ["cat"],
        "a.m.": ["am"],
        "[door slams]": ["spn"],
        "<unk>": ["spn"],
        "dog": ["dog"],
        "café": ["cafe"],
    }
    assert list(lexicon.unknown) == ["café"]


@pytest.mark.parametrize(
    ("numeral", "reading"),
    [
        ("21", "twentyone"),
        ("21st", "twentyfirst"),
        ("1995", "nineteenninetyfive"),
        ("105", "onehundredfive"),
        ("105", "onehundredandfive"),
        ("2,000", "twothousand"),
        ("3.5%", "threepointfivepercent"),
        ("$4", "fourdollars"),
        ("3:20", "threetwenty"),
        ("1.125", "onepointonetwofive"),
        ("$2.20", "twodollarstwenty"),
        ("2cat", "twocat"),
    ],
)
def test_a_numeral_has_its_usual_readings(lexicon, numeral, reading):
    assert reading in said(lexicon, f"{numeral}.")[numeral]


def test_numerals_are_read_in_the_lexicons_language(tmp_path):
    path = write(tmp_path / "de.dict", "zwei ts v aI\ndrei d r aI\nvier f i:6\n")
    assert said(Lexicon([str(path)], tmp_path), "3") == {"3": ["draI"]}


def test_an_unknown_word_gets_a_guess_or_a_filler(lexicon):
    found = said(lexicon, "rats catdog hat-cat zyx")
    assert list(found.values()) == [["rats"], ["catdog"], ["hatcat"], ["spn"]]
    assert set(lexicon.unknown) == set(found)


@pytest.mark.parametrize(
    "content",
    [
        ";;; a comment\nREAD  R IY1 D\nREAD(2)  R EH1 D # past\n",
        "read\t0.9\t0.1\t1.0\t1.0\tR IY1 D\nread\t0.1\t0.2\t1.0\t1.0\tR EH1 D\n",
        "read 1 R IY1 D\r\nread 0.5 R EH1 D\r\n",
    ],
    ids=["cmudict", "mfa", "kaldi"],
)
def test_the_three_forms_of_a_dictionary_mean_the_same(tmp_path, content):
    [[word]] = Lexicon([str(write(tmp_path / "d", content))], tmp_path).words(["Read"])
    assert word.pronunciations == (("R", "IY1", "D"), ("R", "EH1", "D"))


def test_a_later_source_overrules_an_earlier_one(tmp_path):
    own = str(write(tmp_path / "own.txt", "sch\tʃ\n"))
    assert said(Lexicon(["letters", own], tmp_path), "sch Ja") == {"sch": ["ʃ"], "Ja": ["ja"]}
    with pytest.raises(InputError, match="line 2: expected"):
        Lexicon([str(write(tmp_path / "bad", "a A\nb\n"))], tmp_path)


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
def test_espeak_says_words_and_numerals(tmp_path):
    found = said(Lexicon(["espeak:de"], tmp_path), "Schön, 3 [lacht]")
    assert found["Schön"] == ["ʃøːn"] and found["3"][0][0] == "d" and found["[lacht]"] == ["spn"]
    with pytest.raises(InputError, match="has no language"):
        said(Lexicon(["espeak:nowhere"], tmp_path), "a")


def test_english_is_the_published_cmudict(corpora, tmp_path):
    content = (corpora / "cmudict/cmudict.dict").read_bytes()
    assert hashlib.sha256(content).hexdigest() == download.CMUDICT_SHA256
    write(tmp_path / f"cmudict-{download.CMUDICT_SHA256[:8]}.dict", content)
    found = said(Lexicon(["english"], tmp_path), "Tomato's phonetorches")
    assert "TAH0MEY1TOW2Z" in found["Tomato's"] and found["phonetorches"][0].startswith("FOW1NT")
