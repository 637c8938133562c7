import _thread
import itertools
import signal
import threading
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from phonetorch import InputError, fit, read_corpus
from phonetorch.classifiers import SegmentView
from phonetorch.features import MFCC
from phonetorch.models import SVM
from phonetorch.models.svm import smo_cpu, solver
from phonetorch.models.svm.rows import KernelRows
from phonetorch.ops.kernels import in_own_span
from phonetorch.pooling import Segmental
from phonetorch.transforms import Standardize

KERNELS = [
    {"kernel": "rbf", "C": 10.0},
    {"kernel": "poly", "C": 1.0},
    {"kernel": "linear", "C": 0.1},
]


@pytest.fixture(params=["numba, whole blocks", "numba", "triton"])
def loop(request, monkeypatch):
    """The device to fit on, and the number of rows that this inner loop solves quickly."""
    if "whole" not in request.param:
        monkeypatch.setattr(solver, "MOST_WHOLE_VALUES", 0)
    if "numba" in request.param:
        return "cpu", 600
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        return "cuda", 600
    from phonetorch.models.svm import smo_cuda

    request.getfixturevalue("interpreted")
    monkeypatch.setattr(solver, "inner_loop", lambda device: smo_cuda.run)
    monkeypatch.setattr("phonetorch.models.svm.rows.LEAST_ROWS", 4)
    return "cpu", 27


def blobs(rows, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(classes), rng.integers(0, classes, rows + 2000 - classes)]
    x = (rng.normal(size=(classes, 5))[y] + rng.normal(size=(len(y), 5))).astype(np.float32)
    return x[:rows], y[:rows], x[rows:]


def libsvm_objectives(oracle, x):
    """The dual objective of each pair, in LIBSVM's order."""
    settings = {"gamma": oracle._gamma, "degree": oracle.degree, "coef0": oracle.coef0}
    owner = np.repeat(np.arange(len(oracle.n_support_)), oracle.n_support_)
    for a, b in itertools.combinations(range(len(oracle.n_support_)), 2):
        beta = np.r_[oracle.dual_coef_[b - 1, owner == a], oracle.dual_coef_[a, owner == b]]
        rows = x[oracle.support_[(owner == a) | (owner == b)]].astype(float)
        gram = pairwise_kernels(rows, metric=oracle.kernel, filter_params=True, **settings)
        yield np.abs(beta).sum() - beta @ gram @ beta / 2


def assert_matches_libsvm(x, y, test, device, memory=None, **settings):
    oracle = SVC(coef0=1.0, **settings).fit(x, y)
    svm = fit(SVM(memory=memory, **settings), x, y, device=device)
    np.testing.assert_allclose(svm.objectives.cpu(), list(libsvm_objectives(oracle, x)), rtol=1e-4)
    assert (svm.predict(test) == oracle.predict(test)).mean() >= 0.999


@pytest.mark.parametrize("settings", KERNELS)
@pytest.mark.parametrize("more", [{}, {"class_weight": {0: 3.0, 2: 0.5}}, {"memory": 1e-9}])
def test_the_optimum_is_libsvms(loop, settings, more):
    assert_matches_libsvm(*blobs(loop[1]), loop[0], **settings, **more)


@pytest.mark.parametrize(("classes", "whole"), [(2, 0), (20, 0), (20, 6000), (20, 10**6)])
def test_two_classes_and_many_match_libsvm_on_several_threads(
    device, classes, whole, request, monkeypatch
):
    monkeypatch.setattr(solver, "MOST_WHOLE_VALUES", whole)
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    assert_matches_libsvm(*blobs(1500, classes, seed=classes), device, C=1.0)


@pytest.fixture(scope="module")
def real_vectors(corpora):
    corpus = read_corpus(corpora / "librispeech" / "test", keep="aa ah ih iy n m s z".split())
    x = SegmentView.of(corpus.utterances).vectors(MFCC(), 0, Segmental())
    x = fit(Standardize(), x)(x).numpy()
    return x[:1200], np.unique(corpus.labels, return_inverse=True)[1][:1200], x[1200:]


@pytest.mark.parametrize("settings", KERNELS)
@pytest.mark.parametrize("more", [{}, {"class_weight": {0: 3.0, 2: 0.5}}, {"memory": 1e-9}])
def test_the_optimum_on_real_vectors_is_libsvms(real_vectors, device, settings, more):
    assert_matches_libsvm(*real_vectors, device, **settings, **more)


def test_duplicates_with_both_labels_and_a_class_of_one_converge(loop):
    x, y, test = blobs(loop[1] // 2, classes=2)
    x, y = np.r_[x, x, x[:1]], np.r_[y, y[::-1], 2]
    x[:, 0] = 1
    svm = fit(SVM(C=1.0), x, y, device=loop[0])
    np.testing.assert_allclose(
        svm.objectives.cpu(), list(libsvm_objectives(SVC().fit(x, y), x)), rtol=1e-4
    )
    assert svm.converged.all() and svm(test).isfinite().all()


def test_a_pair_that_does_not_converge_is_named(loop):
    x, y, _ = blobs(loop[1], classes=2)
    with pytest.warns(UserWarning, match="did not converge for a/b"):
        svm = fit(SVM(max_iterations=3), x, np.array(["a", "b"])[y], device=loop[0])
    assert not svm.converged.any()


def test_a_badly_scaled_polynomial_ends():
    x, y, test = blobs(200, classes=2)
    with pytest.warns(UserWarning, match="did not converge"):
        svm = fit(SVM(kernel="poly", gamma=1.0), 100 * x[:, :2] + 1000, y)
    assert svm(100 * test[:, :2]).isfinite().all()
    with pytest.raises(InputError, match="overflows"):
        fit(SVM(kernel="poly", gamma=1.0, degree=9), 1e4 * x, y)


def test_a_pair_that_was_cut_short_goes_on_to_the_same_optimum(monkeypatch):
    monkeypatch.setattr(smo_cpu, "WORK_A_CALL", 50_000)
    assert_matches_libsvm(*blobs(600), "cpu", C=10.0)


@pytest.mark.parametrize("settings", KERNELS)
def test_a_few_members_at_a_time_reach_the_same_optimum(monkeypatch, settings):
    monkeypatch.setattr(solver, "MOST_WHOLE_VALUES", 0)
    monkeypatch.setattr(smo_cpu, "MOST_COMPACT_VALUES", 0)
    assert_matches_libsvm(*blobs(600), "cpu", **settings)


@pytest.mark.parametrize("whole", [0, 1 << 22])
@pytest.mark.parametrize("seed", range(4))
def test_classes_at_the_edges_of_the_padding_match_libsvm(device, monkeypatch, whole, seed):
    monkeypatch.setattr(solver, "MOST_WHOLE_VALUES", whole)
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(range(8), rng.permutation([1, 2, 15, 16, 17, 128, 129, 144])))
    x = (rng.normal(size=(8, 30))[y] + rng.normal(size=(len(y), 30))).astype(np.float32)
    assert_matches_libsvm(x, y, x + 0.5, device, C=10.0)


def test_a_tight_budget_costs_few_kernel_rows(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 2
    x = rng.normal(size=(3000, 100)) / np.arange(1, 101) ** 0.3 + 0.1 * y[:, None]
    asked, fetch = [], KernelRows.fetch
    monkeypatch.setattr(KernelRows, "fetch", lambda *a: fetch(*a) and not asked.append(len(a[1])))
    svm = fit(SVM(memory=0.003), x, y)
    # A member has a row against each class. Taking only the worst violators needs over 100 each.
    assert svm.converged.all() and sum(asked) / 2 < 30 * len(svm.support)


@pytest.mark.filterwarnings("ignore:The SVM did not converge")
def test_badly_conditioned_pairs_are_not_stalled_by_overshooting():
    y = np.repeat([0, 1, 2], [2, 130, 700])
    problems = np.random.default_rng(0).normal(size=(60, len(y), 1)) + 2 * y[:, None]
    # A few are this slow by any method. With overshooting throughout, more are.
    assert sum(not fit(SVM(kernel="poly", C=1.0), x, y).converged.all() for x in problems) <= 4


@pytest.mark.parametrize("settings", KERNELS)
def test_rows_that_differ_only_by_rounding_converge(device, settings):
    rng = np.random.default_rng(0)
    x, y = np.repeat(rng.normal(size=(60, 40)), 5, 0), rng.integers(0, 2, 300)
    settings = settings | {"C": 1.0}
    svm = fit(SVM(**settings), x + 1e-6 * rng.normal(size=x.shape), y, device=device)
    # LIBSVM can cycle on such rows, so it gets exact copies.
    oracle = SVC(coef0=1.0, max_iter=10**6, **settings).fit(x, y)
    assert svm.converged.all()
    np.testing.assert_allclose(svm.objectives.cpu(), list(libsvm_objectives(oracle, x)), rtol=1e-4)


@pytest.mark.parametrize("settings", KERNELS)
def test_margins_over_many_blocks_match_float64(device, settings):
    x, y, test = blobs(5000, classes=4)
    svm = fit(SVM(**settings), x / 3 + np.sin(50 * x), y, device=device)
    assert len(svm.support) > 2048
    support, centred = svm.support.cpu().double(), test - svm.centre.cpu().double().numpy()
    named = {"gamma": float(svm.fitted_gamma), "degree": 3, "coef0": 1.0}
    gram = pairwise_kernels(support, centred, metric=svm.kernel, filter_params=True, **named)
    owner = np.repeat(np.eye(4), svm.counts.tolist(), 0)
    sums = np.einsum("sa,sb,sr->abr", owner, svm.alphas.cpu(), gram, optimize=True)
    expected = sums - sums.swapaxes(0, 1) + svm.bias.cpu().numpy()[..., None]
    margins = svm.margins(torch.from_numpy(test).to(device).requires_grad_())
    np.testing.assert_allclose(margins.cpu(), expected, atol=5e-7 * np.abs(sums).max())


def test_probabilities_follow_the_vote_and_each_vector_is_stored_once(device):
    x, y, test = blobs(600, classes=12)
    svm = fit(SVM(), x[:400], y[:400], validation=(x[400:], y[400:]), device=device)
    votes = (svm.margins(torch.from_numpy(test).to(device)) > 0).sum(1).argmax(0)
    assert torch.equal(svm(test).exp().argmax(1), votes)
    assert len(svm.support.unique(dim=0)) == len(svm.support) < 400


def test_too_many_rows_are_refused_before_any_work():
    with pytest.raises(InputError, match="max_rows"):
        fit(SVM(), np.zeros((500_001, 1)), np.arange(500_001) % 2)


def test_ctrl_c_ends_a_fit_that_would_take_hours():
    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    x, y, _ = blobs(3000, classes=6)
    fit(SVM(), x[:50], y[:50])
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        fit(SVM(kernel="poly", gamma=1.0, max_iterations=10**12), 100 * x[:, :2] + 1000, y)


def test_a_callers_low_precision_setting_does_not_reach_the_kernel(device, request):
    request.addfinalizer(partial(torch.set_float32_matmul_precision, "highest"))
    torch.set_float32_matmul_precision("medium")
    x, y, test = (np.repeat(a, 20, 1) if a.ndim == 2 else a for a in blobs(900))
    assert_matches_libsvm(x, y, test, device, C=10.0)
    assert torch.get_float32_matmul_precision() == "medium"


@pytest.mark.parametrize("mode", ["autocast", "inference"])
def test_a_callers_mode_changes_nothing(device, mode):
    x, y, test = blobs(6000, classes=6)
    plain = fit(SVM(kernel="linear", C=0.1), x, y, device=device)
    expected = plain(test[:9])
    with torch.autocast(device.type) if mode == "autocast" else torch.inference_mode():
        svm = fit(SVM(kernel="linear", C=0.1), x, y, device=device)
        assert torch.equal(svm.alphas, plain.alphas) and torch.equal(svm(test[:9]), expected)


@pytest.mark.parametrize("settings", KERNELS)
def test_columns_that_follow_from_others_are_dropped_without_moving_the_optimum(settings):
    x, y, test = blobs(900)
    x, test = (np.c_[rows, np.diff(rows[:, :3])] for rows in (x, test))
    assert in_own_span(torch.from_numpy(x)).shape == (900, 5)
    assert_matches_libsvm(x, y, test, "cpu", **settings)


def test_a_direction_that_one_row_alone_has_is_kept():
    x = torch.nn.functional.pad(torch.from_numpy(blobs(900)[0]), (0, 3))
    x[7, 6] = 0.01
    narrow = in_own_span(x)
    assert narrow.shape == (900, 6)
    torch.testing.assert_close(narrow @ narrow.T, x @ x.T, atol=2e-5, rtol=0)


@pytest.mark.parametrize("size", [1e4, 1e8, 1e15])
def test_wild_values_in_one_column_cost_the_others_no_direction(size):
    x = torch.from_numpy(blobs(900)[0])
    x[:2, 0] = torch.tensor([size, -size])
    assert in_own_span(x) is x
