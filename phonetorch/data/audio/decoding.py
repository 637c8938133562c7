"""Decoding: every format ends as mono float32 pieces at one level."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from phonetorch.core.errors import InputError
from phonetorch.core.files import require_regular
from phonetorch.data.audio import mp4
from phonetorch.data.audio.decoded import DecodedAudio
from phonetorch.data.records import Utterance

# In order of preference, where one recording lies there in several formats.
SUFFIXES = (
    *(".wav", ".flac", ".sph", ".nist", ".aiff", ".aif", ".aifc", ".au", ".w64", ".caf"),
    *(".ogg", ".oga", ".opus", ".mp3", *mp4.SUFFIXES),
)
COMPRESSED = "FLAC", "OGG", "MP3", "MP4"
MAX_HOURS = 24
LOWEST_RATE, HIGHEST_RATE = 1000, 768_000
# What libsndfile gives as the length of a stream that has no end.
UNKNOWN_LENGTH = 2**62
LEVEL = 0.1
BLOCK_SECONDS = 0.02
PIECE_SAMPLES = 2**22


@dataclass(frozen=True)
class Header:
    sample_rate: int
    samples: int
    channels: int


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        # soundfile seeks after each read of a seekable file, and seeking in an MP3 is inexact.
        return False


def _open(path: Path) -> soundfile.SoundFile | mp4.SoundTrack:
    if not os.path.isfile(path):
        require_regular(path)
        raise InputError(f"{path}: there is no such audio file.")
    if path.suffix.lower() in mp4.SUFFIXES:
        return mp4.SoundTrack(path)
    try:
        return _Stream(path)
    except (soundfile.LibsndfileError, TypeError) as error:
        head = _head(path)
        if b"shorten" in head:
            cause = "it is shorten-compressed. Convert it with sph2pipe or ffmpeg"
        elif head[4:8] == b"ftyp":
            cause = "it is an MPEG-4 file. Give it the suffix .m4a"
        else:
            cause = getattr(error, "error_string", "no header") if head else "the file is empty"
        raise InputError(f"{path}: cannot be read as audio: {cause.rstrip('.')}.") from None


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1024)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def read_header(path: Path) -> Header:
    """The audio's size, once the header has been checked against the file's length."""
    with _open(path) as file:
        header = Header(file.samplerate, file.frames, file.channels)
        log, sphere = file.extra_info, file.format == "NIST"
    # libsndfile reads a cut file without complaint, and tells only in its log. A size near 2^31
    # or 2^32 is no sign of that: it is what a program that writes to a pipe leaves. Nor is the
    # whole file's size, which some programs give for that of the samples.
    sizes = re.search(r"(?:data|SSND) : (\d+) \(should be \d+\)", log)
    promised = re.search(rb"sample_count -i (\d+)", _head(path)) if sphere else None
    if (
        (sizes and path.stat().st_size < int(sizes[1]) < 0x7F000000)
        or (promised and int(promised[1]) > header.samples)
        or "lacks an end-of-stream bit" in log
        or header.samples >= UNKNOWN_LENGTH
    ):
        raise InputError(f"{path}: the audio is truncated. Copy the file again.")
    if header.samples == 0:
        raise InputError(f"{path}: the audio is empty.")
    if not LOWEST_RATE <= header.sample_rate <= HIGHEST_RATE:
        raise InputError(f"{path}: its header gives a sample rate of {header.sample_rate} Hz.")
    if header.samples > MAX_HOURS * 3600 * header.sample_rate:
        raise InputError(f"{path}: a recording may last {MAX_HOURS} hours at most. Split it.")
    return header


def header_of(utterance: Utterance) -> Header:
    if utterance.samples is not None:
        return Header(utterance.sample_rate, *utterance.samples.shape)
    if rate := utterance.sample_rate:
        return Header(rate, round(utterance.duration * rate), utterance.channels)
    return read_header(utterance.audio)


def with_header(utterance: Utterance, header: Header, **changes: Any) -> Utterance:
    changes |= {"sample_rate": header.sample_rate, "channels": header.channels}
    return replace(utterance, duration=header.samples / header.sample_rate, **changes)


class Recording:
    """Checked audio, which yields mono pieces with no DC offset and the speech at `LEVEL`.

    Creating it decodes the file once. A file of more than one piece is not kept, but decoded
    again as it is iterated, so memory does not depend on its length.

    Attributes:
        powers: Of each `block` samples in each channel that is read, shape (blocks, channels).
    """

    def __init__(self, utterance: Utterance) -> None:
        self.utterance, path = utterance, utterance.audio
        means: list[np.ndarray] = []
        products = []
        for piece in self._decode():
            block = self.block if means else min(self.block, len(piece))
            blocks = piece[: len(piece) // block * block].reshape(
                len(piece) // block, block, piece.shape[1]
            )
            means.append(np.einsum("btc->bc", blocks) / block)
            products.append(np.einsum("btc,btd->bcd", blocks, blocks) / block)
            if not (np.isfinite(products[-1]).all() and np.isfinite(piece[-block:]).all()):
                raise InputError(f"{path}: the audio holds NaN or infinite samples.")
        if not means:
            raise InputError(f"{path}: the audio is empty.")
        self.in_memory = len(means) == 1
        self._kept = [piece] if self.in_memory else None
        mean = np.concatenate(means).astype(np.float64)
        covariance = np.concatenate(products) - mean[:, :, None] * mean[:, None, :]
        self.powers = np.einsum("bcc->bc", covariance)
        if utterance.channel is None and different_people(self.powers):
            raise InputError(
                f"{path}: its channels seem to hold different people, so they are not mixed. "
                "Cut each speaker from their own with data.channel=tiers, choose one with "
                "data.channel=1 or data.channel=2, or insist on data.channel=mix."
            )
        # A microphone wired the other way round would cancel the speech in a plain mix.
        signs = np.where(covariance[:, 0].sum(0) < 0, -1.0, 1.0)
        power = active_power(covariance @ signs @ signs)
        self._weights = (signs * LEVEL / np.sqrt(power)).astype(np.float32)
        self._offset = np.float32(mean.mean(0) @ self._weights)

    def __iter__(self) -> Iterator[np.ndarray]:
        for piece in self._kept or self._decode():
            mono = piece[:, 0] * self._weights[0]
            for index in range(1, piece.shape[1]):
                mono += piece[:, index] * self._weights[index]
            mono -= self._offset
            yield mono

    def _decode(self) -> Iterator[np.ndarray]:
        """Pieces of shape (samples, channels)."""
        channel = self.utterance.channel
        for piece in self._read_file() if self.utterance.samples is None else self._read_memory():
            if channel and 1 < piece.shape[1] < channel:
                raise InputError(f"{self.utterance.audio}: there is no channel {channel}.")
            yield piece[:, channel - 1 : channel] if channel and piece.shape[1] > 1 else piece

    def _begin(self, sample_rate: int) -> int:
        """Note the rate, and return the size of a piece: a whole number of blocks."""
        self.sample_rate = sample_rate
        self.block = max(round(BLOCK_SECONDS * sample_rate), 1)
        return PIECE_SAMPLES // self.block * self.block

    def _read_memory(self) -> Iterator[np.ndarray]:
        samples, size = self.utterance.samples, self._begin(self.utterance.sample_rate)
        assert samples is not None
        return (samples[start : start + size] for start in range(0, len(samples), size))

    def _read_file(self) -> Iterator[np.ndarray]:
        path, decoded = self.utterance.audio, DecodedAudio.current
        if decoded and (found := decoded.find(path)):
            self._begin(found[0])
            yield found[1]
            return
        with _open(path) as file:
            left, size = file.frames, self._begin(file.samplerate)
            try:
                while left > 0:
                    piece = file.read(min(left, size), dtype="float32", always_2d=True)
                    if not len(piece):
                        break
                    left -= len(piece)
                    if decoded and len(piece) == file.frames and file.format in COMPRESSED:
                        decoded.keep(path, file.samplerate, piece)
                    yield piece
            except soundfile.LibsndfileError:
                left = file.frames
            # The header of these only estimates the length.
            rough = file.format in ("MP3", "MP4")
            if left > (file.samplerate / 10 + file.frames / 50 if rough else 0):
                raise InputError(f"{path}: the audio is truncated or damaged.")


def active_power(power: np.ndarray) -> float:
    """The mean power of the blocks that are not pauses, so that pauses do not set the level."""
    active = power[power > power.mean() / 30]
    return max(float(active.mean()), 1e-14) if len(active) else LEVEL**2


def is_live(power: np.ndarray) -> np.ndarray:
    """For each channel of (blocks, channels). A dead one, or one of steady noise, holds nobody."""
    quiet, loud = np.percentile(power, [10, 99], axis=0)
    return loud > 30 * quiet


def different_people(power: np.ndarray) -> bool:
    """Whether two channels, (blocks, channels), each carry speech while the other is faint."""
    if power.shape[1] == 1:
        return False
    live = [c / active_power(c) for c in power.T[is_live(power)]]
    alone = [[((a > 0.25) & (a > 10 * b)).sum() / (a > 0.25).sum() for b in live] for a in live]
    return bool(live) and bool((np.minimum(alone, np.transpose(alone)) > 0.2).any())
