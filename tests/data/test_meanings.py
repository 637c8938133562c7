"""What label files mean, beyond their syntax: contexts, states, units, tiers and speakers."""

import pytest
from parselmouth.praat import call

from phonetorch import InputError, read_corpus
from phonetorch.core.files import write_csv
from phonetorch.data import trees
from phonetorch.data.spelling import TRIGRAPHS
from tests.advice import advised, following_advice
from tests.recordings import SEGMENTS, short_textgrid, triples, write, write_audio, write_pair

GRID = short_textgrid({"phones": SEGMENTS})


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "anna/x.wav")
    return tmp_path


def lab(root, labels):
    rows = (f"{i}000000 {i + 1}000000 {label}\n" for i, label in enumerate(labels))
    write(root / "anna/x.lab", "".join(rows))
    return read_corpus(root)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ([r"\305\213", "'k'", r"\'a", r"r\\", '"t s" -3.5'], ["ŋ", "k", "'a", "r\\", "t s"]),
        (['"a', "r\\", "r\\`", "a'"], ['"a', "r\\", "r\\`", "a'"]),
        (["sil", "k+o", "k-o+n", "sp", "o-n"], ["sil", "k", "o", "sp", "n"]),
        (["k", "k-o", "o-n"], ["k", "o", "n"]),
        (["xx^xx-sil+k=o/A:xx+1", "x~sil-k+o=n:1_2/B:0-1"], ["sil", "k"]),
        (["t", "ax-h", "t-s", "a+", "k", "o"], ["t", "ax-h", "t-s", "a+", "k", "o"]),
        (["s2 -1.5 k -9 KO", "s3 -2", "s2 -1 k -3", "s2 -1 o -3", "s4 -1"], ["k", "k", "o"]),
        (["k[2] -1 k -4 KO", "k[3]", "k[2]", "o[2]"], ["k", "k", "o"]),
        (["s-ax-h+t", "ax-h-t+a", "ax-h"], ["ax-h", "t", "ax-h"]),
        (["s1", "s2"], ["s1", "s2"]),
    ],
)
def test_htk_labels_mean_their_phones(root, written, meant):
    corpus = lab(root, written)
    assert corpus.labels == meant
    assert corpus.utterances[0].segments[-1].end == pytest.approx(len(written) / 10)


def test_htks_extra_column_is_the_word_and_alternatives_are_passed_over(root):
    corpus = lab(root, ["n -1.5 NO", "o -2", "a -3 A\n///\n0 1000000 m"])
    assert (corpus.labels, corpus.column("word")) == (["n", "o", "a"], ["NO", "NO", "A"])


def test_text_after_a_label_is_kept_or_counted(root):
    write(root / "anna/x.lab", "0.0\t0.2\tt s\t0.9\n0.2 0.4 k h\n")
    corpus = read_corpus(root)
    assert corpus.labels == ["t s", "k"] and "more text after their label" in corpus.notes[0]


def test_triphones_in_a_textgrid_get_a_map_that_works(root):
    write(root / "anna/x.TextGrid", GRID.replace('"aa"', '"a-b+c"').replace('"iy"', '"b-c+s"'))
    assert read_corpus(root, **advised(read_corpus(root).notes[0])[0]).labels == ["b", "c", "s"]


def test_master_files_of_transcripts_are_no_labels(root):
    write(root / "words.mlf", '#!MLF!#\n"*/x.lab"\nHELLO\n.\n')
    with pytest.raises(InputError, match=r"words\.mlf: a transcript, with no times"):
        read_corpus(root)
    write(root / "a.mlf", '#!MLF!#\n"*x.rec"\n0 2000000 k\n.\n')
    assert read_corpus(root).labels == read_corpus(root / "a.mlf").labels == ["k"]
    write(root / "b.ctm", "x 1 0 0.1 m\nx 1 0.1 0.1 n\nx 1 0.2 0.1 o\n")
    assert following_advice(root, "labels the same audio").labels == ["m", "n", "o"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.lab", "0 1000000 a\n\n5000000 3000000 b", "line 3: .* from 0.5 to 0.3 s"),
        ("x.lab", "#\n0.5 1 a\n0.4 1 b", "line 3: .*impossible"),
        ("x.txt", "0\t0.1\ta\n3\t3.1\tb\n0.2\t0.3\tc", "line 2: .*past the end"),
        ("x.txt", "0\t80\ta\n80\t200\tb", "like milliseconds"),
        ("x.txt", "20\t990\ta", "like milliseconds"),
        ("x.txt", "0\t8000\ta\n8000\t15000\tb", "like samples"),
        ("x.txt", "0\t1600\ta\n1600\t3000\tb", "like samples"),
        ("x.txt", "0\t9\ta\n9\t20\tb", "like 10 ms frames"),
        ("x.txt", "0\t900000\ta", "like 100 ns"),
        ("x.txt", "60.1\t60.2\ta\n60.2\t60.4\tb", "cut from a longer recording"),
        ("x.phn", "0 0.5 a", "under a millisecond"),
        ("x.TextGrid", GRID.replace("\n0\n", "\n0.05\n").replace("1.0", "1.05"), "0.05 s late"),
    ],
)
def test_times_that_do_not_fit_are_explained(root, name, content, cause):
    write(root / "anna" / name, content)
    with pytest.raises(InputError, match=cause):
        read_corpus(root)


def test_ticks_may_have_decimals_and_a_dropped_pause_may_overrun(root):
    write(root / "anna/x.lab", "0.0 5000000.0 a\n5000000.0 1.9e7 sil\n")
    assert triples(following_advice(root, "past the end").utterances[0]) == [(0, 0.5, "a")]


@pytest.mark.parametrize("rate", [8000, 44100])
def test_a_phn_file_of_resampled_audio_is_noticed(root, rate):
    write_audio(root / "anna/x.wav", rate=rate)
    write(root / "anna/x.phn", "0 4000 a\n4000 15900 b\n")
    assert following_advice(root, "fit a rate of 16 kHz").rows[0][1].end == 0.25


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["anna/x.TextGrid", "anna/x.txt", "t.csv"])
def test_the_encoding_that_is_offered_reads_the_file(root, name, encoding):
    content = {
        "TextGrid": short_textgrid({"phones": [(0, 1, "ø")]}),
        "txt": "0\t1\tø",
        "csv": "audio,start,end,label\nanna/x.wav,0,1,ø",
    }[name.partition(".")[2]]
    write(root / name, content, encoding)
    assert following_advice(root, "encoding").labels == ["ø"]


def test_a_byte_order_mark_outranks_the_setting_which_must_be_an_encoding(root):
    write(root / "anna/x.txt", "0\t1\tʃ", "utf-16")
    assert read_corpus(root, encoding="cp1251").labels == ["ʃ"]
    for name in "klingon", "hex":
        with pytest.raises(InputError, match="is no encoding"):
            read_corpus(root, encoding=name)


def test_trigraphs_mean_what_they_mean_to_praat():
    grid = call("Create TextGrid", 0, 1, "a", "")
    call(grid, "Set interval text", 1, 1, " ".join(TRIGRAPHS))
    call(grid, "Convert to Unicode")
    assert call(grid, "Get label of interval", 1, 1).split(" ") == list(TRIGRAPHS.values())


def test_trigraphs_and_odd_spaces_are_one_spelling_in_labels_maps_and_lists(root):
    labels = [r"a\~^", "ã", r"\ng", "t\u00a0s", "t  s"]
    write_pair(root / "anna/x", [(i / 10, (i + 1) / 10, x) for i, x in enumerate(labels)])
    assert read_corpus(root).labels == ["ã", "ã", "ŋ", "t s", "t s"]
    assert read_corpus(root, map={r"\ng": "N"}, drop=[r"a\~^", "t s"]).labels == ["N"]


def test_what_we_write_in_a_table_we_read_back(root):
    labels = ["@", "=", "-a", "'@", "'a", "''+", "a,b", '"']
    rows = [("anna/x.wav", i / 10, (i + 1) / 10, x) for i, x in enumerate(labels)]
    write_csv(root / "t.csv", ["audio", "start", "end", "label"], rows)
    assert read_corpus(root / "t.csv").labels == labels


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.txt", "aa  V\niy V\naa V\n"),
        ("m.txt", '"aa" "V"\r\n"iy" "V"'),
        ("m.txt", "aa,V\niy,V\n"),
        ("m.tsv", "\ufeffaa\tV\t\n\t\t\niy\tV\t\n"),
        ("m.csv", 'sep=;\n"aa";"V"\niy ; V\n'),
        ("m.csv", "My classes,,\nLabel,Class,Remark\naa,V,open\niy,V,\n"),
        ("m.csv", "class,label\nV,aa\nV,iy\n"),
        ("m.csv", "aa\tV\niy\tV\n"),
    ],
)
def test_a_map_is_the_same_however_it_is_saved(root, name, content):
    write_pair(root / "anna/x")
    corpus = read_corpus(root, map=str(write(root / name, content)))
    assert corpus.labels == ["V", "V", "s"] and not corpus.notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("aa,V\niy,V\naa,W\n", 'lines 1 and 3 disagree about "aa"'),
        ("aa,V\niy,V,W\ns,F\n", "line 2: expected"),
        ("aa,V\n#NAME?,V\n", "line 2: a spreadsheet took a cell for a formula"),
    ],
)
def test_a_broken_map_is_named_with_the_cause(root, content, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(root, map=str(write(root / "m.csv", content)))


def test_a_tree_that_names_a_group_twice_is_refused(tmp_path):
    with pytest.raises(InputError, match='line 3: "vowels" is given twice'):
        trees.load(str(write(tmp_path / "t.yaml", "vowels: a i\nstops: p\nvowels: u\n")))


@pytest.mark.parametrize("form", ["{} - {}", "{1} - {0}", "{1}@{0}"])
@pytest.mark.parametrize(("kind", "options"), [("Phones", {}), ("Laut", {"tier": "Laut"})])
def test_tier_names_give_speakers_in_either_order(root, form, kind, options):
    names = [form.format(speaker, kind) for speaker in ("eva", "jo")]
    write(root / "anna/x.TextGrid", short_textgrid(dict.fromkeys(names, SEGMENTS)))
    assert read_corpus(root, **options).speakers == ["eva", "jo"]


def test_a_speaker_setting_wins_or_is_refused(root):
    for speaker in "anna", "ben":
        write_audio(root / speaker / "x.wav")
        write(root / speaker / "x.TextGrid", GRID.replace("phones", "S1 - phone"))
    assert read_corpus(root, **advised(read_corpus(root).notes[0])[0]).speakers == ["anna", "ben"]
    write(root / "ben/x.TextGrid", short_textgrid({f"S{n} - phone": SEGMENTS for n in "12"}))
    assert following_advice(root, "one speaker", speaker_level=1).speakers == ["anna", "ben"]
    with pytest.raises(InputError, match="both name the speakers"):
        read_corpus(root, speaker_level=1, speaker_pattern="x")


def test_a_speaker_setting_applies_to_a_table(root):
    table = write(root / "t.csv", "audio,start,end,label,speaker\nanna/x.wav,0,1,a,someone\n")
    assert read_corpus(table, speaker_level=1).speakers == ["anna"]
    assert read_corpus(table, speaker_pattern="^.").speakers == ["x"]


@pytest.mark.parametrize(
    ("stems", "expected"),
    [
        (["anna/x", "Dev/x"], [("Dev", None), ("anna", None)]),
        (["anna/x", "dev/ben/x"], [("anna", None), ("ben", "dev")]),
        (["train/Val/x", "val/ben/x"], [("Val", "train"), ("ben", "dev")]),
    ],
)
def test_a_speaker_may_be_named_like_a_split(tmp_path, stems, expected):
    for stem in stems:
        write_pair(tmp_path / stem)
    assert sorted((u.speaker, u.split) for u in read_corpus(tmp_path).utterances) == expected


def test_a_speakers_file_is_checked_against_itself_and_the_corpus(root):
    write_pair(root / "anna/x")
    write(root / "speakers.csv", "speaker,age\nana,30\nana,\n")
    assert [note[-5:] for note in read_corpus(root).notes] == [" anna", ": ana"]
    write(root / "speakers.tsv", "speaker\tage\nAna\t31\n")
    with pytest.raises(InputError, match=r'line 2: it gives Ana the age "31", and speakers\.csv'):
        read_corpus(root)


@pytest.mark.parametrize(
    "names",
    [("Laut", "Wort"), ("my sounds, 1", "it's"), ("7", "null"), ("A - Laut", "A - Wort")],
)
def test_the_tier_that_is_advised_suits_every_file(root, names):
    write(root / "anna/x.TextGrid", short_textgrid({"words": SEGMENTS[:1], "Phones": SEGMENTS}))
    write_audio(root / "ben/x.wav")
    write(root / "ben/x.TextGrid", short_textgrid({names[0]: SEGMENTS, names[1]: SEGMENTS[:1]}))
    assert list(map(triples, following_advice(root, "no interval").utterances)) == [SEGMENTS] * 2


def test_tiers_of_one_name_are_told_apart_by_number(root):
    grid = short_textgrid({"phones": SEGMENTS[:1], "other": SEGMENTS})
    write(root / "anna/x.TextGrid", grid.replace("other", "phones"))
    assert triples(following_advice(root, "several", tier="phones").utterances[0]) == SEGMENTS


@pytest.mark.parametrize("tier", [{"notes": [(0, 1, "a b c")]}, {"words": [(0, 1, "hi")]}])
def test_a_file_of_phones_is_preferred_to_one_without(root, tier):
    write(root / "anna/x.TextGrid", short_textgrid(tier))
    corpus = lab(root, ["h", "ai"])
    assert corpus.labels == ["h", "ai"] and "x.TextGrid" in corpus.notes[0]


@pytest.mark.parametrize(
    "places", [["out put/anna"], ["a/b/anna"], ["anna/first", "anna/second"]], ids=str
)
def test_the_folder_that_is_advised_pairs_the_files(root, places):
    write_audio(root / "ben/x.wav")
    for place in places:
        for speaker in "anna", "ben":
            write(root / place.replace("anna", speaker) / "x.TextGrid", GRID)
    assert following_advice(root, "folder").speakers == ["anna", "ben"]


def test_a_flat_folder_of_labels_pairs_by_unique_stems(root):
    write_audio(root / "ben/y.wav")
    for stem in "xy":
        write(root / f"textgrids/{stem}.TextGrid", GRID)
    assert read_corpus(root).speakers == ["anna", "ben"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("x_aligned.TextGrid", r"x_aligned\.TextGrid and anna/x\.wav are unpaired"),
        ("x.trs", r"x\.trs: this format is not read"),
        ("labels.xlsx", "a workbook is not read"),
    ],
)
def test_the_true_cause_of_unpaired_files_is_named(root, name, cause):
    write(root / "anna" / name, GRID)
    with pytest.raises(InputError, match=cause) as error:
        read_corpus(root)
    assert "aligner" not in str(error.value)


def test_a_version_of_a_tier_is_no_speaker(root):
    tiers = {"phones - auto": SEGMENTS[:1], "phones - manual": SEGMENTS}
    write(root / "anna/x.TextGrid", short_textgrid(tiers))
    [u] = following_advice(root, "several").utterances
    assert (u.speaker, triples(u)) == ("anna", SEGMENTS)


def test_a_speaker_whom_only_some_files_name_is_one_speaker(root):
    write(root / "anna/x.TextGrid", GRID.replace("phones", "Mau - phones"))
    write_pair(root / "anna/y")
    assert read_corpus(root).speakers == ["Mau"]


def test_a_master_files_entry_never_labels_another_speakers_audio(root):
    write_audio(root / "ben/y.wav")
    write(root / "a.mlf", '"*/ben/x.lab"\n0 2000000 k\n.\n"*/ben/y.lab"\n0 2000000 m\n.\n')
    assert read_corpus(root).labels == ["m"]


def test_other_files_do_not_part_parallel_folders(tmp_path):
    write_audio(tmp_path / "sound/x.wav")
    write(tmp_path / "grids/x.TextGrid", GRID)
    for name in "sound/log.csv", "video/x.mp4":
        write(tmp_path / name, "")
    assert triples(read_corpus(tmp_path).utterances[0]) == SEGMENTS
