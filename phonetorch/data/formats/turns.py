"""Tiers of utterances or words, read as transcripts."""

import re
from dataclasses import replace
from pathlib import Path

from phonetorch.data.formats.textgrid import TextGrid, Tier
from phonetorch.data.formats.tiers import (
    PHONES,
    UTTERANCES,
    WORDS,
    Found,
    as_list,
    called,
    has_text,
    interval_tiers,
    named,
    phone_tiers,
)
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Trace, Utterance, whole_turn
from phonetorch.data.text import canonical

REMARKS = re.compile("notes?|comments?|translation|gloss", re.IGNORECASE)
# In seconds, a pause between two words that parts two turns.
TURN_GAP = 1.0
LONGEST_PHONE, PHONE_SHARE = 3, 0.95
# What aligners write into a tier of words for a pause.
NO_WORDS = ("", "sil", "sp", "<eps>", "<sil>", "<p:>")


def transcribed(grid: TextGrid, path: Path, audio: Path, options: Options) -> list[Utterance]:
    """Each speaker's tier of utterances or words as a transcript. Empty if there are phones.

    Of several tiers whose names say nothing of what they hold, each is a speaker's.
    """
    written = [found for found in interval_tiers(grid) if has_text(found.tier)]
    if options.tier:
        chosen = [found for name in as_list(options.tier) for found in called(grid, name)]
        chosen = chosen or phone_tiers(grid, path, options.tier)
        if all(_holds_phones(found) for found in chosen):
            return []
    elif any(has_text(found.tier) for found in named(grid, PHONES.fullmatch)):
        return []
    else:
        chosen = _written(grid, UTTERANCES) or _written(grid, WORDS)
        chosen = chosen or [found for found in written if not REMARKS.search(found.tier.name)]
    return [
        Utterance(
            audio,
            speaker or canonical(tier.name) * (len(chosen) > 1),
            source=path,
            tier=tier.name,
            tier_number=number,
            transcript=_turns(tier, whole=bool(WORDS.fullmatch(kind))),
            trace=Trace(extent=(grid.start, grid.end) if grid.end else None),
        )
        for number, tier, speaker, kind in chosen
    ]


def with_transcripts(utterances: list[Utterance], grid: TextGrid) -> list[Utterance]:
    """Those read from tiers of phones, which may mark only some, each with its speaker's words."""
    said = {found.speaker: found for found in (*_written(grid, UTTERANCES), *_written(grid, WORDS))}

    def transcript(speaker: str) -> tuple[Segment, ...]:
        words = bool(WORDS.fullmatch(said[speaker].kind))
        turns = _turns(said[speaker].tier, whole=words)
        # A lone speaker's words give away no time.
        return whole_turn(" ".join(t.label for t in turns)) if words and len(said) == 1 else turns

    return [
        replace(u, transcript=transcript(u.speaker)) if u.speaker in said else u for u in utterances
    ]


def _written(grid: TextGrid, kind: re.Pattern[str]) -> list[Found]:
    return [found for found in named(grid, kind.fullmatch) if has_text(found.tier)]


def _turns(tier: Tier, whole: bool) -> tuple[Segment, ...]:
    """With `whole`, those that follow closely are one turn, since a word's edges may be off."""
    turns: list[Segment] = []
    for start, end, text in (
        item for item in sorted(tier.items) if item[2].strip() not in NO_WORDS
    ):
        if whole and turns and start - turns[-1].end < TURN_GAP:
            turns[-1] = Segment(turns[-1].start, end, f"{turns[-1].label} {text}")
        else:
            turns.append(Segment(start, end, text))
    margin = TURN_GAP / 2 * whole
    return tuple(Segment(max(a - margin, 0), b + margin, text) for a, b, text, _ in turns)


def _holds_phones(found: Found) -> bool:
    texts = [item[2].strip() for item in found.tier.items if item[2].strip()]
    short = sum(len(text) <= LONGEST_PHONE for text in texts) >= PHONE_SHARE * len(texts)
    worded = WORDS.fullmatch(found.kind) or UTTERANCES.fullmatch(found.kind)
    return bool(PHONES.fullmatch(found.kind)) or (short and len(texts) > 2 and not worded)
