import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from phonetorch.estimators import SVC

X, Y = (part[:900] for part in load_digits(return_X_y=True))


@parametrize_with_checks([SVC(), SVC(kernel="linear", probability=True)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_the_defaults_are_scikit_learns():
    theirs = svm.SVC().get_params() | {"probability": False}
    assert theirs.items() <= SVC().get_params().items()


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    "settings",
    [
        {"class_weight": {1: 0.1}},
        {"kernel": "poly", "decision_function_shape": "ovo"},
        {"kernel": "linear", "C": 0.01, "class_weight": "balanced", "break_ties": True},
    ],
)
def test_it_answers_as_libsvm_does(settings, classes, device):
    x, y = X[classes > Y] + 100 * (settings.get("kernel") != "poly"), Y[classes > Y]
    ours = SVC(tol=1e-5, device=str(device), **settings).fit(x[::2], y[::2])
    theirs = svm.SVC(tol=1e-5, **settings).fit(x[::2], y[::2])
    assert (ours.predict(x) == theirs.predict(x)).all()
    close = np.isclose(ours.decision_function(x), theirs.decision_function(x), atol=0.01)
    # A margin near 0 can turn a vote.
    assert close.mean() > 0.995
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=0.01)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=0.02, rtol=0.01)
    if settings.get("kernel") == "linear":
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


def test_a_grid_search_over_a_pipeline_finds_what_it_finds_for_libsvm():
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), kind()), {"svc__C": [0.1, 10]}, cv=3).fit(X, Y)
        for kind in (SVC, svm.SVC)
    )
    scores = (search.cv_results_["mean_test_score"] for search in (ours, theirs))
    np.testing.assert_allclose(*scores, atol=0.005)


def test_probabilities_come_true():
    noisy = X + np.random.default_rng(0).normal(0, 8, X.shape)
    train, test, y, truth = train_test_split(noisy, Y, test_size=0.5, random_state=0)
    model = SVC(probability=True).fit(train, y)
    p, accuracy = model.predict_proba(test), model.score(test, truth)
    assert accuracy < 0.9 and p.max(1).mean() == pytest.approx(accuracy, abs=0.06)


def test_a_bad_parameter_is_named_as_scikit_learn_names_it():
    with pytest.raises(ValueError, match=r"^tol must be"):
        SVC(tol=-1).fit(X, Y)
