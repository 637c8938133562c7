"""Labels that name a phone's neighbours too: HTK's triphones, and HTS's full contexts."""

import re
from collections.abc import Sequence
from functools import lru_cache

# As in "s-a+t", "s+a", and "x^s-a+t=x@2_2/A:0_0". TIMIT has a phone with a hyphen.
PHONE = r"(?:ax-h(?![a-z])|[^-+=/])++"
IN_CONTEXT = re.compile(rf"(?:({PHONE})-)?({PHONE})(?:\+({PHONE})(?:[=/].*)?)?")
# A context passes over a short pause.
REACH = 2


@lru_cache(maxsize=4096)
def _parts(label: str) -> tuple[str | None, str, str | None]:
    match = IN_CONTEXT.fullmatch(label)
    return (match[1], match[2], match[3]) if match else (None, label, None)


def centre(label: str) -> str:
    return _parts(label)[1]


def has_both_contexts(label: str) -> bool:
    return all(_parts(label))


def in_context(labels: Sequence[str]) -> bool:
    """Whether a recording's labels are of this kind. Alone, "t-s" or "a+" might be a phone."""
    if not any("-" in label or "+" in label for label in set(labels)):
        return False
    parts = list(map(_parts, labels))
    centres = [phone for _, phone, _ in parts]
    confirmed = [
        left in centres[max(i - REACH, 0) : i] or right in centres[i + 1 : i + 1 + REACH]
        for i, (left, _, right) in enumerate(parts)
        if left or right
    ]
    return any(map(all, parts)) or sum(confirmed) > max(len(confirmed), len(labels) / 2) / 2
