"""A model that knows only broad classes of sounds, for the first cuts in long recordings."""

from collections.abc import Sequence

from torch import Tensor

from phonetorch.data.trees import broad_class
from phonetorch.decoding.graphs import PAUSE, STATES
from phonetorch.recognizers.acoustics import LEAST_STATE_FRAMES, STAYING_IN_PAUSE, Acoustics
from phonetorch.recognizers.passages import Speech
from phonetorch.recognizers.phone_set import NOISE

# The first three cepstra, standardised, as they are in read English.
MEANS = {
    "pauses": (-1.8, -0.4, 0.0),
    "vowels": (0.6, 0.6, -0.5),
    "liquids": (0.2, 0.9, -0.1),
    "glides": (-0.2, 0.4, 0.6),
    "nasals": (-0.6, 0.4, 0.6),
    "weak_fricatives": (-0.6, -0.5, 0.3),
    "sibilants": (0.0, -1.7, 0.8),
    "affricates": (-0.2, -1.6, 0.5),
    "voiced_stops": (-1.1, -0.1, 0.2),
    "voiceless_stops": (-1.1, -0.5, 0.0),
    "closures": (-1.8, -0.4, 0.0),
}
VARIANCE = 0.5


def seed_model(phones: Sequence[str], speech: Speech, tokens: Tensor) -> Acoustics:
    """A phone whose symbol tells nothing lies in the middle."""
    model, maps = Acoustics(), speech.plain_maps()[0]
    rows = maps.new_tensor([MEANS.get(broad_class(phone), (0, 0, 0)) for phone in phones])
    rows[PAUSE] = rows.new_tensor(MEANS["pauses"])
    model.means = rows.repeat_interleave(STATES, 0) @ maps[: rows.shape[1]]
    model.precision = maps[: rows.shape[1]].T @ maps[: rows.shape[1]] / VARIANCE
    frames = sum(speech.loud[t.recording][t.first : t.stop].sum() for t in speech.turns)
    length = max(float(frames / (STATES * tokens.sum())), LEAST_STATE_FRAMES)
    model.staying = maps.new_full((len(model.means),), 1 - 1 / length)
    model.staying[: STATES * (NOISE + 1)] = STAYING_IN_PAUSE
    return model
