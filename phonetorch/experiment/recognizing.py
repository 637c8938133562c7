"""What `task=recognize` and `evaluate` share: scoring a recogniser, and writing its results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from phonetorch.core import files
from phonetorch.data.labels import label_mapper
from phonetorch.data.records import Corpus, Segment
from phonetorch.data.scripts import Script
from phonetorch.evaluation import error_rates
from phonetorch.evaluation.error_rates import Compared
from phonetorch.experiment.results import circumstances
from phonetorch.features.store import FeatureStore
from phonetorch.recognizers import Recognizer
from phonetorch.recognizers.marks import is_marked, marked
from phonetorch.recognizers.phone_set import PhoneSet, unstressed
from phonetorch.recognizers.tokens import (
    Counting,
    Edit,
    edits,
    in_turns,
    lowered,
    with_pauses,
    words_of,
)
from phonetorch.reporting.plots import confusion_png

FILES = ("phones.csv", "confusion.png")
WORDS = "words.csv"


def counting(data: Mapping[str, Any]) -> Counting:
    return Counting(label_mapper(data.get("score_map")), data.get("protocol") == "timit")


@dataclass
class Scores:
    """The edits of all the recordings that have been scored so far."""

    counting: Counting
    phones: Compared = field(default_factory=list)
    words: Compared = field(default_factory=list)
    timed: list[Edit] = field(default_factory=list)
    unseen: Counter[str] = field(default_factory=Counter)

    def add(
        self,
        recognizer: Recognizer,
        store: FeatureStore,
        scripts: Sequence[Script],
        numbers: Sequence[int],
    ) -> None:
        """A recording that has only a transcript is scored by the lexicon's phones for it."""
        given = [i for i in numbers if is_marked(store.utterances[i], scripts[i])]
        rest = sorted(set(numbers) - set(given))
        aligned = marked(recognizer, store, rest, scripts, doubtful=True)
        references = {i: list(u.segments) for i, u in zip(rest, aligned, strict=True) if u.segments}
        for i in given:
            u = store.utterances[i]
            references[i] = _spelt(with_pauses(u.segments, u.duration, u.context), recognizer)
        scored = sorted(references)
        sayable = [Segment(0, 0, recognizer.phones[n]) for n in recognizer.trained.tolist()]
        known = {token.label for token in self.counting.tokens(sayable)}
        for i, found in zip(scored, recognizer.recognized(store, scored, {}), strict=True):
            u, phones = store.utterances[i], in_turns(found.phones, scripts[i])
            own = list(
                edits(*map(self.counting.tokens, (references[i], with_pauses(phones, u.duration))))
            )
            self.phones += [(u, edit) for edit in own]
            self.unseen.update(x.given.label for x in own if x.given and x.given.label not in known)
            self.timed += own * (i not in rest)
        worded = [i for i in numbers if recognizer.words and words_of(scripts[i])]
        for i, found in zip(
            worded, recognizer.recognized(store, worded, recognizer.words), strict=True
        ):
            own = list(edits(words_of(scripts[i]), lowered(in_turns(found.words, scripts[i]))))
            self.words += [(store.utterances[i], edit) for edit in own]

    def write(
        self, folder: Path, corpus: Corpus, method: str, independent: bool, device: torch.device
    ) -> dict[str, Any]:
        """Write the tables and the plot, and return the metrics."""
        metrics = error_rates.measure(self.phones, self.words, self.timed)
        if len(self.timed) < len(self.phones):
            method += " (where there are no boundaries, against the lexicon's phones)"
        test_set = [(str(u.audio), edit.given.label) for u, edit in self.phones if edit.given]
        metrics |= circumstances(corpus, (test_set,), method, independent, device)
        metrics |= {"pauses_count": self.counting.pauses, "unseen_labels": dict(self.unseen)}
        _write_edits(folder / FILES[0], self.phones)
        if self.words:
            _write_edits(folder / WORDS, self.words)
        if metrics["accuracy"] is not None:
            with files.atomic(folder / FILES[1]) as scratch:
                scratch.write_bytes(confusion_png(metrics["confusion"]))
        return metrics


def _spelt(segments: list[Segment], recognizer: Recognizer) -> list[Segment]:
    """As the recogniser spells them. A phone that it lacks stays, and counts as an error."""
    phones = PhoneSet(recognizer.phones)
    numbers = (
        phones.numbers.get(s.label, phones.folded.get(unstressed(s.label).lower()))
        for s in segments
    )
    return [
        s if n is None else s._replace(label=recognizer.phones[n])
        for s, n in zip(segments, numbers, strict=True)
    ]


def _write_edits(path: Path, compared: Compared) -> None:
    """A row's times are those of what was recognised or, for a deletion, of what was given."""
    rows = []
    for u, edit in compared:
        timed = edit.found or edit.given
        assert timed is not None
        labels = [segment.label if segment else "" for segment in edit]
        confidence = timed.metadata.get("confidence", "") if edit.found else ""
        times = round(timed.start, 4), round(timed.end, 4)
        rows.append([str(u.audio), *times, u.speaker, *labels, confidence])
    header = ["audio", "start", "end", "speaker", "given", "recognized", "confidence"]
    files.write_csv(path, header, rows)
