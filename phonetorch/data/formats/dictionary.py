"""Pronouncing dictionaries in the form of CMUdict, the Montreal Forced Aligner or Kaldi."""

import re
from pathlib import Path

from phonetorch.core.errors import InputError, printable
from phonetorch.data.spelling import spelled
from phonetorch.data.text import canonical, read_text

Pronunciation = tuple[str, ...]

VARIANT = re.compile(r"(?<=.)\(\d+\)$")
# A probability, or those of a following pause. A phone may be a digit, as SAMPA's 2 and 9 are.
CHANCE = re.compile(r"\d+\.\d*(?:[eE]-?\d+)?|1(?=$)")


class Dictionary:
    """Words in folded case. A line is parsed only when its word is asked for."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path = path
        self.lines: dict[str, list[str]] = {}
        for n, line in enumerate(canonical(read_text(path, encoding)).split("\n"), 1):
            fields = line.split("\t", 1) if "\t" in line.strip() else line.split(None, 1)
            if not fields or line.startswith((";;;", "# ")):
                continue
            if len(fields) < 2:
                raise InputError(
                    f'{path}, line {n}: expected "word phone phone ...", found '
                    f'"{printable(line[:60])}".'
                )
            word = fields[0].strip().lower()
            word = VARIANT.sub("", word) if word[-1:] == ")" else word
            self.lines.setdefault(word, []).append(fields[1])

    def __contains__(self, word: str) -> bool:
        return word in self.lines

    def __getitem__(self, word: str) -> list[Pronunciation]:
        return list(dict.fromkeys(map(_phones, self.lines[word])))


def _phones(text: str) -> Pronunciation:
    fields = re.split(r"\s#\s", text)[0].split()
    while len(fields) > 1 and CHANCE.fullmatch(fields[0]):
        del fields[0]
    return tuple(map(spelled, fields))
