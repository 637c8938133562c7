"""Turning scores into probabilities that come true as often as they say."""

import torch
from torch import Tensor, nn

# Keeps the order of two classes whose scores tie, through calibration's rounding.
MARGIN = 1e-3


class Calibration(nn.Module):
    """log p = -scale * gap ** power, normalised, where gap is the distance to the best score.

    With power 1 this is temperature scaling. A lower power tames likelihood models, whose wrong
    answers can lead by hundreds. No setting changes the order of the classes.
    """

    def __init__(self) -> None:
        super().__init__()
        self.log_scale_and_power: Tensor = nn.Buffer(torch.zeros(2))

    def forward(self, scores: Tensor) -> Tensor:
        log_scale, log_power = self.log_scale_and_power
        gaps = _gaps(scores)
        logits = -log_scale.exp() * gaps.clamp(min=1e-20) ** log_power.exp()
        return torch.where(gaps > 0, logits.clamp(max=-1e-5), 0.0).log_softmax(1)

    def estimate(self, scores: Tensor, y: Tensor) -> Tensor:
        """Maximise validation rows' likelihood by Fisher scoring, and return them calibrated."""
        gaps = _gaps(scores)
        logs, behind = gaps.clamp(min=1e-20).log(), gaps > 0
        # As in Platt's method, targets short of 1 stop a few faultless rows claiming certainty.
        doubt = 1 / (len(y) + 2)
        target = torch.zeros_like(gaps).scatter_(1, y[:, None], 1 - doubt)
        runner_up = gaps.scatter(1, y[:, None], torch.inf).argmin(1, keepdim=True)
        target.scatter_(1, runner_up, doubt)

        def evaluate(theta: Tensor) -> tuple[float, Tensor, Tensor]:
            logits = -(logs * theta[1].exp() + theta[0]).clamp(max=30).exp() * behind
            log_p = logits.log_softmax(1)
            # A weak prior holds the power near 1 when the rows are few.
            return float(2 * theta[1] ** 2 - (target * log_p).sum()), logits, log_p

        start = -gaps.gather(1, runner_up).mean().clamp(min=3).div(3).log()
        theta = torch.stack([start, torch.zeros_like(start)])
        prior = torch.diag(theta.new_tensor([1e-3, 4.0]))
        loss, logits, log_p = evaluate(theta)
        for _ in range(30):
            p = log_p.clamp(min=-50).exp()
            slopes = torch.stack([logits, logits * logs * theta[1].exp()])
            gradient = (slopes * (p - target)).sum((1, 2)) + prior[1] * theta[1]
            centred = (slopes - (slopes * p).sum(2, keepdim=True)).mul_(p.sqrt()).flatten(1)
            step = torch.linalg.solve((centred @ centred.T + prior).double(), gradient.double())
            step = (step / step.abs().max().clamp(min=1)).float()
            while (trial := evaluate(theta - step))[0] > loss and step.abs().max() > 1e-4:
                step /= 2
            theta, (loss, logits, log_p) = theta - step, trial
            if step.abs().max() < 2e-3:
                break
        self.log_scale_and_power = theta
        return self(scores)


def _gaps(scores: Tensor) -> Tensor:
    return (scores.amax(1, keepdim=True) - scores).float().clamp(max=1e12)


def promote(scores: Tensor, winners: Tensor) -> Tensor:
    """Lift each row's winner to the top, for a label that was decided by other means."""
    winners = winners[:, None]
    rival = scores.scatter(1, winners, -torch.inf).amax(1, keepdim=True)
    return scores.scatter(1, winners, torch.maximum(scores.gather(1, winners), rival + MARGIN))
