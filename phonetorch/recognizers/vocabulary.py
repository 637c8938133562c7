"""The words that a recogniser may say."""

import os
from collections.abc import Iterable

from phonetorch.core.errors import InputError, listing
from phonetorch.core.files import absolute
from phonetorch.data.lexicons import FILLER, PHONES, Lexicon
from phonetorch.data.text import read_text

# In place of a list: all the words in the lexicon's files.
WHOLE_LEXICON = "lexicon"
# With no model of which word follows which, more would be slow and mostly wrong.
MOST_WORDS = 1000


def vocabulary_of(
    words: str | os.PathLike[str] | Iterable[str], lexicon: Lexicon, encoding: str = "utf-8"
) -> dict[str, list[list[str]]]:
    """Each word's pronunciations, from a list of words or a file of them."""
    if lexicon.rule == PHONES:
        raise InputError("Words need pronunciations. Give data.lexicon=FILE or such.")
    if words == WHOLE_LEXICON:
        words = [word for dictionary in lexicon.dictionaries for word in dictionary.lines]
    elif isinstance(words, str | os.PathLike):
        if not (path := absolute(words)).is_file():
            raise InputError(f"{path}: there is no such file of words.")
        words = read_text(path, encoding).split()
    if not 0 < len(listed := list(dict.fromkeys(map(str, words)))) <= MOST_WORDS:
        raise InputError(f"There are {len(listed):,} words, and a list may have 1 to 1,000.")
    vocabulary = {
        word.text: [list(phones) for phones in word.pronunciations if FILLER not in phones]
        for own in lexicon.words(listed)
        for word in own
    }
    if unknown := [x for x in vocabulary if x.lower() in lexicon.unknown]:
        raise InputError(f"The lexicon lacks the words {listing(unknown)}. Add them to it.")
    return {word: own for word, own in vocabulary.items() if own}
