"""Label files with further tiers added."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path

from phonetorch.data.audio.decoding import MAX_HOURS
from phonetorch.data.formats.elan import eaf_text
from phonetorch.data.formats.known import format_of
from phonetorch.data.formats.textgrid import TextGrid, Tier, textgrid_text
from phonetorch.data.formats.tiers import speaker_of
from phonetorch.data.options import Options
from phonetorch.data.records import Utterance
from phonetorch.data.times import clipped

# An utterance and, for each kind of new tier, its segments' labels by their times.
Part = tuple[Utterance, dict[str, dict[tuple[float, float], str]]]


def annotated_files(
    utterances: Sequence[Utterance],
    labels: Mapping[str, Sequence[str]],
    root: Path,
    options: Options,
    elan: bool = False,
) -> dict[Path, str]:
    """The text of each file, by its path below `root`. `labels` has, for each kind of new tier,
    one for each segment.

    Every recording gets a TextGrid, which keeps all the tiers that its labels came with. An ELAN
    file gets a copy as well, and with `elan` every recording gets such a file.
    """
    left = {kind: iter(own) for kind, own in labels.items()}
    parts = [
        (u, {kind: {s[:2]: next(own) for s in u.segments} for kind, own in left.items()})
        for u in utterances
    ]
    return files_with_tiers(parts, _with_predictions, root, options, elan)


def files_with_tiers[Content](
    parts: Sequence[tuple[Utterance, Content]],
    extended: Callable[[list[Tier], list[tuple[Utterance, Content]]], list[Tier]],
    root: Path,
    options: Options,
    elan: bool,
    by_audio: bool = False,
) -> dict[Path, str]:
    """Like `annotated_files`, for any new tiers.

    Args:
        extended: From a file's tiers and its parts to those tiers, followed by the new ones.
        by_audio: Whether files are named for their audio, even where they had tiers.
    """
    files = defaultdict(list)
    for u, content in parts:
        files[u.source if u.source and u.tier is not None else u.audio, u.audio].append(
            (u, content)
        )
    texts: dict[Path, str] = {}
    for (path, audio), own in files.items():
        duration, suffix = own[0][0].duration, path.suffix.lower()
        grid = TextGrid(0.0, 0.0, []) if path == audio else _read(path, audio, options)
        tiers, name = (
            extended(grid.tiers, own),
            _free_name(audio if by_audio else path, root, texts),
        )
        new = tiers[len(grid.tiers) :]
        if suffix == ".textgrid" and not by_audio:
            texts[name] = textgrid_text(replace(grid, tiers=tiers))
        elif suffix == ".textgrid":
            added = _gapless(new, max(duration, grid.end))
            kept = tiers[: len(grid.tiers)]
            texts[name] = textgrid_text(
                TextGrid(min(grid.start, 0.0), added.end, kept + added.tiers)
            )
        else:
            texts[name] = textgrid_text(_gapless(tiers, duration))
        if suffix == ".eaf":
            texts[name.with_suffix(".eaf")] = eaf_text(_laned(new), audio, path)
        elif elan:
            texts[name.with_suffix(".eaf")] = eaf_text(_laned(tiers), audio)
    return texts


def _read(path: Path, audio: Path, options: Options) -> TextGrid:
    known = format_of(path)
    grid = known and known.read(path, audio, options)
    assert isinstance(grid, TextGrid)
    return grid


def _free_name(path: Path, root: Path, texts: dict[Path, str]) -> Path:
    below = path.is_relative_to(root) and ".." not in path.parts
    inside = path.relative_to(root) if below else Path(path.name)
    name = inside.name if path.suffix.lower() == ".textgrid" else f"{inside.stem}.TextGrid"
    names = (inside.with_name(f"{n}_{name}" if n > 1 else name) for n in count(1))
    return next(x for x in names if x not in texts and x.with_suffix(".eaf") not in texts)


def _with_predictions(given: list[Tier], parts: list[Part]) -> list[Tier]:
    tiers = list(given)
    for u, predicted in parts:
        if u.tier is not None:
            source = given[u.tier_number - 1]
        else:
            items = sorted(segment[:3] for segment in (*u.segments, *u.context))
            owner = u.speaker or (f"channel {u.channel}" if u.channel else "")
            name = f"{owner} - phones" if owner and len(parts) > 1 else "phones"
            tiers.append(source := Tier(unused_name(name, tiers), 0.0, u.duration, items))
        for kind, labels in predicted.items():
            items = [(a, b, labels.get(clipped(a, b, u.duration), "")) for a, b, _ in source.items]
            name = unused_name(" - ".join(filter(None, [speaker_of(source), kind])), tiers)
            tiers.append(replace(source, name=name, items=items))
    return tiers


def unused_name(name: str, tiers: list[Tier]) -> str:
    names = (f"{name} {n}" if n > 1 else name for n in count(1))
    return next(x for x in names if all(tier.name != x for tier in tiers))


def _laned(tiers: list[Tier]) -> list[Tier]:
    """The interval tiers. One cannot hold items that overlap, so those go to further ones."""
    result: list[Tier] = []
    for tier in (tier for tier in tiers if not tier.points):
        lanes: list[list[tuple]] = [[]]
        for item in sorted(
            item for item in tier.items if 0 <= item[0] < item[1] <= MAX_HOURS * 3600
        ):
            lane = next((x for x in lanes if not x or x[-1][1] <= item[0]), None)
            if lane is None:
                lanes.append(lane := [])
            lane.append(item)
        for lane in lanes:
            result.append(replace(tier, name=unused_name(tier.name, result), items=lane))
    return result


def _gapless(tiers: list[Tier], duration: float) -> TextGrid:
    """In a TextGrid, an interval tier must cover the whole time."""
    tiers = _laned(tiers)
    end = max([duration, *(tier.items[-1][1] for tier in tiers if tier.items)])

    def filled(tier: Tier) -> Tier:
        labels = {start: label for start, _, label in tier.items}
        times = sorted({0.0, end, *labels, *(item[1] for item in tier.items)})
        return Tier(tier.name, 0.0, end, [(a, b, labels.get(a, "")) for a, b in pairwise(times)])

    return TextGrid(0.0, end, list(map(filled, tiers)))
