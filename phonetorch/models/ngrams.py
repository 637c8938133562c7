"""A phone n-gram with Kneser-Ney smoothing, as an automaton whose states are histories."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from phonetorch.core.stage import Resizable

# The phone whose number this is.
PAUSE = 0
DISCOUNT = 0.8
# The order is lowered until the automaton has no more arcs than this.
MOST_ARCS = 2**23


class Automaton(NamedTuple):
    """State 0 has no history.

    Attributes:
        following: The state after each state and phone, shape (states, phones).
        log_p: That phone's log-probability there.
    """

    following: np.ndarray
    log_p: np.ndarray

    @property
    def start(self) -> int:
        return int(self.following[0, PAUSE])

    @property
    def bigram(self) -> np.ndarray:
        return np.exp(self.log_p[self.following[0]])


class NGram(Resizable):
    """It keeps the counts of the longest runs, from which all the rest follows.

    Attributes:
        runs: Each as a number whose digits are its phones, and `counts` how often it was said.
        sizes: The order, and the number of phones, which is the base of those numbers.

    Example:
        >>> ngram = NGram()
        >>> ngram.estimate(np.array([0, 1, 2] * 50), order=2, phones=3)
        >>> ngram.automaton.bigram.argmax(1).tolist()
        [1, 2, 0]
    """

    def __init__(self) -> None:
        super().__init__()
        self.runs, self.counts = self.unfitted(), self.unfitted()
        self.sizes: Tensor = nn.Buffer(torch.zeros(2, dtype=torch.long))
        self.restored()

    def consistent(self) -> bool:
        order, phones = self.sizes.tolist()
        known = ((self.runs >= 0) & (self.runs.long() < phones ** min(order, 8))).all()
        return self.runs.shape == self.counts.shape and bool(known)

    def restored(self) -> None:
        vars(self).pop("automaton", None)
        self._raised: dict[float, np.ndarray] = {}

    def raised(self, power: float) -> np.ndarray:
        """The automaton's probabilities to this power. There are millions, so the last are kept."""
        if power not in self._raised:
            self._raised = {power: np.exp(power * self.automaton.log_p)}
        return self._raised[power]

    def estimate(self, text: np.ndarray, order: int, phones: int) -> None:
        """Count the runs in a text of phones' numbers, whose end leads back to its start."""
        codes, states = text.astype(np.int64), 1
        reached = 1
        while reached < order and (states := states + len(np.unique(codes))) * phones <= MOST_ARCS:
            codes = codes + np.roll(text, reached) * phones**reached
            reached += 1
        runs, counts = np.unique(codes, return_counts=True)
        device = self.sizes.device
        self.runs = torch.from_numpy(runs).to(device, torch.int32 if runs[-1] < 2**31 else None)
        self.counts = torch.from_numpy(counts).to(device, torch.int32)
        self.sizes = torch.tensor([reached, phones], device=device)
        self.restored()

    @cached_property
    def automaton(self) -> Automaton:
        order, phones = self.sizes.tolist()
        levels = [(self.runs.cpu().numpy().astype(np.int64), self.counts.cpu().numpy())]
        for size in range(order - 1, 0, -1):
            # A shorter run counts once for each phone that has come before it.
            levels.insert(0, np.unique(levels[0][0] % phones**size, return_counts=True))
        histories = [np.unique(runs // phones) for runs, _ in levels]
        firsts = np.cumsum([0, *map(len, histories)])
        chances, following = [np.full((1, phones), 1 / phones)], [np.zeros((1, phones), np.int32)]
        for size, (runs, counts) in enumerate(levels):
            own = histories[size]
            shorter = (
                np.searchsorted(histories[size - 1], own % phones ** (size - 1)) if size else [0]
            )
            cells = np.searchsorted(own, runs // phones), runs % phones
            kept = np.zeros((len(own), phones), np.float32)
            kept[cells] = counts - DISCOUNT
            spare = DISCOUNT * (kept > 0).sum(1, keepdims=True, dtype=np.float32)
            total = kept.sum(1, keepdims=True) + spare
            chances.append(((kept + spare * chances[-1][shorter]) / total).astype(np.float32))
            following.append(following[-1][shorter])
            if size + 1 < order:
                following[-1][cells] = firsts[size + 1] + np.searchsorted(histories[size + 1], runs)
        return Automaton(np.concatenate(following[1:]), np.log(np.concatenate(chances[1:])))
