"""Turning scores into probabilities that come true as often as they say."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from phonetorch.core.stage import Resizable

# Keeps the order of two classes whose scores tie, through calibration's rounding.
MARGIN = 1e-3
NEUTRAL = (0.0, 0.0, 1.0, 0.0)
# A class's bias is a multiple of its log frequency, and a part of its own. These are the precisions
# of the Gaussian priors on both: a few speakers would otherwise pass their quirks on to everyone.
PRIOR_STRENGTH, BIAS_STRENGTH = 8.0, 50.0
BIAS_STEPS = 4


class Calibration(Resizable):
    """Three steps, fitted on validation rows.

    First, log p = -scale * gap ** power, where gap is the distance to the best score. With power 1
    this is temperature scaling. A lower one tames likelihood models, whose wrong answers can lead
    by hundreds. Then each class gets a bias, which brings its probabilities to its true rate.
    Last, the label's log-odds get a slope and an intercept of their own, since it is that class's
    probability which users read as the confidence.

    The label stays the class with the best score, unless the biases were given a say in it.
    """

    def __init__(self) -> None:
        super().__init__()
        # Log scale, log power, slope and intercept.
        self.theta: Tensor = nn.Buffer(torch.tensor(NEUTRAL))
        self.bias: Tensor = nn.Buffer(torch.zeros(1))
        self.relabels: Tensor = nn.Buffer(torch.tensor(False))

    def reset(self) -> None:
        self.theta, self.bias = self.theta.new_tensor(NEUTRAL), self.bias.new_zeros(1)
        self.relabels = self.relabels.new_tensor(False)

    def winners(self, scores: Tensor) -> Tensor:
        """Each row's label, shape (rows, 1)."""
        deciding = self._logits(_log_gaps(scores)) if self.relabels else scores
        return deciding.max(1, keepdim=True).indices

    def forward(self, scores: Tensor) -> Tensor:
        return self._finish(self._logits(_log_gaps(scores)), self.winners(scores))

    def _logits(self, log_gaps: Tensor) -> Tensor:
        return _shaped(log_gaps, self.theta) + self.bias

    def _finish(self, logits: Tensor, winners: Tensor) -> Tensor:
        rivals = (logits - logits.gather(1, winners)).scatter_(1, winners, -torch.inf)
        rest = rivals.logsumexp(1, keepdim=True)
        top = rest - self.theta[2] * rest + self.theta[3]
        best = rivals.amax(1, keepdim=True)
        top = torch.maximum(top, best + 1e-6 * best.abs() + 1e-5)
        return rivals.scatter(1, winners, top).log_softmax(1)

    @torch.no_grad()
    def estimate(
        self,
        scores: Tensor,
        y: Tensor,
        trained: Tensor | None = None,
        balance: bool = False,
        relabel: bool = False,
    ) -> Tensor:
        """Maximise the likelihood of validation rows, and return them calibrated.

        Args:
            trained: The training rows' classes. They tell better than a few validation rows how
                common each class is.
            balance: Whether to calibrate as if all classes were equally common.
            relabel: Whether the label is the likeliest class once the biases are added.
        """
        self.reset()
        self.relabels.fill_(relabel)
        logs, counts = _log_gaps(scores), torch.bincount(y, minlength=scores.shape[1]).float()
        known = counts if trained is None else counts + trained.bincount(minlength=len(counts))
        # Weights give each class that has rows its known share of them, or an equal one.
        shares = (torch.ones_like(known) if balance else known) * (counts > 0)
        weights = shares / shares.sum() * len(y) / counts.clamp(min=1)
        # As in Platt's method, targets short of 1 stop a few faultless rows claiming certainty.
        doubt = 1 / (len(y) + 2)
        target = torch.zeros_like(logs).scatter_(1, y[:, None], 1 - doubt)
        runner_up = logs.scatter(1, y[:, None], torch.inf).argmin(1, keepdim=True)
        target.scatter_(1, runner_up, doubt).mul_(weights[y, None])

        # Rows of one class alone say nothing of how classes compare.
        log_prior = known.log1p() * ((counts > 0).sum() > 1)
        log_prior -= log_prior.mean()

        def shaped(theta: Tensor) -> tuple[Tensor, Tensor]:
            logits = _shaped(logs, theta)
            slopes = logits, logits * logs * theta[1].exp(), log_prior.expand_as(logits)
            return logits + theta[2] * log_prior, torch.stack(slopes)

        typical = logs.gather(1, runner_up).exp().mean().clamp(min=3) / 3
        start = torch.stack([-typical.log(), 0 * typical, 0 * typical])
        found = _fisher_scoring(shaped, target, start, (1e-3, 4, PRIOR_STRENGTH))
        self.theta[:2], self.bias = found[:2], found[2] * log_prior
        logits, winners = self._logits(logs), self.winners(scores)
        # With two classes that step has nothing to add, and would pile rows up at a half.
        if not (relabel and scores.shape[1] == 2):
            self._fit_confidence(logits, winners, target)
        self._fit_biases(scores, logs, target, weights)
        return self(scores)

    def _fit_biases(self, scores: Tensor, logs: Tensor, target: Tensor, weights: Tensor) -> None:
        """Damped Newton steps for each class alone, from the bias that its frequency gave it."""
        rows, wanted, start = target.sum(1), target.sum(0), self.bias.clone()
        # A row that counts many times is still one row's worth of evidence.
        strength = BIAS_STRENGTH * weights.clamp(min=1)
        shaped = _shaped(logs, self.theta)
        for _ in range(BIAS_STEPS):
            logits = shaped + self.bias
            winners = (logits if self.relabels else scores).argmax(1, keepdim=True)
            p = self._finish(logits, winners).exp()
            gradient = rows @ p - wanted + strength * (self.bias - start)
            self.bias -= gradient / (rows @ (p * (1 - p)) + strength) / 2

    def _fit_confidence(self, logits: Tensor, winners: Tensor, target: Tensor) -> None:
        rest = logits.scatter(1, winners, -torch.inf).logsumexp(1)
        odds = logits.gather(1, winners)[:, 0] - rest
        terms = torch.stack([odds.clamp(max=20), torch.ones_like(odds)])
        slopes, right = torch.stack([terms, 0 * terms], -1), target.gather(1, winners)
        self.theta[2:] = _fisher_scoring(
            lambda theta: (torch.tensordot(theta, slopes, 1), slopes),
            torch.cat([right, target.sum(1, keepdim=True) - right], 1),
            self.theta[2:],
            (10, 4),
        )


def _log_gaps(scores: Tensor) -> Tensor:
    return (scores.amax(1, keepdim=True) - scores).float().clamp(1e-20, 1e12).log()


def _shaped(log_gaps: Tensor, theta: Tensor) -> Tensor:
    return -(log_gaps * theta[1].exp() + theta[0]).clamp(max=30).exp() * (log_gaps > -40)


def _fisher_scoring(
    model: Callable[[Tensor], tuple[Tensor, Tensor]],
    target: Tensor,
    centre: Tensor,
    precisions: tuple[float, ...],
) -> Tensor:
    """Minimise the cross-entropy under a weak Gaussian prior around `centre`.

    Args:
        model: From parameters to logits (rows, classes) and their derivatives by each parameter.
        target: Each row's true probabilities, times its weight.
    """
    strength, rows = centre.new_tensor(precisions), target.sum(1, keepdim=True)

    def evaluate(theta: Tensor) -> tuple[float, Tensor, Tensor]:
        logits, slopes = model(theta)
        log_p = logits.log_softmax(1)
        return float(strength @ (theta - centre) ** 2 / 2 - (target * log_p).sum()), log_p, slopes

    theta = centre
    loss, log_p, slopes = evaluate(theta)
    for _ in range(30):
        p = log_p.clamp(min=-50).exp()
        gradient = (slopes * (p * rows - target)).sum((1, 2)) + strength * (theta - centre)
        centred = slopes - (slopes * p).sum(2, keepdim=True)
        centred = centred.mul_((p * rows).sqrt()).flatten(1).double()
        step = torch.linalg.solve(centred @ centred.T + strength.diag(), gradient.double())
        step = (step / step.abs().max().clamp(min=1)).float()
        while (trial := evaluate(theta - step))[0] > loss and step.abs().max() > 1e-4:
            step /= 2
        theta, (loss, log_p, slopes) = theta - step, trial
        if step.abs().max() < 2e-3:
            break
    return theta


def promote(scores: Tensor, winners: Tensor) -> Tensor:
    """Lift each row's winner to the top, for a label that was decided by other means."""
    winners = winners[:, None]
    rival = scores.scatter(1, winners, -torch.inf).amax(1, keepdim=True)
    return scores.scatter(1, winners, torch.maximum(scores.gather(1, winners), rival + MARGIN))
