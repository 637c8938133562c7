"""Rows of many classes, arranged so that each meets only its own class's parameters."""

from dataclasses import dataclass

import torch
from torch import Tensor

from phonetorch.frames import starts_of, unroll

ROWS = 128


@dataclass(frozen=True)
class Tiles:
    """Equal tiles of rows, each of one class. A class's last tile is padded.

    Attributes:
        rows: Indices into the data, shape (tiles, ROWS).
        present: 1 for a row and 0 for padding, shape (tiles, 1, ROWS).
        owner: Each tile's class.
        slots: Where each given row lies in the flattened tiles.
    """

    rows: Tensor
    present: Tensor
    owner: Tensor
    slots: Tensor

    @classmethod
    def of(cls, rows: Tensor, y: Tensor) -> "Tiles":
        """Tile `rows`, which are sorted by their classes `y`."""
        counts = torch.bincount(y)
        tiles = -(-counts // ROWS)
        owner = unroll(tiles)[0]
        shift = starts_of(tiles) * ROWS - starts_of(counts)
        slots = torch.arange(len(y), device=y.device) + shift[y]
        padded = rows.new_zeros(len(owner) * ROWS).index_copy_(0, slots, rows)
        present = torch.zeros_like(padded, dtype=torch.float64).index_fill_(0, slots, 1)
        return cls(padded.view(-1, ROWS), present.view(-1, 1, ROWS), owner, slots)
