"""The settings that say how to read a corpus: `data.NAME` on the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from phonetorch.core.errors import InputError
from phonetorch.core.settings import Count, Rate, check_fields
from phonetorch.data.text import check_encoding

LabelMap = str | dict[str, str] | Sequence[str | dict[str, str]] | None
Tiers = str | Count | Sequence[str | Count] | None
Channel = Count | Literal["tiers", "mix"] | None
# What people type for a phone that they want to know.
PLACEHOLDERS = ("?", "*", "<unk>")


@dataclass(frozen=True, kw_only=True)
class Options:
    """See docs/data.md.

    Attributes:
        purpose: Only training needs every split and every class in `keep` to be there, and
            predicting does not need to know who speaks.
        usual_tier: The tier that a saved model was trained on, which is tried first.
        usual_channel: Its channel, which is read unless the labels or the sound speak for another.
        transcripts: Whether to read what recordings say, and to keep those without segments.
        audio_only: With `transcripts`, whether to leave the label files beside audio unread.
        blank: The label to give to intervals that have none.
    """

    annotations: str | None = None
    label_folder: str | None = None
    encoding: str = "utf-8"
    tier: Tiers = None
    label_rate: Rate | None = None
    channel: Channel = None
    speaker_level: Count | None = None
    speaker_pattern: str | None = None
    map: LabelMap = None
    keep: Sequence[str] | None = None
    drop: Sequence[str] | None = None
    unknown: Sequence[str] | None = PLACEHOLDERS
    protocol: Literal["timit"] | None = None
    dialects: Sequence[str] | None = None
    purpose: Literal["train", "evaluate", "predict"] = "train"
    usual_tier: Tiers = None
    usual_channel: Channel = None
    transcripts: bool = False
    audio_only: bool = False
    blank: str = ""

    def __post_init__(self) -> None:
        check_fields(self, "data")
        check_encoding(self.encoding)
        if self.speaker_level and self.speaker_pattern:
            raise InputError("data.speaker_level and data.speaker_pattern both name the speakers.")

    @property
    def speaker_setting(self) -> str | None:
        """The name of the setting that says who speaks, if one is given."""
        if self.speaker_pattern:
            return "data.speaker_pattern"
        return "data.speaker_level" if self.speaker_level else None
