"""From a transcript as people type it to its words, and from numerals to theirs."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from phonetorch.data.text import canonical

# A mark in brackets; a number with its separators or an ending; or a word, with inner apostrophes
# and hyphens. Combining marks are no \w, so a word is whatever is no space or punctuation.
PUNCTUATION = r"""\s.,;:!?…"“”„«»‹›()\[\]{}<>/\\|*_~^=+#—–¿¡。、，！？；：「」『』।؟،"""
TOKEN = re.compile(
    r"\[[^\[\]\n]{1,40}\]|<[^<>\n]{1,40}>|\{[^{}\n]{1,40}\}|\(\([^()\n]{0,40}\)\)"
    r"|[$€£]?\d+(?:[.,:]\d+)*(?:%|[^\W\d_]{1,2}(?!\w))?(?!\w)"
    rf"|[^{PUNCTUATION}]+"
)
NUMERAL = re.compile(r"([$€£]?)(\d{1,3}(?:[.,]\d{3})+|\d{1,15})(?:([.,:])(\d{1,6}))?(%|\D{1,2})?")
SIGNS = {"$": "dollars", "€": "euros", "£": "pounds", "%": "percent", "&": "and"}
YEARS = range(1100, 2100)
ENGLISH = "en"


def is_mark(word: str) -> bool:
    """Whether it names a noise, as in [laugh], and so is not spoken."""
    return word[0] in "[<{("


def split_words(text: str, listed: Callable[[str], bool]) -> list[str]:
    """The words as they are written, without the punctuation around them.

    Args:
        listed: Whether the lexicon has this word. One that it has, such as "a.m.", stays whole.
    """
    words = []
    for chunk in re.findall(r"(?:\[[^\[\]\n]*\]|<[^<>\n]*>|\{[^{}\n]*\}|\S)+", _plain(text)):
        for token in [chunk] if _worded(chunk) and listed(chunk) else TOKEN.findall(chunk):
            parts = [token] if is_mark(token) or listed(token) else re.split("--+", token)
            words += [part if listed(part) else part.strip("'-") for part in parts]
    return [word for word in words if _worded(word) or word in SIGNS or word[:1] == "("]


def _plain(text: str) -> str:
    return canonical(text).translate({0x2019: "'", 0x2018: "'", 0x60: "'", 0x2010: "-", 0xAD: None})


def _worded(token: str) -> bool:
    return any(character.isalnum() for character in token)


def numeral_language(listed: Callable[[str], bool]) -> str | None:
    """The language whose words for the small numbers the lexicon has."""
    from num2words import CONVERTER_CLASSES, num2words

    def known(language: str) -> int:
        return sum(listed(num2words(number, lang=language)) for number in range(2, 14))

    best = max([ENGLISH, *CONVERTER_CLASSES], key=known)
    return best if known(best) > 1 else None


def readings(numeral: str, language: str) -> Iterator[list[str]]:
    """The ways in which a numeral may be said, each as its words."""
    from num2words import num2words

    if numeral in SIGNS:
        yield [SIGNS[numeral]]
    if not (match := NUMERAL.fullmatch(numeral)):
        return
    currency, digits, separator, fraction, ending = match.groups()
    number = int(re.sub(r"\D", "", digits))

    def said(value: int | float, kind: str = "cardinal") -> list[str]:
        return re.findall(r"[^\s,-]+", num2words(value, lang=language, to=kind))

    unit = [SIGNS[sign] for sign in (currency, ending) if sign in SIGNS]
    ordinal = ending and ending not in SIGNS
    kinds = ["ordinal"] if ordinal and ending != "s" else ["cardinal"]
    kinds += ["year"] * (number in YEARS and not (unit or fraction))
    for kind in kinds:
        # Not every language has every kind.
        with suppress(NotImplementedError, TypeError, OverflowError, KeyError):
            if separator == ":":
                words = said(number) + said(int(fraction)) * bool(int(fraction))
            else:
                words = said(float(f"{number}.{fraction}") if fraction else number, kind)
            if ending == "s":
                words[-1] = re.sub("y$", "ie", words[-1]) + "s"
            yield words + unit
            if language == ENGLISH and "and" in words:
                yield [word for word in words if word != "and"] + unit
    if len(digits) > 2 and numeral.isdecimal():
        yield [word for digit in digits for word in said(int(digit))]
