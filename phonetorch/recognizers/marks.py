"""What a recogniser learns from and is scored by: every phone and pause, with its times."""

from collections.abc import Sequence
from dataclasses import replace

from phonetorch.data.records import Segment, Utterance
from phonetorch.data.scripts import Script, phone_script
from phonetorch.data.spelling import PAUSES
from phonetorch.features.store import FeatureStore
from phonetorch.recognizers.aligner import Aligner
from phonetorch.recognizers.phone_set import NOISE, PhoneSet
from phonetorch.recognizers.tokens import with_pauses

# Segments that are fewer than this share of a transcript's phones are only those under study.
LEAST_MARKED = 0.6


def is_marked(utterance: Utterance, script: Script) -> bool:
    """Whether its own segments tell all that it says."""
    said = sum(len(word.pronunciations[0]) for turn in script for word in turn.words)
    spoken = sum(s.label.lower() not in PAUSES for s in (*utterance.segments, *utterance.context))
    return bool(utterance.segments) and spoken >= LEAST_MARKED * said


def as_said(utterances: Sequence[Utterance], scripts: Sequence[Script]) -> list[Script]:
    """Where there are segments for all that is said, they overrule the lexicon."""
    return [
        phone_script(u, script) if is_marked(u, script) else script
        for u, script in zip(utterances, scripts, strict=True)
    ]


def marked(
    aligner: Aligner,
    store: FeatureStore,
    numbers: Sequence[int],
    scripts: Sequence[Script],
    doubtful: bool = False,
) -> list[Utterance]:
    """These recordings, with segments in the aligner's phones, and pauses with the empty label.

    One that has only a transcript is aligned. What is no phone stays unmarked, and so do
    `doubtful` passages unless they are asked for.
    """
    utterances, phones = {i: store.utterances[i] for i in numbers}, PhoneSet(aligner.phones)
    given = {i for i, u in utterances.items() if is_marked(u, scripts[i])}
    segments: dict[int, list[Segment]] = {i: [] for i in numbers}
    for i in given:
        u = utterances[i]
        whole = with_pauses(u.segments, u.duration, u.context)
        # In a recording of several speakers, the others' turns are no pauses of this one's.
        segments[i] = [x for turn in scripts[i] for x in _within(whole, turn.start, turn.end)]
    if rest := [i for i in numbers if i not in given and any(t.words for t in scripts[i])]:
        speech = Aligner.listen(aligner, store, rest, [scripts[i] for i in rest])
        for i, parts in zip(rest, aligner(speech), strict=True):
            for part in (part for part in parts if part.phones and (doubtful or not part.doubtful)):
                segments[i] += _within(with_pauses(part.phones, part.end), part.start, part.end)

    def spelt(own: list[Segment]) -> tuple[Segment, ...]:
        found = ((s, phones.find(s.label)) for s in own)
        return tuple(
            s._replace(label=aligner.phones[n]) for s, n in found if n is not None and n != NOISE
        )

    return [replace(u, segments=spelt(segments[i]), context=()) for i, u in utterances.items()]


def _within(segments: list[Segment], start: float, end: float) -> list[Segment]:
    inside = (s for s in segments if s.end > start and s.start < end)
    return [s._replace(start=max(s.start, start), end=min(s.end, end)) for s in inside]
