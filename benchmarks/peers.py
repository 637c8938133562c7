"""The same jobs in NumPy, scikit-learn and pomegranate, as a careful user would write them.

    python benchmarks/peers.py train CORPUS mlp|svm|table [MODEL]
    python benchmarks/peers.py predict MODEL AUDIO

The first runs one cell of the Kocsor table, or all of them, on a corpus with train/ and test/
folders, and can save the SVM.
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft


def framed(wave, rate, window, preemphasis=0.97):
    size = round(window * rate)
    wave = np.pad(wave, (size // 2 + 1, size - size // 2))
    frames = sliding_window_view(wave[1:] - preemphasis * wave[:-1], size)[:: round(rate / 100)]
    return frames * np.hamming(size).astype(frames.dtype)


def lpcc(wave, rate, order=16):
    frames = framed(wave, rate, 0.03)
    size = fft.next_fast_len(2 * frames.shape[1] - 1, real=True)
    lags = fft.irfft(np.abs(fft.rfft(frames, size, workers=-1)) ** 2, size, workers=-1)[
        :, : order + 1
    ]
    predictor, residual = np.zeros((len(lags), 0)), lags[:, 0] * (1 + 1e-6) + 1e-8
    for m in range(1, order + 1):
        reflection = (lags[:, m] - np.sum(predictor * lags[:, m - 1 : 0 : -1], 1)) / residual
        predictor = np.c_[predictor - reflection[:, None] * predictor[:, ::-1], reflection]
        residual = residual * (1 - reflection**2)
    cepstra = [np.log(residual)]
    for m in range(1, order + 1):
        cepstra.append(
            predictor[:, m - 1]
            + sum(k / m * cepstra[k] * predictor[:, m - k - 1] for k in range(1, m))
        )
    return np.stack(cepstra, 1)


def frame_span(frames, segment):
    first = min(int(np.ceil(100 * segment[0] - 1e-6)), len(frames) - 1)
    return first, int(np.clip(np.ceil(100 * segment[1] - 1e-6), first + 1, len(frames)))


def pooled(frames, segments, kind="segmental"):
    if kind == "mean":
        spans = np.array([frame_span(frames, segment) for segment in segments])
        sums = np.add.reduceat(np.pad(frames, [(0, 1), (0, 0)]), spans.ravel())[::2]
        return sums / np.diff(spans)
    padded, wave = (
        np.pad(frames, [(13, 13), (0, 0)], "edge"),
        np.exp(2j * np.pi * np.arange(25) / 25),
    )
    vectors = []
    for segment in segments:
        a, b = frame_span(frames, segment)
        thirds = frames[a:b].repeat(3, 0).reshape(3, b - a, -1).mean(1)
        parts = [*thirds, thirds[1] - thirds[0], thirds[2] - thirds[1]]
        parts += [padded[t + 13 : t + 15].mean(0) - padded[t + 11 : t + 13].mean(0) for t in (a, b)]
        parts += [abs(wave @ padded[(a + b) // 2 + 1 :][:25]) / 25, frames[a:b].var(0)]
        parts.append([np.log(segment[1] - segment[0])])
        for n in (3, 8) if kind == "context" else ():
            parts += [padded[a + 13 - n : a + 13].mean(0), padded[b + 13 : b + 13 + n].mean(0)]
        vectors.append(np.concatenate(parts))
    return np.array(vectors, np.float32)


class PerClass:
    """Bayes' rule over one density for each class."""

    def __init__(self, fit, score, x, y):
        own = (
            [x[i] for i in np.flatnonzero(y == c)] if isinstance(x, list) else x[y == c]
            for c in range(y.max() + 1)
        )
        self.models, self.score, self.priors = (
            [fit(rows) for rows in own],
            score,
            np.log(np.bincount(y)),
        )

    def predict(self, x):
        scores = np.array([self.score(model, x) for model in self.models]).T
        return (np.nan_to_num(scores, nan=-1e30) + self.priors).argmax(1)


def gmm(x, y, covariance="diag"):
    """One EM from the best of 15 k-means runs, which is far quicker than `n_init=15`."""
    from sklearn.cluster import KMeans
    from sklearn.mixture import GaussianMixture

    def fit(rows):
        centres = KMeans(2, n_init=15, random_state=0).fit(rows).cluster_centers_
        start = {"means_init": centres, "init_params": "random_from_data"}
        if covariance == "diag":
            start["precisions_init"] = np.tile(1 / (rows.var(0) + 1e-3), (2, 1))
        return GaussianMixture(
            2, covariance_type=covariance, reg_covar=1e-2, random_state=0, **start
        ).fit(rows)

    return PerClass(fit, lambda model, rows: model.score_samples(rows), x.astype(np.float64), y)


def _hmm_start(sequences):
    from sklearn.cluster import KMeans

    states = [
        np.concatenate([s.repeat(3, 0)[i * len(s) : (i + 1) * len(s) : 3] for s in sequences])
        for i in range(3)
    ]
    means = np.array([KMeans(4, n_init=1, random_state=0).fit(s).cluster_centers_ for s in states])
    variances = np.array([[s.var(0) + 1e-2] * 4 for s in states])
    return means, variances, np.array([[0.6, 0.4, 0], [0, 0.6, 0.4], [0, 0, 1]])


def pomegranate(sequences, y):
    import torch
    from pomegranate.distributions import Normal
    from pomegranate.gmm import GeneralMixtureModel
    from pomegranate.hmm import DenseHMM

    class Floored(Normal):
        def from_summaries(self):
            # Without this, a component that is left with one frame ends the fit with an error.
            self._w_sum += 0.01
            self._xxw_sum += 0.01
            super().from_summaries()

    def by_length(given):
        lengths = np.array([len(s) for s in given])
        groups = [np.flatnonzero(lengths == n) for n in np.unique(lengths)]
        return groups, [
            torch.from_numpy(np.array([given[i] for i in group], np.float32)) for group in groups
        ]

    def fit(own):
        means, variances, edges = (a.astype(np.float32) for a in _hmm_start(own))
        states = [
            GeneralMixtureModel(
                [Floored(m, v, "diag", check_data=False) for m, v in zip(ms, vs, strict=True)],
                check_data=False,
            )
            for ms, vs in zip(means, variances, strict=True)
        ]
        model = DenseHMM(states, 0.9 * edges, [1.0, 0, 0], [0.1] * 3, max_iter=10, check_data=False)
        return model.fit(by_length(own)[1])

    batches = {}

    def score(model, given):
        groups, tensors = batches.get(id(given)) or batches.setdefault(id(given), by_length(given))
        return torch.cat([model.log_probability(t) for t in tensors]).numpy()[
            np.concatenate(groups).argsort()
        ]

    return PerClass(fit, score, sequences, y)


def mlp(x, y, hidden=150, epochs=None):
    """So many epochs in batches like ours or, by default, the paper's rule for stopping."""
    from sklearn.neural_network import MLPClassifier

    plan = {"early_stopping": True, "n_iter_no_change": 20, "max_iter": 25}
    if epochs:
        batch = min(512, -(-len(x) // 16))
        plan = {"max_iter": epochs, "batch_size": batch, "learning_rate_init": 0.005}
    return MLPClassifier(hidden, random_state=0, **plan).fit(x, y)


def svm(x, y, **settings):
    from sklearnex.svm import SVC

    return SVC(gamma=1 / x.shape[1], **settings).fit(x, y)


def analysed(audio):
    from praatio.textgrid import openTextgrid

    segments = openTextgrid(str(audio.with_suffix(".TextGrid")), False).getTier("phones").entries
    return lpcc(*soundfile.read(audio, dtype="float32")), segments


def predict(model, audio):
    scaler, machine = pickle.loads(Path(model).read_bytes())
    print(machine.predict(scaler.transform(pooled(*analysed(Path(audio))))))


def train(corpus, job, model=None):
    from sklearn.decomposition import PCA, FastICA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.preprocessing import StandardScaler

    warnings.simplefilter("ignore")
    recordings, labels, training = [], [], []
    for path in sorted(Path(corpus).rglob("*.TextGrid")):
        audio = next(p for p in path.parent.glob(f"{path.stem}.*") if p != path)
        recordings.append(analysed(audio))
        segments = recordings[-1][1]
        labels += [segment.label for segment in segments]
        training += ["train" in path.relative_to(corpus).parts] * len(segments)
    y, training = np.unique(labels, return_inverse=True)[1], np.array(training)
    x = np.concatenate([pooled(*recording) for recording in recordings])
    x = (scaler := StandardScaler().fit(x[training])).transform(x)

    def show(name, model, test):
        print(name, np.mean(model.predict(test) == y[~training]), flush=True)

    if job == "svm":
        show("svm none", machine := svm(x[training], y[training], C=10.0), x[~training])
        if model:
            Path(model).write_bytes(pickle.dumps((scaler, machine)))
        return
    views = {"lda": LinearDiscriminantAnalysis().fit(x[training], y[training]).transform(x)}
    if job != "mlp":
        pca = PCA(0.95).fit(x[training])
        ica = FastICA(pca.n_components_, random_state=0).fit(x[training])
        views |= {"none": x, "pca": pca.transform(x), "ica": ica.transform(x)}
    for name, z in views.items():
        show(
            f"mlp {name}", mlp(z[training], y[training], 50 if name == "lda" else 150), z[~training]
        )
        if job != "mlp":
            show(f"gmm {name}", gmm(z[training], y[training]), z[~training])
            show(
                f"svm {name}", svm(z[training], y[training], kernel="poly", coef0=1.0), z[~training]
            )
    if job == "table":
        from scipy.signal import savgol_filter

        sequences = []
        for frames, segments in recordings:
            both = np.c_[frames, savgol_filter(frames, 5, 1, 1, axis=0)]
            sequences += [both[slice(*frame_span(both, segment))] for segment in segments]
        seen, unseen = (
            [sequences[i] for i in np.flatnonzero(side)] for side in (training, ~training)
        )
        show("hmm none", pomegranate(seen, y[training]), unseen)


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
