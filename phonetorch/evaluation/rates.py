"""Each class's share of some tokens, of which a person has coded only a part.

Coded tokens count as coded. For the others, a logistic regression of the coder's labels on the
model's log-odds gives the chance of the class. It has an intercept for each speaker and group,
since a model errs differently on each. Like prediction-powered inference (Angelopoulos and
others, 2023), it falls back on the coded tokens' own rate if the model says nothing.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from phonetorch.data.records import numbered
from phonetorch.evaluation.coding import Tokens

# An interval needs so many checks of the class and of the others, and, for speakers who have
# none, so many speakers who have some.
LEAST_CHECKS, LEAST_SPEAKERS = 5, 5


class Rate(NamedTuple):
    """Without an interval, the `note` says why."""

    group: str
    number: int
    tokens: int
    rate: float
    low: float | None
    high: float | None
    coded: int
    note: str


def rates(tokens: Tokens, values: Sequence[str], own_effect: bool = False) -> Iterator[Rate]:
    """For each class in each group of tokens that have one value.

    Args:
        own_effect: Whether the model may err differently in each group, beyond its speakers.
    """
    names, group = numbered(values)
    classes, uncoded = tokens.probabilities.shape[1], tokens.uncoded
    sizes, left = np.bincount(group), np.bincount(group, uncoded)
    coded = np.bincount(
        (group * classes + tokens.codes)[~uncoded], minlength=len(names) * classes
    ).reshape(-1, classes)
    found = np.bincount(tokens.codes[tokens.checks], minlength=classes)
    enough = np.minimum(found, found.sum() - found) >= LEAST_CHECKS
    expected, variance = np.zeros((2, *coded.shape))
    np.add.at(expected, group[uncoded], tokens.probabilities[uncoded])
    if uncoded.any() and found.sum() >= 2 * LEAST_CHECKS:
        from phonetorch.evaluation.regression import Regression

        regression = Regression(tokens, group, own_effect)
        for number in range(classes):
            expected[:, number], variance[:, number] = regression.totals(number)
    shares = expected / expected.sum(1, keepdims=True).clip(min=1e-12)
    bounds = _bounds(shares, variance / left.clip(min=1)[:, None] ** 2)
    counts = left[:, None] * np.stack([shares, *bounds])
    counts[1:] = np.floor(counts[1]), np.ceil(counts[2])
    results = (coded + counts) / sizes[:, None]
    for i, (name, doubt) in enumerate(zip(names, _doubts(tokens, group, own_effect), strict=True)):
        for number, (rate, low, high) in enumerate(results[:, i].T.round(5).tolist()):
            few = "too few tokens of this class, or of the others, are coded" * (not enough[number])
            note = (doubt or few) if left[i] else ""
            low, high = (None, None) if note else (low, high)
            yield Rate(name, number, int(sizes[i]), rate, low, high, int(coded[i].sum()), note)


def _doubts(tokens: Tokens, group: np.ndarray, own_effect: bool) -> list[str]:
    """For each group, why the checks say too little of the model's errors there, or nothing."""
    checked = np.unique(tokens.speakers[tokens.checks])
    strangers = ~np.isin(tokens.speakers, checked) & (len(checked) < LEAST_SPEAKERS)
    reasons = {
        "no token is coded": np.full(group.max() + 1, tokens.uncoded.all()),
        "the model was trained on these speakers, and not in folds": np.bincount(
            group, tokens.familiar & tokens.uncoded
        ),
        "no token of this group is coded": own_effect & (np.bincount(group, tokens.checks) == 0),
        "too few speakers have coded tokens": np.bincount(group, strangers & tokens.uncoded),
    }
    return [next((x for x in reasons if reasons[x][i]), "") for i in range(group.max() + 1)]


def _bounds(mean: np.ndarray, variance: np.ndarray) -> list[np.ndarray]:
    """The central 95% of the beta distribution that has these moments."""
    mean = mean.clip(1e-9, 1 - 1e-9)
    size = (mean * (1 - mean) / variance.clip(min=1e-12) - 1).clip(min=1e-3)
    low, high = (betaincinv(mean * size, (1 - mean) * size, tail) for tail in (0.025, 0.975))
    return [np.minimum(low, mean), np.maximum(high, mean)]
