"""From a transcript as people type it to its words, and from numerals to theirs."""

import re
from collections.abc import Callable, Iterator, Sequence

from phonetorch.data.text import canonical

# A mark in brackets; a number with its separators or an ending; or a word, with inner apostrophes
# and hyphens. Combining marks are no \w, so a word is whatever is no space or punctuation.
PUNCTUATION = r"""\s.,;:!?…"“”„«»‹›()\[\]{}<>/\\|*_~^=+#—–¿¡。、，！？；：「」『』।؟،"""
NOISES = "inaudible|unintelligible|unclear|laugh|cough|sigh|noise|pause|cross ?talk|music|breath"
MARK = rf"\[[^\[\]\n]+\]|<[^<>\n]+>|\{{[^{{}}\n]+\}}|\(\([^()\n]*\)\)|\((?i:{NOISES})[^()\n]*\)"
TOKEN = re.compile(
    rf"{MARK}|[$€£]?\d+(?:[.,:]\d+)*(?:%|[^\W\d_]{{1,2}}(?!\w))?(?!\w)|[^{PUNCTUATION}]+"
)
CHUNK = re.compile(rf"(?:{MARK}|\S)+")
# As in "INTERVIEWER: Well", at the start of a line that is not all in capitals.
SPEAKER_LABEL = re.compile(r"^[ \t]*[A-Z][A-Z\d _]{0,20}:(?=\s.*[a-z])", re.MULTILINE)
FALSE_START = re.compile(r"[^\W\d]{1,4}-")
NUMERAL = re.compile(r"([$€£]?)(\d{1,15}(?:[.,:]\d{1,6}){0,4})(%|s|st|nd|rd|th|e|er|re|[ºª])?")
GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+|\d+")
SIGNS = {"$": "dollars", "€": "euros", "£": "pounds", "%": "percent", "&": "and"}
YEARS = range(1100, 2100)
ENGLISH = "en"
# num2words does not return from large numbers in these.
BROKEN_LANGUAGES = {"am"}


def is_mark(word: str) -> bool:
    """Whether it names a noise, as in [laugh], and so is not spoken."""
    return word[0] in "[<{("


def split_words(text: str, listed: Callable[[str], bool]) -> list[str]:
    """The words as they are written, without the punctuation around them.

    Args:
        listed: Whether the lexicon has this word. One that it has, such as "a.m.", stays whole.
    """
    words = []
    for chunk in CHUNK.findall(SPEAKER_LABEL.sub("", _plain(text))):
        whole = [x for x in (chunk, chunk.strip(',;:!?"“”()')) if _worded(x) and listed(x)]
        for token in whole[:1] if whole and not is_mark(chunk) else TOKEN.findall(chunk):
            parts = [token] if is_mark(token) or listed(token) else re.split("--+", token)
            words += [x if listed(x) or FALSE_START.fullmatch(x) else x.strip("'-") for x in parts]
    return [word for word in words if _worded(word) or word in SIGNS or word[:1] == "("]


def _plain(text: str) -> str:
    return canonical(text).translate(
        dict.fromkeys(map(ord, "’‘`´"), "'") | {0x2010: "-", 0xAD: None}
    )


def _worded(token: str) -> bool:
    return any(character.isalnum() for character in token)


def numeral_language(listed: Callable[[str], bool]) -> str | None:
    """The language whose words for the small numbers the lexicon has."""
    from num2words import CONVERTER_CLASSES

    def known(language: str) -> int:
        return sum(listed(" ".join(_said(number, language))) for number in range(2, 14))

    best = max([ENGLISH, *sorted(CONVERTER_CLASSES.keys() - BROKEN_LANGUAGES)], key=known)
    return best if known(best) > 1 else None


def _said(number: float, language: str, kind: str = "cardinal") -> list[str]:
    """Empty where num2words cannot say it, which each of its languages shows in its own way."""
    from num2words import num2words

    try:
        return re.findall(r"[^\s,-]+", num2words(number, lang=language, to=kind))
    except Exception:
        return []


def readings(numeral: str, language: str) -> Iterator[list[str]]:
    """The ways in which a numeral may be said, each as its words."""
    if numeral in SIGNS:
        yield [SIGNS[numeral]]
    if not (match := NUMERAL.fullmatch(numeral)):
        return
    currency, digits, ending = match.groups()
    unit = [SIGNS[sign] for sign in (currency, ending) if sign in SIGNS]
    unit = [name.removesuffix("s") for name in unit] if digits == "1" else unit
    for words in filter(None, _numbers(digits, ending, unit, language)):
        if ending == "s":
            words[-1] = re.sub("y$", "ie", words[-1]) + "s"
        yield words
        if language == ENGLISH and "and" in words:
            yield [word for word in words if word != "and"]


def _numbers(
    digits: str, ending: str | None, unit: list[str], language: str
) -> Iterator[list[str]]:
    def said(number: float, kind: str = "cardinal", then: Sequence[str] = ()) -> list[str]:
        return (words := _said(number, language, kind)) and [*words, *then]

    parts = re.split(r"\D", digits)
    if GROUPED.fullmatch(digits):
        number = int("".join(parts))
        yield said(number, "cardinal" if ending in (None, "s", "%") else "ordinal", unit)
        if digits.isdecimal() and not unit:
            yield said(number, "year") if number in YEARS else []
            yield [word for digit in digits for word in said(int(digit))] * (len(digits) > 2)
    if len(parts) == 2 and ":" not in digits:
        yield said(float(".".join(parts)), then=unit)
    if len(parts) == 2 and len(parts[1]) == 2 and (unit or ":" in digits):
        # A price or a time of day.
        whole, rest = said(int(parts[0])), said(int(parts[1])) * bool(int(parts[1]))
        zero = ["oh"] * (language == ENGLISH and parts[1][0] == "0" and bool(rest))
        yield whole + unit + rest
        yield whole + zero + rest
