"""What each utterance says, turn by turn, as words with their pronunciations."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from phonetorch.data.formats.turns import TURN_GAP
from phonetorch.data.lexicons import PHONES, Lexicon, Word
from phonetorch.data.records import Segment, Utterance, whole_turn
from phonetorch.data.spelling import PAUSES


class Turn(NamedTuple):
    """A stretch of a recording in seconds, and its words."""

    start: float
    end: float
    words: list[Word]


Script = list[Turn]


def scripts_of(utterances: Sequence[Utterance], lexicon: Lexicon) -> list[Script]:
    """An utterance's phones are its transcript if it has none, or if the lexicon is phones."""
    shared = {a.audio for a, b in pairwise(utterances) if a.audio == b.audio}
    turns = [_turns(u, lexicon.rule == PHONES, u.audio in shared) for u in utterances]
    texts = [turn.label for own in turns for turn in own if "phones" not in turn.metadata]
    words = iter(lexicon.words(texts))

    def script(own: Sequence[Segment], duration: float) -> Iterator[Turn]:
        for start, end, label, metadata in own:
            said = (
                [Word("", ((x,),)) for x in label.split("\n")]
                if "phones" in metadata
                else next(words)
            )
            yield Turn(max(start, 0.0), min(end, duration), said)

    return [list(script(own, u.duration)) for u, own in zip(utterances, turns, strict=True)]


def phone_script(u: Utterance, script: Script) -> Script:
    """The script with the utterance's own segments in place of each turn's words."""
    spoken = [s for s in u.segments if s.label.lower() not in PAUSES]
    if len(script) < 2:
        spans = [turn[:2] for turn in script] or [(0.0, u.duration)]
        spans += [s[:2] for s in spoken]
        script = [Turn(min(a for a, _ in spans), max(b for _, b in spans), [])]
    return [
        Turn(a, b, [Word("", ((s.label,),)) for s in spoken if a <= (s.start + s.end) / 2 < b])
        for a, b, _ in script
    ]


def _turns(u: Utterance, phones: bool, shared: bool) -> Sequence[Segment]:
    """Unless several speakers share the recording, the boundaries give away no time."""
    spoken = [s for s in u.segments if s.label.lower() not in PAUSES]
    if not spoken or (u.transcript and not phones):
        return sorted(u.transcript, key=lambda turn: turn[:2])
    breaks = [i for i, (a, b) in enumerate(pairwise(spoken), 1) if b.start - a.end >= TURN_GAP]
    turns = []
    for first, stop in pairwise([0, *breaks * shared, len(spoken)]):
        own = spoken[first:stop]
        if phones or not any(s.metadata.get("word") for s in own):
            turn = whole_turn("\n".join(s.label for s in own))[0]._replace(metadata={"phones": ""})
        else:
            turn = whole_turn(" ".join(_words(own)))[0]
        times = own[0].start - TURN_GAP / 2, own[-1].end + TURN_GAP / 2
        turns.append(turn._replace(start=times[0], end=times[1]) if shared else turn)
    return turns


def _words(phones: list[Segment]) -> Iterator[str]:
    """A tier's word gives all its phones one metadata, which tells it from a repetition."""
    tiered = any(a.metadata is b.metadata for a, b in pairwise(phones))
    for _, own in groupby(phones, lambda s: id(s.metadata) if tiered else s.metadata.get("word")):
        yield next(own).metadata.get("word", "")
