"""From words to their pronunciations, by dictionaries, rules or guesses."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from phonetorch.core.errors import InputError
from phonetorch.core.files import absolute
from phonetorch.data import download, espeak
from phonetorch.data.formats.dictionary import Dictionary, Pronunciation
from phonetorch.data.spelling import PAUSES, spelled
from phonetorch.data.words import is_mark, numeral_language, readings, split_words

ENGLISH, LETTERS, PHONES, ESPEAK = "english", "letters", "phones", "espeak:"
# The phone that stands for any sound.
FILLER = "spn"
MOST_VARIANTS = 8
# A guess joins a listed word of at least this many letters to another, or to an ending.
SHORTEST_PART, LONGEST_ENDING, LONGEST_GUESS = 3, 4, 60
# So many pairs of listed words must show how an ending is said.
LEAST_EXAMPLES, MOST_EXAMPLES = 3, 200


class Word(NamedTuple):
    """`text` is empty where the transcript is phones."""

    text: str
    pronunciations: tuple[Pronunciation, ...]


def is_named(source: str) -> bool:
    """Whether this value of `data.lexicon` is no path."""
    return source in (ENGLISH, LETTERS, PHONES) or source.startswith(ESPEAK)


def source_names(given: str | os.PathLike[str] | Sequence[str]) -> list[str]:
    """One source or several, with paths that mean the same later and elsewhere."""
    names = map(str, [given] if isinstance(given, str | os.PathLike) else given)
    return [x if is_named(x) else str(absolute(x)) for x in names]


class Lexicon:
    """Several sources, of which a later one overrules an earlier one.

    Attributes:
        unknown: The words that no source has, with what stands in for their pronunciations.

    Example:
        >>> Lexicon(["letters"], Path()).words(["Da!"])
        [[Word(text='Da', pronunciations=(('d', 'a'),))]]
    """

    def __init__(self, sources: Sequence[str], downloads: Path, encoding: str = "utf-8") -> None:
        rules = [source for source in sources if is_named(source) and source != ENGLISH]
        if len(rules) > 1 or (PHONES in rules and len(sources) > 1):
            raise InputError(
                "data.lexicon can join files to english, letters or espeak, and nothing to phones."
            )
        self.rule = rules[0] if rules else None
        self.dictionaries = [
            _dictionary(source, downloads, encoding) for source in sources if source not in rules
        ][::-1]
        self.unknown: dict[str, tuple[Pronunciation, ...]] = {}
        self._found: dict[str, tuple[Pronunciation, ...]] = {}
        self._endings: dict[str, list[Pronunciation]] = {}

    def words(self, texts: Sequence[str]) -> list[list[Word]]:
        """Each transcript's words."""
        if self.rule == PHONES:
            phones = ([spelled(phone) for phone in text.split()] for text in texts)
            return [[_phone(x) for x in own if x.lower() not in PAUSES] for own in phones]
        split = [split_words(text, self._has) for text in texts]
        new = sorted({word.lower() for own in split for word in own} - self._found.keys())
        if self.rule and self.rule.startswith(ESPEAK):
            unlisted = [word for word in new if not (self._has(word) or is_mark(word))]
            said = espeak.pronounce(unlisted, self.rule.removeprefix(ESPEAK))
            self._found |= {word: (phones,) for word, phones in said.items()}
        self._found |= {word: self._pronounce(word) for word in new if word not in self._found}
        return [[Word(word, self._found[word.lower()]) for word in own] for own in split]

    def _has(self, word: str) -> bool:
        return any(word.lower() in dictionary for dictionary in self.dictionaries)

    def _listed(self, word: str) -> list[Pronunciation]:
        return next((d[word] for d in self.dictionaries if word in d), [])

    def _pronounce(self, word: str) -> tuple[Pronunciation, ...]:
        found = self._listed(word)
        if not found and is_mark(word):
            found = [(FILLER,)]
        if not found and self.rule == LETTERS and not re.search(r"\d", word):
            found = [letters] if (letters := _letters(word)) else []
        if not found and not word.isalpha() and self._language:
            said = readings(word, self._language)
            found = [x for words in said for x in _joined(map(self._listed_or_guessed, words))]
        if not found:
            found = self._guess(word) or [(FILLER,)]
            self.unknown[word] = tuple(found[:MOST_VARIANTS])
        # A dictionary may give a mark such as <sil> a pause for its phone.
        plain = (tuple(FILLER if x.lower() in (*PAUSES, FILLER) else x for x in p) for p in found)
        return tuple(dict.fromkeys(plain))[:MOST_VARIANTS]

    @cached_property
    def _language(self) -> str | None:
        return numeral_language(self._has)

    def _listed_or_guessed(self, word: str) -> list[Pronunciation]:
        return self._listed(word.lower()) or self._guess(word.lower())

    def _guess(self, word: str) -> list[Pronunciation]:
        """From the listed words that it is made of. Empty if there are none."""
        if len(word) > LONGEST_GUESS:
            return []
        if len(parts := re.findall(r"\d+|[^\d.,:-]+", word)) > 1:
            return _joined(list(self._pronounce_part(part)) for part in parts)
        if found := self._listed("".join(_bare(word))):
            return found
        for cut in range(len(word) - 1, SHORTEST_PART - 1, -1):
            head, tail = self._listed(word[:cut]), word[cut:]
            rest = self._ending(tail) if head and len(tail) <= LONGEST_ENDING else []
            rest = rest or (self._listed(tail) if len(tail) >= SHORTEST_PART else [])
            if head and rest:
                return _joined([head, rest])
        return []

    def _pronounce_part(self, part: str) -> tuple[Pronunciation, ...]:
        known = part in self.unknown
        found = self._pronounce(part)
        if not known:
            self.unknown.pop(part, None)
        return found

    def _ending(self, ending: str) -> list[Pronunciation]:
        """What an ending most often adds to the listed words that are also listed without it."""
        if ending not in self._endings:
            pairs = (
                (d[word][0], d[word.removesuffix(ending)][0])
                for d in self.dictionaries
                for word in d.lines
                if word.endswith(ending) and word.removesuffix(ending) in d
            )
            added = Counter(
                whole[len(stem) :]
                for whole, stem in islice(pairs, MOST_EXAMPLES)
                if whole[: len(stem)] == stem != whole
            )
            least = max(LEAST_EXAMPLES, added.total() / 20)
            self._endings[ending] = [x for x, count in added.most_common(3) if count >= least]
        return self._endings[ending]


def _dictionary(source: str, downloads: Path, encoding: str) -> Dictionary:
    if source == ENGLISH:
        return Dictionary(download.cmudict(downloads), "utf-8")
    if not Path(source).is_file():
        raise InputError(
            f"data.lexicon: {source} is no file. The other choices are {ENGLISH}, "
            f"{ESPEAK}LANGUAGE, {LETTERS} and {PHONES}."
        )
    return Dictionary(Path(source), encoding)


def _phone(phone: str) -> Word:
    noise = len(phone) > 2 and is_mark(phone)
    return Word("", ((FILLER if noise else phone,),))


def _letters(word: str) -> Pronunciation:
    return tuple(letter for letter in word if unicodedata.category(letter)[0] in "LM")


def _bare(word: str) -> Iterator[str]:
    """Its letters without accents."""
    return (x for x in unicodedata.normalize("NFD", word) if not unicodedata.combining(x))


def _joined(parts: Iterable[Sequence[Pronunciation]]) -> list[Pronunciation]:
    return [sum(choice, ()) for choice in islice(product(*parts), MOST_VARIANTS)]
