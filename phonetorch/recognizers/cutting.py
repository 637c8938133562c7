"""Cutting a long turn into passages, by aligning its next words a window at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, takewhile

import numpy as np
from torch import Tensor

from phonetorch.core.progress import progress
from phonetorch.decoding.graphs import PAUSE, STATES, Graphs
from phonetorch.decoding.search import search
from phonetorch.recognizers.acoustics import Acoustics
from phonetorch.recognizers.expectation import ACOUSTIC_SCALE, lenient, scores_of
from phonetorch.recognizers.passages import Block, Passage, Speech

# In frames. A cut lies between the first two, and the rest of the window shows that it is right.
EARLIEST_CUT, LATEST_CUT, WINDOW = 800, 1800, 3000
LONGEST_PASSAGE = 4000
# Nobody keeps up phones of fewer frames than this for a whole window.
QUICKEST_PHONE = 4
# After a stretch that the transcript gets wrong, the true path can lie far behind for a while.
WIDE_BEAM = 135.0
# The right words cover this share of the speech, in some stretch of so many frames.
LEAST_COVERED, STRETCH = 0.8, 600


def is_long(turn: Passage) -> bool:
    return len(turn) > LONGEST_PASSAGE and turn.fits


def cut(speech: Speech, turns: Sequence[Passage], model: Acoustics, maps: Tensor) -> list[Passage]:
    passages, done = [], 0
    with progress("Long recordings", sum(map(len, turns))) as show:
        for turn in turns:
            for passage in _cut(speech, turn, model, maps):
                passages.append(passage)
                show(done := done + len(passage))
    return passages


def _cut(speech: Speech, rest: Passage, model: Acoustics, maps: Tensor) -> Iterator[Passage]:
    while len(rest) > LONGEST_PASSAGE:
        sizes = accumulate(len(word.pronunciations[0]) for word in rest.words)
        count = len(list(takewhile(lambda size: size < WINDOW // QUICKEST_PHONE, sizes))) + 1
        graph = speech.graph(rest.words[:count], skips=rest.loose).open_ended()
        block = Block(speech, [replace(rest, stop=rest.first + WINDOW)])
        graphs = Graphs.of([graph], block.offsets.device).timed(model.staying)
        scores = scores_of(block, block.gather(speech.frames), model, maps)
        scores = ACOUSTIC_SCALE * lenient(block, scores)
        # The best path would lag, since with a weak model it spares itself boundaries.
        found = search(graphs, scores, block.offsets, block.gather(speech.bonus), beam=WIDE_BEAM)
        lengths = found.durations.view(-1, STATES).sum(1).cpu().numpy()
        frame, said = _place(lengths, np.array(graph.phones) == PAUSE)
        if rest.loose and not _is_transcribed(block, found.occupancy):
            frame, said = EARLIEST_CUT, 0
        passage, rest = rest.split(frame, (rest.first + frame - 0.5) / speech.rate, said)
        yield passage
    yield rest


def _is_transcribed(block: Block, occupancy: Tensor) -> bool:
    """Whether words cover some stretch of the window. If not, they had better wait: those that
    were used up on chance likenesses would be missed later."""
    loud = block.gather(block.speech.loud).float()
    worded = loud * (1 - occupancy[:, STATES * PAUSE])
    covered, counts = (x.unfold(0, STRETCH, STRETCH // 4).sum(1) for x in (worded, loud))
    return bool(((covered > LEAST_COVERED * counts) & (counts >= counts.max() / 2)).any())


def _place(lengths: np.ndarray, pauses: np.ndarray) -> tuple[int, int]:
    """From the units' expected lengths: the frame at which to cut, and the words before it.

    There is a pause, however brief, before each word and after the last.
    """
    ends = lengths.cumsum()[pauses]
    starts = ends - lengths[pauses]
    firsts, stops = starts.clip(min=EARLIEST_CUT), ends.clip(max=LATEST_CUT)
    said = int((stops - firsts).argmax())
    frame = np.clip((firsts[said] + stops[said]) / 2, starts[said], ends[said])
    return max(round(frame), EARLIEST_CUT // 2), said
