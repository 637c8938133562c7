"""Which tiers of a TextGrid hold the phones, the words and the speakers' names."""

import re
from bisect import bisect_right
from pathlib import Path

from phonetorch.core.errors import InputError, listing
from phonetorch.data.formats.textgrid import TextGrid, Tier, read_textgrid
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.text import canonical

PHONES = "phones?|phonemes?|phon|phn|phonetic|segments?|mau"
WORDS = "words?|wrd|ort|ort-mau"
PREDICTED = "predicted"


def read(path: Path, audio: Path, options: Options) -> list[Utterance]:
    grid = read_textgrid(path)
    tiers = phone_tiers(grid, path, options.tier, options.usual_tier)
    return [
        Utterance(
            audio,
            speaker_of(tier),
            tuple(tier_segments(grid, tier)),
            channel=index if options.channel == "tiers" else None,
            source=path,
            tier=tier.name,
        )
        for index, tier in enumerate(tiers.values(), 1)
    ]


def phone_tiers(
    grid: TextGrid, path: Path, name: str | None, usual: str | None = None
) -> dict[str, Tier]:
    """The phone tiers by speaker. A tier that names no speaker has the empty key."""
    intervals = [tier for tier in grid.tiers if not tier.points]
    if name is None:
        found = _named(intervals, re.escape(usual)) if usual else []
        found = found or _named(intervals, PHONES)
        own = [tier for tier in intervals if not _named([tier], rf"{PREDICTED}( \d+)?")]
        if not found and len(own) == 1:
            found = [(speaker_of(own[0]), own[0])]
    else:
        name = canonical(name)
        found = _named(intervals, re.escape(name), flags=0) or _named(intervals, re.escape(name))
        if not found:
            found = [(speaker_of(t), t) for t in intervals if canonical(t.name) == name]
    if not found or len(dict(found)) < len(found):
        count = "several interval tiers are" if found else "no interval tier is"
        names = listing((f'"{tier.name}"' for tier in intervals), 20) or "none"
        example = (found[0][1] if found else intervals[-1]).name if intervals else "NAME"
        raise InputError(
            f'{path}: {count} named like "{name or "phones"}" (it has {names}). '
            f"Name the phone tier, as in data.tier={example}."
        )
    return dict(found)


def speaker_of(tier: Tier) -> str:
    """Aligners name a conversation's tiers "speaker - kind"."""
    return canonical(tier.name.rpartition(" - ")[0])


def _named(tiers: list[Tier], pattern: str, flags: int = re.IGNORECASE) -> list[tuple[str, Tier]]:
    return [
        (speaker_of(tier), tier)
        for tier in tiers
        if re.fullmatch(pattern, canonical(tier.name.rpartition(" - ")[2]), flags)
    ]


def tier_segments(grid: TextGrid, tier: Tier) -> list[Segment]:
    """A tier's intervals, each with the word that its speaker says at its middle."""
    word_tiers = dict(_named([t for t in grid.tiers if not t.points and t is not tier], WORDS))
    words = word_tiers.get(speaker_of(tier))
    segments = [Segment(*item) for item in tier.items]
    return with_words(segments, [Segment(*item) for item in words.items]) if words else segments


def with_words(segments: list[Segment], words: list[Segment]) -> list[Segment]:
    starts = [word.start for word in words]
    metadata = [{"word": canonical(word.label)} for word in words]
    result = []
    for start, end, label, _ in segments:
        middle = (start + end) / 2
        i = bisect_right(starts, middle) - 1
        inside = i >= 0 and middle <= words[i].end
        result.append(Segment(start, end, label, metadata[i] if inside else {}))
    return result
