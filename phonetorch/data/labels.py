"""Label maps: folding the labels of a transcription into classes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from phonetorch.core.errors import InputError, alternatives, listing
from phonetorch.data import timit
from phonetorch.data.options import LabelMap, Options
from phonetorch.data.records import Corpus
from phonetorch.data.text import canonical, numbered_lines, read_text

NAMED: dict[str, Callable[[str], str]] = {
    "stress": lambda label: re.sub(r"(?<=[A-Za-z])[012](?=(_[BIES])?$)", "", label),
    "positions": lambda label: re.sub(r"(?<=.)_[BIES]$", "", label),
    "lower": str.lower,
    "timit48": lambda label: timit.TO_48.get(label, label),
    "timit39": lambda label: timit.TO_39.get(folded := timit.TO_48.get(label, label), folded),
}


def resolve(maps: LabelMap) -> list[str | dict[str, str]]:
    """Names and mappings alone, files having been read, so that a saved model can hold them."""
    steps = [maps] if isinstance(maps, str | dict) else list(maps or [])
    return [_mapping(s) if isinstance(s, str) and s not in NAMED else s for s in steps]


def label_mapper(maps: LabelMap) -> Callable[[str], str]:
    """The function that applies the maps in turn."""
    steps = [
        step if isinstance(step, str) else {canonical(k): canonical(v) for k, v in step.items()}
        for step in resolve(maps)
    ]

    @cache
    def mapped(label: str) -> str:
        for step in steps:
            label = NAMED[step](label) if isinstance(step, str) else step.get(label, label)
        return label

    return mapped


def _mapping(text: str) -> dict[str, str]:
    """`{label:class,label:class}`, or the path of a file with a label and its class a line."""
    if text[:1] + text[-1:] == "{}":
        # The first label of "a::a" ends in a length mark, and the second of "a:a:" does.
        pairs = [
            re.fullmatch(r"(.+):([^:].*)", item.strip()) or re.fullmatch(r"(.+):()", item.strip())
            for item in text[1:-1].split(",")
        ]
        if not all(pairs):
            raise InputError(f"data.map: expected {{label:class,label:class}}, found {text}.")
        return {pair[1].strip("'\" "): pair[2].strip("'\" ") for pair in pairs if pair}
    path = Path(text).expanduser()
    if not path.is_file():
        raise InputError(f'data.map: "{path}" is no file and no map. {alternatives(path, NAMED)}')
    mapping = {}
    for n, line in numbered_lines(read_text(path)):
        pair = re.split(r"\s*[,;]\s*" if path.suffix.lower() == ".csv" else r"\s+", line.strip())
        if len(pair) != 2:
            raise InputError(f'{path}, line {n}: expected "label class", found "{line[:60]}".')
        mapping[pair[0]] = pair[1]
    return mapping


def is_placeholder(label: str, placeholders: Sequence[str] | None) -> bool:
    """Several question marks mean what one does."""
    return re.sub(r"^\?+$", "?", label) in (placeholders or ()) or label in (placeholders or ())


def select_classes(corpus: Corpus, options: Options) -> Corpus:
    """Apply `map`, then `keep` and `drop`, which may name a label before or after the map."""
    counts = Counter(corpus.labels)
    unknown = sorted(
        {x for x in counts if is_placeholder(x, options.unknown)} - {*(options.keep or ())}
    )
    if not (options.map or options.keep or options.drop or unknown):
        return corpus
    mapped = label_mapper(options.map)
    keep, drop = ({canonical(x) for x in names or ()} for names in (options.keep, options.drop))
    drop.update(unknown)
    wanted = {
        label
        for label in counts
        if mapped(label)
        and (not keep or {label, mapped(label)} & keep)
        and not {label, mapped(label)} & drop
    }
    utterances = tuple(
        replace(
            u,
            segments=tuple(
                s._replace(label=mapped(s.label)) for s in u.segments if s.label in wanted
            ),
            context=u.context + tuple(s for s in u.segments if s.label not in wanted),
        )
        for u in corpus.utterances
    )
    notes, problems = corpus.notes, corpus.problems
    if left := sorted(counts.keys() - wanted):
        total = sum(counts[label] for label in left)
        notes += (f"Segments are left out for their labels ({total:,}): {listing(left)}",)
    if unknown:
        notes += (f"{listing(unknown)} marks an unknown phone. If it is one, set data.unknown=[]",)
    first = resolve(options.map)[:1]
    typed = [canonical(label) for step in first if isinstance(step, dict) for label in step]
    if idle := [label for label in typed if label not in counts]:
        notes += (f"data.map lists labels that no segment has: {listing(idle)}",)
    present = set(map(mapped, counts))
    if (missing := sorted(keep - present - counts.keys())) and options.purpose == "train":
        known = listing(sorted(present), 80)
        problems += (f"data.keep: no segment is labelled {listing(missing)}. There are: {known}.",)
    return replace(corpus, utterances=utterances, notes=notes, problems=problems)
