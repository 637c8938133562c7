"""Dividing a corpus's rows into training, validation and test sets.

No seed enters here, so runs that differ in seed or settings are scored on the same rows.
"""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from phonetorch.data.records import Corpus
from phonetorch.data.text import canonical
from phonetorch.errors import InputError, listing
from phonetorch.settings import Count, Share, check_fields

SPLIT_NAME = re.compile(
    r"(?:(?P<train>train(?:ing)?)|(?P<dev>dev|development|val|valid|validation)"
    r"|(?P<test>test(?:ing)?))(?:-(?:clean|other)(?:-\d+)?)?",
    re.IGNORECASE,
)
DEFAULT_FOLDS = 5
MOST_FOLDS = 200
ENOUGH_TO_BE_TYPICAL = 12

# Takes training rows, and says how easy each of their speakers is.
Ease = Callable[[np.ndarray], dict[str, float]]


def split_named(name: str) -> str | None:
    """The split ("train", "dev" or "test") that a folder's name or a table's cell means."""
    match = SPLIT_NAME.fullmatch(name)
    return match.lastgroup if match else None


@dataclass(frozen=True)
class Fold:
    """Row numbers. Unless they are a corpus's dev split, `validation` rows are `reusable`:
    the final model is fitted on them too."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    reusable: bool


@dataclass(frozen=True)
class Plan:
    """The folds to score, and the fit to save: that of the only fold, or one on everyone."""

    folds: list[Fold]
    final: Fold
    description: str
    speaker_independent: bool


@dataclass(frozen=True, kw_only=True)
class Splitting:
    """The `data.` settings that concern the split. See docs/data.md."""

    folds: Count | None = None
    split_by: str | None = None
    train: Sequence[str] | None = None
    test: Sequence[str] | None = None
    validation: Share = 0.2
    within_speaker: bool = False

    def __post_init__(self) -> None:
        check_fields(self, "data")
        if (self.train or self.test) and not self.split_by:
            raise InputError(
                "Say whose values data.train and data.test list, as in data.split_by=speaker."
            )

    def plan(self, corpus: Corpus, ease: Ease | None = None) -> Plan:
        voices = np.array(corpus.voices)
        units = self._units(corpus, voices)
        given = np.array([u.split or "" for u, _ in corpus.rows])
        if self.folds or (self.split_by and self._column_divides_speakers(corpus, voices)):
            given[:] = ""
        sides, description = self._sides(corpus, given, voices, units)
        dev = np.flatnonzero(given == "dev")
        shared = {v for a, b in sides for v in np.intersect1d(voices[a], voices[b])}
        shared |= set(np.intersect1d(voices[dev], voices[given == "test"]))
        if shared and not self.within_speaker:
            raise InputError(
                f"{corpus.root}: {listing(sorted(shared))} would be both trained and tested on. "
                "Keep each speaker on one side or, for a within-speaker experiment, set "
                "data.within_speaker=true."
            )

        if unused := int((~np.any([a | b for a, b in sides], axis=0)).sum()) - len(dev):
            description += f" ({unused:,} segments are on neither side)"
        everyone = np.any([train for train, _ in sides], axis=0)
        copies = [_copies(corpus, train, test) for train, test in sides]
        sides = [(train & ~own, test) for (train, test), own in zip(sides, copies, strict=True)]
        if copied := corpus.utterances_of(np.flatnonzero(np.any(copies, axis=0))):
            names = listing((f"{u.audio.parent.name}/{u.audio.name}" for u in copied), 3)
            description += f" (not trained on while an identical file is tested: {names})"
            if not all(train.any() for train, _ in sides):
                raise InputError(
                    f"{corpus.root}: all training files are copies of test files: {names}."
                )
        if len(sides) > 1:
            sides.append((everyone, np.zeros_like(everyone)))
        *folds, final = (self._fold(corpus, units, train, dev, test, ease) for train, test in sides)
        return Plan(folds or [final], final, description, corpus.speakers_known and not shared)

    def everyone(self, corpus: Corpus, ease: Ease | None = None) -> Fold:
        """A fit on all rows but those of the corpus's own test split, with nothing to score."""
        given = np.array([u.split or "train" for u, _ in corpus.rows])
        voices, dev = np.array(corpus.voices), np.flatnonzero(given == "dev")
        return self._fold(corpus, voices, given == "train", dev, given == "", ease)

    def _fold(
        self,
        corpus: Corpus,
        units: np.ndarray,
        train: np.ndarray,
        dev: np.ndarray,
        test: np.ndarray,
        ease: Ease | None,
    ) -> Fold:
        rows, labels = np.flatnonzero(train), np.array(corpus.labels)
        if len(classes := np.unique(labels[rows])) < 2:
            found = listing(classes) or "none"
            raise InputError(f"{corpus.root}: training needs two classes, and has {found}.")
        if len(dev):
            return Fold(rows, dev[np.isin(labels[dev], classes)], np.flatnonzero(test), False)
        held = self._hold_out(rows, units[rows], labels[rows], ease)
        return Fold(rows[~held], rows[held], np.flatnonzero(test), True)

    def _units(self, corpus: Corpus, voices: np.ndarray) -> np.ndarray:
        """What is held out as a whole: speakers or, within speakers, recordings or stretches."""
        if not self.within_speaker:
            return voices
        recordings = np.array([str(u.audio) for u, _ in corpus.rows])
        if len(set(recordings)) >= 2 * DEFAULT_FOLDS * len(set(voices)):
            return recordings
        return (np.arange(len(voices)) // max(1, min(10, len(voices) // 50))).astype(str)

    def _column(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values of `split_by`, and the rows that they allow in training and in testing."""
        values = np.array(corpus.column(canonical(self.split_by or "").lower()))
        train, test = ([canonical(x) for x in side or ()] for side in (self.train, self.test))
        if missing := sorted({*train, *test} - set(values)):
            raise InputError(
                f"{corpus.root}: no segment has {self.split_by} {listing(missing)}. "
                f"The values are {listing(sorted(set(values)), 30)}."
            )
        if both := set(train) & set(test):
            raise InputError(f"data.train and data.test both list {listing(sorted(both))}.")
        in_train, in_test, known = np.isin(values, train), np.isin(values, test), values != ""
        return (
            values,
            in_train if train else known & ~in_test,
            in_test if test else known & ~in_train,
        )

    def _column_divides_speakers(self, corpus: Corpus, voices: np.ndarray) -> bool:
        _, train, test = self._column(corpus)
        if self.within_speaker or not (self.train or self.test):
            return True
        return not np.intersect1d(voices[train], voices[test]).size

    def _sides(
        self, corpus: Corpus, given: np.ndarray, voices: np.ndarray, units: np.ndarray
    ) -> tuple[list[tuple[np.ndarray, np.ndarray]], str]:
        """Training and test masks for each fold, and the method in words."""
        if not self.split_by:
            return self._by_speaker(corpus, given, units)
        values, train, test = self._column(corpus)
        if not (self.train or self.test):
            names = sorted(set(values[train]))
            if not 2 <= len(names) <= MOST_FOLDS:
                raise InputError(
                    f"{self.split_by} has {len(names)} values, which cannot each be a fold. "
                    "List those to test on: data.test=[a,b]."
                )
            sides = [(train & (values != name), values == name) for name in names]
            return sides, f"{len(names)} folds by {self.split_by}"
        if not test.any():
            raise InputError(f"data.train lists every {self.split_by}: none is left to test on.")
        description = f"tested on {self.split_by} {listing(sorted(set(values[test])))}"
        if self._column_divides_speakers(corpus, voices):
            return [(train, test)], description
        # Everyone says the words on both sides, so speakers are held out as well.
        sides, method = self._by_speaker(corpus, given, units)
        sides = [(a & train, b & test) for a, b in sides if (b & test).any()]
        if not sides:
            raise InputError(f"{corpus.root}: no test speaker has the chosen {self.split_by}.")
        return sides, f"{method}, {description}"

    def _by_speaker(
        self, corpus: Corpus, given: np.ndarray, units: np.ndarray
    ) -> tuple[list[tuple[np.ndarray, np.ndarray]], str]:
        if (given != "").any() and (given == "").any():
            stray = dict.fromkeys(u.audio for u in corpus.utterances if not u.split)
            raise InputError(f"{listing(stray, 3)}: in none of the splits train, dev and test.")
        if (given == "test").any():
            if not (given == "train").any():
                raise InputError(f"{corpus.root}: there is a test split, but no train split.")
            return [(given == "train", given == "test")], "the corpus's own split"
        pool = given != "dev"
        names = _shuffled(units[pool])
        unit = "speaker" if corpus.speakers_known and not self.within_speaker else "recording"
        count = self.folds or min(DEFAULT_FOLDS, len(names))
        if len(names) < 2:
            raise InputError(
                f"{corpus.root}: one {unit} leaves nobody to test on. For a within-speaker "
                "experiment, set data.within_speaker=true."
            )
        if not 2 <= count <= len(names):
            raise InputError(f"data.folds must lie between 2 and the {len(names)} {unit}s.")
        tests = [pool & np.isin(units, names[i::count]) for i in range(count)]
        method = "within speakers" if self.within_speaker else f"by {unit}"
        return [(pool & ~test, test) for test in tests], f"{count} folds {method}"

    def _hold_out(
        self, rows: np.ndarray, units: np.ndarray, labels: np.ndarray, ease: Ease | None
    ) -> np.ndarray:
        """A mask of the training rows that serve for validation."""
        names = _shuffled(units)
        if not self.validation:
            return np.zeros(len(units), dtype=bool)
        if len(names) > 1:
            count = min(max(round(self.validation * len(names)), 1), len(names) - 1)
            if ease and count < ENOUGH_TO_BE_TYPICAL and not self.within_speaker:
                # One speaker from the middle of each equal band, from the hardest to the easiest.
                scores = ease(rows)
                ranked = sorted(names, key=lambda name: scores.get(name, 0.0))
                names = [ranked[(2 * i + 1) * len(names) // (2 * count)] for i in range(count)]
            held = np.isin(units, names[:count])
        else:
            held = np.arange(len(units)) >= (1 - self.validation) * len(units)
        # A class that only the validation speakers say must still be learnt.
        return held & np.isin(labels, labels[~held])


def _copies(corpus: Corpus, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The training rows that repeat a test row: the same sound at the same times."""
    return train & np.isin(corpus.sounds, corpus.sounds[test])


def _shuffled(units: np.ndarray) -> list[str]:
    """The distinct units, in an order that depends neither on chance nor on where files lie."""
    names = list(dict.fromkeys(units.tolist()))
    return sorted(names, key=lambda name: zlib.crc32(re.split(r"[/\\]", name)[-1].encode()))
