"""Each class's share of some tokens, of which a person has coded only a part.

Coded tokens count as coded. For the others, a logistic regression of the coder's labels on the
model's log-odds gives the chance of the class. It has an intercept for each speaker and group,
since a model errs differently on each. Like prediction-powered inference (Angelopoulos and
others, 2023), it falls back on the coded tokens' own rate if the model says nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import betaincinv, expit, logit, softmax

from phonetorch.data.records import numbered

UNCODED = -1
# Standard deviations of the priors, in log-odds. Those of the speakers and the groups are among
# these, each weighted by how well it explains the coded tokens.
INTERCEPT_SD, SLOPE_SD = 3.0, 1.0
SPEAKER_SDS, GROUP_SDS = (0.1, 0.25, 0.45, 0.7, 1.1, 1.7), (0.7, 1.4, 2.8)
MOST_STEPS, LEAST_PROBABILITY = 30, 1e-3
# An interval needs so many checks of the class and of the others, and, for speakers who have
# none, so many speakers who have some.
LEAST_CHECKS, LEAST_SPEAKERS = 5, 5


@dataclass(frozen=True)
class Tokens:
    """Arrays with an entry for each token.

    Attributes:
        probabilities: Shape (tokens, classes).
        codes: The number of the class that a person gave, or `UNCODED`.
        trained_on: Whether the model that gave its probabilities had learnt from the token.
        familiar: Whether that model had learnt from its speaker, as it had from no check's.
    """

    probabilities: np.ndarray
    codes: np.ndarray
    speakers: np.ndarray
    trained_on: np.ndarray
    familiar: np.ndarray

    @cached_property
    def uncoded(self) -> np.ndarray:
        return self.codes == UNCODED

    @cached_property
    def checks(self) -> np.ndarray:
        """The coded tokens that show how the model errs."""
        return ~self.uncoded & ~self.trained_on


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
    expected, variance = _members(group) @ (tokens.probabilities * uncoded[:, None]), 0.0 * coded
    if uncoded.any() and found.sum() >= 2 * LEAST_CHECKS:
        regression = _Regression(tokens, group, own_effect)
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


def _members(group: np.ndarray) -> csr_array:
    """Shape (groups, tokens)."""
    return csr_array((np.ones(len(group)), (group, np.arange(len(group)))))


def _bounds(mean: np.ndarray, variance: np.ndarray) -> list[np.ndarray]:
    """The central 95% of the beta distribution that has these moments."""
    mean = mean.clip(1e-9, 1 - 1e-9)
    size = (mean * (1 - mean) / variance.clip(min=1e-12) - 1).clip(min=1e-3)
    low, high = (betaincinv(mean * size, (1 - mean) * size, tail) for tail in (0.025, 0.975))
    return [np.minimum(low, mean), np.maximum(high, mean)]


class _Regression:
    """Fitted by Laplace's approximation. The speakers' block of the Hessian is diagonal, so
    they may be thousands."""

    def __init__(self, tokens: Tokens, group: np.ndarray, own_effect: bool) -> None:
        self.tokens, self.sums = tokens, _members(group)[:, tokens.uncoded]
        self.speakers = _members(tokens.speakers).T.tocsr()
        self.groups = _members(group).T.tocsr()[:, : None if own_effect else 0]
        self.priors = [
            (
                np.r_[INTERCEPT_SD, SLOPE_SD, [of_groups] * self.groups.shape[1]] ** -2.0,
                of_speakers**-2,
            )
            for of_groups in GROUP_SDS[: None if own_effect else 1]
            for of_speakers in SPEAKER_SDS
        ]

    def totals(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the class's count among each group's uncoded tokens."""
        tokens = self.tokens
        odds = logit(tokens.probabilities[:, number].clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
        shared = hstack([csr_array(np.c_[np.ones(len(odds)), odds]), self.groups], "csr")
        known, unknown = (
            (shared[rows], self.speakers[rows], odds[rows])
            for rows in (tokens.checks, tokens.uncoded)
        )
        y = tokens.codes[tokens.checks] == number
        fits = [self._fit(known, y, unknown, *prior) for prior in self.priors]
        evidence, means, variances = map(np.array, zip(*fits, strict=True))
        mean = softmax(evidence) @ means
        return mean, softmax(evidence) @ (variances + (means - mean) ** 2)

    def _fit(
        self, known: tuple, y: np.ndarray, unknown: tuple, precisions: np.ndarray, precision: float
    ) -> tuple:
        """The log evidence, and `totals`, under priors of these precisions."""
        x, z, odds = known
        common, own = np.zeros(x.shape[1]), np.zeros(z.shape[1])
        # Newton's method is safe from even chances, which is a slope of 0.
        common[1] = -1
        for _ in range(MOST_STEPS):
            p = expit(logits := odds + x @ common + z @ own)
            weighted = x * (p * (1 - p))[:, None]
            diagonal, cross = z.T @ (p * (1 - p)) + precision, (z.T @ weighted).toarray()
            leaning = cross / diagonal[:, None]
            schur = (x.T @ weighted).toarray() + np.diag(precisions) - cross.T @ leaning
            pull = z.T @ (y - p) - precision * own
            step = np.linalg.solve(schur, x.T @ (y - p) - precisions * common - leaning.T @ pull)
            own_step = pull / diagonal - leaning @ step
            size = max(np.abs(step).max(), np.abs(own_step).max())
            common, own = common + step / max(size, 1), own + own_step / max(size, 1)
            if size < 1e-4:
                break
        evidence = 2 * (y @ logits - np.logaddexp(0, logits).sum())
        evidence -= precisions @ common**2 + precision * own @ own
        evidence -= np.linalg.slogdet(schur)[1] + np.log(diagonal / precision).sum()
        evidence += np.log(precisions).sum()

        # A speaker without checks may be like any of the others, which flattens the curve.
        checked = z.sum(0) > 0
        flattening = np.sqrt(1 + np.pi / 8 * own[checked].var() * ~checked)
        x, z, odds = unknown
        p = expit((odds + x @ common + z @ own) / (z @ flattening))
        slopes = self.sums * (p * (1 - p))
        by_speaker = slopes @ z
        rest = (slopes @ x).toarray() - by_speaker @ leaning
        variance = (rest * np.linalg.solve(schur, rest.T).T).sum(1) + by_speaker**2 @ (1 / diagonal)
        return evidence / 2, self.sums @ p, variance + slopes.sum(1)
