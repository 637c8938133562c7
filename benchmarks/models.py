"""Fitting and predicting. A fit is one call of `phonetorch.fit`, Lightning's overhead included."""

from functools import partial

import numpy as np
import torch

import phonetorch
from benchmarks import peers
from benchmarks.harness import Bench
from phonetorch.features import LPCC
from phonetorch.models import GMM, HMM, MLP, SVM
from phonetorch.transforms import Standardize

SIZES = "small", "large", "vowels", "5 classes", "100 classes"
CUBIC = {"kernel": "poly", "C": 1.0, "coef0": 1.0}


def run(bench: Bench) -> None:
    def case(task, inputs, ours, fitters, **view):
        for given in inputs:
            if bench.wants(f"{task} fit predict", given):
                _fit_and_predict(bench, task, given, ours, fitters, bench.vectors(given, **view))

    rbf = {"scikit-learn-intelex": partial(peers.svm, C=10.0)}
    case("SVM", (*SIZES, "2 classes"), partial(SVM, gamma="auto"), rbf, front_end="mfcc")
    cached = {"scikit-learn-intelex": partial(peers.svm, C=10.0, cache_size=1000)}
    tight = partial(SVM, gamma="auto", memory=1.0)
    case("SVM in 1 GB", ["2 classes"], tight, cached, front_end="mfcc")
    case("SVM on LDA", ["small"], partial(SVM, gamma="auto"), rbf, front_end="mfcc", lda=True)
    cubic = {"scikit-learn-intelex": partial(peers.svm, **CUBIC)}
    case("cubic SVM", ["small"], partial(SVM, gamma="auto", **CUBIC), cubic, front_end="mfcc")
    mixtures = {
        "GaussianMixture(n_init=15)": peers.gmm,
        "KMeans(n_init=15), one EM": partial(peers.gmm, lean=True),
    }
    case("GMM", SIZES, partial(GMM, covariance="diag"), mixtures)
    case("GMM on LDA", SIZES[:2], partial(GMM, covariance="diag"), mixtures, lda=True)
    full = {"KMeans(n_init=15), one EM": partial(peers.gmm, lean=True, covariance="full")}
    case("full GMM on LDA", SIZES[:2], GMM, full, lda=True)
    # The same network, with as few epochs as reach scikit-learn's final accuracy.
    network = partial(
        MLP,
        hidden=150,
        activation="relu",
        dropout=0.0,
        input_dropout=0.0,
        weight_decay=0.1,
        learning_rate=0.02,
        epochs=3,
    )
    case("MLP", SIZES, network, {"scikit-learn": peers.mlp})
    for given in "small", "large":
        if bench.wants("HMM fit and predict", given):
            _hmm(bench, given)


def _accuracy(guess, truth) -> float:
    return float(
        np.mean(np.asarray(guess.cpu() if isinstance(guess, torch.Tensor) else guess) == truth)
    )


def _fit_and_predict(bench: Bench, task, given, ours, fitters, data) -> None:
    x, y, test, truth = data
    rows, labels, unseen = map(bench.tensor, data[:3])
    fits = {name: partial(fit, x, y) for name, fit in fitters.items()}
    model, peer = bench.compare(
        f"{task} fit", given, lambda: phonetorch.fit(ours(), rows, labels), fits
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
        return phonetorch.fit(HMM(components=4, covariance="diag"), sides[0], y[train]).predict(
            sides[1]
        )

    others = {
        peer.__name__: lambda peer=peer: peer(seen, y[train]).predict(unseen)
        for peer in (peers.pomegranate, peers.hmmlearn)
    }
    bench.compare("HMM fit and predict", given, ours, others, partial(_accuracy, truth=y[~train]))
