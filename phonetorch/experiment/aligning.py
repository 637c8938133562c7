"""What aligning and recognising share: the lexicon, the design, and the recordings on each side."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from phonetorch.core import files, registry
from phonetorch.core.errors import InputError, listing
from phonetorch.data.download import downloads_folder
from phonetorch.data.lexicons import PHONES, Lexicon, is_named
from phonetorch.data.records import Corpus
from phonetorch.data.scripts import Script, scripts_of
from phonetorch.recognizers import Aligner

OWN_LEXICON = "lexicon.txt"
HIGHEST_RATE = 16000

log = logging.getLogger("phonetorch")


def lexicon_sources(
    data: Mapping[str, Any], corpus: Corpus, usual: Sequence[str] = ()
) -> list[str]:
    """Those that were given, or a saved model's, or the corpus's own."""
    own = corpus.folder / OWN_LEXICON
    if sources := data.get("lexicon") or usual or [str(own)] * own.is_file():
        return list(sources)
    if all(u.segments or not u.transcript for u in corpus.utterances):
        return [PHONES]
    raise InputError(
        "Say how the transcripts' words are pronounced: data.lexicon=english, data.lexicon=FILE, "
        "data.lexicon=espeak:LANGUAGE, data.lexicon=letters, or data.lexicon=phones if they are "
        "phones already."
    )


def lasting(sources: list[str], data: Mapping[str, Any]) -> list[str]:
    """What a saved model keeps. That this corpus had labelled phones says nothing of the next."""
    return [] if sources == [PHONES] and not data.get("lexicon") else sources


def read_scripts(
    corpus: Corpus, sources: Sequence[str], data: Mapping[str, Any], cache: Path
) -> tuple[list[Script], Lexicon]:
    lexicon = Lexicon(sources, downloads_folder(cache), data.get("encoding", "utf-8"))
    scripts = scripts_of(corpus.utterances, lexicon)
    if lexicon.unknown:
        count, examples = len(lexicon.unknown), listing(lexicon.unknown, 5)
        log.info(
            "  Words that the lexicon lacks get a guess or a filler (%d): %s.", count, examples
        )
    words = [word for script in scripts for turn in script for word in turn.words]
    if sum(word.text.lower() in lexicon.unknown for word in words) > len(words) / 2:
        raise InputError(
            f"The lexicon lacks most of the words, such as {listing(lexicon.unknown, 5)}. If the "
            "transcripts are phones, set data.lexicon=phones. Else give a lexicon of their "
            "language, or data.lexicon=letters."
        )
    return scripts, lexicon


def lexicon_digests(sources: Sequence[str]) -> dict[str, str]:
    return {f"lexicon {x}": files.digest(Path(x)) for x in sources if not is_named(x)}


def rate_for(given: int | None, corpus: Corpus) -> int:
    return given or min(corpus.default_rate, HIGHEST_RATE)


def check_settings(settings: Mapping[str, Any]) -> None:
    if stray := settings.keys() - {"rounds", "boundaries"}:
        raise InputError(f"aligner.{stray.pop()} is not a setting. It has rounds and boundaries.")


def design(settings: Mapping[str, Any], features: Mapping[str, Any] | None, rate: int) -> Aligner:
    """An unfitted aligner. `features` describes a front end to hear beside its own cepstra."""
    check_settings(settings)
    further = features and {"sample_rate": rate, **features}
    if further and (further.get("deltas") or further.get("normalize", "none") != "none"):
        raise InputError("An aligner takes static frames, and standardises them by speaker itself.")
    description = {"name": "hmm", "sample_rate": rate, "features": further, **settings}
    aligner: Aligner = registry.build("aligner", description)
    return aligner
