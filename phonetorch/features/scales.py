"""One frequency scale for each speaker, found without labels.

A longer vocal tract shifts the envelope along log frequency, which turns each Mellin coefficient.
Of some such shifts, a speaker gets the one under which a mixture of Gaussians finds them likeliest.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from phonetorch.core.stage import Stage
from phonetorch.ops.device import budget
from phonetorch.ops.runs import starts_of

# Logarithms of the scales that are tried.
SCALES = [step / 40 for step in range(-12, 13)]
# A static frame has so many terms of its envelope's cosine series over log frequency.
TERMS, POINTS = 32, 200
# The mixture hears these terms of this band, in Hz, which telephone speech has too.
JUDGED_TERMS, JUDGED_BAND, COMPONENTS = slice(1, 13), (200.0, 3300.0), 32
# A frame is loud if it is within so many nats of its recording's mean power.
LOUD, MOST_FRAMES = 2.5, 2000
# A speaker's mean is drawn towards the usual one, as if by this many frames.
MEAN_PRIOR = 100
PARTS = ("centre", "means", "variances", "weights", "jacobians")


def cosines(terms: int, places: Tensor) -> Tensor:
    """Shape (terms, places). `places` run from 0 to 1."""
    return torch.cos(torch.pi * torch.arange(terms, device=places.device)[:, None] * places)


def midpoints(count: int) -> Tensor:
    return (torch.arange(count, dtype=torch.float64) + 0.5) / count


def readings(whole: tuple[float, float], band: tuple[float, float], points: int) -> Tensor:
    """For each scale, from the series over the `whole` band to points of the scaled `band`."""
    width = math.log(whole[1] / whole[0])
    read = midpoints(points) * math.log(band[1] / band[0]) + math.log(band[0] / whole[0])
    shifted = [cosines(TERMS, ((read + scale) / width).clamp(0, 1)) for scale in SCALES]
    return torch.stack(shifted) * (2 - (torch.arange(TERMS) == 0).double()[:, None])


def series(terms: int, points: int) -> Tensor:
    """From so many even points to their cosine series, shape (points, terms)."""
    return cosines(terms, midpoints(points)).T / points


class Sample(NamedTuple):
    """Some loud static frames, each one's speaker, and how many loud frames each speaker has."""

    values: Tensor
    speakers: Tensor
    counts: Tensor

    def means(self, x: Tensor) -> Tensor:
        """Of each speaker's rows."""
        sizes = self.speakers.bincount(minlength=len(self.counts))
        return (
            torch.segment_reduce(x, "sum", lengths=sizes, unsafe=True) / sizes.clamp(min=1)[:, None]
        )


class Scales(nn.Module):
    """`reference` has the mixture's `centre`, `means`, `variances` and `weights`, and the
    `jacobians`, without which the scale that smooths most would always win."""

    def __init__(self, whole: tuple[float, float], reference: dict[str, list]) -> None:
        super().__init__()
        self.judged = Stage.constant(
            readings(whole, JUDGED_BAND, POINTS) @ series(TERMS, POINTS)[:, JUDGED_TERMS]
        )
        self.series = Stage.constant(2 * cosines(TERMS, midpoints(TERMS)))
        self.series[0] /= 2
        # A saved model keeps the mixture with which it was trained.
        parts = (nn.Buffer(torch.tensor(reference[name])) for name in PARTS)
        self.centre, self.means, self.variances, self.weights, self.jacobians = parts

    def sample(self, values: Tensor, lengths: Tensor, speakers: Tensor) -> Sample:
        """`speakers` has each frame's, or -1 for one that must not count."""
        blocks = values.split(budget(values.device).front_end_frames)
        power = torch.cat([(block @ self.series).exp_().mean(1) for block in blocks])
        usual = torch.segment_reduce(power, "mean", lengths=lengths, unsafe=True)
        loud = (
            (power * math.exp(LOUD) > usual.repeat_interleave(lengths)) & (speakers >= 0)
        ).nonzero()[:, 0]
        owners, order = speakers[loud].sort(stable=True)
        counts = owners.bincount(minlength=max(int(speakers.max()), 0) + 1)
        ranks = torch.arange(len(owners), device=values.device) - starts_of(counts)[owners]
        kept = ranks % (counts // MOST_FRAMES + 1)[owners] == 0
        return Sample(values[loud[order[kept]]], owners[kept], counts)

    def centred(self, sample: Sample, number: int) -> Tensor:
        """At the scale with this number, less most of each speaker's mean."""
        x, trust = sample.values @ self.judged[number], sample.counts / (sample.counts + MEAN_PRIOR)
        return x - self.centre.lerp(sample.means(x), trust[:, None])[sample.speakers]

    def forward(self, sample: Sample) -> Tensor:
        """The number of each speaker's scale."""
        slopes = torch.cat(
            [self.means, torch.full_like(self.means, -0.5)], 1
        ) / self.variances.repeat(1, 2)
        bias = (
            self.weights.log() - (self.variances.log() + self.means**2 / self.variances).sum(1) / 2
        )

        def likelihoods(number: int) -> Tensor:
            """With no evidence, the scale is 1."""
            x = self.centred(sample, number)
            frames = torch.addmm(bias, torch.cat([x, x * x], 1), slopes.T).logsumexp(1, True)
            return sample.means(frames + self.jacobians[number])[:, 0] - 1e-3 * abs(SCALES[number])

        return torch.stack([likelihoods(number) for number in range(len(SCALES))]).argmax(0)
