"""Listening to recordings once, for what no header tells: their faults, band and fingerprint."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from phonetorch.core.errors import InputError, refuse
from phonetorch.core.files import digest
from phonetorch.core.progress import progress
from phonetorch.data.audio import bands
from phonetorch.data.audio.decoding import Recording
from phonetorch.data.audio.fingerprints import MARK, find_marks
from phonetorch.data.records import Sound, Utterance

Arrays = dict[str, np.ndarray]
# A cache. It takes what decides a result, and the function that computes it.
Recall = Callable[[object, Callable[[], Arrays]], Arrays]
Source = tuple[Path, int | None]


def listened(
    utterances: Sequence[Utterance], recall: Recall | None = None
) -> tuple[Utterance, ...]:
    """The utterances, each with its `sound`. All bad files are refused in one go."""
    sources = list({_source(u): u for u in utterances if u.sound is None}.values())
    if not sources:
        return tuple(utterances)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        digests = list(pool.map(_digest, sources))
    names = [
        f"{content[:16]}/{u.own_channel}" if u.own_channel else content[:16]
        for content, u in zip(digests, sources, strict=True)
    ]
    key = names, [u.channel for u in sources]
    found = recall(key, lambda: _listen(sources)) if recall else _listen(sources)
    each = map(Sound, names, found["bands"].tolist(), unpack(found, "marks", MARK))
    sounds = dict(zip(map(_source, sources), each, strict=True))
    return tuple(u if u.sound else replace(u, sound=sounds[_source(u)]) for u in utterances)


def sounds_of(utterances: Sequence[Utterance]) -> list[Sound]:
    return [u.sound for u in listened(utterances) if u.sound]


def _source(utterance: Utterance) -> Source:
    return utterance.audio, utterance.own_channel


def _digest(utterance: Utterance) -> str:
    samples = utterance.samples
    return digest(utterance.audio) if samples is None else hashlib.sha1(samples.data).hexdigest()


def _listen(sources: list[Utterance]) -> Arrays:
    problems = []

    def measure(source: Utterance) -> tuple[float, np.ndarray]:
        try:
            return _measure(Recording(source))
        except InputError as error:
            problems.append(str(error))
            return 0.0, np.empty(0, MARK)

    results = []
    with ThreadPoolExecutor(os.cpu_count()) as pool, progress("Audio", len(sources)) as show:
        for result in pool.map(measure, sources):
            results.append(result)
            show(len(results))
    refuse(sorted(problems))
    edges, marks = zip(*results, strict=True)
    return {"bands": np.array(edges), **pack("marks", marks)}


def _measure(recording: Recording) -> tuple[float, np.ndarray]:
    rate, marks = recording.sample_rate, []
    survey = bands.Survey(rate)
    for piece in recording:
        marks.append(find_marks(piece, rate, survey.samples / rate))
        survey.add(piece)
    return survey.band, np.concatenate(marks)


def pack(name: str, parts: Sequence[np.ndarray]) -> Arrays:
    """Arrays of one type as two that safetensors can hold: their bytes, and their lengths."""
    content = np.frombuffer(bytearray().join(part.tobytes() for part in parts), np.uint8)
    return {name: content, f"{name}.lengths": np.array([len(part) for part in parts], np.int64)}


def unpack(arrays: Arrays, name: str, dtype: np.dtype) -> list[np.ndarray]:
    return np.split(np.frombuffer(arrays[name], dtype), arrays[f"{name}.lengths"].cumsum())[:-1]
