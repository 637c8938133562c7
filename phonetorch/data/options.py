"""The settings that say how to read a corpus: `data.NAME` on the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from phonetorch.core.settings import Count, check_fields

LabelMap = str | dict[str, str] | Sequence[str | dict[str, str]] | None
# What people type for a phone that they want to know.
PLACEHOLDERS = ("?", "*", "<unk>")


@dataclass(frozen=True, kw_only=True)
class Options:
    """See docs/data.md.

    Attributes:
        purpose: Only training needs every split and every class in `keep` to be there, and
            predicting does not need to know who speaks.
        usual_tier: The tier that a saved model was trained on, which is tried first.
        unlabelled: Whether to keep recordings without segments, for a task that can use them.
        blank: The label to give to intervals that have none.
    """

    annotations: str | None = None
    tier: str | None = None
    channel: Count | Literal["tiers", "mix"] | None = None
    speaker_level: Count | None = None
    speaker_pattern: str | None = None
    map: LabelMap = None
    keep: Sequence[str] | None = None
    drop: Sequence[str] | None = None
    unknown: Sequence[str] | None = PLACEHOLDERS
    protocol: Literal["timit"] | None = None
    dialects: Sequence[str] | None = None
    purpose: Literal["train", "evaluate", "predict"] = "train"
    usual_tier: str | None = None
    unlabelled: bool = False
    blank: str = ""

    def __post_init__(self) -> None:
        check_fields(self, "data")

    @property
    def channel_number(self) -> int | None:
        """As in `Utterance`."""
        return (
            self.channel if isinstance(self.channel, int) else 0 if self.channel == "mix" else None
        )
