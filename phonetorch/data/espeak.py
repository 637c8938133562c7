"""Pronunciations from the program espeak-ng."""

import re
import shutil
import subprocess
from collections.abc import Sequence

from phonetorch.core.errors import InputError, printable
from phonetorch.data.formats.dictionary import Pronunciation
from phonetorch.data.text import canonical

PROGRAM = "espeak-ng"
# Stress, and a switch to another language's rules, as in "(en)".
NO_PHONE = re.compile(r"[ˈˌ]|\([\w-]+\)")


def pronounce(words: Sequence[str], language: str) -> dict[str, Pronunciation]:
    """Each word's phones in IPA, said alone. A word that gets none is left out."""
    if not shutil.which(PROGRAM):
        raise InputError(
            f"data.lexicon=espeak:{language} needs the program {PROGRAM}. Install it, as with "
            f'"apt install {PROGRAM}" or "brew install {PROGRAM}".'
        )
    command = [PROGRAM, "-q", "-b1", "--ipa", "--sep=_", f"-v{language}"]
    text = "".join(f"{word}\n" for word in words)
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise InputError(
            f'{PROGRAM} has no language "{printable(language)}". "{PROGRAM} --voices" lists them.'
        )
    lines = done.stdout.splitlines()
    if len(lines) != len(words) > 1:
        # Some word was taken for two clauses, and halving finds it.
        half = len(words) // 2
        return pronounce(words[:half], language) | pronounce(words[half:], language)
    lines = [" ".join(lines)] if len(words) == 1 else lines
    phones = (re.findall(r"[^\s_]+", canonical(NO_PHONE.sub("", line))) for line in lines)
    return {word: tuple(own) for word, own in zip(words, phones, strict=False) if own}
