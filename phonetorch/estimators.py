"""Our SVM solver under scikit-learn's interface."""

import warnings
from typing import Any, Self

import numpy as np
import torch

from phonetorch.core.errors import InputError
from phonetorch.core.process import undisturbed
from phonetorch.core.stage import as_float32
from phonetorch.data.limits import MOST_CLASSES
from phonetorch.models.svm.model import SVM
from phonetorch.ops.device import choose_device, spare_bytes

with undisturbed():
    from sklearn.base import BaseEstimator, ClassifierMixin, clone
    from sklearn.exceptions import ConvergenceWarning, NotFittedError
    from sklearn.model_selection import StratifiedKFold
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data

CALIBRATION_FOLDS = 5
FLOATS = (np.float64, np.float32)


class SVC(ClassifierMixin, BaseEstimator):
    """A stand-in for `sklearn.svm.SVC`, with its parameters, defaults and fitted attributes.

    It takes dense rows, the kernels "rbf", "poly" and "linear", and no sample weights. It trains
    on float32 kernel values, as LIBSVM does. `shrinking` and `verbose` have no effect.

    Args:
        cache_size: The least megabytes for kernel values. It takes up to a third of what is free.
        memory: If given, it takes this many gigabytes at most instead.
        device: Where to work: "cpu", "cuda" or "auto". Arrays go in and come out in any case.

    Example:
        >>> from sklearn.datasets import load_digits
        >>> x, y = load_digits(return_X_y=True)
        >>> round(SVC(C=10).fit(x[::2], y[::2]).score(x[1::2], y[1::2]), 2)
        0.99
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        memory: float | None = None,
        device: str = "cpu",
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.memory = memory
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if not 2 <= (count := len(self.classes_)) <= MOST_CLASSES:
            raise InputError(f"SVC takes 2 to {MOST_CLASSES:,} classes, and got {count} class(es).")
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InputError('decision_function_shape must be "ovr" or "ovo".')
        self.class_weight_ = np.ones(count)
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)

        # Only the polynomial kernel depends on the origin. A far one costs float32 its digits.
        self._origin = X.mean(0, np.float64) * (self.kernel != "poly")
        self._svm = svm = self._model(X)
        svm.resize(X.shape[1], count)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The SVM did not converge")
            svm.estimate(self._rows(X), torch.from_numpy(numbers).to(svm.device))
        self._describe(X)
        if self.fit_status_:
            advice = "Standardise the input, lower C or gamma, or raise max_iter."
            warnings.warn(f"SVC did not converge. {advice}", ConvergenceWarning, stacklevel=2)
        self._calibrated = self.probability
        if self.probability:
            self._calibrate(X, y, numbers)
        return self

    def _model(self, X: np.ndarray) -> SVM:
        gamma: Any = self.gamma
        if gamma == "scale":
            gamma = 1 / (X.shape[1] * variance) if (variance := float(X.var())) else 1.0
        device = choose_device(self.device)
        settings: dict[str, Any] = {
            "kernel": self.kernel,
            "class_weight": dict(enumerate(self.class_weight_.tolist())),
            "memory": self.memory or max(spare_bytes(device) / 1e9, self.cache_size / 1000),
            "max_iterations": None if self.max_iter == -1 else self.max_iter,
        }
        try:
            svm = SVM(
                C=self.C,
                gamma=gamma,
                degree=self.degree,
                coef0=self.coef0,
                tolerance=self.tol,
                **settings,
            )
        except InputError as error:
            message = str(error).replace("tolerance", "tol").replace("max_iterations", "max_iter")
            raise InputError(message.removeprefix("model.")) from None
        return svm.to(device)

    def _rows(self, X: np.ndarray) -> torch.Tensor:
        return as_float32(X - self._origin, self._svm.device)

    def _describe(self, X: np.ndarray) -> None:
        """Set the attributes, in LIBSVM's layout and with scikit-learn's signs."""
        svm, count = self._svm, len(self.classes_)
        self.shape_fit_, self.fit_status_ = X.shape, int(not svm.converged.all())
        self.n_iter_ = svm.iterations.cpu().numpy()
        self.support_ = svm.support_rows.cpu().numpy().astype(np.int32)
        self.support_vectors_ = X[self.support_].astype(np.float64, copy=False)
        self.n_support_ = svm.counts.cpu().numpy().astype(np.int32)

        # A vector counts for its own class against later ones, and against it otherwise.
        later = np.arange(count) - np.repeat(np.arange(count), self.n_support_)[:, None]
        signed = svm.alphas.cpu().numpy() * np.sign(later) * self._sign
        self.dual_coef_ = signed[later != 0].reshape(len(later), count - 1).T
        self.intercept_ = svm.bias.cpu().numpy()[self._pairs] * np.float64(self._sign)
        if self.kernel == "linear":
            self.intercept_ -= self.coef_ @ (self._origin + svm.centre.cpu().numpy())

    @property
    def _sign(self) -> int:
        """With two classes, scikit-learn's margin is that of the second."""
        return -1 if len(self.classes_) == 2 else 1

    @property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(len(self.classes_), 1)

    @property
    def coef_(self) -> np.ndarray:
        """Each pair's weights, shape (pairs, features)."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available with the linear kernel.")
        check_is_fitted(self)
        svm = self._svm
        sizes = svm.counts.tolist()
        classes = zip(
            svm.alphas.double().split(sizes), svm.support.double().split(sizes), strict=True
        )
        sums = torch.stack([alphas.T @ vectors for alphas, vectors in classes])
        return (sums - sums.transpose(0, 1)).cpu().numpy()[self._pairs] * self._sign

    def _calibrate(self, X: np.ndarray, y: np.ndarray, numbers: np.ndarray) -> None:
        """On out-of-fold scores. Probabilities never contradict the vote."""
        if (folds := min(CALIBRATION_FOLDS, int(np.bincount(numbers).min()))) < 2:
            warnings.warn("A class has one row, so probabilities are not calibrated.", stacklevel=3)
            return
        scores = torch.empty(len(X), len(self.classes_), device=self._svm.device)
        splitter = StratifiedKFold(folds, shuffle=True, random_state=self.random_state or 0)
        for train, held in splitter.split(X, y):
            twin = clone(self).set_params(probability=False).fit(X[train], y[train])
            scores[held] = twin._svm.scores(twin._rows(X[held]))
        self._svm.calibration.estimate(scores, torch.from_numpy(numbers).to(scores.device))

    def _checked(self, X: Any) -> torch.Tensor:
        check_is_fitted(self)
        return self._rows(validate_data(self, X, dtype=FLOATS, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        rows = self._checked(X)
        if not self.break_ties:
            return self.classes_[self._svm.scores(rows).argmax(1).cpu().numpy()]
        if self.decision_function_shape == "ovo":
            raise InputError('break_ties needs decision_function_shape="ovr".')
        return self.classes_[_votes(self._svm.margins(rows)).argmax(1)]

    def decision_function(self, X: Any) -> np.ndarray:
        """Shape (rows) for two classes. Else (rows, classes) for "ovr", and (rows, pairs)."""
        rows = self._checked(X)
        margins = self._svm.margins(rows)
        if len(self.classes_) == 2:
            return margins[1, 0].double().cpu().numpy()
        if self.decision_function_shape == "ovo":
            return margins.cpu().numpy()[self._pairs].T.astype(np.float64)
        return _votes(margins)

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        rows = self._checked(X)
        if not self._calibrated:
            raise NotFittedError("Fit again: probability=True was set after this fit.")
        return self._svm(rows).double().log_softmax(1).cpu().numpy()

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))


def _votes(margins: torch.Tensor) -> np.ndarray:
    """Each class's votes, and up to a third of one for its margins, shape (rows, classes)."""
    earlier = torch.ones_like(margins[..., 0], dtype=torch.bool).triu(1)[..., None]
    votes = ((margins > 0) | ((margins == 0) & earlier)).sum(1)
    total = margins.sum(1, dtype=torch.float64)
    return (votes + total / (3 * (total.abs() + 1))).T.cpu().numpy()
