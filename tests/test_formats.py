"""Models that earlier releases saved still give the answers that they gave then.

Between them, the files of a format hold every stage but the pretrained front end.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import phonetorch
from phonetorch import artifact

FOLDER = Path(__file__).with_name("formats")


@pytest.mark.parametrize("kind", ["flat", "hierarchy", "committee"])
@pytest.mark.parametrize("version", range(1, artifact.FORMAT + 1))
def test_a_released_model_answers_as_it_did(version, kind, device):
    expected = json.loads((FOLDER / f"{version}/expected.json").read_bytes())
    classifier = phonetorch.load(FOLDER / f"{version}/{kind}.safetensors", device)
    probabilities = classifier.probabilities(FOLDER / "speech.flac", expected["spans"])
    assert list(classifier.classes) == expected["classes"]
    np.testing.assert_allclose(np.log(probabilities.tolist()), expected[kind], atol=0.02)
