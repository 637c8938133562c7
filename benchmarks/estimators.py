"""Our `SVC` beside that of scikit-learn, with default settings, on data that is not speech."""

import numpy as np
from sklearn import svm
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Bench
from phonetorch.estimators import SVC

TABLES = "letter", "chess", "abalone", "penbased", "optdigits", "texture"


def run(bench: Bench) -> None:
    for name in TABLES:
        present = (bench.corpora / f"tabular/{name}.csv").exists()
        if present and bench.wants("SVC fit predict", name):
            _compare(bench, name)


def _compare(bench: Bench, name: str) -> None:
    table = np.loadtxt(bench.corpora / f"tabular/{name}.csv", str, delimiter=",")
    x, y = StandardScaler().fit_transform(table[:, :-1].astype(float)), table[:, -1]
    test = np.arange(len(y)) % 5 == 0
    train = x[~test], y[~test]
    ours, theirs = bench.compare(
        "SVC fit",
        name,
        lambda: SVC(device=str(bench.device)).fit(*train),
        {"scikit-learn": lambda: svm.SVC().fit(*train)},
    )
    bench.compare(
        "SVC predict",
        name,
        lambda: ours.predict(x[test]),
        {"scikit-learn": lambda: theirs.predict(x[test])},
        lambda guess: np.mean(guess == y[test]),
    )
