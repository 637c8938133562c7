"""Reading the label files of one recording, and choosing where it has several."""

from collections.abc import Iterable
from pathlib import Path

from phonetorch.core.errors import InputError, listing, setting
from phonetorch.data.formats import elan, tiers
from phonetorch.data.formats.known import format_of
from phonetorch.data.formats.textgrid import TextGrid
from phonetorch.data.layout.pairing import Pair
from phonetorch.data.options import Options
from phonetorch.data.records import Utterance


def read_labels(pair: Pair, options: Options) -> list[Utterance]:
    """The first of the recording's files that holds phones or, failing that, the first."""
    suffixes = dict.fromkeys(path.suffix.lower() for path in pair.labels)
    fallback: list[Utterance] | tiers.TierError | None = None
    for suffix in suffixes:
        try:
            read = _read([p for p in pair.labels if p.suffix.lower() == suffix], pair, options)
        except tiers.TierError as error:
            if options.tier or len(suffixes) == 1:
                raise
            fallback = fallback or error
            continue
        if options.tier or len(suffixes) == 1 or not _holds_no_phones(read):
            return read
        fallback = fallback or read
    if isinstance(fallback, tiers.TierError):
        raise fallback
    return fallback or []


def _holds_no_phones(utterances: list[Utterance]) -> bool:
    labels = [label for u in utterances for s in u.segments if (label := s.label.strip())]
    words = all(u.tier and tiers.WORDS.fullmatch(tiers.kind_of(u.tier)) for u in utterances)
    return words or not labels or tiers.are_sentences(labels)


def _read(paths: list[Path], pair: Pair, options: Options) -> list[Utterance]:
    path, audio = paths[0], pair.audio[0]
    if len(paths) > 1:
        own = [part for part in path.parts[:-1] if all(part not in p.parts for p in paths[1:])]
        advice = f"Choose their folder, as in {setting('data.label_folder', own[0])}" if own else ""
        raise InputError(f"{audio}: {listing(paths)} all label it. {advice or 'Keep one'}.")
    known = format_of(path)
    assert known is not None
    read = known.read(path, audio, options)
    if not isinstance(read, TextGrid):
        return read
    found = tiers.utterances(read, path, audio, options)
    return elan.heard_in(found, path, audio) if known.suffix == ".eaf" else found


def tier_problems(errors: list[tiers.TierError], read: Iterable[Utterance]) -> list[str]:
    """The errors, each with one setting that suits them and the files that were read."""
    if not errors:
        return []
    names = [tiers.kind_of(u.tier) for u in read if u.tier] + [error.guess for error in errors]
    values = sorted({name.casefold(): name for name in names}.values(), key=str.isdecimal)
    advice = setting("data.tier", values if len(values) > 1 else values[0])
    return [f"{error} Give the phone tier's name or number, as in {advice}." for error in errors]
