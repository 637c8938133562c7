import csv
import json

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics as oracle

from phonetorch.evaluation.intervals import holm, paired_p, speaker_interval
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


def test_too_few_speakers_give_no_interval_and_no_test():
    assert speaker_interval(np.array([5, 6]), np.array([9, 9])) is None
    assert paired_p(np.arange(5), np.zeros(5)) is None


@pytest.mark.parametrize("speakers", [8, 40])
def test_the_paired_test_matches_scipy(speakers):
    a, b = np.random.default_rng(0).integers(0, 30, (2, speakers)) + np.array([[3], [0]])
    expected = stats.permutation_test((a - b,), np.sum, permutation_type="samples", rng=0).pvalue
    assert paired_p(a, b) == pytest.approx(expected, abs=1e-12 if speakers == 8 else 0.02)


def test_holms_correction_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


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
