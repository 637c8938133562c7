"""What the aligner hears of a recording: cepstra, how fast they change, and where speech is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, max_pool1d, pad
from torchaudio.functional import create_dct

from phonetorch.core.stage import Resizable
from phonetorch.features.base import FrontEnd
from phonetorch.features.mfcc import LogMel
from phonetorch.features.store import FeatureStore
from phonetorch.ops.frames import frames_at
from phonetorch.ops.products import products

WINDOW = 0.02
COEFFICIENTS = 13
# In nats below a band's mean power. Without it, kinds of silence would differ more than phones.
FLOOR = 6.0
# Frames on each side between which the change is measured.
CHANGE_FRAMES = 2
# Speech is above this point between a recording's quiet and its loud level,
LOUD_POINT, LEVELS = 0.35, (0.03, 0.95, 0.998)
# measured over this many frames. A lull of fewer frames than the second is no pause.
LEVEL_FRAMES, LULL_FRAMES = 5, 21
# A recording whose level varies by fewer nats than this is silence or steady noise.
STEADY, BELOW_PEAK, LOW_BANDS = 1.2, 2.5, 15
MOST_COMPONENTS = 16
MOST_SAMPLED_FRAMES = 50_000


class Heard(NamedTuple):
    """One recording.

    Attributes:
        values: Cepstra, their slopes and any further components, shape (frames, dims).
        change: The cepstra after each frame's start less those before, shape (frames, 13).
        speech: Whether each frame is loud, or in a short lull.
    """

    values: Tensor
    change: Tensor
    speech: Tensor


class Cues(Resizable):
    """The principal components of a `further` front end stand beside the cepstra."""

    def __init__(self, sample_rate: int, further: FrontEnd | None) -> None:
        super().__init__()
        self.bands, self.further = LogMel(sample_rate=sample_rate, window=WINDOW), further
        self.dct = self.bands.constant(create_dct(COEFFICIENTS, self.bands.bands, "ortho"))
        self.components = self.unfitted()

    @property
    def rate(self) -> float:
        return self.bands.frame_rate

    def estimate(self, store: FeatureStore, numbers: Sequence[int]) -> None:
        """Find the further front end's components in these recordings."""
        if self.further is None:
            return
        recordings = recordings_of(store, self.further, numbers)
        stride = sum(map(len, recordings)) // MOST_SAMPLED_FRAMES + 1
        sample = torch.cat([(x - x.mean(0))[::stride] for x in recordings]).double()
        self.components = torch.linalg.eigh(sample.T @ sample)[1][:, -MOST_COMPONENTS:].float()

    def forward(self, store: FeatureStore, numbers: Sequence[int]) -> list[Heard]:
        heard = [self._hear(bands) for bands in recordings_of(store, self.bands, numbers)]
        if self.further is None:
            return heard
        step = self.further.frame_rate / self.rate
        for i, frames in enumerate(recordings_of(store, self.further, numbers)):
            own = resampled(products(frames, self.components.T), len(heard[i].values), step)
            heard[i] = heard[i]._replace(values=torch.cat([heard[i].values, own], 1))
        return heard

    def _hear(self, bands: Tensor) -> Heard:
        power, count = bands.exp(), len(bands)
        speech = speech_in(power)
        cepstra = power.add_(power.mean(0) * math.exp(-FLOOR)).log_() @ self.dct
        padded = pad(cepstra.T, (CHANGE_FRAMES, CHANGE_FRAMES), "replicate").T
        slopes = padded[CHANGE_FRAMES + 1 :][:count] - padded[CHANGE_FRAMES - 1 :][:count]
        shifted = [padded[i:][:count] for i in range(2 * CHANGE_FRAMES)]
        change = sum(shifted[CHANGE_FRAMES:]) - sum(shifted[:CHANGE_FRAMES])
        return Heard(torch.cat([cepstra, slopes], 1), torch.as_tensor(change), speech)


def recordings_of(
    store: FeatureStore, front_end: FrontEnd, numbers: Sequence[int], copy: int = 0
) -> list[Tensor]:
    values, lengths = store.extracted(front_end, copy)
    recordings = values.split(lengths.tolist())
    return [recordings[number] for number in numbers]


def speech_in(power: Tensor) -> Tensor:
    """Whether each frame of mel powers is loud, or in a short lull."""
    levels = torch.stack([power.sum(1), power[:, :LOW_BANDS].sum(1)]).log_()
    smooth = avg_pool1d(pad(levels, [LEVEL_FRAMES // 2] * 2, "replicate"), LEVEL_FRAMES, 1)
    quiet, loud, peak = smooth.sort()[0][:, [int(share * len(power)) for share in LEVELS]].T
    # Where little is said, even the loud level is that of a pause.
    loud = loud.maximum(peak - BELOW_PEAK)
    threshold, varying = torch.lerp(quiet, loud, LOUD_POINT)[:, None], peak - quiet > STEADY
    # Hiss can hide speech from all but the low bands.
    whole, low = (smooth > threshold) & varying[:, None]
    marked = whole.where(varying[0], low)[None].float()
    reach = LULL_FRAMES // 2
    widened = max_pool1d(pad(marked, (2 * reach, 2 * reach)), LULL_FRAMES, 1)
    return max_pool1d(-widened, LULL_FRAMES, 1)[0] < 0


def resampled(frames: Tensor, count: int, step: float) -> Tensor:
    """So many frames, each `step` of the given ones after the last."""
    if step == 1 and count == len(frames):
        return frames
    place = torch.arange(count, device=frames.device, dtype=torch.float64) * step
    return frames_at(frames, place.clamp_(max=len(frames) - 1))
