"""Which channel each speaker's segments are cut from: by the labels, the settings and the sound."""

import os
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from phonetorch.core.errors import InputError
from phonetorch.data.audio.decoding import (
    Recording,
    active_power,
    different_people,
    is_live,
)
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.spelling import PAUSES

SIDES = {"a": 1, "b": 2, "l": 1, "r": 2, "left": 1, "right": 2}
NAMES = SIDES | {str(number): number for number in range(1, 100)}
MIX, LEFT_OUT = 0, -1
# Someone is not on a channel where they are this much fainter, for its level, than on another.
FAINT = 0.1
# A channel of steady noise is dead if it has this share of another's power.
DEAD, DEAD_BESIDE_NOISE = 0.003, 0.0002
# Another's speech falls into some stop closures, so this share of the segments may seem silent.
MOST_SILENT = 0.3


def channel_named(name: str) -> int | None:
    """The channel, from 1, that a CTM's side or a table's cell means."""
    return NAMES.get(name.lower().removesuffix(".0"))


def settle_channels(corpus: Corpus, options: Options) -> Corpus:
    """Utterances come with any channel that their labels state, and leave with their own."""
    if not (options.channel or options.usual_channel or any(u.channel for u in corpus.utterances)):
        return corpus
    recordings: dict[Path, list[int]] = defaultdict(list)
    for index, u in enumerate(corpus.utterances):
        recordings[u.audio].append(index)
    groups = [[corpus.utterances[i] for i in own] for own in recordings.values()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        # Only files of several channels are decoded, and the others are not worth a thread.
        each = pool.map if any(u.channels > 1 for u in corpus.utterances) else map
        results = list(each(partial(_try_to_settle, options=options), groups))

    settled, problems = {}, list(corpus.problems)
    notes: Counter[str] = Counter()
    for own, result in zip(recordings.values(), results, strict=True):
        if isinstance(result, str):
            problems.append(result)
            continue
        for index, (channel, note) in zip(own, result, strict=True):
            u = corpus.utterances[index]
            notes[note] += len(u.segments or u.transcript)
            if channel != LEFT_OUT:
                settled[index] = replace(u, channel=channel)
    return replace(
        corpus,
        utterances=tuple(settled[index] for index in sorted(settled)),
        notes=(*corpus.notes, *(f"{note} ({count:,})" for note, count in notes.items() if note)),
        problems=tuple(problems),
    )


def _try_to_settle(group: list[Utterance], options: Options) -> list[tuple[int | None, str]] | str:
    try:
        return _settle(group, options)
    except InputError as error:
        return str(error)


def _settle(group: list[Utterance], options: Options) -> list[tuple[int | None, str]]:
    """For each utterance of one recording, its channel or `LEFT_OUT`, and a note."""
    first, chosen = group[0], options.channel
    stated = {u.channel for u in group} - {None}
    if chosen == "mix":
        return [(MIX, "")] * len(group)
    if first.channels == 1 and len(stated) < 2:
        return [(chosen if isinstance(chosen, int) else u.channel, "") for u in group]
    if first.channels == 1 and not isinstance(chosen, int):
        raise InputError(
            f"{first.source}: it labels {len(stated)} channels of {first.audio.name}, which has "
            "one. If that is their mix, set data.channel=mix. If it is one of them, name it, as in "
            "data.channel=1."
        )
    sound = _Channels(first)
    return [_channel_of(u, place, sound, len(group), options) for place, u in enumerate(group, 1)]


def _channel_of(
    u: Utterance, place: int, sound: "_Channels", speakers: int, options: Options
) -> tuple[int | None, str]:
    chosen, usual = options.channel, options.usual_channel
    if isinstance(chosen, int) and u.channel not in (None, chosen):
        return (
            LEFT_OUT,
            f"Segments of channel {_side(u.channel)} are left out by data.channel={chosen}",
        )
    if channel := u.channel or (chosen if isinstance(chosen, int) else None):
        if (heard := sound.moved(u, channel)) == channel:
            return channel, ""
        if speakers > 1 and not u.channel:
            return LEFT_OUT, (
                f"Segments are silent on channel {channel}, and left out. To cut them from their "
                "own, set data.channel=tiers"
            )
        advice = "Correct the labels' channel, or read the mix with data.channel=mix"
        advice = advice if u.channel else "Let the sound decide, with data.channel=tiers"
        raise InputError(
            f"{u.source}: segments of {u.speaker or u.audio.name} are silent on channel "
            f"{channel} of {u.audio.name}, and spoken on channel {heard}. Are the channels "
            f"swapped? {advice}."
        )
    wish = chosen or usual
    if wish in (None, "mix"):
        return MIX if wish else None, ""
    channel = min(wish if isinstance(wish, int) else place, u.channels)
    heard = sound.moved(u, channel)
    moved = "Segments are silent on the channel that was expected, and are cut from their own"
    return heard, moved * (heard != channel)


def _side(channel: int | None) -> str:
    return {1: "1 (A)", 2: "2 (B)"}.get(channel or 0, str(channel))


class _Channels:
    """Where in a recording each channel has speech. The file is decoded on first use."""

    def __init__(self, utterance: Utterance) -> None:
        self.utterance = utterance

    @cached_property
    def power(self) -> tuple[np.ndarray, float]:
        """That of each block, shape (blocks, channels), and the blocks in a second."""
        recording = Recording(replace(self.utterance, channel=MIX))
        return recording.powers, recording.sample_rate / recording.block

    def moved(self, u: Utterance, channel: int) -> int:
        """`channel` or, if the segments are silent on it, the one on which they are spoken."""
        spoken = [s[:2] for s in u.segments or u.transcript if s.label.lower() not in PAUSES]
        if u.channels == 1 or not spoken:
            return channel
        if channel > u.channels:
            raise InputError(f"{u.audio}: there is no channel {channel}.")
        silent = self._silent(np.array(spoken)).mean(0)
        if silent[channel - 1] <= MOST_SILENT:
            return channel
        if silent.min() > MOST_SILENT:
            raise InputError(
                f"{u.source}: many segments of {u.speaker or u.audio.name} are silent on each "
                "channel, as if two people had said them. Give each a tier, a side or rows of "
                "their own, or read the mix with data.channel=mix."
            )
        return int(silent.argmin()) + 1

    def _silent(self, times: np.ndarray) -> np.ndarray:
        """Whether each segment is spoken on another channel only, shape (segments, channels)."""
        power, rate = self.power
        first, stop = (times.T * rate).clip(0, len(power) - 1).astype(int)
        stop = np.maximum(stop, first + 1)
        sums = np.pad(power.cumsum(0), [(1, 0), (0, 0)])
        heard = (sums[stop] - sums[first]) / (stop - first)[:, None]
        live = is_live(power)
        dead = heard < (heard * np.where(live, DEAD, DEAD_BESIDE_NOISE)).max(1, keepdims=True)
        shares = heard * live / np.array([active_power(each) for each in power.T])
        loudest = shares.max(1, keepdims=True)
        faint = (shares < FAINT * loudest) & (loudest > FAINT) & different_people(power)
        return np.where(live, faint, dead)
