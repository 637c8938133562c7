import re
from pathlib import Path

import pytest

from tests.experiment.test_sweeps import results, written
from tests.recordings import write_corpus

GAMMA = "model.gamma=tag(log,interval(0.001,10))"


@pytest.fixture
def search(command):
    write_corpus(Path("c"), [*(f"train/s{i}" for i in range(4)), "test/t"])
    fixed = "train", "-m", "search=optuna", "model=svm", "data.root=c", "search.startup=3"

    def run(*settings, folder="sweep"):
        return re.findall("Trial.*", command(*fixed, *settings, f"hydra.sweep.dir={folder}"))

    return run


def test_a_search_resumes_and_ends_in_the_usual_report(search):
    first = search(GAMMA, "transform=none,pca", "search.trials=3")
    before = written("sweep")
    whole = search(GAMMA, "transform=none,pca", "search.trials=6")
    assert whole[:3] == first and before.items() < written("sweep").items()
    rows = results("sweep", "validation_accuracy", "best", "model.gamma")
    assert len(rows) == 6 and all(0.001 <= float(row[2]) <= 10 for row in rows)
    assert rows[0][0] < rows[-1][0] == "1.0" and rows[-1][1] == "True"
    assert Path("sweep/report.html").exists() and not Path("sweep/earlier").exists()


def test_the_test_speakers_have_no_say(search):
    first = search(GAMMA, "search.trials=5")
    write_corpus(Path("c"), ["test/t"], rename=lambda label: "aa", first_seed=50)
    assert search(GAMMA, "search.trials=5", folder="other") == first
    assert results("other", "accuracy") != results("sweep", "accuracy")


def test_whole_numbers_stay_whole_and_a_trial_runs_every_seed(search):
    space = "features.coefficients=int(interval(5,12))", "features.bands=range(20,40,4)"
    search(*space, "seed=1,2", "search.trials=4")
    for count, bands, seeds in results("sweep", "features.coefficients", "features.bands", "seeds"):
        assert 5 <= int(count) <= 12 and int(bands) in range(20, 40, 4) and seeds == "2"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("search=optuna", "needs a setting to search"),
        (GAMMA, "Add search=optuna"),
        (f"search=optuna {GAMMA} data.validation=0", "needs validation speakers"),
        ("search=optuna data.validation=0.1,0.2", "cannot be searched"),
        (f"search=optuna {GAMMA} search.trial=3", "Did you mean trials"),
        ("search=optuna model.C=tag(log,interval(0,1))", "lie above 0"),
    ],
)
def test_a_mistake_is_named(refusal, tiny, settings, message):
    assert message in refusal("train", "-m", "model=svm", f"data.root={tiny}", *settings.split())
