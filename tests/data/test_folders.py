import pytest

from phonetorch import InputError, read_corpus
from phonetorch.data.corpus import EMBEDDED
from tests.recordings import SEGMENTS, short_textgrid, triples, write, write_audio, write_pair

GRID = short_textgrid({"phones": SEGMENTS})


def origins(root, *stems, **options):
    for stem in stems:
        write_pair(root / stem)
    return [(u.speaker, u.split) for u in read_corpus(root, **options).utterances]


def test_the_speaker_is_the_folder_even_when_stems_repeat(tmp_path):
    assert origins(tmp_path, "anna/x", "ben/x") == [("anna", None), ("ben", None)]


def test_split_folders_are_known_in_any_case(tmp_path):
    found = origins(tmp_path, "c/TRAIN/a/x", "c/Valid/b/x", "c/test/c/x")
    assert sorted(found) == [("a", "train"), ("b", "dev"), ("c", "test")]


def test_deeper_nesting_stops_until_the_level_is_named(tmp_path):
    with pytest.raises(
        InputError, match=r"data\.speaker_level=1 \(anna\) or data\.speaker_level=2 \(mon\)"
    ):
        origins(tmp_path, "anna/mon/x", "anna/tue/x", "ben/mon/x")
    assert [speaker for speaker, _ in origins(tmp_path, speaker_level=1)] == ["anna", "anna", "ben"]


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("TIMIT/TRAIN/DR1/FCJF0/SI648", ("fcjf0", "train")),
        ("dev-clean/84/121/84-121-0000", ("84", "dev")),
    ],
)
def test_known_layouts_need_no_option(tmp_path, stem, expected):
    assert origins(tmp_path, stem) == [expected]


def test_a_flat_folder_has_unknown_speakers_until_a_pattern_names_them(tmp_path):
    assert origins(tmp_path, "anna_1", "ben_1") == [("", None)] * 2
    assert origins(tmp_path, speaker_pattern="^(.+)_") == [("anna", None), ("ben", None)]
    with pytest.raises(InputError, match=r"ben_1\.wav.*finds no speaker"):
        origins(tmp_path, speaker_pattern="(anna)")


@pytest.mark.parametrize(
    ("sound", "labels"), [("wav/{}", "lab/{}"), ("{}/wav", "{}/lab"), ("mic/{}", "aligned/{}")]
)
def test_parallel_folders_are_paired(tmp_path, sound, labels):
    for speaker in "anna", "ben":
        write_audio(tmp_path / sound.format(speaker) / "x.wav")
        write(tmp_path / labels.format(speaker) / "x.TextGrid", GRID)
    assert origins(tmp_path) == [("anna", None), ("ben", None)]


def test_one_speakers_labels_are_never_paired_with_anothers_audio(tmp_path):
    write_audio(tmp_path / "ben/x.wav")
    write(tmp_path / "carl/x.TextGrid", GRID)
    assert origins(tmp_path, "anna/x") == [("anna", None)]
    notes = " ".join(read_corpus(tmp_path).notes)
    assert "Recordings with no labels are left out (1)" in notes and "ben" in notes
    assert "Label files with no audio are left out (1)" in notes and "carl" in notes


def test_annotations_may_lie_elsewhere(tmp_path):
    write_audio(tmp_path / "corpus/anna/x.wav")
    write(tmp_path / "out/anna/x.TextGrid", GRID)
    assert origins(tmp_path / "corpus", annotations=tmp_path / "out") == [("anna", None)]


def test_twins_and_junk_leave_each_utterance_once(tmp_path):
    write_audio(tmp_path / "a/SA1.WAV", format="NIST")
    write_audio(tmp_path / "a/SA1.WAV.wav")
    write_audio(tmp_path / "a/sa1.sph", format="NIST")
    write(tmp_path / "a/sa1.textgrid", GRID)
    for junk in "__MACOSX/a/SA1.WAV", "a/._sa1.textgrid", ".DS_Store", "a/Thumbs.db", "README.txt":
        write(tmp_path / junk, b"\x00\x05\xff junk")
    [utterance] = read_corpus(tmp_path).utterances
    assert (utterance.audio.name, triples(utterance)) == ("SA1.WAV", SEGMENTS)


def test_speakers_get_their_metadata(tmp_path):
    write_pair(tmp_path / "Anna/x")
    write(tmp_path / "speakers.csv", "Speaker;Age\nanna;31\n")
    assert read_corpus(tmp_path).column("age") == ["31"] * 3


def test_empty_folders_and_splits_are_errors(tmp_path):
    with pytest.raises(InputError, match="there is no audio"):
        read_corpus(tmp_path)
    (tmp_path / "test").mkdir()
    with pytest.raises(InputError, match="test: this split holds no"):
        origins(tmp_path, "train/a/x")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"map": ["positions", "stress"]}, ["AH", "AH", "a:", "no"]),
        ({"map": "{a::a,no:}"}, ["AH0_B", "AH1", "a"]),
        ({"map": ["stress", "positions"], "keep": ["AH"]}, ["AH", "AH"]),
        ({"drop": ["no", "AH1"]}, ["AH0_B", "a:"]),
    ],
)
def test_maps_fold_labels_and_lists_choose_them(tmp_path, options, expected):
    labels = ["AH0_B", "AH1", "a:", "no"]
    write_pair(tmp_path / "a/x", [(i / 10, (i + 1) / 10, x) for i, x in enumerate(labels)])
    assert read_corpus(tmp_path, **options).labels == expected


def test_a_map_can_be_a_file_and_a_mistyped_class_is_refused(tmp_path):
    write_pair(tmp_path / "a/x")
    assert read_corpus(tmp_path, map=str(write(tmp_path / "map.tsv", "aa\tV\niy\tV\n"))).labels == [
        "V",
        "V",
        "s",
    ]
    with pytest.raises(InputError, match="no segment is labelled sh"):
        read_corpus(tmp_path, keep=["s", "sh"])


def test_the_embedded_corpus_mirrors_the_papers():
    corpus = read_corpus()
    people = sorted((u.split, u.metadata["sex"]) for u in corpus.utterances)
    assert (
        people
        == [("test", "f")] * 3 + [("test", "m")] * 3 + [("train", "f")] * 10 + [("train", "m")] * 10
    )
    assert sum(path.stat().st_size for path in EMBEDDED.rglob("*")) < 7e6
