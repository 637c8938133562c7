"""Fitting a transform and applying it to the test rows."""

from sklearn.decomposition import PCA, FastICA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import phonetorch
from benchmarks.harness import Bench
from phonetorch.core import registry

# ICA's rounds would otherwise depend on its random start, by a factor of three.
ROUNDS, LANDMARKS = 100, 2000
SETTINGS = {
    "ica": {"iterations": ROUNDS, "tolerance": 1e-30},
    **{name: {"landmarks": LANDMARKS} for name in ("kpca", "klda")},
}


def run(bench: Bench) -> None:
    for name in "none", "lda", "pca", "ica", "kpca", "klda":
        for given in "vowels", "small", "5 classes":
            if bench.wants(f"transform={name}", given):
                _transform(bench, name, given)


def _transform(bench: Bench, name: str, given: str) -> None:
    x, y, test, _ = bench.vectors(given)
    tensors = [bench.tensor(array) for array in (x, y, test)]

    settings = {"name": name} | SETTINGS.get(name, {})

    def ours():
        return phonetorch.fit(registry.build("transform", settings), *tensors[:2])(tensors[2])

    width, landmarks = ours().shape[1], Nystroem(gamma=0.5 / x.shape[1], n_components=LANDMARKS)
    steps = {
        "none": [],
        "lda": [LinearDiscriminantAnalysis(solver="eigen", shrinkage=1e-6)],
        "pca": [PCA(0.95)],
        "ica": [FastICA(width, max_iter=ROUNDS, tol=0.0, random_state=0)],
        "kpca": [landmarks, PCA(width)],
        "klda": [landmarks, LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.1)],
    }[name]
    peer = make_pipeline(StandardScaler(), *steps)
    bench.compare(
        f"transform={name}", given, ours, {"scikit-learn": lambda: peer.fit(x, y).transform(test)}
    )
