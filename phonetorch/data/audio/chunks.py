"""A recording as a few minutes of samples at a time, so that hours take no more memory."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from phonetorch.data.audio.bands import Survey
from phonetorch.data.audio.decoding import Recording
from phonetorch.data.audio.fingerprints import MARK
from phonetorch.data.records import Sound, Utterance

# In seconds. A chunk ends at the quietest moment between the first two.
SHORTEST, LONGEST, MOMENT = 200, 240, 0.2


def chunks_of(utterance: Utterance) -> Iterator[tuple[float, Utterance]]:
    """Each chunk's start in seconds, and its mono samples as an utterance whose band is known."""
    recording = Recording(utterance)
    rate, held, done = recording.sample_rate, np.empty(0, np.float32), 0

    def chunk(samples: np.ndarray) -> tuple[float, Utterance]:
        survey = Survey(rate)
        survey.add(samples)
        return done / rate, replace(
            utterance,
            samples=samples[:, None],
            sound=Sound("", survey.band, np.empty(0, MARK)),
            sample_rate=rate,
            duration=len(samples) / rate,
            channels=1,
            channel=None,
        )

    for piece in recording:
        held = np.concatenate([held, piece])
        while len(held) > (2 * LONGEST - SHORTEST) * rate:
            size = round(MOMENT * rate)
            moments = held[SHORTEST * rate :][: round((LONGEST - SHORTEST) / MOMENT) * size]
            quietest = int(np.square(moments).reshape(-1, size).sum(1).argmin())
            stop = SHORTEST * rate + quietest * size + size // 2
            yield chunk(held[:stop])
            held, done = held[stop:], done + stop
    yield chunk(held)
