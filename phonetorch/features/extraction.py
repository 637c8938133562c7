"""From audio files to frames: decoded in parallel, resampled, and streamed to a front end."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import soxr
import torch
from torch import Tensor

from phonetorch.core.errors import InputError, refuse
from phonetorch.core.progress import progress
from phonetorch.data.audio.decoding import Recording
from phonetorch.data.records import Utterance
from phonetorch.features.base import FrontEnd
from phonetorch.features.degrading import copied
from phonetorch.ops.threads import MOST_WORKERS, ordered_map

SECONDS_A_TASK = 60


@torch.no_grad()
def extract(
    front_end: FrontEnd, utterances: Sequence[Utterance], copy: int = 0
) -> tuple[Tensor, Tensor]:
    """Static frames, packed, and each utterance's number of frames. Lists all bad files at once.

    Args:
        copy: Which copy of the recordings to analyse, as `degrading` numbers them.
    """
    problems: list[str] = []
    workers = min(torch.get_num_threads(), MOST_WORKERS)
    # An encoder with a rate of its own still hears no more than the model's band.
    rates = min(front_end.sample_rate, front_end.input_rate), front_end.input_rate

    def decode(utterance: Utterance) -> Iterable[Tensor]:
        try:
            recording = Recording(utterance)
        except InputError as error:
            problems.append(str(error))
            return []
        pieces: Iterable[np.ndarray] = recording
        for source, target in zip((recording.sample_rate, rates[0]), rates, strict=True):
            pieces = pieces if source == target else resampled(pieces, source, target)
        tensors = copied(map(torch.from_numpy, pieces), front_end.input_rate, copy)
        return list(tensors) if recording.in_memory else tensors

    def recordings() -> Iterator[Iterable[Tensor]]:
        tasks = ordered_map(lambda task: [*map(decode, task)], _tasks(utterances), workers)
        with progress("Features", len(utterances)) as show:
            for done, recording in enumerate(chain.from_iterable(tasks), 1):
                if not problems:
                    yield recording
                show(done)
        refuse(sorted(problems))

    return front_end.stream(recordings())


def resampled(pieces: Iterable[np.ndarray], source: int, target: int) -> Iterator[np.ndarray]:
    stream = soxr.ResampleStream(source, target, 1)
    yield from map(stream.resample_chunk, pieces)
    yield stream.resample_chunk(np.empty(0, np.float32), last=True)


def _tasks(utterances: Sequence[Utterance]) -> Iterator[list[Utterance]]:
    """Short files go to a thread together, since handing over costs as much as decoding one."""
    task, seconds = [], 0.0
    for utterance in utterances:
        task.append(utterance)
        seconds += utterance.duration
        if seconds >= SECONDS_A_TASK:
            yield task
            task, seconds = [], 0.0
    yield task
