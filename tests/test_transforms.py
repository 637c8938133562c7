import numpy as np
import pytest
import torch
from sklearn import decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import scale

from phonetorch import fit
from phonetorch.ops.frames import Frames
from phonetorch.ops.polar import polar_factor
from phonetorch.training.fitter import Fitter
from phonetorch.transforms import ICA, LDA, PCA, KernelLDA, KernelPCA, Standardize
from phonetorch.transforms.ica import CONVERGING_STEPS, GROWING_STEPS


@pytest.fixture
def data():
    """Singular, as segmental vectors are, and far from the origin."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 5, 400)
    x = (rng.normal(size=(5, 8))[y] + rng.normal(size=(400, 8))) @ rng.normal(size=(8, 8)) + 30
    return np.c_[x, x[:, 0] - x[:, 1], np.full(400, 0.1)], y


def assert_same_up_to_sign(found, expected, tolerance=2e-3):
    found = found.cpu().numpy()
    np.testing.assert_allclose(found * np.sign((found * expected).sum(0)), expected, atol=tolerance)


def test_standardisation_matches_scikit_learn(data, device):
    assert_same_up_to_sign(fit(Standardize(), data[0], device=device)(data[0]), scale(data[0]))


def test_pca_matches_scikit_learn(data, device):
    expected = decomposition.PCA(0.95).fit_transform(scale(data[0]))
    assert_same_up_to_sign(fit(PCA(), data[0], device=device)(data[0]), expected)


def test_lda_matches_scikit_learn(data, device):
    expected = LinearDiscriminantAnalysis().fit_transform(data[0][:, :-1], data[1])
    found = fit(LDA(ridge=0), *data, device=device)(data[0])
    # The two differ in whether the variance within classes divides by n or by n - classes.
    assert_same_up_to_sign(found, expected * found.std().item() / expected.std(ddof=1))
    assert found.std().item() == pytest.approx(expected.std(), rel=0.01)


@pytest.mark.parametrize("contrast", ["logcosh", "exp", "cube"])
@pytest.mark.parametrize("update", ["symmetric", "deflation"])
def test_fastica_matches_scikit_learn_and_finds_the_sources(device, contrast, update):
    rng = np.random.default_rng(1)
    sources = np.c_[rng.laplace(size=(3000, 2)), rng.uniform(size=(3000, 2))]
    x = sources @ rng.normal(size=(4, 6))
    ica = fit(ICA(contrast=contrast, update=update, variance=1.0, tolerance=1e-6), x, device=device)
    assert np.abs(np.corrcoef(ica(x).cpu().T, sources.T)[:4, 4:]).max(0).min() > 0.99

    white, start = (
        scale(fit(PCA(components=4), x)(x).cpu().double().numpy()),
        rng.normal(size=(4, 4)),
    )
    algorithm = {"symmetric": "parallel"}.get(update, update)
    oracle = decomposition.FastICA(
        algorithm=algorithm, fun=contrast, whiten=False, w_init=start, tol=1e-6
    )
    found = ica.unmix(
        *(torch.tensor(a, dtype=torch.float32, device=device) for a in (white, start))
    )
    assert_same_up_to_sign(found.T, oracle.fit(white).components_.T, 1e-2)


def test_kernel_pca_on_all_landmarks_matches_scikit_learn(data, device):
    expected = decomposition.KernelPCA(5, kernel="rbf", gamma=0.1).fit_transform(scale(data[0]))
    found = fit(KernelPCA(components=5, gamma=0.1), data[0], device=device)(data[0])
    assert_same_up_to_sign(found, expected / expected.std(), 1e-2)


def test_kernel_lda_separates_rings_that_lda_cannot(device):
    rng = np.random.default_rng(0)
    y, angle = np.arange(600) % 2, rng.uniform(0, 7, 600)
    x = (1 + y + rng.normal(0, 0.1, 600))[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    linear, kernel = (
        fit(t, x, y, device=device)(x).cpu()[:, 0] for t in (LDA(), KernelLDA(landmarks=50))
    )
    assert abs(np.corrcoef(linear, y)[0, 1]) < 0.2 and abs(np.corrcoef(kernel, y)[0, 1]) > 0.9


@pytest.mark.parametrize("rows", [1, 40])
def test_the_polar_factor_is_that_of_the_svd(rows, device):
    x = torch.randn(rows, 40, generator=torch.Generator().manual_seed(0)).double().to(device)
    left, _, right = torch.linalg.svd(x, full_matrices=False)
    x = left * torch.logspace(0, -6, rows, dtype=x.dtype, device=device) @ right
    found = polar_factor(x[None], GROWING_STEPS, CONVERGING_STEPS)[0]
    torch.testing.assert_close(found, left @ right, atol=1e-7, rtol=0)


@pytest.mark.parametrize(("components", "for_frames", "for_rows"), [(None, 4, 150), (9, 9, 9)])
def test_kernel_pca_keeps_frames_as_wide_as_they_were(components, for_frames, for_rows):
    x = torch.randn(300, 4, generator=torch.Generator().manual_seed(0))
    for given, width in (Frames.of_sequences([x]), for_frames), (x, for_rows):
        transform = KernelPCA(components=components, gamma=2.0)
        Fitter().fit_transform(transform, given, torch.zeros(len(given), dtype=torch.long))
        assert transform(x).shape == (300, width)
