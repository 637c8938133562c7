"""Our `SVC` beside that of scikit-learn, with default settings, on data that is not speech."""

import numpy as np
from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Bench
from phonetorch.estimators import SVC

TABLES = "letter", "chess", "abalone", "penbased", "optdigits", "texture"
ONE_THREAD = "the class that ours stands in for has one thread; the SVM's rows have intelex"


def run(bench: Bench) -> None:
    if bench.wants("SVC fit|SVC predict", "digits"):
        _compare(bench, "digits", *load_digits(return_X_y=True))
    for name in TABLES:
        path = bench.corpora / f"tabular/{name}.csv"
        if path.exists() and bench.wants("SVC fit|SVC predict", name):
            table = np.loadtxt(path, str, delimiter=",")
            _compare(bench, name, table[:, :-1].astype(float), table[:, -1])


def _compare(bench: Bench, name: str, rows: np.ndarray, y: np.ndarray) -> None:
    x = StandardScaler().fit_transform(rows)
    test = np.arange(len(y)) % 5 == 0
    train = x[~test], y[~test]
    ours, theirs = bench.compare(
        "SVC fit",
        name,
        lambda: SVC(device=str(bench.device)).fit(*train),
        {"scikit-learn": lambda: svm.SVC().fit(*train)},
        difference=ONE_THREAD,
    )
    bench.compare(
        "SVC predict",
        name,
        lambda: ours.predict(x[test]),
        {"scikit-learn": lambda: theirs.predict(x[test])},
        lambda guess: np.mean(guess == y[test]),
        ONE_THREAD,
    )
