import itertools
import json
import shutil

import numpy as np
import pytest
import soundfile
import soxr
import torch
from safetensors.torch import save_file

import phonetorch
from phonetorch import InputError, read_corpus
from phonetorch.classifiers import Classifier, Committee, Hierarchy, Pipeline, SegmentView
from phonetorch.core import registry, tensor_files
from phonetorch.data import trees
from phonetorch.features import FBLE, MFCC, store
from phonetorch.features.deltas import with_deltas
from phonetorch.models import SVM
from phonetorch.models.calibration import Calibration
from phonetorch.ops.frames import Frames
from phonetorch.pooling import Mean
from tests.recordings import write, write_audio, write_corpus

QUICK = {
    "mlp": {"hidden": 16, "epochs": 1, "batch_size": 4096},
    "tdnn": {"width": 8, "channels": 2, "layers": 1, "epochs": 1},
    "custom": {"net": torch.nn.Linear, "epochs": 1},
    "gmm": {"iterations": 2},
    "hmm": {"iterations": 2},
    "ica": {"iterations": 5},
    "kpca": {"landmarks": 30},
    "klda": {"landmarks": 30},
}
GROUPS = [*registry.STAGES, "classifier"]
# These two front ends need a run or a table, and have tests of their own.
CHOICES = [
    [x for x in registry.TABLE[g] if (g, x) not in {("features", "hidden"), ("features", "none")}]
    for g in GROUPS
]


def every_pair_of_choices():
    """Few combinations, in which each two choices from different groups still meet."""
    combinations = list(itertools.product(*CHOICES))
    pairs = {c: set(itertools.combinations(zip(GROUPS, c, strict=True), 2)) for c in combinations}
    missing = set().union(*pairs.values())
    while missing:
        yield (best := max(combinations, key=lambda c: len(pairs[c] & missing)))
        missing -= pairs[best]


def pytest_generate_tests(metafunc):
    if "combination" in metafunc.fixturenames:
        everything = itertools.product(*CHOICES)
        chosen = (
            everything
            if metafunc.config.getoption("every_combination")
            else every_pair_of_choices()
        )
        metafunc.parametrize("combination", list(chosen), ids="-".join)


@pytest.fixture(scope="module")
def corpus(tiny):
    return read_corpus(tiny)


@pytest.fixture(scope="module")
def unseen(corpus):
    return [u for u in corpus.utterances if u.split == "test"]


def test_every_combination_fits_saves_and_loads(
    combination, tiny, unseen, device, tmp_path, request, monkeypatch
):
    monkeypatch.setattr("phonetorch.models.neural.network.LEAST_STEPS", 1)
    stages = {
        group: {"name": name, **QUICK.get(name, {})}
        for group, name in zip(GROUPS, combination, strict=True)
    }
    if combination[0] == "pretrained":
        stages["features"] |= {
            "encoder": str(request.getfixturevalue("tiny_encoder")),
            "layers": [1],
        }
    classifier = registry.build("classifier", stages.pop("classifier") | stages)
    phonetorch.fit(classifier, read_corpus(tiny, keep=["aa", "iy", "s"]), device=device)
    phonetorch.save(classifier, tmp_path)
    scores = classifier.score(unseen)
    assert scores.shape == (40, 3) and scores.isfinite().all()
    torch.testing.assert_close(
        phonetorch.load(tmp_path, device, torch.nn.Linear).score(unseen), scores
    )


@pytest.mark.parametrize("name", [name for name in CHOICES[0] if name != "pretrained"])
def test_a_whole_classifier_creates_no_tensor_on_the_default_device(corpus, unseen, name):
    settings = {"name": name, "deltas": 1, "normalize": "speaker"}
    kind = Hierarchy if name == "mfcc" else Committee if name == "lpcc" else Pipeline
    classifier = kind(
        features=registry.build("features", settings),
        pooling=registry.build("pooling", {"name": "context"}),
        model=SVM(),
    )
    with torch.device("meta"):
        assert phonetorch.fit(classifier, corpus, device="cpu").score(unseen).isfinite().all()


@pytest.mark.parametrize("kind", [Pipeline, Hierarchy, Committee])
def test_nothing_fitted_depends_on_the_test_speakers(tiny, corpus, tmp_path, kind):
    shutil.copytree(tiny / "train", tmp_path / "train")
    other = read_corpus(write_corpus(tmp_path, ["test/t0", "test/t1"], first_seed=50))
    first, second = (phonetorch.fit(kind(model=SVM()), c, device="cpu") for c in (corpus, other))
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=2e-3, rtol=1e-3)
    assert first.provenance["speakers"] == [f"s{i}" for i in range(6)]


def test_the_final_model_has_taken_in_the_validation_speakers(corpus):
    pipeline = phonetorch.fit(Pipeline(model=SVM()), corpus)
    train = [u.split == "train" for u, _ in corpus.rows]
    torch.testing.assert_close(
        pipeline.transform.mean, pipeline.inputs(SegmentView.of(corpus.utterances)[train]).mean(0)
    )


def test_predict_labels_spans_in_the_order_given(tiny_run, unseen, tmp_path):
    classifier, segments = phonetorch.load(tiny_run), unseen[0].segments[::-1]
    spans, labels = [s[:2] for s in segments], [s.label for s in segments]
    assert classifier.predict(unseen[0].audio, spans) == labels
    wave = soundfile.read(unseen[0].audio)[0]
    assert classifier.predict(write_audio(tmp_path / "quiet.wav", wave / 10), spans) == labels
    assert classifier.predict(unseen[0].audio, []) == []
    for span, cause in ((0.3, 0.2), "end after"), ((100, 180), "milliseconds"):
        with pytest.raises(InputError, match=cause):
            classifier.predict(unseen[0].audio, [span])


@pytest.mark.parametrize("whose", ["recording", "speaker"])
def test_normalisation_removes_the_mean_and_the_model_says_so(corpus, unseen, whose):
    frames = SegmentView.of(unseen).frames(MFCC(normalize=whose))
    first = frames.values[
        frames[:20].inside()[0] if whose == "speaker" else slice(frames.offsets[1])
    ]
    assert first.mean(0).abs().max() < 1e-3
    classifier = phonetorch.fit(Pipeline(features=MFCC(normalize=whose), model=SVM()), corpus)
    assert whose in classifier.needs[1]
    if whose == "speaker":
        with pytest.raises(InputError, match="too few segments"):
            classifier.predict(unseen[0].audio, [(0.1, 0.2)])


def test_nodes_inherit_and_each_front_end_is_computed_once(corpus, monkeypatch):
    monkeypatch.setattr("phonetorch.data.splits.ENOUGH_TO_BE_TYPICAL", 0)
    calls, extract = [], store.extract
    monkeypatch.setattr(store, "extract", lambda f, *a: calls.append(type(f)) or extract(f, *a))
    nodes = {
        "vowels": {"features": "fble", "model": {"C": 2.0}},
        "back": {"features": {"deltas": 1}},
    }
    hierarchy = phonetorch.fit(Hierarchy(model=SVM(gamma=0.01), nodes=nodes), corpus)
    found = {
        fork.name: (type(d.features), d.features.deltas, d.model.C, d.model.gamma)
        for fork, d in hierarchy.each()
    }
    plain, vowel = (MFCC, None, 10, 0.01), (FBLE, None, 2, 0.01)
    assert found == {
        "root": plain,
        "consonants": plain,
        "vowels": vowel,
        "back": (FBLE, 1, 2, 0.01),
    }
    assert sorted(kind.__name__ for kind in calls) == ["FBLE", "MFCC"]


def test_soft_decisions_multiply_and_hard_ones_follow_the_likeliest_child():
    settings = {"tree": {"v": ["a", "i"], "c": ["s"]}, "classes": ["a", "i", "s"]}
    choices = [torch.tensor([[0.45, 0.55]]).log(), torch.tensor([[0.6, 0.4]]).log()]
    soft, hard = (Hierarchy(decision=decision, **settings) for decision in ("soft", "hard"))
    torch.testing.assert_close(soft.combine(choices).exp(), torch.tensor([[0.33, 0.22, 0.45]]))
    assert hard.combine(choices).argmax() == 0
    assert soft.right_at_levels(choices, torch.tensor([1])).tolist() == [[1, 0]]


def test_the_phonetic_tree_has_four_levels_for_timit_arpabet_and_the_embedded_corpus():
    timit = """
        iy ih eh ey ae aa aw ay ah ao oy ow uh uw ux er ax ix axr ax-h jh ch b d g p t k dx q s sh
        z zh f th v dh m n ng em nx en eng l r w y hh hv el bcl dcl gcl pcl tcl kcl h# pau epi sil
        cl vcl
    """
    labels = [*timit.split(), "AH0", "NG", "IY1_B", *set(read_corpus().labels)]
    assert {len(path) for path in trees.paths(trees.load("phonetic"), labels)} == {4}


def test_a_tree_names_what_it_lacks_and_reads_labels_as_text(corpus, tmp_path):
    path = write(tmp_path / "tree.yaml", "loud: [aa, iy, no, 1]\nsoft: uw m\n")
    assert trees.paths(trees.load(str(path)), ["no", "1"]) == [("loud", "no"), ("loud", "1")]
    with pytest.raises(InputError, match="lacks the labels s"):
        phonetorch.fit(Hierarchy(tree=str(path)), corpus)
    with pytest.raises(InputError, match="Did you mean vowels"):
        phonetorch.fit(Hierarchy(nodes={"vowel": {}}), corpus)


def test_a_learned_tree_parts_confusable_classes_and_is_saved(corpus, unseen, tmp_path):
    confusions = np.kron(np.eye(3), np.full((3, 3), 10.0))
    assert [
        {label[0] for label in group}
        for group in trees.learn(confusions, "a1 a2 a3 b1 b2 b3 c1 c2 c3".split()).values()
    ] == [set("abc")] * 3
    hierarchy = phonetorch.fit(Hierarchy(tree="learned", model=SVM()), corpus)
    phonetorch.save(hierarchy, tmp_path)
    torch.testing.assert_close(phonetorch.load(tmp_path).score(unseen), hierarchy.score(unseen))


def test_a_committee_listens_to_the_member_that_knows():
    generator = torch.Generator().manual_seed(0)
    sound, noise = (2 * torch.randn(2, 2000, 5, generator=generator)).log_softmax(2)
    committee = Committee(pooling=Mean())
    committee.weigh([noise, sound], torch.multinomial(sound.exp(), 1, generator=generator)[:, 0])
    assert committee.weights[1] > 0.9


def test_damaged_foreign_and_newer_files_are_refused(tiny_run, tmp_path):
    content, path = (tiny_run / "model.safetensors").read_bytes(), tmp_path / "model.safetensors"
    for damaged in (
        b"",
        content[:-9],
        content[:-1] + b"\x55",
        content.replace(b"10.0", b"90.0"),
        b"\x80\x04pickle" * 9,
    ):
        with pytest.raises(InputError, match="damaged"):
            phonetorch.load(write(path, damaged))
    save_file({"weight": torch.ones(1)}, path)
    with pytest.raises(InputError, match="not a phonetorch model"):
        phonetorch.load(path)
    state, metadata = tensor_files.read_tensors(tiny_run / "model.safetensors")
    for old, new, cause in (
        ('"format": 2', '"format": 3', "Upgrade"),
        ('"svm"', '"os.system"', "unknown"),
    ):
        text = metadata["phonetorch"].replace(old, new)
        save_file(state, path, {"phonetorch": text, "checksum": tensor_files.checksum(state, text)})
        with pytest.raises(InputError, match=cause):
            phonetorch.load(path)
    assert json.loads(metadata["phonetorch"])["sample_rate"] == 16000


def test_a_full_disk_leaves_the_old_model(tiny_run, tmp_path, monkeypatch):
    classifier = phonetorch.load(tiny_run)
    phonetorch.save(classifier, tmp_path)

    def half_written(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", half_written)
    with pytest.raises(OSError, match=r"No space.*model\.safetensors"):
        phonetorch.save(classifier, tmp_path)
    assert sorted(p.name for p in tmp_path.glob("[!.]*")) == [
        "model.safetensors",
        "provenance.json",
    ]
    assert phonetorch.load(tmp_path).classes == classifier.classes


def test_frames_made_in_blocks_equal_those_made_whole():
    lengths = torch.tensor([9000, 1, 7000, 20_000, 3, 9000])
    sequences = torch.randn(int(lengths.sum()), 64, generator=torch.Generator().manual_seed(0))
    frames, rows = (
        Frames.of_sequences(sequences.split(lengths.tolist())),
        torch.tensor([5, 0, 3, 4]),
    )
    whole = frames.with_values(with_deltas(frames.values, lengths, 2))[rows]
    blocks = frames[rows].mapped(lambda values, lengths: with_deltas(values, lengths, 2))
    assert len(blocks.values) == lengths[rows].sum()
    assert torch.equal(blocks.values[blocks.inside()[0]], whole.values[whole.inside()[0]])


def test_a_waveform_gives_what_its_file_does(tiny_run, unseen):
    classifier, u = phonetorch.load(tiny_run), unseen[0]
    wave, expected = soundfile.read(u.audio)[0], classifier.probabilities(u.audio, u.segments)
    stereo = np.c_[np.random.default_rng(0).normal(0, 0.1, len(wave)), wave]
    for audio, channel in (
        (wave, None),
        (soundfile.read(u.audio, dtype="int16")[0], None),
        (torch.tensor(wave)[None].requires_grad_(), None),
        (stereo, 2),
        (stereo.T, 2),
    ):
        found = classifier.probabilities(audio, u.segments, channel, sample_rate=16000)
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    doubled = soxr.resample(wave, 16000, 32000)
    assert classifier.predict(doubled, u.segments, sample_rate=32000) == [s[2] for s in u.segments]
    for audio, rate, cause in (
        (wave, None, "sample_rate=16000"),
        (wave.reshape(1, 1, -1), 16000, "one recording"),
        (wave * np.nan, 16000, "NaN"),
        (u.audio, 8000, "Leave sample_rate out"),
    ):
        with pytest.raises(InputError, match=cause):
            classifier.predict(audio, u.segments, sample_rate=rate)


class Commonest(Classifier):
    def setup(self):
        super().setup()
        self.log_counts, self.calibration = self.unfitted(), Calibration()

    def learn(self, train, validation, fitting):
        self.log_counts = train.y.bincount().log()
        return validation and self(validation.segments)

    def scores(self, segments):
        return self.log_counts.expand(len(segments), -1)


def test_a_classifier_of_ones_own_trains_like_ours(command, tmp_path, monkeypatch):
    monkeypatch.setitem(registry.TABLE, "classifier", dict(registry.TABLE["classifier"]))
    phonetorch.register("classifier", "commonest", Commonest)
    write_corpus(tmp_path / "c", "abc", rename=lambda label: label.replace("m", "s"))
    assert "40.0%" in command("train", "data.root=c", "classifier=commonest", "hydra.run.dir=run")
    assert phonetorch.load("run").predict("c/a/take.wav", [(0.1, 0.2)]) == ["s"]


def test_a_member_with_another_model_is_balanced_too():
    committee = Committee(model=SVM(balance=True), members={"a": {}, "b": {"model": "gmm"}})
    assert [member.model.balance for member in committee.pipelines()] == [True, True]
