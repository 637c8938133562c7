"""A run's most doubtful labels, as spectrograms and sound."""

import io
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

from phonetorch.core.errors import InputError
from phonetorch.data.audio.decoding import Recording
from phonetorch.data.records import Utterance

# In seconds: what is shown and heard on each side of a segment, and the most of a segment itself.
MARGIN, LONGEST = 0.3, 2.0
WINDOW, HIGHEST_HERTZ, RANGE_DB = 0.005, 8000, 55
COLUMNS, ROWS = 360, 120


@dataclass
class Suspect:
    """A row of suspects.csv. It has no `samples` if its audio is gone."""

    row: dict[str, str]
    samples: np.ndarray | None = None
    rate: int = 0

    @property
    def name(self) -> str:
        return Utterance(Path(self.row["audio"])).short_name

    @property
    def span(self) -> tuple[float, float]:
        start, end = float(self.row["start"]), float(self.row["end"])
        return start - MARGIN, min(end, start + LONGEST) + MARGIN

    @property
    def margin(self) -> float:
        """In percent of the picture."""
        return 100 * MARGIN / (self.span[1] - self.span[0])

    @property
    def top(self) -> float:
        return min(HIGHEST_HERTZ, self.rate / 2)

    def spectrogram(self) -> bytes:
        """A wide-band one, as a PNG."""
        assert self.samples is not None
        size = round(2 * WINDOW * self.rate)
        signal, times = np.pad(np.diff(self.samples), size // 2), np.arange(size) - size / 2
        starts = np.linspace(0, len(signal) - size, COLUMNS).astype(int)
        frames = signal[starts[:, None] + np.arange(size)] * np.exp(
            -12 * (2 * times / size) ** 2 / 2
        )
        waves = np.exp(2j * np.pi * np.outer(np.linspace(self.top, 0, ROWS), times) / self.rate)
        levels = 20 * np.log10(np.abs(waves @ frames.T) + 1e-9)
        grey = ((levels.max() - levels) / RANGE_DB).clip(0, 1)
        Image.fromarray((255 * grey).astype(np.uint8)).save(buffer := io.BytesIO(), "png")
        return buffer.getvalue()

    def sound(self) -> bytes:
        assert self.samples is not None
        level = 0.8 / max(float(np.abs(self.samples).max()), 1e-6)
        soundfile.write(buffer := io.BytesIO(), level * self.samples, self.rate, format="WAV")
        return buffer.getvalue()


def with_audio(rows: list[dict[str, str]]) -> list[Suspect]:
    """Each recording is decoded once."""
    suspects, by_recording = list(map(Suspect, rows)), defaultdict(list)
    for suspect in suspects:
        by_recording[suspect.row["audio"], int(suspect.row.get("channel") or 0)].append(suspect)
    for (audio, channel), own in by_recording.items():
        with suppress(InputError):
            _cut(Recording(Utterance(Path(audio), channel=channel)), own)
    return suspects


def _cut(recording: Recording, suspects: list[Suspect]) -> None:
    rate, done = recording.sample_rate, 0
    for piece in recording:
        for suspect in suspects:
            first, stop = (round(time * rate) - done for time in suspect.span)
            if suspect.samples is None:
                suspect.samples, suspect.rate = np.zeros(stop - first, np.float32), rate
            part = piece[max(first, 0) : max(stop, 0)]
            suspect.samples[max(-first, 0) :][: len(part)] = part
        done += len(piece)
