"""TextGrids with a tier of predictions added."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path

from phonetorch.data.formats.textgrid import TextGrid, Tier, read_textgrid, textgrid_text
from phonetorch.data.formats.tiers import PREDICTED, speaker_of
from phonetorch.data.records import Segment, Utterance


def annotated_textgrids(
    utterances: Sequence[Utterance], labels: Sequence[str], root: Path
) -> dict[Path, str]:
    """The text of each TextGrid, by its path below `root`. `labels` has one for each segment.

    A TextGrid keeps all its tiers. Labels in another format become a new TextGrid.
    """
    remaining = iter(labels)
    files: dict[Path, list[tuple[Utterance, list[Segment]]]] = defaultdict(list)
    for u in utterances:
        predicted = [segment._replace(label=next(remaining)) for segment in u.segments]
        files[u.source if u.source and u.tier is not None else u.audio].append((u, predicted))
    texts: dict[Path, str] = {}
    for path, parts in files.items():
        first = parts[0][0]
        grid = read_textgrid(path) if first.tier is not None else TextGrid(0.0, first.duration, [])
        tiers = list(grid.tiers)
        for u, predicted in parts:
            if u.tier is not None:
                source = next(t for t in grid.tiers if t.name == u.tier and not t.points)
                tiers.append(_beside(source, predicted, tiers))
                continue
            for lane in _lanes(sorted((*u.segments, *u.context), key=lambda s: s[:3])):
                name = _unused(f"{u.speaker} - phones" if len(parts) > 1 else "phones", tiers)
                tiers.append(_filled(name, lane, u.duration))
                own = {segment[:2] for segment in lane}
                tiers.append(_beside(tiers[-1], [s for s in predicted if s[:2] in own], tiers))
        inside = (
            path.relative_to(root)
            if path.is_relative_to(root) and ".." not in path.parts
            else Path(path.name)
        )
        name = inside.name if first.tier is not None else f"{inside.stem}.TextGrid"
        names = (inside.with_name(f"{n}_{name}" if n > 1 else name) for n in count(1))
        texts[next(x for x in names if x not in texts)] = textgrid_text(replace(grid, tiers=tiers))
    return texts


def _unused(name: str, tiers: list[Tier]) -> str:
    names = (f"{name} {n}" if n > 1 else name for n in count(1))
    return next(x for x in names if all(tier.name != x for tier in tiers))


def _beside(source: Tier, predicted: list[Segment], tiers: list[Tier]) -> Tier:
    """A tier with the source's boundaries, blank where nothing was predicted."""
    order = sorted(range(len(source.items)), key=source.items.__getitem__)
    starts, texts = [source.items[i][0] for i in order], [""] * len(order)
    for segment in predicted:
        texts[order[bisect_right(starts, (segment.start + segment.end) / 2) - 1]] = segment.label
    name = _unused(" - ".join(filter(None, [speaker_of(source), PREDICTED])), tiers)
    items = [(start, end, text) for (start, end, _), text in zip(source.items, texts, strict=True)]
    return replace(source, name=name, items=items)


def _lanes(segments: list[Segment]) -> list[list[Segment]]:
    """A tier cannot hold segments that overlap, so those go to further ones."""
    lanes: list[list[Segment]] = []
    for segment in segments:
        if (lane := next((x for x in lanes if x[-1].end <= segment.start), None)) is None:
            lanes.append(lane := [])
        lane.append(segment)
    return lanes


def _filled(name: str, segments: list[Segment], duration: float) -> Tier:
    """An interval tier must cover its whole time."""
    labels = {segment.start: segment.label for segment in segments}
    times = sorted({0.0, duration, *labels, *(segment.end for segment in segments)})
    return Tier(name, 0.0, duration, [(a, b, labels.get(a, "")) for a, b in pairwise(times)])
