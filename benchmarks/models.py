"""Fitting and predicting. A fit is one call of `phonetorch.fit`, Lightning's overhead included."""

from functools import partial

import numpy as np
import torch

import phonetorch
from benchmarks import peers
from benchmarks.harness import Bench
from phonetorch.features import LPCC
from phonetorch.models import GMM, HMM, MLP, SVM
from phonetorch.ops.device import spare_bytes
from phonetorch.transforms import Standardize

SIZES = "small", "large", "vowels", "5 classes", "100 classes"
CUBIC = {"kernel": "poly", "C": 1.0, "coef0": 1.0}
SAMPLED = "our k-means looks at 64 rows a component, and the peer's at all"
# Both sides take this many passes over the rows.
EPOCHS = 10


def run(bench: Bench) -> None:
    def case(task, inputs, ours, fitters, difference="", **view):
        for given in inputs:
            if bench.wants(f"{task} fit|{task} predict", given):
                data = bench.vectors(given, **view)
                _fit_and_predict(bench, task, given, ours, fitters, data, difference)

    # Both sides may keep as many kernel values.
    megabytes = spare_bytes(torch.device("cpu")) / 1e6
    rbf = {"scikit-learn-intelex": partial(peers.svm, C=10.0, cache_size=megabytes)}
    case("SVM", (*SIZES, "2 classes"), partial(SVM, gamma="auto"), rbf, front_end="mfcc")
    cached = {"scikit-learn-intelex": partial(peers.svm, C=10.0, cache_size=1000)}
    tight = partial(SVM, gamma="auto", memory=1.0)
    case("SVM in 1 GB", ["2 classes"], tight, cached, front_end="mfcc")
    case("SVM on LDA", ["small"], partial(SVM, gamma="auto"), rbf, front_end="mfcc", lda=True)
    cubic = {"scikit-learn-intelex": partial(peers.svm, **CUBIC, cache_size=megabytes)}
    case("cubic SVM", ["small"], partial(SVM, gamma="auto", **CUBIC), cubic, front_end="mfcc")
    mixtures = {"scikit-learn": peers.gmm}
    case("GMM", SIZES, partial(GMM, covariance="diag"), mixtures, SAMPLED)
    case("GMM on LDA", SIZES[:2], partial(GMM, covariance="diag"), mixtures, SAMPLED, lda=True)
    full = {"scikit-learn": partial(peers.gmm, covariance="full")}
    case("full GMM on LDA", SIZES[:2], GMM, full, SAMPLED, lda=True)
    plain = {"activation": "relu", "dropout": 0.0, "input_dropout": 0.0, "patience": None}
    network = partial(MLP, hidden=150, weight_decay=0.1, epochs=EPOCHS, **plain)
    same = {"scikit-learn": partial(peers.mlp, epochs=EPOCHS)}
    case("MLP", SIZES, network, same, "the same layers, batches and epochs; our rate falls")
    for given in "small", "large":
        if bench.wants("HMM fit and predict", given):
            _hmm(bench, given)


def _accuracy(guess, truth) -> float:
    return float(
        np.mean(np.asarray(guess.cpu() if isinstance(guess, torch.Tensor) else guess) == truth)
    )


def _fit_and_predict(bench: Bench, task, given, ours, fitters, data, difference) -> None:
    x, y, test, truth = data
    rows, labels, unseen = map(bench.tensor, data[:3])
    fits = {name: partial(fit, x, y) for name, fit in fitters.items()}
    model, peer = bench.compare(
        f"{task} fit", given, lambda: phonetorch.fit(ours(), rows, labels), fits, None, difference
    )
    predictions = {list(fitters)[-1]: lambda: peer.predict(test)}
    bench.compare(
        f"{task} predict",
        given,
        lambda: model.predict(unseen),
        predictions,
        partial(_accuracy, truth=truth),
    )


def _hmm(bench: Bench, given: str) -> None:
    speech, y, train = bench.speech(given)
    frames = speech.frames(LPCC(), deltas=1)
    frames = frames.with_values(phonetorch.fit(Standardize(), frames.values)(frames.values))
    values = frames.values.double().numpy()
    sides = [frames[torch.from_numpy(side)] for side in (train, ~train)]
    seen, unseen = ([values[a:b] for a, b in side.spans.tolist()] for side in sides)
    sides = [side.to(bench.device) for side in sides]

    def ours():
        model = HMM(
            components=4,
            covariance="diag",
            algorithm="baum_welch",
            iterations=EPOCHS,
            tolerance=0.0,
        )
        return phonetorch.fit(model, sides[0], y[train]).predict(sides[1])

    bench.compare(
        "HMM fit and predict",
        given,
        ours,
        {"pomegranate": lambda: peers.pomegranate(seen, y[train]).predict(unseen)},
        partial(_accuracy, truth=y[~train]),
        f"ten rounds of Baum-Welch, or fewer if the peer converges; {SAMPLED}",
    )
