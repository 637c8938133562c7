"""Models, runs and sweeps that earlier releases saved still give the answers that they gave then.

Between them, the files of a format hold every stage but the pretrained front end.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import phonetorch
from phonetorch.core.tensor_files import checksum, read_tensors, write_tensors
from phonetorch.data.corpus import EMBEDDED
from tests.recordings import write_corpus

FOLDER = Path(__file__).with_name("formats")


@pytest.mark.parametrize("kind", ["flat", "hierarchy", "committee"])
@pytest.mark.parametrize("version", sorted(path.name for path in FOLDER.glob("[0-9]*")))
def test_a_released_model_answers_as_it_did(version, kind, device):
    expected = json.loads((FOLDER / f"{version}/expected.json").read_bytes())
    classifier = phonetorch.load(FOLDER / f"{version}/{kind}.safetensors", device)
    probabilities = classifier.probabilities(FOLDER / "speech.flac", expected["spans"])
    assert list(classifier.classes) == expected["classes"]
    np.testing.assert_allclose(np.log(probabilities.tolist()), expected[kind], atol=0.02)


@pytest.mark.parametrize("kind", ["committee_tdnn", "hierarchy_tdnn"])
def test_a_released_model_whose_parts_inherit_a_tdnn_answers_as_it_did(kind):
    """As under experiment=best. The TDNN that they inherit from is stored unfitted."""
    spans = json.loads((FOLDER / "1/expected.json").read_bytes())["spans"]
    expected = json.loads((FOLDER / "1/expected_tdnn.json").read_bytes())[kind]
    classifier = phonetorch.load(FOLDER / f"1/{kind}.safetensors", "cpu")
    found = classifier.probabilities(FOLDER / "speech.flac", spans)
    np.testing.assert_allclose(np.log(found.tolist()), expected, atol=1e-3)


def stored(name, tmp_path):
    """A copy, since commands write into these folders."""
    return shutil.copytree(FOLDER / "1" / name, tmp_path / name)


def columns(path, *names):
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    return [tuple(row[name] for name in names) for row in rows]


@pytest.mark.parametrize("name", ["run", "sweep/mfcc-lda-gmm-9af52735"])
def test_a_released_run_evaluates_as_it_scored(command, tmp_path, name):
    run = stored(name, tmp_path)
    command("evaluate", f"run={run}", "hydra.run.dir=again")
    then, now = (json.loads((f / "metrics.json").read_bytes()) for f in (run, tmp_path / "again"))
    for key in "accuracy", "segments", "speakers", "confusion", "speaker_independent":
        assert now[key] == then[key]


def test_a_released_run_predicts_as_it_did(command, tmp_path):
    command("predict", stored("run", tmp_path), EMBEDDED / "test", "--out", "out")
    then, now = FOLDER / "1/labelled.csv", tmp_path / "out/predictions.csv"
    names = "speaker", "start", "label", "predicted"
    assert columns(now, *names) == columns(then, *names)
    confidences = (np.array(columns(path, "confidence"), float) for path in (now, then))
    np.testing.assert_allclose(*confidences, atol=2e-3)


def test_a_released_sweep_reports_as_it_did(refusal, tmp_path):
    sweep = stored("sweep", tmp_path)
    for name in "results.csv", "results.tex", "report.html":
        (sweep / name).unlink()
    assert "model.components=0 failed" in refusal("report", sweep)
    for name in "results.csv", "results.tex":
        assert (sweep / name).read_text("utf-8") == (FOLDER / "1/sweep" / name).read_text("utf-8")
    assert "model.components=2" in (sweep / "report.html").read_text("utf-8")


def test_a_released_aligner_answers_as_it_did(device):
    expected = json.loads((FOLDER / "2/expected.json").read_bytes())["aligner"]
    aligner = phonetorch.load(FOLDER / "2/aligner.safetensors", device)
    found = aligner.align(FOLDER / "speech.flac", expected["phones"], "phones")
    np.testing.assert_allclose(
        [phone.start for phone in found.phones], expected["starts"], atol=0.01
    )


def test_a_released_model_whose_class_is_a_trigraph_still_knows_it(command, tmp_path):
    state, metadata = read_tensors(FOLDER / "1/flat.safetensors")
    text = metadata["phonetorch"].replace('"s"', r'"\\sh"')
    write_tensors(
        tmp_path / "m.safetensors", state, {"phonetorch": text, "checksum": checksum(state, text)}
    )
    write_corpus(
        tmp_path / "c", ["a"], rename=lambda label: label.replace("s", r"\sh"), first_seed=70
    )
    command("evaluate", "run=m.safetensors", "data.root=c", "hydra.run.dir=scored")
    assert (
        json.loads((tmp_path / "scored/metrics.json").read_bytes())["classes"][r"\sh"]["recall"]
        == 1
    )


def test_a_released_recogniser_answers_as_it_did(device):
    expected = json.loads((FOLDER / "2/expected.json").read_bytes())["recognizer"]
    found = phonetorch.load(FOLDER / "2/recognizer.safetensors", device).recognize(
        FOLDER / "speech.flac"
    )
    assert [phone.label for phone in found.phones] == expected["phones"]
    np.testing.assert_allclose([x.start for x in found.phones], expected["starts"], atol=0.011)


def test_released_formants_phases_and_hidden_layers_answer_as_they_did(device):
    expected = json.loads((FOLDER / "2/expected.json").read_bytes())
    classifier = phonetorch.load(FOLDER / "2/borrowing.safetensors", device)
    probabilities = classifier.probabilities(FOLDER / "speech.flac", expected["spans"])
    np.testing.assert_allclose(np.log(probabilities.tolist()), expected["borrowing"], atol=0.05)
