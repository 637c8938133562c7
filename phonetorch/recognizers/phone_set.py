"""A model's phones, and which of them each of a lexicon's spellings means."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from phonetorch.core.errors import InputError, listing
from phonetorch.data.labels import NAMED
from phonetorch.data.lexicons import FILLER
from phonetorch.data.limits import MOST_CLASSES
from phonetorch.data.spelling import PAUSES
from phonetorch.decoding.graphs import PAUSE

# The number of the filler. The pause comes before it, and the phones after.
NOISE = PAUSE + 1


def unstressed(phone: str) -> str:
    """Stress and place in the word make no other phone."""
    return re.sub("[ˈˌ]", "", NAMED["positions"](NAMED["stress"](phone))) or phone


def inventory(spellings: Iterable[str], labels: Iterable[str] = ()) -> list[str]:
    """`labels` are phones too. A spelling that differs from one only in its case is that one."""
    given, own = (
        {unstressed(x) for x in each if x.lower() not in (*PAUSES, FILLER)}
        for each in (labels, spellings)
    )
    folded = {label.lower() for label in given}
    phones = sorted(given | {x for x in own if x.lower() not in folded})
    if len(phones) > MOST_CLASSES:
        raise InputError(
            f"There are {len(phones):,} phones, and {MOST_CLASSES:,} is the most. If the "
            "transcripts are words, give their dictionary as data.lexicon."
        )
    return ["", FILLER, *phones]


class PhoneSet:
    def __init__(self, phones: Sequence[str]) -> None:
        self.numbers = {phone: number for number, phone in enumerate(phones)}
        self.count = len(phones)
        self.folded = {phone.lower(): number for phone, number in self.numbers.items()}

    def find(self, spelling: str) -> int | None:
        if spelling not in self.numbers:
            if spelling.lower() in PAUSES:
                return PAUSE
            found = (self.numbers.get(x, self.folded.get(x.lower())) for x in _plainer(spelling))
            if (number := next(filter(None, found), None)) is None:
                return None
            self.numbers[spelling] = number
        return self.numbers[spelling]

    def require(self, spellings: Iterable[str]) -> None:
        if missing := sorted(x for x in set(spellings) if self.find(x) is None):
            raise InputError(
                f"The model lacks the phones {listing(missing, 40)}. Give data.lexicon a "
                "dictionary in the model's phones, or learn from these recordings."
            )


def _plainer(spelling: str) -> Iterator[str]:
    yield (bare := unstressed(spelling))
    yield re.sub("[\u02b0-\u036f:]", "", unicodedata.normalize("NFD", bare))
