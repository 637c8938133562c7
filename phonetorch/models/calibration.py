"""Turning scores into probabilities that come true as often as they say."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

# Keeps the order of two classes whose scores tie, through calibration's rounding.
MARGIN = 1e-3
NEUTRAL = (0.0, 0.0, 1.0, 0.0)


class Calibration(nn.Module):
    """Two steps of two parameters each. Neither changes the order of the classes.

    First, log p = -scale * gap ** power, where gap is the distance to the best score. With power 1
    this is temperature scaling. A lower one tames likelihood models, whose wrong answers can lead
    by hundreds. Then the best class's log-odds get a slope and an intercept of their own, since
    it is that class's probability which users read as the confidence.
    """

    def __init__(self) -> None:
        super().__init__()
        # Log scale, log power, slope and intercept.
        self.theta: Tensor = nn.Buffer(torch.tensor(NEUTRAL))

    def reset(self) -> None:
        self.theta = self.theta.new_tensor(NEUTRAL)

    def forward(self, scores: Tensor) -> Tensor:
        winners = scores.max(1, keepdim=True).indices
        rivals = _shaped(_log_gaps(scores), self.theta).scatter(1, winners, -torch.inf)
        rest = rivals.logsumexp(1, keepdim=True)
        top = rest - self.theta[2] * rest + self.theta[3]
        top = torch.maximum(top, rivals.amax(1, keepdim=True) * (1 - 1e-6) + 1e-5)
        return rivals.scatter(1, winners, top).log_softmax(1)

    @torch.no_grad()
    def estimate(self, scores: Tensor, y: Tensor) -> Tensor:
        """Maximise the likelihood of validation rows, and return them calibrated."""
        logs, winners = _log_gaps(scores), scores.max(1, keepdim=True).indices
        # As in Platt's method, targets short of 1 stop a few faultless rows claiming certainty.
        doubt = 1 / (len(y) + 2)
        target = torch.zeros_like(logs).scatter_(1, y[:, None], 1 - doubt)
        runner_up = logs.scatter(1, y[:, None], torch.inf).argmin(1, keepdim=True)
        target.scatter_(1, runner_up, doubt)

        def shaped(theta: Tensor) -> tuple[Tensor, Tensor]:
            logits = _shaped(logs, theta)
            return logits, torch.stack([logits, logits * logs * theta[1].exp()])

        typical = logs.gather(1, runner_up).exp().mean().clamp(min=3) / 3
        start = torch.stack([-typical.log(), 0 * typical])
        first = _fisher_scoring(shaped, target, start, strength=start.new_tensor([1e-3, 4]))

        odds = -_shaped(logs, first).scatter(1, winners, -torch.inf).logsumexp(1)
        terms = torch.stack([odds.clamp(max=20), torch.ones_like(odds)])
        slopes, right = torch.stack([terms, 0 * terms], -1), target.gather(1, winners)
        second = _fisher_scoring(
            lambda theta: (torch.tensordot(theta, slopes, 1), slopes),
            torch.cat([right, 1 - right], 1),
            start.new_tensor(NEUTRAL[2:]),
            strength=start.new_tensor([10, 4]),
        )
        self.theta = torch.cat([first, second])
        return self(scores)


def _log_gaps(scores: Tensor) -> Tensor:
    return (scores.amax(1, keepdim=True) - scores).float().clamp(1e-20, 1e12).log()


def _shaped(log_gaps: Tensor, theta: Tensor) -> Tensor:
    return -(log_gaps * theta[1].exp() + theta[0]).clamp(max=30).exp() * (log_gaps > -40)


def _fisher_scoring(
    model: Callable[[Tensor], tuple[Tensor, Tensor]],
    target: Tensor,
    start: Tensor,
    strength: Tensor,
) -> Tensor:
    """Minimise the cross-entropy, under a weak Gaussian prior around the start.

    Args:
        model: From parameters to logits (rows, classes) and their derivatives by each parameter.
    """

    def evaluate(theta: Tensor) -> tuple[float, Tensor, Tensor]:
        logits, slopes = model(theta)
        log_p = logits.log_softmax(1)
        return float(strength @ (theta - start) ** 2 / 2 - (target * log_p).sum()), log_p, slopes

    theta = start
    loss, log_p, slopes = evaluate(theta)
    for _ in range(30):
        p = log_p.clamp(min=-50).exp()
        gradient = (slopes * (p - target)).sum((1, 2)) + strength * (theta - start)
        centred = (slopes - (slopes * p).sum(2, keepdim=True)).mul_(p.sqrt()).flatten(1).double()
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
