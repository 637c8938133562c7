"""Rows of many classes, arranged so that each meets only its own class's parameters."""

from dataclasses import dataclass

import torch
from torch import Tensor

from phonetorch.ops.runs import starts_of, unroll

ROWS = 128


@dataclass(frozen=True)
class ClassBlocks:
    """Equal blocks of rows, each of one class. A class's last block is padded.

    Attributes:
        rows: Indices into the data, shape (blocks, ROWS).
        present: 1 for a row and 0 for padding, shape (blocks, 1, ROWS).
        owner: Each block's class.
        slots: Where each given row lies in the flattened blocks.
    """

    rows: Tensor
    present: Tensor
    owner: Tensor
    slots: Tensor

    @classmethod
    def of(cls, rows: Tensor, y: Tensor) -> "ClassBlocks":
        """Arrange `rows`, which are sorted by their classes `y`."""
        counts = torch.bincount(y)
        blocks = -(-counts // ROWS)
        owner = unroll(blocks)[0]
        shift = starts_of(blocks) * ROWS - starts_of(counts)
        slots = torch.arange(len(y), device=y.device) + shift[y]
        padded = rows.new_zeros(len(owner) * ROWS).index_copy_(0, slots, rows)
        present = torch.zeros_like(padded, dtype=torch.float64).index_fill_(0, slots, 1)
        return cls(padded.view(-1, ROWS), present.view(-1, 1, ROWS), owner, slots)
