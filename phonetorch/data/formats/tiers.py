"""Which of a file's tiers hold the phones, the words and the speakers' names."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from phonetorch.core.errors import InputError, listing
from phonetorch.data.formats.textgrid import TextGrid, Tier
from phonetorch.data.options import Options, Tiers
from phonetorch.data.records import Segment, Trace, Utterance, whole_turn
from phonetorch.data.text import canonical

PHONES = re.compile("phones?|phonemes?|phon|phn|phonetic|segments?|mau", re.IGNORECASE)
WORDS = re.compile("words?|wrd|ort|ort-mau", re.IGNORECASE)
UTTERANCES = re.compile(
    "utterances?|utt|transcript(ion)?s?|sentences?|text|tx|orthograph(y|ic)|turns?", re.IGNORECASE
)
REMARKS = re.compile("notes?|comments?|translation|gloss", re.IGNORECASE)
# In seconds, a pause between two words that parts two turns.
TURN_GAP = 1.0
LONGEST_PHONE, PHONE_SHARE = 3, 0.95
# What aligners write into a tier of words for a pause.
NO_WORDS = ("", "sil", "sp", "<eps>", "<sil>", "<p:>")
# After a kind, as in "phones - manual", these name no speaker.
VERSIONS = re.compile(
    r"(auto(matic)?|manual|hand|corrected|checked|edited|orig(inal)?|old|new|final|copy|backup"
    r"|broad|narrow|canonical|actual|target|aligned|mfa|maus|ipa|x?-?sampa|arpa(bet)?|v\d)\W?\d*",
    re.IGNORECASE,
)
PREDICTED = "predicted"
OUR_OWN = re.compile(rf"{PREDICTED}( \d+)?")
# A name that can stand in a list on the command line, and is not taken for a number.
PLAIN_NAME = re.compile(r"""(?!null$|\d+$)[^\[\],'"\n]+""")
UNREAD = 'Other tiers of phones are not read. For several speakers, name them "NAME - phones"'
UNTIMED = "Annotations without times of their own are left out"


class Found(NamedTuple):
    """A tier, its place from 1, and what its name says. `speaker` may be empty."""

    number: int
    tier: Tier
    speaker: str
    kind: str


class TierError(InputError):
    """The phones' tier is unclear. `guess` is the value of `data.tier` for the likeliest one."""

    guess: str


def utterances(grid: TextGrid, path: Path, audio: Path, options: Options) -> list[Utterance]:
    words = {found.speaker: found.tier for found in _named(grid, WORDS.fullmatch)}
    extent = (grid.start, grid.end) if grid.end else None
    chosen, result = phone_tiers(grid, path, options.tier, options.usual_tier), []
    numbers = {found.number for found in chosen}
    others = [
        t for n, t in enumerate(grid.tiers, 1) if n not in numbers and "phone" in t.name.lower()
    ]
    for number, tier, speaker, _ in chosen:
        if words.get(speaker, tier) is not tier:
            segments = with_words(tier.items, words[speaker].items)
        else:
            segments = [Segment(*item) for item in tier.items]
        trace = Trace(tier.lines, extent, [UNTIMED] * tier.untimed + [UNREAD] * len(others))
        others = []
        origin = {"source": path, "tier": tier.name, "tier_number": number, "trace": trace}
        result.append(Utterance(audio, speaker, tuple(segments), **origin))  # type: ignore[arg-type]
    return result


def transcribed(grid: TextGrid, path: Path, audio: Path, options: Options) -> list[Utterance]:
    """Each speaker's tier of utterances or words as a transcript. Empty if there are phones.

    Of several tiers whose names say nothing of what they hold, each is a speaker's.
    """
    written = [found for found in _interval_tiers(grid) if has_text(found.tier)]
    if options.tier:
        chosen = [found for name in as_list(options.tier) for found in _called(grid, name)]
        chosen = chosen or phone_tiers(grid, path, options.tier)
        if all(_holds_phones(found) for found in chosen):
            return []
    elif any(has_text(found.tier) for found in _named(grid, PHONES.fullmatch)):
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
    return [found for found in _named(grid, kind.fullmatch) if has_text(found.tier)]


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
    named = WORDS.fullmatch(found.kind) or UTTERANCES.fullmatch(found.kind)
    return bool(PHONES.fullmatch(found.kind)) or (short and len(texts) > 2 and not named)


def has_text(tier: Tier) -> bool:
    return not tier.points and any(item[2].strip() for item in tier.items)


def are_sentences(labels: list[str]) -> bool:
    return sum(" " in label for label in labels) > len(labels) / 2


def phone_tiers(grid: TextGrid, path: Path, given: Tiers, usual: Tiers = None) -> list[Found]:
    """One for each speaker: by the first of the names that leaves no doubt."""
    ambiguous: list[Found] = []
    for found in _candidates(grid, as_list(given), as_list(usual)):
        if found and len({f.speaker for f in found}) == len(found):
            return found
        ambiguous = ambiguous or found
    intervals = _interval_tiers(grid)
    if not intervals:
        raise InputError(f"{path}: it has no interval tier, and so no segments.")
    count = "several interval tiers are" if ambiguous else "no interval tier is"
    wanted = " or ".join(f'"{name}"' for name in as_list(given) or ["phones"])
    names = listing((f'"{found.tier.name}"' for found in intervals), 20)
    error = TierError(f"{path}: {count} named like {wanted} (it has {names}).")
    error.guess = value_for(grid, max(ambiguous or intervals, key=_likelihood))
    raise error


def as_list(tiers: Tiers) -> list[str]:
    names = [tiers] if isinstance(tiers, str | int) else tiers or []
    return [canonical(str(name)) for name in names]


def _candidates(grid: TextGrid, given: list[str], usual: list[str]) -> Iterator[list[Found]]:
    for name in given or [name for name in usual if not name.isdecimal()]:
        yield _called(grid, name)
    if not given:
        yield _named(grid, PHONES.fullmatch)
        ours = {found.number for found in _named(grid, OUR_OWN.fullmatch)}
        others = [found for found in _interval_tiers(grid) if found.number not in ours]
        if len(others) == 1:
            yield others


def _called(grid: TextGrid, name: str) -> list[Found]:
    """The tiers of this kind, or else the one with this whole name or this number."""
    intervals = _interval_tiers(grid)
    return (
        _named(grid, lambda kind: kind == name)
        or _named(grid, lambda kind: kind.casefold() == name.casefold())
        or [found for found in intervals if canonical(found.tier.name) == name]
        or [found for found in intervals if str(found.number) == name]
    )


def value_for(grid: TextGrid, found: Found) -> str:
    """The value of `data.tier` that chooses this tier, with those like it of other speakers."""
    kinds = [kind for _, kind in _readings(found.tier)]
    kinds = (
        sorted(kinds, key=lambda kind: -len(_called(grid, kind)))
        if found.tier.speaker
        else kinds[:1]
    )
    for name in *kinds, canonical(found.tier.name):
        chosen = _called(grid, name)
        clear = len({f.speaker for f in chosen}) == len(chosen)
        if PLAIN_NAME.fullmatch(name) and clear and found.number in (f.number for f in chosen):
            return name
    return str(found.number)


def _likelihood(found: Found) -> tuple[bool, int]:
    """Phones are the most numerous of all units."""
    filled = sum(bool(item[2].strip()) for item in found.tier.items)
    return bool(filled) and "phon" in found.tier.name.lower(), filled


def _readings(tier: Tier) -> list[tuple[str, str]]:
    """Each (speaker, kind) that a tier's name may mean, the likeliest first."""
    name, speaker = canonical(tier.name), canonical(tier.speaker)
    before, dash, after = map(canonical, name.rpartition(" - "))
    if not dash:
        after, at, before = map(canonical, name.partition("@"))
        after, before = (after, before) if at and after else (name, "")
    readings = [(before, after), (after, before)] if before else [("", name)]
    if before and _is_kind(before) and not _is_kind(after):
        readings = [("", before)] if VERSIONS.fullmatch(after) else readings[::-1]
    if speaker:
        token = rf"(?<![^\W_]){re.escape(speaker)}(?![^\W_])"
        rest = re.sub(token, "", name, flags=re.IGNORECASE).strip(" _-@.:")
        parts = [part for part in re.split(r"[\s_@.:-]+", name) if _is_kind(part)]
        kinds = dict.fromkeys([rest or name, readings[0][1], *parts, tier.kind])
        readings = [(speaker, kind) for kind in kinds]
    return readings


def kind_of(name: str) -> str:
    """A tier's name less its speaker's."""
    return _readings(Tier(name, 0.0, 0.0, []))[0][1]


def speaker_of(tier: Tier) -> str:
    return _readings(tier)[0][0]


def _interval_tiers(grid: TextGrid) -> list[Found]:
    tiers = enumerate(grid.tiers, 1)
    return [Found(n, tier, *_readings(tier)[0]) for n, tier in tiers if not tier.points]


def _is_kind(name: str) -> bool:
    return any(kind.fullmatch(name) for kind in (PHONES, WORDS, UTTERANCES, OUR_OWN))


def _named(grid: TextGrid, fits: Callable[[str], object]) -> list[Found]:
    """The interval tiers whose kind fits, by the likeliest reading that finds any."""
    ranked = [
        (rank, Found(n, tier, *reading))
        for n, tier in enumerate(grid.tiers, 1)
        for rank, reading in enumerate([] if tier.points else _readings(tier))
        if fits(reading[1])
    ]
    best = {found.tier.speaker: rank for rank, found in sorted(ranked, key=lambda x: -x[0])}
    return [found for rank, found in ranked if rank == best[found.tier.speaker]]


def with_words(items: Sequence[tuple], words: Sequence[tuple]) -> list[Segment]:
    """Each (start, end, label) as a segment, with the word that is said at its middle."""
    words = sorted(words, key=itemgetter(0))
    starts = [word[0] for word in words]
    metadata = [{"word": canonical(word[2])} for word in words]
    result = []
    for item in items:
        middle = (item[0] + item[1]) / 2
        i = bisect_right(starts, middle) - 1
        inside = i >= 0 and middle <= words[i][1]
        result.append(Segment(item[0], item[1], item[2], metadata[i] if inside else {}))
    return result
