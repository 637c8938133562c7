"""Kernel rows, computed when they are first needed and held within a memory budget."""

from copy import copy

import numpy as np
import torch
from torch import Tensor

from phonetorch.errors import InputError
from phonetorch.frames import starts_of
from phonetorch.kernels import Kernel, padded, products


class KernelRows:
    """One training row's kernel values against all rows of one class.

    A row against its own class serves every pair of that class. If there is room, all of those
    are computed first and kept. A row against another class serves one pair.

    Attributes:
        values: All rows, end to end.
        address: Where row i against class c begins in `values`, or -1, shape (classes, rows).
    """

    def __init__(self, kernel: Kernel, x: Tensor, sizes: Tensor, capacity: int) -> None:
        self.kernel, self.sizes, self.starts = kernel, sizes, starts_of(sizes)
        self.left, right = kernel.left(x), kernel.right(x)
        self.right = [(len(own), padded(own)) for own in right.split(sizes.tolist())]
        self.own_left = self.left.split(sizes.tolist())
        self.diagonal = kernel.finish((self.left * right).sum(1))
        if not self.diagonal.abs().max() < 1e30:
            raise InputError("The SVM's kernel overflows. Standardise the input, or lower gamma.")
        capacity = min(capacity, torch.get_num_threads() * len(x) ** 2)
        # NumPy asks the system for huge pages, which are several times cheaper to touch.
        self.values = (
            torch.from_numpy(np.empty(capacity, np.float32)) if x.is_cpu else x.new_empty(capacity)
        )
        self.address = torch.full((len(sizes), len(x)), -1, device=x.device)
        self.used, self.kept, self.end = 0, 0, capacity
        self._loose: list[Tensor] = []
        if len(sizes) > 2 and int(sizes.square().sum()) <= capacity // 2:
            self.fetch(torch.repeat_interleave(sizes), torch.arange(len(x), device=x.device))
            self.kept, self._loose = self.used, []

    @property
    def room(self) -> int:
        return self.end - self.used

    def divided(self, parts: int) -> list["KernelRows"]:
        """Stores that share the kept rows, and have a part of the remaining room each."""
        stores, room = [copy(self) for _ in range(parts)], self.room // parts
        for index, store in enumerate(stores):
            store.used = store.kept = self.kept + index * room
            store.end, store._loose = store.used + room, []
        return stores

    def clear(self) -> None:
        """Forget all rows but the kept ones."""
        for keys in self._loose:
            self.address.view(-1)[keys] = -1
        self.used, self._loose = self.kept, []

    def lend(self, a: int, b: int) -> int:
        """Compute class a's rows against class b, and say where. The next call overwrites them."""
        self._write(padded(self.own_left[a]), len(self.own_left[a]), b)
        return self.used

    def _write(self, left: Tensor, count: int, against: int) -> int:
        """Put the first `count` of these rows after those in use. Returns the values written."""
        size, right = self.right[against]
        out = self.values[self.used : self.used + count * size].view(count, size)
        return self.kernel.finish(products(left, right)[:count, :size], out).numel()

    def fetch(self, classes: Tensor, rows: Tensor) -> bool:
        """Compute those of these rows that are missing. If they do not fit, only return False."""
        count, address = self.address.shape[1], self.address.view(-1)
        keys = classes * count + rows
        keys = keys[address[keys] < 0].unique()
        classes, rows = keys // count, keys % count
        lengths = self.sizes[classes]
        if int(lengths.sum()) > self.room:
            return False
        address[keys] = self.used + starts_of(lengths)
        self._loose.append(keys)
        wanted = torch.bincount(classes, minlength=len(self.right)).tolist()
        for against, own in enumerate(rows.split(wanted)):
            size = self.right[against][0]
            for part in own.split(max(1 << (20 if rows.is_cpu else 26) >> size.bit_length(), 64)):
                if len(part):
                    left = self.left.index_select(0, padded(part))
                    self.used += self._write(left, len(part), against)
        return True
