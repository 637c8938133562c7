"""The user's own measurements, as inputs beside the pooled frames."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from phonetorch.core.errors import InputError, alternatives
from phonetorch.core.stage import Resizable
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.text import canonical

# What R, pandas, Praat, SPSS and spreadsheets write for a value that is missing.
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "--undefined--", "?", "."}
LARGEST = 1e15


def measured(utterances: Sequence[Utterance], columns: Sequence[str]) -> Tensor:
    """Shape (segments, columns), on the CPU. NaN where a value is missing."""
    rows = [(u, s) for u in utterances for s in u.segments]
    present = {name for u, s in rows for name in (*u.metadata, *s.metadata)}
    names = [canonical(name).lower() for name in columns]
    for name in (name for name in names if name not in present):
        raise InputError(
            f'features.columns: the segments have no column "{name}". Give them in a table that '
            f"has it. {alternatives(name, present) if present else ''}"
        )
    return torch.tensor([[_value(u, s, name) for name in names] for u, s in rows], device="cpu")


def _value(u: Utterance, s: Segment, name: str) -> float:
    text = s.metadata.get(name) or u.metadata.get(name, "")
    if text.lower() in MISSING:
        return math.nan
    try:
        if abs(value := float(text.replace(",", ".").replace("−", "-"))) < LARGEST:
            return value
    except ValueError:
        pass
    raise InputError(
        f'{u.source or u.audio}: the {name} of {u.short_name} at {s.start:g} s is "{text[:40]}", '
        "which is no usable number. Leave a missing value blank."
    )


class Imputation(Resizable):
    """Puts the training rows' mean for a missing value, and appends which were missing."""

    def __init__(self) -> None:
        super().__init__()
        self.means = self.unfitted()

    def estimate(self, values: Tensor) -> None:
        self.means = values.double().nanmean(0).nan_to_num().float()

    def forward(self, values: Tensor) -> Tensor:
        missing = values.isnan()
        return torch.cat([self.means.where(missing, values), missing.float()], 1)
