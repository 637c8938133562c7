"""Which of a file's tiers hold the phones, the words and the speakers' names."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from phonetorch.core.errors import InputError, listing
from phonetorch.data.formats.textgrid import TextGrid, Tier
from phonetorch.data.options import Options, Tiers
from phonetorch.data.records import Segment, Trace, Utterance
from phonetorch.data.text import canonical, whole_name

PHONES = re.compile("phones?|phonemes?|phon|phn|phonetic|segments?|mau", re.IGNORECASE)
WORDS = re.compile("words?|wrd|ort|ort-mau", re.IGNORECASE)
UTTERANCES = re.compile(
    "utterances?|utt|transcript(ion)?s?|sentences?|text|tx|orthograph(y|ic)|turns?", re.IGNORECASE
)
# After a kind, as in "phones - manual", these name no speaker.
VERSIONS = re.compile(
    r"(auto(matic)?|manual|hand|corrected|checked|edited|orig(inal)?|old|new|final|copy|backup"
    r"|broad|narrow|canonical|actual|target|aligned|mfa|maus|ipa|x?-?sampa|arpa(bet)?|v\d)\W?\d*",
    re.IGNORECASE,
)
PREDICTED, TO_CODE = "predicted", "to code"
OUR_OWN = re.compile(rf"({PREDICTED}|{TO_CODE})( \d+)?")
# Segments further apart than this many seconds are not each other's neighbours.
PAUSE = 0.02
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
    words = {found.speaker: found.tier for found in named(grid, WORDS.fullmatch)}
    phones = {found.speaker: found.tier for found in named(grid, PHONES.fullmatch)}
    extent = (grid.start, grid.end) if grid.end else None
    chosen, result = phone_tiers(grid, path, options.tier, options.usual_tier), []
    numbers = {found.number for found in chosen}
    others = [
        t for n, t in enumerate(grid.tiers, 1) if n not in numbers and "phone" in t.name.lower()
    ]
    for number, tier, speaker, kind in chosen:
        if words.get(speaker, tier) is not tier:
            segments = with_words(tier.items, words[speaker].items)
        else:
            segments = [Segment(*item) for item in tier.items]
        if speaker in phones and not PHONES.fullmatch(kind):
            segments, others = _with_neighbours(segments, phones[speaker].items), []
        trace = Trace(tier.lines, extent, [UNTIMED] * tier.untimed + [UNREAD] * len(others))
        others = []
        origin = {"source": path, "tier": tier.name, "tier_number": number, "trace": trace}
        result.append(Utterance(audio, speaker, tuple(segments), **origin))  # type: ignore[arg-type]
    return result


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
    intervals = interval_tiers(grid)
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
        yield called(grid, name)
    if not given:
        yield named(grid, PHONES.fullmatch)
        ours = {found.number for found in named(grid, OUR_OWN.fullmatch)}
        others = [found for found in interval_tiers(grid) if found.number not in ours]
        if len(others) == 1:
            yield others


def called(grid: TextGrid, name: str) -> list[Found]:
    """The tiers of this kind, or else the one with this whole name or this number."""
    intervals = interval_tiers(grid)
    return (
        named(grid, lambda kind: kind == name)
        or named(grid, lambda kind: kind.casefold() == name.casefold())
        or [found for found in intervals if canonical(found.tier.name) == name]
        or [found for found in intervals if str(found.number) == name]
    )


def value_for(grid: TextGrid, found: Found) -> str:
    """The value of `data.tier` that chooses this tier, with those like it of other speakers."""
    kinds = [kind for _, kind in _readings(found.tier)]
    kinds = (
        sorted(kinds, key=lambda kind: -len(called(grid, kind)))
        if found.tier.speaker
        else kinds[:1]
    )
    for name in *kinds, canonical(found.tier.name):
        chosen = called(grid, name)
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
        token = whole_name(speaker)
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


def interval_tiers(grid: TextGrid) -> list[Found]:
    tiers = enumerate(grid.tiers, 1)
    return [Found(n, tier, *_readings(tier)[0]) for n, tier in tiers if not tier.points]


def _is_kind(name: str) -> bool:
    return any(kind.fullmatch(name) for kind in (PHONES, WORDS, UTTERANCES, OUR_OWN))


def named(grid: TextGrid, fits: Callable[[str], object]) -> list[Found]:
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


def _with_neighbours(segments: list[Segment], phones: Sequence[tuple]) -> list[Segment]:
    """With the phones before and after each, as the metadata `previous` and `next`."""
    phones = sorted(phones, key=itemgetter(0))
    middles = [(phone[0] + phone[1]) / 2 for phone in phones]

    def label(i: int, time: float) -> str:
        near = 0 <= i < len(phones) and phones[i][0] - PAUSE <= time <= phones[i][1] + PAUSE
        return canonical(phones[i][2]) if near else ""

    def described(s: Segment) -> Segment:
        before, after = bisect_right(middles, s.start) - 1, bisect_right(middles, s.end)
        beside = {"previous": label(before, s.start), "next": label(after, s.end)}
        return s._replace(metadata={**s.metadata, **beside})

    return list(map(described, segments))
