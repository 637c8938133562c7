"""Label maps: folding the labels of a transcription into classes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from phonetorch.core.errors import InputError, alternatives, listing
from phonetorch.data import timit
from phonetorch.data.formats.contexts import centre, has_both_contexts
from phonetorch.data.formats.map_file import read_map
from phonetorch.data.options import LabelMap, Options
from phonetorch.data.records import Corpus
from phonetorch.data.spelling import spelled
from phonetorch.data.text import canonical

NAMED: dict[str, Callable[[str], str]] = {
    "stress": lambda label: re.sub(r"(?<=[A-Za-z])[012](?=(_[BIES])?$)", "", label),
    "positions": lambda label: re.sub(r"(?<=.)_[BIES]$", "", label),
    "triphones": centre,
    "lower": str.lower,
    "timit48": lambda label: timit.TO_48.get(label, label),
    "timit39": lambda label: timit.TO_39.get(folded := timit.TO_48.get(label, label), folded),
}


def resolve(maps: LabelMap, encoding: str = "utf-8") -> list[str | dict[str, str]]:
    """Names and mappings alone, files having been read, so that a saved model can hold them."""
    steps = [maps] if isinstance(maps, str | dict) else list(maps or [])
    return [_mapping(s, encoding) if isinstance(s, str) and s not in NAMED else s for s in steps]


def label_mapper(maps: LabelMap) -> Callable[[str], str]:
    """The function that applies the maps in turn."""
    steps = [
        step if isinstance(step, str) else {spelled(k): canonical(v) for k, v in step.items()}
        for step in resolve(maps)
    ]

    @cache
    def mapped(label: str) -> str:
        for step in steps:
            label = NAMED[step](label) if isinstance(step, str) else step.get(spelled(label), label)
        return label

    return mapped


def _mapping(text: str, encoding: str) -> dict[str, str]:
    """`{label:class,label:class}`, or the path of a file with a label and its class a line."""
    if text[:1] + text[-1:] == "{}":
        # The first label of "a::a" ends in a length mark, and the second of "a:a:" does.
        pairs = [
            re.fullmatch(r"(.+):([^:].*)", item.strip()) or re.fullmatch(r"(.+):()", item.strip())
            for item in text[1:-1].split(",")
        ]
        if not all(pairs):
            raise InputError(f"data.map: expected {{label:class,label:class}}, found {text}.")
        entries = [(pair[1].strip("'\" "), pair[2].strip("'\" ")) for pair in pairs if pair]
        if twice := [label for label, group in entries if dict(entries)[label] != group]:
            raise InputError(f'data.map gives "{twice[0]}" two classes. Remove one.')
        return dict(entries)
    path = Path(text).expanduser()
    if not path.is_file():
        raise InputError(f'data.map: "{path}" is no file and no map. {alternatives(path, NAMED)}')
    return read_map(path, encoding)


def is_placeholder(label: str, placeholders: Sequence[str] | None) -> bool:
    """Several question marks mean what one does."""
    return re.sub(r"^\?+$", "?", label) in (placeholders or ()) or label in (placeholders or ())


def class_test(options: Options) -> Callable[[str], bool]:
    """Whether a label is a class, by `map`, and then by `keep` and `drop`, which may name it
    before or after the map."""
    mapped = label_mapper(options.map)
    keep, drop = (set(map(spelled, names or ())) for names in (options.keep, options.drop))

    @cache
    def wanted(label: str) -> bool:
        names = {label, mapped(label), spelled(mapped(label))}
        if is_placeholder(label, options.unknown) and label not in keep:
            return False
        return bool(mapped(label)) and (not keep or bool(names & keep)) and not names & drop

    return wanted


def select_classes(corpus: Corpus, options: Options) -> Corpus:
    """Map the labels. Segments that are of no class become context."""
    counts, keep = Counter(corpus.labels), set(map(spelled, options.keep or ()))
    unknown = sorted({x for x in counts if is_placeholder(x, options.unknown)} - keep)
    if not options.map and sum(map(has_both_contexts, counts)) > len(counts) / 2:
        hint = "The labels look like triphones. For their centre phones, set data.map=triphones"
        corpus = replace(corpus, notes=(*corpus.notes, hint))
    if not (options.map or options.keep or options.drop or unknown):
        return corpus
    mapped, wanted = label_mapper(options.map), set(filter(class_test(options), counts))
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
    typed = [spelled(label) for step in first if isinstance(step, dict) for label in step]
    if idle := [label for label in typed if label not in counts]:
        notes += (f"data.map lists labels that no segment has: {listing(idle)}",)
    present = {spelled(mapped(label)) for label in counts}
    if (missing := sorted(keep - present - counts.keys())) and options.purpose == "train":
        known = listing(sorted(present), 80)
        problems += (f"data.keep: no segment is labelled {listing(missing)}. There are: {known}.",)
    return replace(corpus, utterances=utterances, notes=notes, problems=problems)
