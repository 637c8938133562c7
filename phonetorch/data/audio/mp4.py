"""The sound of MPEG-4 files, such as phones and video calls record, through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from phonetorch.core.errors import InputError

SUFFIXES = (".m4a", ".mp4", ".mov", ".3gp")
# Time stamps that are off by less than this many seconds are only rounded.
JITTER = 0.02
MOST_SILENT_SAMPLES = 2**20


class SoundTrack:
    """The first sound track, with the part of `soundfile.SoundFile`'s interface that we use.

    It keeps the file's own time, as a player does: a late start or a gap is filled with silence.
    """

    format, extra_info = "MP4", ""

    def __init__(self, path: Path) -> None:
        import av

        self.path = path
        try:
            with ExitStack() as stack:
                # Naming the format keeps FFmpeg from following a playlist to other files or hosts.
                file = stack.enter_context(path.open("rb"))
                opened = av.open(file, "r", format="mp4")
                self._container = stack.enter_context(opened)
                self._stream = self._sound_stream()
                self._stack = stack.pop_all()
        except (av.FFmpegError, OSError):
            raise InputError(
                f"{path}: cannot be read as audio: the file is truncated, or is no MPEG-4 file."
            ) from None
        codec = self._stream.codec_context
        self.samplerate, self.channels = codec.sample_rate, codec.layout.nb_channels
        end = max(self._stream.start_time or 0, 0) + (self._stream.duration or 0)
        self.frames = round(end * self._stream.time_base * self.samplerate)
        self._blocks, self._rest = self._decode(), np.empty((0, self.channels), np.float32)

    def _sound_stream(self) -> Any:
        streams = [stream for stream in self._container.streams.audio if stream.codec_context]
        if not streams:
            raise InputError(f"{self.path}: the file has no sound track.")
        return streams[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def read(self, frames: int, **format: object) -> np.ndarray:
        """Up to this many float32 samples, shape (samples, channels)."""
        parts, count = [self._rest], len(self._rest)
        while count < frames and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            count += len(block)
        samples, self._rest = np.split(np.concatenate(parts), [frames])
        return samples

    def _decode(self) -> Iterator[np.ndarray]:
        import av

        convert = av.AudioResampler("flt", self._stream.codec_context.layout, self.samplerate)
        position = 0
        try:
            for frame in self._container.decode(self._stream):
                late = round((frame.time or 0) * self.samplerate) - position
                while late > JITTER * self.samplerate or (late > 0 and not position):
                    silence = min(late, MOST_SILENT_SAMPLES)
                    position, late = position + silence, late - silence
                    yield np.zeros((silence, self.channels), np.float32)
                for converted in convert.resample(frame):
                    position += converted.samples
                    yield converted.to_ndarray().reshape(-1, self.channels)
        except (av.FFmpegError, ValueError):
            raise InputError(f"{self.path}: the audio is truncated or damaged.") from None
