"""Front ends that start from weighted sums of the short-time power spectrum."""

import torch
from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.core.settings import Positive, Share
from phonetorch.features.base import FrontEnd
from phonetorch.ops.device import budget
from phonetorch.ops.products import products

# Added to every power. With speech at its normalised level this lies below the noise of a
# 16-bit recording, and it keeps the logarithm of digital silence finite and near the rest.
FLOOR = 1e-8
MOST_WINDOW_SAMPLES = 32_768
SHORTEST_HOP = 0.0005
# For fewer frames, one product with the whole filter bank is quicker than one with each patch.
LEAST_PATCHED_FRAMES = 200


class Spectral(FrontEnd):
    """Pre-emphasis, a Hamming window and an FFT. A subclass gives `weights` and `finish`.

    Attributes:
        window: Seconds.
        hop: Seconds.
    """

    window: Positive = 0.025
    hop: Positive = 0.01
    preemphasis: Share = 0.97

    def weights(self, hertz: Tensor) -> Tensor:
        """What each FFT bin adds to each sum, shape (sums, bins), in float64."""
        raise NotImplementedError

    def finish(self, sums: Tensor) -> Tensor:
        """The sums (sums, frames) to coefficients (dims, frames). May work in place."""
        raise NotImplementedError

    @property
    def size(self) -> int:
        return round(self.window * self.sample_rate)

    @property
    def step(self) -> int:
        return round(self.hop * self.sample_rate)

    @property
    def reach(self) -> tuple[int, int]:
        return self.size // 2 + 1, self.size - self.size // 2

    @property
    def n_fft(self) -> int:
        return fast_length(self.size)

    def setup(self) -> None:
        if not (self.size >= 16 and self.step >= 1 and max(self.window, self.hop) <= 1):
            raise InputError(
                "features.window and features.hop are in seconds, 1 at most, and the window "
                f"needs 16 samples at {self.sample_rate} Hz."
            )
        if self.size > MOST_WINDOW_SAMPLES or self.hop < SHORTEST_HOP:
            raise InputError(
                f"features.window may hold {MOST_WINDOW_SAMPLES:,} samples at most, and "
                f"features.hop must be {SHORTEST_HOP} s or more."
            )
        hertz = torch.fft.rfftfreq(self.n_fft, 1 / self.sample_rate, dtype=torch.float64)
        weights = self.weights(hertz)
        # Weights too small to matter would make denormal products, which are very slow.
        weights = weights * (weights.abs() > 1e-12 * weights.abs().max())
        self.hamming = self.constant(torch.hamming_window(self.size, periodic=False))
        self.projection = self.constant(weights)
        # A weight for each square, real and imaginary, is quicker than adding them up first.
        self.doubled = self.constant(weights.repeat_interleave(2, 1))
        self.patches = _patches(self.doubled)
        self.floor = self.constant(FLOOR * weights.sum(1, keepdim=True))

    def analyse(self, signal: Tensor) -> Tensor:
        emphasized = torch.sub(signal[1:], signal[:-1], alpha=self.preemphasis)
        frames = emphasized.unfold(0, self.size, self.step)
        block = max(budget(signal.device).fft_values // self.n_fft, 1)
        padded = signal.new_zeros(min(block, frames.shape[0]), self.n_fft)
        if frames.shape[0] <= block:
            sums = self._sums(frames, padded)
        else:
            parts = [self._sums(part, padded[: len(part)]) for part in frames.split(block)]
            sums = torch.cat(parts, 1)
        return self.finish(sums.add_(self.floor)).T.contiguous()

    def _sums(self, frames: Tensor, padded: Tensor) -> Tensor:
        """`padded` is room for the windowed frames, with the zeros that the FFT adds to them."""
        if frames.requires_grad:
            spectra = torch.fft.rfft(frames * self.hamming, self.n_fft)
        else:
            torch.mul(frames, self.hamming, out=padded[:, : frames.shape[1]])
            spectra = torch.fft.rfft(padded)
        squares = torch.view_as_real(spectra).square_().flatten(1)
        if not self.patches or frames.shape[0] < LEAST_PATCHED_FRAMES:
            return products(self.doubled, squares)
        return torch.cat([self.doubled[a, b] @ squares[:, b].T for a, b in self.patches])


def _patches(weights: Tensor, rows: int = 10) -> list[tuple[slice, slice]]:
    """Rectangles that hold all of a filter bank's weights, or none if they would save little."""
    patches, area = [], 0
    for top in range(0, len(weights), rows):
        band = weights[top : top + rows]
        used = band.any(0).nonzero()[:, 0].tolist() or [0]
        patches.append((slice(top, top + rows), slice(used[0], used[-1] + 1)))
        area += band[:, patches[-1][1]].numel()
    return patches if area < weights.numel() / 2 else []


def fast_length(samples: int) -> int:
    """The first power of two, or three times one, that is this long."""
    power = 1 << (samples - 1).bit_length()
    return power * 3 // 4 if power * 3 // 4 >= samples else power
