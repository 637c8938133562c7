import itertools
from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from hmmlearn.hmm import GMMHMM
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

from phonetorch import fit
from phonetorch.models import GMM, HMM
from phonetorch.models.fitting import Examples
from phonetorch.models.gaussian import trellis
from phonetorch.models.gaussian.likelihood import Likelihood
from phonetorch.ops.frames import Frames
from phonetorch.training.context import FitContext
from phonetorch.training.loop import run_loop
from phonetorch.training.statistics import StatisticsModule

# No floor and no shrinkage, which the oracles lack.
PLAIN = {"variance_floor": 1e-12, "shrinkage": 0.0, "iterations": 1}


def rows(count=601, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, count)
    centres = 2 * rng.normal(size=(3, 2, 4))[y, rng.integers(0, 2, count)]
    return torch.tensor(
        centres + rng.normal(size=(count, 4)) @ rng.normal(size=(4, 4)) / 2
    ).float(), torch.tensor(y)


def sequences(count=151, seed=0, shortest=3):
    rng = np.random.default_rng(seed)
    y, paths = rng.integers(0, 2, count), rng.normal(size=(2, 3, 2)) * 2
    states = [np.sort(np.r_[0:3, rng.integers(0, 3, 6)][: rng.integers(shortest, 10)]) for _ in y]
    return Frames.of_sequences(
        [paths[c, s] + rng.normal(size=(len(s), 2)) for c, s in zip(y, states, strict=True)]
    ), torch.tensor(y)


def iterate(model, x, y):
    """One more EM iteration. Returns each class's objective before it."""
    module = StatisticsModule(model, Examples(x, y))
    run_loop(module, FitContext())
    return module.memory["objective"].cpu().numpy()


def parameters(model, c):
    mixtures = model.mixtures
    return [
        deepcopy(t[c]).cpu().numpy()
        for t in (mixtures.weights, mixtures.means, mixtures.covariances)
    ]


@pytest.mark.parametrize("covariance", ["diag", "full"])
@pytest.mark.filterwarnings("ignore:Best performing")
def test_gmm_likelihoods_and_updates_match_scikit_learn(device, covariance):
    x, y = (t.to(device) for t in rows())
    gmm = fit(GMM(covariance=covariance, **PLAIN), x, y)
    starts = [parameters(gmm, c) for c in range(3)]
    for _ in range(3):
        iterate(gmm, x, y)
    for c, (weights, means, covariances) in enumerate(starts):
        precisions = 1 / covariances[0] if covariance == "diag" else np.linalg.inv(covariances[0])
        start = {"weights_init": weights[0], "means_init": means[0], "precisions_init": precisions}
        oracle = GaussianMixture(
            2, covariance_type=covariance, reg_covar=0, max_iter=3, tol=0, **start
        )
        oracle.fit(x[y == c].double().cpu())
        for found, expected in zip(
            parameters(gmm, c), (oracle.weights_, oracle.means_, oracle.covariances_), strict=True
        ):
            np.testing.assert_allclose(found[0], expected, atol=1e-7)
        np.testing.assert_allclose(
            gmm.log_likelihood(x)[:, c].cpu(), oracle.score_samples(x.double().cpu()), rtol=1e-4
        )


@pytest.mark.parametrize("covariance", ["diag", "full"])
@pytest.mark.filterwarnings("ignore:Number of distinct")
def test_hmm_likelihoods_and_updates_match_hmmlearn(device, covariance):
    x, y = sequences()
    hmm = fit(
        HMM(components=2, covariance=covariance, algorithm="baum_welch", **PLAIN),
        x,
        y,
        device=device,
    )
    weights, means, covariances = parameters(hmm, 0)
    leave = hmm.leave[:, 0].cpu().numpy()
    # hmmlearn lets a path end anywhere. A fourth state that alone can emit a far-off last frame
    # makes it end as ours do.
    oracle = GMMHMM(4, 2, covariance_type=covariance, init_params="", params="tmw", n_iter=1)
    unit = np.ones(2) if covariance == "diag" else np.eye(2)
    oracle.startprob_, oracle.transmat_ = (
        np.eye(4)[0],
        np.diag([*(1 - leave), 1]) + np.diag(leave, 1),
    )
    oracle.weights_, oracle.means_ = (
        np.r_[weights, [[0.5, 0.5]]],
        np.r_[means, np.full((1, 2, 2), 1e3)],
    )
    oracle.covars_ = np.r_[covariances, [[unit, unit]]]
    own = [np.r_[x.values[a:b].double(), [[1e3, 1e3]]] for a, b in x[y == 0].spans]
    for algorithm, score in (
        ("viterbi", lambda s: oracle.decode(s)[0]),
        ("baum_welch", oracle.score),
    ):
        hmm.algorithm = algorithm
        expected = np.array([score(s) for s in own]) + np.log(2 * np.pi)
        np.testing.assert_allclose(
            hmm.log_likelihood(x[y == 0].to(device))[:, 0].cpu(), expected, rtol=1e-5
        )

    iterate(hmm, x.to(device), y.to(device))
    oracle.params = "tmwc"
    oracle.fit(np.concatenate(own), [len(s) for s in own])
    found = parameters(hmm, 0)
    np.testing.assert_allclose(found[0], oracle.weights_[:3], atol=1e-7)
    np.testing.assert_allclose(found[1], oracle.means_[:3], atol=1e-7)
    np.testing.assert_allclose(hmm.leave[:, 0].cpu(), np.diag(oracle.transmat_, 1), atol=1e-7)
    # hmmlearn takes the scatter around the old means, and we take it around the new.
    moved = found[1] - means
    about_old = found[2] + (
        moved**2 if covariance == "diag" else moved[..., None] * moved[..., None, :]
    )
    np.testing.assert_allclose(about_old, oracle.covars_[:3], atol=1e-6)


@pytest.mark.parametrize("states", [1, 2, 4])
@pytest.mark.parametrize("best_path", [False, True])
@pytest.mark.parametrize("loop", ["trellis_cpu", "trellis_cuda"])
def test_the_trellis_matches_brute_force(states, best_path, loop, device, monkeypatch, interpreted):
    if loop == "trellis_cuda" and device.type == "cpu" and torch.cuda.is_available():
        pytest.skip("Triton interprets only where there is no GPU")
    run = pytest.importorskip(f"phonetorch.models.gaussian.{loop}").run
    monkeypatch.setattr(trellis, "inner_loop", lambda device: run)
    rng = np.random.default_rng(states)
    lengths, classes = rng.integers(states, 9, 40), rng.integers(0, 2, 40)
    emissions, leaves = rng.normal(size=(states, lengths.sum())), rng.uniform(0.1, 0.9, (states, 2))
    tensor = partial(torch.tensor, device=device)
    chains = trellis.Chains(*map(tensor, (lengths.cumsum() - lengths, lengths, classes)))
    occupancy = tensor(0 * emissions)
    scores = trellis.likelihoods(tensor(emissions), chains, tensor(leaves), best_path, occupancy)
    assert scores.equal(trellis.likelihoods(tensor(emissions), chains, tensor(leaves), best_path))
    pieces = (np.split(x, lengths.cumsum()[:-1], 1) for x in (emissions, occupancy.cpu().numpy()))
    for score, own, found, leave in zip(
        scores.tolist(), *pieces, leaves.T[classes, :, None], strict=True
    ):
        time = np.arange(own.shape[1])
        paths = np.array(
            [
                np.searchsorted(cuts, time, "right")
                for cuts in itertools.combinations(time[1:], states - 1)
            ]
        )
        totals = (own[paths, time] + np.log(1 - leave[paths, 0])).sum(1) + np.log(
            leave / (1 - leave)
        ).sum()
        shares = 1.0 * (totals == totals.max()) if best_path else np.exp(totals - logsumexp(totals))
        assert score == pytest.approx(totals.max() if best_path else logsumexp(totals))
        np.testing.assert_allclose(
            found, np.tensordot(shares, np.eye(states)[paths], 1).T, atol=1e-12
        )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shrinkage", [0.0, 5.0])
@pytest.mark.parametrize("covariance", ["diag", "full"])
@pytest.mark.parametrize("algorithm", [None, "viterbi", "baum_welch"])
def test_the_objective_never_falls(algorithm, covariance, shrinkage, seed, monkeypatch):
    # Restarting an emptied component is no EM step.
    monkeypatch.setattr("phonetorch.models.gaussian.mixtures.EMPTY", 0)
    settings = {
        "covariance": covariance,
        "shrinkage": shrinkage,
        "iterations": 1,
        "variance_floor": 0.1,
        "components": 2,
    }
    model = HMM(algorithm=algorithm, **settings) if algorithm else GMM(**settings)
    x, y = sequences(seed=seed, shortest=1) if algorithm else rows(seed=seed)
    fit(model, x, y, seed=seed)
    objectives = np.array([iterate(model, x, y) for _ in range(7)])
    assert np.diff(objectives, axis=0).min() > -1e-8 and objectives[-1].sum() > objectives[0].sum()


def test_blocking_frames_by_state_gives_the_fit_that_all_states_sums_do(monkeypatch):
    x, y = sequences(601)
    by_state = fit(HMM(), x, y).state_dict()
    monkeypatch.setattr(HMM, "add_statistics", Likelihood.add_statistics)
    torch.testing.assert_close(fit(HMM(), x, y).state_dict(), by_state, rtol=1e-9, atol=1e-9)


def test_an_emptied_component_is_put_back_to_work():
    x, y = rows()
    gmm = fit(GMM(covariance="diag", iterations=1), x, y)
    gmm.mixtures.means[0, 0, 1] = 1e4
    gmm.iterations = 20
    iterate(gmm, x, y)
    assert gmm.mixtures.weights.min() > 0.1 and gmm.mixtures.means.abs().max() < 20


@pytest.mark.parametrize(("kind", "data"), [(GMM, rows), (HMM, sequences)])
def test_two_processes_fit_what_one_does(kind, data):
    one, two = (fit(kind(), *data(), devices=devices, device="cpu") for devices in (1, 2))
    torch.testing.assert_close(two.state_dict(), one.state_dict(), atol=1e-9, rtol=1e-9)


def test_an_hmm_scores_no_segment_and_a_very_long_one():
    x, y = sequences()
    hmm = fit(HMM(), x, y, device="cpu")
    assert hmm.scores(x[:0]).shape == (0, 2)
    assert hmm.scores(Frames.of_sequences([x.values.repeat(100, 1)])).isfinite().all()


@pytest.mark.parametrize(("kind", "data"), [(GMM, rows), (HMM, sequences)])
def test_leaving_out_converged_classes_changes_no_result(kind, data, device, monkeypatch):
    whole, taken, chunks = fit(kind(), *data(), device=device), [], kind.chunks
    monkeypatch.setattr(Likelihood, "chunk_rows", 50)
    monkeypatch.setattr(kind, "chunks", lambda *a: taken.append(len(a[3])) or chunks(*a))
    parted = fit(kind(), *data(), device=device)
    assert taken[-1] < taken[0]
    torch.testing.assert_close(parted.state_dict(), whole.state_dict(), atol=1e-9, rtol=1e-9)
