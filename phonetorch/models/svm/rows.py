"""Kernel rows, computed when they are first needed and held within a memory budget."""

import math
from collections.abc import Iterator
from copy import copy
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from phonetorch.core.errors import InputError
from phonetorch.ops.device import budget
from phonetorch.ops.kernels import Kernel
from phonetorch.ops.products import packed, padded, products
from phonetorch.ops.runs import starts_of

# Rows are padded to whole cache lines, so that each begins at one.
LANES = 16
# Whatever the budget, there is room for this many rows of the largest pair.
LEAST_ROWS = 16
LENT_VALUES = 2**21
LEAST_BLOCK_ROWS = 128
# The curvature between two like rows is lost in rounding. Taken too low, it sends steps to and fro
# for ever. So the diagonal, which only sizes the steps, is raised by the values' relative error.
ROUNDING = 4e-6


class KernelRows:
    """One training row's kernel values against all rows of one class.

    A row against its own class serves every pair of that class. If there is room, all of those
    are computed first and kept. A row against another class serves one pair.

    Attributes:
        lengths: Of a row against each class, with its padding.
        values: All rows, end to end.
        address: Where row i against class c begins in `values`, or -1, shape (classes, rows).
    """

    def __init__(self, kernel: Kernel, x: Tensor, sizes: Tensor, capacity: int) -> None:
        self.kernel, self.sizes, self.starts = kernel, sizes, starts_of(sizes)
        self.lengths = sizes + -sizes % LANES
        self.left, diagonal = kernel.left(x), kernel.diagonal(x)
        self.diagonal = diagonal + ROUNDING * diagonal.abs()
        self.own_left = self.left.split(sizes.tolist())
        self.right = [
            packed(kernel.right(pad(own, (0, 0, 0, -len(own) % LANES))))
            for own in x.split(sizes.tolist())
        ]
        if not self.diagonal.abs().max() < 1e30:
            raise InputError("The SVM's kernel overflows. Standardise the input, or lower gamma.")
        workers = torch.get_num_threads() if budget(x.device).threads else 1
        capacity = min(capacity, workers * int(self.lengths.sum()) ** 2)
        capacity = max(capacity, 4 * LEAST_ROWS * int(self.lengths.max()))
        # NumPy asks the system for huge pages, which are several times cheaper to touch.
        self.values = (
            torch.from_numpy(np.empty(capacity, np.float32)) if x.is_cpu else x.new_empty(capacity)
        )
        self.address = torch.full((len(sizes), len(x)), -1, device=x.device)
        self.used, self.end = -self.values.data_ptr() // 4 % LANES, capacity
        self._loose: list[tuple[int, Tensor]] = []
        self.shares = len(sizes) > 2 and int(self.lengths.square().sum()) <= capacity // 2
        if self.shares:
            self.fetch(torch.repeat_interleave(sizes), torch.arange(len(x), device=x.device))
            self._loose = []

    @property
    def room(self) -> int:
        return self.end - self.used

    def divided(self, parts: int) -> list["KernelRows"]:
        """Stores that share the kept rows, and have a part of the remaining room each."""
        stores, room = [copy(self) for _ in range(parts)], self.room // parts // LANES * LANES
        for index, store in enumerate(stores):
            store.used = self.used + index * room
            store.end, store._loose = store.used + room, []
        return stores

    def forget(self, room: float = math.inf) -> None:
        """Drop the latest rows until there is this much room, or only the kept ones are left."""
        while self._loose and self.room < room:
            self.used, keys = self._loose.pop()
            self.address.view(-1)[keys] = -1

    def lend(self, pairs: list[list[int]]) -> Iterator[tuple[int, int]]:
        """Compute each pair's second class against its first, to last until the next is asked for.

        Yields:
            Where that block begins, and where there is room for its transpose.
        """
        sizes, lengths = self.sizes.tolist(), self.lengths.tolist()
        for a, group in groupby(pairs, lambda pair: pair[0]):
            others = [b for _, b in group]
            while others:
                largest = lengths[a] * max(lengths[b] for b in others)
                count = max(min(LENT_VALUES, self.room // 2) // largest, 1)
                batch, others = others[:count], others[count:]
                start = self.used
                end = self._write(torch.cat([self.own_left[b] for b in batch]), a, start)
                for b in batch:
                    yield start, end
                    start += sizes[b] * lengths[a]

    def _write(self, left: Tensor, against: int, start: int) -> int:
        """Put these rows' values at `start`, and say where they end."""
        right = self.right[against]
        length = len(right)
        out = self.values[start : start + len(left) * length].view(-1, length)
        step = max(budget(left.device).kernel_values >> length.bit_length(), LEAST_BLOCK_ROWS)
        for part, into in zip(left.split(step), out.split(step), strict=True):
            if right.is_mkldnn:
                self.kernel.finish(products(padded(part), right)[: len(into)], into)
            else:
                self.kernel.finish(torch.mm(part, right.T, out=into))
        return start + out.numel()

    def fetch(self, classes: Tensor, rows: Tensor) -> bool:
        """Compute those of these rows that are missing. If they do not fit, only return False."""
        count, address = self.address.shape[1], self.address.view(-1)
        keys = classes * count + rows
        keys = keys[address[keys] < 0].unique()
        classes, rows = keys // count, keys % count
        lengths = self.lengths[classes]
        if int(lengths.sum()) > self.room:
            return False
        address[keys] = self.used + starts_of(lengths)
        self._loose.append((self.used, keys))
        wanted = torch.bincount(classes, minlength=len(self.right)).tolist()
        for against, own in enumerate(rows.split(wanted)):
            if wanted[against]:
                self.used = self._write(self.left.index_select(0, own), against, self.used)
        return True
