import csv
import json

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics as oracle

from phonetorch.evaluation.intervals import paired_tests, speaker_interval
from tests.recordings import write_corpus


@pytest.mark.parametrize("speakers", [6, 10, 18, 30])
@pytest.mark.parametrize(
    ("level", "spread", "size"), [(0.6, 0.3, 900), (2.5, 0.5, 250), (1.0, 0.4, 30)]
)
def test_the_interval_covers_the_true_accuracy_95_times_in_100(speakers, level, spread, size):
    rng = np.random.default_rng(speakers)
    truth = expit(level + spread * rng.standard_normal(400_000)).mean()
    totals = rng.integers(size // 2, size * 3 // 2, (1500, speakers))
    correct = rng.binomial(totals, expit(level + spread * rng.standard_normal(totals.shape)))
    low, high = np.transpose(
        [speaker_interval(*pair) for pair in zip(correct, totals, strict=True)]
    )
    assert 0.925 < np.mean((low <= truth) & (truth <= high)) < 0.97


def test_too_few_speakers_give_no_interval():
    assert speaker_interval(np.array([5, 6]), np.array([9, 9])) is None


@pytest.mark.parametrize("speakers", [8, 40])
def test_the_paired_test_matches_scipy(speakers):
    differences = np.random.default_rng(0).integers(-10, 15, (1, speakers))
    expected = stats.permutation_test(differences, np.sum, permutation_type="samples", rng=0).pvalue
    for found in paired_tests(differences):
        assert found == pytest.approx([expected], abs=1e-12 if speakers == 8 else 0.02)


def test_the_correction_holds_false_alarms_to_5_in_100_and_still_finds_a_real_loss():
    sweeps = np.random.default_rng(0).normal(size=(1500, 13, 8))
    sweeps[:, 1] -= 30
    corrected = np.array([paired_tests(cells[1:] - cells[0])[1] for cells in sweeps])
    assert 0.02 < (corrected[:, 1:] <= 0.05).any(1).mean() < 0.065
    assert (corrected[:, 0] <= 0.05).mean() > 0.95


@pytest.mark.filterwarnings("ignore:y_pred contains")
def test_metrics_match_scikit_learn_and_an_unseen_label_is_an_error(command, tmp_path):
    write_corpus(
        tmp_path / "c", ["train/a", "train/b"], rename=lambda label: {"m": "uw"}.get(label, label)
    )
    write_corpus(tmp_path / "c", ["test/c", "test/d"], first_seed=2)
    assert "m (8): counted as errors" in command(
        "train", "data.root=c", "model=svm", "hydra.run.dir=run"
    )
    found = json.loads((tmp_path / "run/metrics.json").read_text())
    rows = list(csv.DictReader((tmp_path / "run/predictions.csv").read_text().splitlines()))
    truth, guess = ([row[name] for row in rows] for name in ("label", "predicted"))
    assert found["segments"] == len(rows) == 40
    assert found["accuracy"] == oracle.accuracy_score(truth, guess) <= 0.8
    assert found["balanced_accuracy"] == pytest.approx(oracle.balanced_accuracy_score(truth, guess))
    assert found["macro_f1"] == pytest.approx(oracle.f1_score(truth, guess, average="macro"))
    assert found["confusion"]["labels"] == ["iy", "aa", "uw", "m", "s"]
    assert (
        found["confusion"]["counts"]
        == oracle.confusion_matrix(truth, guess, labels=found["confusion"]["labels"]).tolist()
    )
