"""A logistic regression of a coder's labels on a model's log-odds, with random intercepts."""

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import expit, logit, softmax

from phonetorch.evaluation.coding import Tokens

# Standard deviations of the priors, in log-odds. Those of the speakers and the groups are among
# these, each weighted by how well it explains the coded tokens.
INTERCEPT_SD, SLOPE_SD = 3.0, 1.0
SPEAKER_SDS, GROUP_SDS = (0.1, 0.25, 0.45, 0.7, 1.1, 1.7), (0.7, 1.4, 2.8)
MOST_STEPS, LEAST_PROBABILITY = 30, 1e-3


def _members(group: np.ndarray) -> csr_array:
    """Shape (groups, tokens)."""
    return csr_array((np.ones(len(group)), (group, np.arange(len(group)))))


class Regression:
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
