"""Training from transcripts alone, and from such boundaries as there are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from phonetorch.data.records import Segment
from phonetorch.decoding.graphs import PAUSE, STATES
from phonetorch.recognizers.acoustics import Acoustics, Statistics
from phonetorch.recognizers.aligner import problem_of
from phonetorch.recognizers.cutting import LONGEST_PASSAGE, cut, is_long
from phonetorch.recognizers.expectation import ACOUSTIC_SCALE, accumulate, expect, least_usual
from phonetorch.recognizers.passages import Block, Passage, Speech
from phonetorch.recognizers.phone_set import NOISE
from phonetorch.recognizers.seeds import seed_model

# The shares of the rounds after which a phone's states part, speakers get their maps, and the
# acoustic scale has risen from its first value.
UNTYING, ADAPTING, WARMING = 0.4, 0.55, 0.65
FIRST_SCALE = 0.05
# Long recordings are cut anew after this many rounds.
ROUNDS_BETWEEN_CUTS = 2


class FlatStart:
    """A round is an E-step and an M-step. Between rounds, `state` is all that there is to keep.

    Args:
        given: The boundaries of those recordings that have them, by the recording's number.
        tokens: How often each phone is said.
    """

    def __init__(
        self, model: Acoustics, speech: Speech, given: dict[int, list[Segment]], tokens: Tensor
    ) -> None:
        self.model, self.speech, self.tokens = model, speech, tokens
        turns = [turn for turn in speech.turns if turn.words and not problem_of(turn, speech)]
        known = speech.blocks(
            [
                replace(turn, first=first, stop=min(first + LONGEST_PASSAGE, turn.stop))
                for turn in turns
                for first in range(turn.first, turn.stop, LONGEST_PASSAGE)
                if turn.recording in given
            ]
        )
        self.known = accumulate(speech, known, lambda block, _: _marked(block, given))[0]
        self.long = [turn for turn in turns if turn.recording not in given and is_long(turn)]
        short = [turn for turn in turns if turn.recording not in given and not is_long(turn)]
        self.short_blocks = speech.blocks(short)
        self.long_blocks: list[Block] = []
        self.state: dict[str, Any] = {"maps": speech.plain_maps(), "least_fit": -np.inf, "cuts": []}

    def begin(self, phones: Sequence[str]) -> None:
        """Split each passage's speech evenly among its phones."""
        if self.long:
            self._cut(seed_model(phones, self.speech, self.tokens), loose=False)
        blocks = self.short_blocks + self.long_blocks
        statistics = accumulate(self.speech, blocks, lambda block, _: _even(block))[0]
        self._update(statistics, tied=True, adapting=False)

    def step(self, number: int, rounds: int) -> float:
        """Round `number`, from 0. Returns the passages' mean fit."""
        model, done = self.model, (number + 1) / rounds
        if self.long and number % ROUNDS_BETWEEN_CUTS == 1:
            # A young model fits the right words too badly to tell what the transcript lacks.
            self._cut(model, loose=done >= WARMING)
        scale = FIRST_SCALE + (ACOUSTIC_SCALE - FIRST_SCALE) * min(number / rounds / WARMING, 1)
        blocks, state = self.short_blocks + self.long_blocks, self.state
        statistics, fits = expect(
            self.speech, blocks, model, state["maps"], scale, state["least_fit"]
        )
        self._update(statistics, tied=done < UNTYING, adapting=done >= ADAPTING)
        if not len(fits):
            return 0.0
        if done >= ADAPTING:
            state["least_fit"] = least_usual(fits)
        return float(fits.mean())

    def _cut(self, model: Acoustics, loose: bool) -> None:
        turns = [replace(turn, loose=loose) for turn in self.long]
        passages = cut(self.speech, turns, model, self.state["maps"])
        self.state["loose"] = loose
        self.state["cuts"] = [(len(p), p.end, len(p.words)) for p in passages]
        self.restore(self.state)

    def restore(self, state: dict[str, Any]) -> None:
        self.state, cuts, passages = state, iter(state["cuts"]), []
        state["maps"] = state["maps"].to(self.tokens.device)
        for rest in (replace(turn, loose=state["loose"]) for turn in self.long):
            while len(rest):
                passage, rest = rest.split(*next(cuts))
                passages.append(passage)
        self.long_blocks = self.speech.blocks([p for p in passages if p.fits])

    def _update(self, statistics: Statistics, tied: bool, adapting: bool) -> None:
        statistics = statistics.plus(self.known)
        self.model.update(statistics, self.state["maps"], self.tokens, tied)
        if adapting and self.speech.speakers > 1:
            self.state["maps"] = self.model.maps_for(statistics)
            self.model.update(statistics, self.state["maps"], self.tokens, tied)


def _occupancy(block: Block, emissions: list[np.ndarray]) -> tuple[Tensor, Tensor]:
    numbers = torch.from_numpy(np.concatenate(emissions)).to(block.offsets.device)
    occupancy = one_hot(numbers, STATES * block.speech.phones.count).float()
    return occupancy, occupancy.new_zeros(0)


def _even(block: Block) -> tuple[Tensor, Tensor]:
    def split(passage: Passage) -> np.ndarray:
        loud = block.speech.loud[passage.recording][passage.first : passage.stop].cpu().numpy()
        spelt = (phone for word in passage.words for phone in word.pronunciations[0])
        phones = np.array([block.speech.phones.numbers[phone] for phone in spelt] or [NOISE])
        states = np.arange(loud.sum()) * STATES * len(phones) // max(loud.sum(), 1)
        emissions = np.full(len(loud), STATES * PAUSE)
        emissions[loud] = STATES * phones[states // STATES] + states % STATES
        return emissions

    return _occupancy(block, list(map(split, block.passages)))


def _marked(block: Block, given: dict[int, list[Segment]]) -> tuple[Tensor, Tensor]:
    """Each phone in thirds. What is unmarked is a pause where it is quiet, and else noise."""
    speech = block.speech

    def split(passage: Passage) -> np.ndarray:
        segments = given[passage.recording]
        starts, ends = np.array([segment[:2] for segment in segments]).T
        found = (speech.phones.find(segment.label) for segment in segments)
        phones = np.array([NOISE if number is None else number for number in found])
        times = np.arange(passage.first, passage.stop) / speech.rate
        own = (np.searchsorted(starts, times, "right") - 1).clip(min=0)
        share = (times - starts[own]) / (ends - starts)[own]
        marked = STATES * phones[own] + (STATES * share).astype(int) * (phones[own] != PAUSE)
        loud = speech.loud[passage.recording][passage.first : passage.stop].cpu().numpy()
        return np.where((share >= 0) & (share < 1), marked, STATES * np.where(loud, NOISE, PAUSE))

    return _occupancy(block, list(map(split, block.passages)))
