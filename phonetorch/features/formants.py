"""Formants, each the choice among the analyses at several ceilings."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from phonetorch.core.errors import InputError
from phonetorch.core.settings import Positive
from phonetorch.features.base import FrontEnd
from phonetorch.features.lpc import levinson, resonances
from phonetorch.features.lpcc import CONDITIONING
from phonetorch.features.pitch import Periodicity, Voice
from phonetorch.features.spectral import Spectral

MEASURES = ("f1", "f2", "f3", "b1", "b2", "b3", "f0", "intensity", "voicing")
# In Hz, for five formants. Where the audio does not reach the last, four are sought.
CEILINGS = (4200, 4500, 4800, 5150, 5500, 5900, 6400)
LOWEST_RATE, LOWEST_FORMANT, EMPHASIS_FROM = 8000, 120, 270
# A pole that is wider than one of these, in Hz, is passed over in one of two numberings.
WIDEST = (600, 1500)
# The frames on each side that have a say in the choice.
CONTEXT = 8
# Analyses within this share of the best one are averaged with it.
AGREEMENT = 0.12
# The weights of `Formants.terms`, by `scripts/tune_formants.py`.
COSTS_AROUND = (
    (0.94, 1.09, 0.65, 0.65, 1.06, 1.3, 0.64, 0.86, 1.02),
    (0.96, 0.86, -0.61, 0.19, 1.07, -1.03),
)
COSTS_HERE = (
    (1.07, 0.65, -0.35, 0.59, 0.8, 0.43, 1.08, 0.51, 0.65),
    (0.96, 0.86, -0.72, 0.6, 0.92, -0.87),
)


class Poles(Spectral):
    """Selective linear prediction (Makhoul, 1975): a model of the spectrum below each ceiling.

    A frame holds frequencies and then bandwidths, shape (2, poles, ceilings), flattened.
    """

    def setup(self) -> None:
        nyquist = self.sample_rate / 2
        self.poles = 5 if nyquist >= CEILINGS[-1] else 4
        # The top of each analysis, and the ceiling for which it stands.
        tops = {min(x * self.poles / 5, nyquist): x for x in reversed(CEILINGS)}
        self.tops, self.ceilings = (
            self.constant(torch.tensor(x)) for x in zip(*tops.items(), strict=True)
        )
        super().setup()

    def weights(self, hertz: Tensor) -> Tensor:
        spacing, tops = hertz[1], self.tops.double()[:, None]
        inside = ((tops - hertz) / spacing + 0.5).clamp(0, 1)
        inside[:, 0] /= 2
        lags = torch.arange(2 * self.poles + 1)[:, None, None]
        weights = inside * torch.cos(lags * torch.pi * hertz / tops)
        weights[0] *= 1 + CONDITIONING
        return weights.flatten(0, 1)

    def finish(self, sums: Tensor) -> Tensor:
        angles, radii = resonances(levinson(sums.view(2 * self.poles + 1, -1))[0])
        both = torch.stack([angles, -2 * radii.clamp(1e-6, 0.999).log()])
        return (both.unflatten(2, (len(self.tops), -1)) * self.tops[:, None] / torch.pi).flatten(
            0, 2
        )


class Formants(FrontEnd):
    """F1 to F3, their bandwidths and the pitch in Hz, intensity in dB, and voicing from 0 to 1.

    No gradient flows through it.

    Attributes:
        measures: Which of those a frame holds.
        window: Of the formants' analysis, in seconds.

    Example:
        >>> import torch
        >>> Formants()(torch.randn(2, 16000)).shape
        torch.Size([2, 101, 9])
    """

    measures: Sequence[str] = MEASURES
    window: Positive = 0.025
    hop: Positive = 0.01

    def setup(self) -> None:
        if (rate := self.sample_rate) < LOWEST_RATE:
            raise InputError(f"features=formants needs a sample_rate of {LOWEST_RATE} or more.")
        if not self.measures or not set(self.measures) <= set(MEASURES):
            raise InputError(f"features.measures lists some of {', '.join(MEASURES)}.")
        emphasis = math.exp(-math.tau * EMPHASIS_FROM / rate)
        self.poles = Poles(sample_rate=rate, window=self.window, hop=self.hop, preemphasis=emphasis)
        self.periodicity = Periodicity(sample_rate=rate, hop=self.hop)
        self.taper = self.constant(torch.hann_window(2 * CONTEXT + 3, periodic=False)[1:-1])
        self.costs = self.constant(torch.tensor([sum(COSTS_AROUND, ()), sum(COSTS_HERE, ())]))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.measures))

    @property
    def step(self) -> int:
        return self.poles.step

    @property
    def reach(self) -> tuple[int, int]:
        before, after = map(max, self.poles.reach, self.periodicity.reach)
        return before + (CONTEXT + 1) * self.step, after + CONTEXT * self.step

    @torch.no_grad()
    def analyse(self, signal: Tensor) -> Tensor:
        candidates, voice, periodicity = self.candidates(signal)
        around, here = torch.tensordot(self.costs, self.terms(candidates, voice), 1)
        costs = self.smoothed(around, voice) + here[:, CONTEXT:-CONTEXT]
        candidates = candidates[..., 1 + CONTEXT : -CONTEXT]

        best = costs.min(0, keepdim=True).indices.expand(3, 1, -1)
        apart = (candidates[:3] / candidates[:3].gather(1, best)).log_().abs_()
        shares = (-costs).softmax(0) * (apart < AGREEMENT)
        formants = (candidates.unflatten(0, (2, 3)) * shares).sum(2) / shares.sum(1)

        usual = self.smoothed(voice.octaves[None], voice, 4)[0]
        voice = self.periodicity.voice(periodicity[CONTEXT:-CONTEXT], usual)
        rows = *formants.flatten(0, 1), voice.octaves.exp2(), voice.decibels, voice.voicing
        return torch.stack([rows[MEASURES.index(name)] for name in self.names], 1)

    def candidates(self, signal: Tensor) -> tuple[Tensor, Voice, Tensor]:
        """F1 to F3 and their bandwidths by each analysis, shape (6, analyses, frames), and for
        all frames but the first, the voice and the periodicity."""
        before, after = map(max, self.poles.reach, self.periodicity.reach)
        poles, periodicity = (
            part.analyse(signal[before - part.reach[0] : len(signal) - after + part.reach[1]])
            for part in (self.poles, self.periodicity)
        )
        hertz, widths = poles.T.contiguous().view(2, self.poles.poles, len(self.poles.tops), -1)
        numberings = []
        for widest in WIDEST:
            # Such poles go last, and so count only where there are too few others.
            keys = hertz + 2 * CEILINGS[-1] * ((widths > widest) | (hertz < LOWEST_FORMANT))
            order = keys.argsort(0)[:3]
            numberings.append(torch.cat([hertz.gather(0, order), widths.gather(0, order)]))
        candidates = torch.cat(numberings, 1).clamp_(10, CEILINGS[-1])
        return candidates, self.periodicity.voice(periodicity[1:]), periodicity[1:]

    def terms(self, candidates: Tensor, voice: Voice) -> Tensor:
        """What speaks against each analysis, shape (terms, analyses, frames).

        That is wide formants, rough tracks, a distance from the other analyses, and a ceiling or
        an F3 that is unusual for the pitch.
        """
        logs = candidates.log()
        roughness, (hertz, widths) = logs[:3].diff().abs_(), logs[..., 1:].chunk(2)
        distance = (hertz - hertz.median(1, keepdim=True).values).abs_()
        pitch = voice.octaves * math.log(2) - math.log(170)
        ceiling = (
            (self.poles.ceilings / 5200).log().repeat(len(WIDEST))[:, None].expand_as(hertz[0])
        )
        third = hertz[2] - 8
        sizes = [5 * ceiling, 25 * ceiling**2, 10 * ceiling * pitch]
        sizes += [5 * third, 10 * third**2, 10 * third * pitch]
        tracks = [widths - 5, 20 * roughness.clamp_(max=0.15), 5 * distance.clamp_(max=0.3)]
        return torch.cat([*tracks, torch.stack(sizes)])

    def smoothed(self, rows: Tensor, voice: Voice, power: int = 1) -> Tensor:
        """Means around each frame but the outer ones, in which loud, voiced frames count most."""
        weights = voice.power.sqrt() * voice.voicing.clamp(min=0.05) ** power
        weighted, frames = pad(rows, (0, 0, 0, 1), value=1) * weights, rows.shape[-1] - 2 * CONTEXT
        sums = torch.zeros_like(weighted[..., :frames])
        for shift, share in enumerate(self.taper):
            sums.addcmul_(weighted[..., shift : shift + frames], share)
        return sums[..., :-1, :] / sums[..., -1:, :]
