import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from praatio import textgrid as praatio

from phonetorch import InputError, read_corpus
from phonetorch.data import text
from phonetorch.data.formats.textgrid import TextGrid, Tier, read_textgrid, textgrid_text
from tests.recordings import SEGMENTS, short_textgrid, triples, write, write_audio

SHORT = short_textgrid({"phones": SEGMENTS})
LONG = textgrid_text(TextGrid(0.0, 1.0, [Tier("phones", 0.0, 1.0, SEGMENTS)]))
TABLE = "audio,start,end,label,speaker\n" + "".join(
    f"anna/x.wav,{a},{b},{c},anna\n" for a, b, c in SEGMENTS
)
HTK = "".join(f"{round(a * 1e7)} {round(b * 1e7)} {c} -31.5\n" for a, b, c in SEGMENTS)
FILES = {
    "x.TextGrid": LONG,
    "x.phn": "".join(f"{round(a * 16000)} {round(b * 16000)} {c}\n" for a, b, c in SEGMENTS),
    "x.lab": HTK,
    "x.LAB": "separator ;\nnfields 1\n#\n0.1 125\n0.2 125 aa\n0.35 125 iy\n0.5 125\n0.625 125 s\n",
    "x.Lab": "".join(f"{a} {b} {c}\n" for a, b, c in SEGMENTS),
    "x.txt": "".join(f"{a}\t{b}\t{c}\n\\\t100\t200\n" for a, b, c in SEGMENTS),
    "x.TXT": "".join(f"{a}\t{b}\t{c}\n" for a, b, c in SEGMENTS).replace(".", ","),
    "all.mlf": f'#!MLF!#\n"*/x.lab"\n{HTK}.\n',
    "all.ctm": ";; comment\n" + "".join(f"x 1 {a} {b - a:.3f} {c} 0.9\n" for a, b, c in SEGMENTS),
}
FUZZ = settings(
    max_examples=150,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture
def read(tmp_path):
    write_audio(tmp_path / "anna" / "x.wav")

    def read(content, name="x.TextGrid", encoding="utf-8", **options):
        table = name.endswith("sv")
        path = write(tmp_path / name if table else tmp_path / "anna" / name, content, encoding)
        return read_corpus(path if table else tmp_path, **options).utterances

    return read


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("form", ["plain", "crlf", "unended", "bom", "utf-16-le", "utf-16-be"])
def test_every_format_gives_the_same_segments_however_it_is_saved(read, name, form):
    content = FILES[name]
    changed = {"plain": content, "crlf": content.replace("\n", "\r\n"), "unended": content.strip()}
    [utterance] = read(
        changed.get(form, "\ufeff" + content), name, form if "16" in form else "utf-8"
    )
    assert triples(utterance) == SEGMENTS


@pytest.mark.parametrize(
    "content",
    [
        SHORT,
        SHORT.replace('ooTextFile"\nObject class = ', 'ooTextFile short"\n'),
        SHORT.replace("\n0\n", "\n-0\n").replace("0.1\n", "1e-01\n"),
        SHORT.replace("<exists>", '<exists> ! 3 "tiers"'),
        LONG.replace("        xmin = 0.0", "        xmin = 0.1"),
        SHORT.replace("<exists>\n1", '<exists>\n2\n"TextTier" "phones" 0 1 1 0.5 "H*"'),
        *(SHORT.replace("phones", name) for name in ("phone", "Phones", "phonemes", "Laut")),
        short_textgrid({"words": [(0, 1, "hello")], "phones": [*SEGMENTS, (0.7, 0.8, " \t")]}),
    ],
)
def test_textgrid_variants_give_the_same_segments(read, content):
    assert triples(read(content)[0]) == SEGMENTS


def test_a_label_may_hold_anything(read):
    labels = ['a"b', "x!y", "=1+1", "two\nlines", "[1]", "-5", "ʃ"]
    [utterance] = read(
        short_textgrid({"phones": [(i / 10, (i + 1) / 10, x) for i, x in enumerate(labels)]})
    )
    assert [segment.label for segment in utterance.segments] == labels


def test_unicode_forms_and_spaces_are_one_class_but_case_is_kept(read):
    labels = [unicodedata.normalize("NFD", "ã"), "ã ", " ã", "s", "S"]
    [utterance] = read(
        short_textgrid({"phones": [(i / 10, (i + 1) / 10, x) for i, x in enumerate(labels)]})
    )
    assert [segment.label for segment in utterance.segments] == ["ã", "ã", "ã", "s", "S"]


def test_an_ambiguous_tier_is_refused_with_the_choices(read):
    content = short_textgrid({"Wort": SEGMENTS[:1], "Laut": SEGMENTS})
    with pytest.raises(InputError, match=r'x\.TextGrid.*"Wort", "Laut".*data\.tier=Laut'):
        read(content)
    assert triples(read(content, tier="Laut")[0]) == SEGMENTS


def test_named_tiers_are_speakers_with_their_own_words(read):
    tiers = {
        "anna - phones": SEGMENTS[:2],
        "ben - words": [(0.4, 0.7, "so")],
        "ben - phones": SEGMENTS[2:],
    }
    anna, ben = read(short_textgrid(tiers))
    assert (anna.speaker, triples(anna), ben.speaker) == ("anna", SEGMENTS[:2], "ben")
    assert (anna.segments[0].metadata, ben.segments[0].metadata) == ({}, {"word": "so"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SHORT[:-20], "tier 1: the file ends early"),
        (SHORT.replace("\n6\n", "\n5\n"), "more follows"),
        (SHORT.replace("0.35", "0,35"), "0,35. is not a number"),
        (b"ooBinaryFile\x08TextGrid\xff", "Save as text"),
        (SHORT.replace("aa", "ä").encode("latin-1"), r"line \d+: the text is not UTF-8"),
        ("", "header"),
    ],
)
def test_a_broken_textgrid_is_named_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=rf"x\.TextGrid.*{cause}"):
        read(content)


@pytest.mark.parametrize("name", ["x.lab", "x.txt"])
@pytest.mark.parametrize("content", ["She had your dark suit", "Größe".encode("latin-1")])
def test_a_transcript_is_no_label_file(read, name, content):
    with pytest.raises(InputError, match="no audio has labels"):
        read(content, name)


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace(",", "\t"),
        TABLE.replace(",", ";").replace("0.", "0,"),
        "\ufeff" + TABLE.replace("audio,start", "Audio, START").replace("\n", "\r\n"),
        "sep=,\nMy vowels\n\n" + TABLE.replace("\n", "\n,,,,\n\n"),
        TABLE.replace("/", "\\"),
        TABLE.replace(",aa,", ',"aa",').replace("\n", ",\n"),
    ],
)
def test_table_variants_give_the_same_segments(read, content):
    [utterance] = read(content, "segments.csv")
    assert (utterance.speaker, triples(utterance)) == ("anna", SEGMENTS)


def test_table_cells_stay_text_and_other_columns_are_metadata(read):
    content = "audio,start,end,label,speaker,Group\n"
    content += "anna/x.wav,0,0.1,NA,007,a\nanna/x.wav,0.1,0.2,1,007,b\n"
    [u] = read(content, "segments.csv")
    assert (u.speaker, [s[2:] for s in u.segments]) == (
        "007",
        [("NA", {"group": "a"}), ("1", {"group": "b"})],
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE.replace("0.35", "0,35"), "line 3: 6 values under 5"),
        (TABLE.replace("0.35", "nan"), 'line 3: "nan"'),
        (TABLE.replace("iy,anna", "iy,"), "line 3: the speaker is missing"),
        (TABLE.replace(",iy", ',"iy'), "quotation mark"),
        (TABLE.replace(",aa", ',"a').replace(",s,", ',",'), "line 2: a cell runs over"),
        (TABLE.replace("label", "phone"), "needs a header"),
        (TABLE.replace("0.5,0.625", "500,625"), "milliseconds"),
        (TABLE.replace("0.625", "1.5"), "past the end"),
        (TABLE.replace("0.625", "0.4"), "impossible"),
    ],
)
def test_a_broken_table_is_named_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=rf"segments\.csv.*{cause}"):
        read(content, "segments.csv")


def test_small_overruns_are_clipped_and_empty_segments_counted(tmp_path, read):
    [u] = read(TABLE.replace("0.625", "1.004").replace("0.35", "0.2"), "segments.csv")
    assert triples(u) == [SEGMENTS[0], (0.5, 1.0, "s")]
    notes = " ".join(read_corpus(tmp_path / "segments.csv").notes)
    assert "zero length are left out (1)" in notes and "are clipped (1)" in notes


def test_samples_in_an_htk_file_are_not_taken_for_its_own_unit(read):
    with pytest.raises(InputError, match="under a millisecond"):
        read(FILES["x.phn"], "x.lab")


def test_limits_are_enforced(read, monkeypatch):
    monkeypatch.setattr("phonetorch.data.limits.MOST_SEGMENTS", 2)
    with pytest.raises(InputError, match="2 segments at most"):
        read(SHORT)
    monkeypatch.setattr(text, "MAX_LABEL_FILE_BYTES", 10)
    with pytest.raises(InputError, match="MB at most"):
        read(SHORT)


@FUZZ
@given(
    st.lists(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r")), min_size=1)
)
def test_what_is_written_is_read_back(tmp_path, labels):
    items = [(i / 7, (i + 1) / 7, label) for i, label in enumerate(labels)]
    grid = TextGrid(
        0.0,
        9.0,
        [Tier(labels[0], 0.0, 9.0, items), Tier("p", 0.0, 9.0, [(1e-05, labels[0])], True)],
    )
    assert read_textgrid(write(tmp_path / "g.TextGrid", textgrid_text(grid))) == grid


def test_real_textgrids_read_as_praatio_reads_them(corpora):
    for u in read_corpus(corpora / "voxangeles").utterances:
        entries = praatio.openTextgrid(str(u.source), False).getTier("phones").entries
        expected = [
            (pytest.approx(a), pytest.approx(b), unicodedata.normalize("NFC", c))
            for a, b, c in entries
        ]
        assert triples(u) == expected


@pytest.mark.parametrize(
    ("name", "utterances", "segments", "classes", "speakers"),
    [
        ("voxangeles", 24, 128, 48, 4),
        ("festvox_ru", 4, 423, 47, 0),
        ("timit_sample", 160, 6185, 61, 16),
        ("hillenbrand/segments.csv", 1668, 1668, 12, 139),
        ("librispeech", 236, 26254, 39, 28),
    ],
)
def test_real_corpora_have_their_published_counts(
    corpora, name, utterances, segments, classes, speakers
):
    corpus = read_corpus(corpora / name)
    found = corpus.utterances, corpus.rows, set(corpus.labels), corpus.speakers
    assert list(map(len, found)) == [utterances, segments, classes, speakers]
