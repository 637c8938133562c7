"""Dividing a corpus's rows into training, validation and test sets.

No seed enters here, so runs that differ in seed or settings are scored on the same rows.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phonetorch.core.errors import InputError, listing
from phonetorch.core.settings import Count, Share, check_fields
from phonetorch.data.records import Corpus, numbered
from phonetorch.data.rows import DEFAULT_FOLDS, Rows
from phonetorch.data.text import canonical

SPLIT_NAME = re.compile(
    r"(?:(?P<train>train(?:ing)?)|(?P<dev>dev|development|val|valid|validation)"
    r"|(?P<test>test(?:ing)?))(?:[-_](?:clean|other)(?:[-_]\d+)?)?",
    re.IGNORECASE,
)
MOST_FOLDS = 200
ENOUGH_TO_BE_TYPICAL = 12

# Takes training rows, and says how easy each of their speakers is.
SpeakerRanking = Callable[[np.ndarray], dict[str, float]]
# A fold's training mask and test mask.
Side = tuple[np.ndarray, np.ndarray]


def split_named(name: str) -> str | None:
    """The split ("train", "dev" or "test") that a folder's name or a table's cell means."""
    match = SPLIT_NAME.fullmatch(name)
    return match.lastgroup if match else None


class Sides(NamedTuple):
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Fold:
    """The row numbers of the segments on each side.

    Attributes:
        reusable: Whether the final model is fitted on the validation rows too. It is, unless they
            are a corpus's dev split.
        utterances: The numbers of the utterances on each side, also of those without segments.
            One that a split within speakers divides is on several.
    """

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    reusable: bool
    utterances: Sides

    def recordings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The utterances to tune on, to validate on, and to fit on. None lies on two sides."""
        train, validation, test = self.utterances
        validation = np.setdiff1d(validation, test)
        heard = np.setdiff1d(np.union1d(train, validation) if self.reusable else train, test)
        if not len(heard):
            raise InputError(
                "This needs whole recordings to train on, and others to test on. "
                "Put them in folders train/ and test/."
            )
        return np.setdiff1d(heard, validation), validation, heard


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

    def plan(self, corpus: Corpus, ranking: SpeakerRanking | None = None) -> Plan:
        rows = Rows.of(corpus, self.within_speaker)
        sides, dev, description = self._divide(rows)
        shared = set().union(*(rows.shared(train | dev, test) for train, test in sides))
        self._refuse_shared(corpus, shared, "trained and tested on")
        everyone = np.any([train for train, _ in sides], axis=0)
        if self._refuse_shared(corpus, rows.shared(everyone, dev), "trained and validated on"):
            description += " (validated on voices heard in training)"
        if unused := int((~np.any([a | b | dev for a, b in sides], axis=0)).sum()):
            description += f" ({unused:,} segments are on neither side)"

        barred, remark, independent = _copies_of_tests(rows, [(a | dev, b) for a, b in sides], dev)
        description += remark

        turns: Counter[int] = Counter()
        folds = [
            self._fold(rows, train & ~own, dev & ~own, test, ranking, turns)
            for (train, test), own in zip(sides, barred, strict=True)
        ]
        nobody = np.zeros_like(everyone)
        final = folds[0] if len(folds) == 1 else self._fold(rows, everyone, dev, nobody, ranking)
        lone = (len({corpus.utterances[i].voice for i in f.utterances.train}) == 1 for f in folds)
        mixed = (np.intersect1d(*fold.utterances[:2]).size for fold in folds)
        if (
            self.validation
            and not (dev.any() or self.within_speaker)
            and any(map(min, lone, mixed))
        ):
            description += " (validated on voices heard in training)"
        return Plan(folds, final, description, corpus.speakers_known and independent and not shared)

    def everyone(self, corpus: Corpus, ranking: SpeakerRanking | None = None) -> Fold:
        """A fit on all rows but those of the corpus's own test split, with nothing to score."""
        rows = Rows.of(corpus, self.within_speaker)
        dev, test = rows.given == "dev", rows.given == "test"
        train = ~(dev | test)
        self._refuse_shared(corpus, rows.shared(train, dev), "trained and validated on")
        usable = ~_copies_of_tests(rows, [(~test, test)], dev)[0][0]
        return self._fold(rows, train & usable, dev & usable, np.zeros_like(test), ranking)

    def most_trained_on(self, corpus: Corpus) -> np.ndarray:
        """A mask of the rows in the largest fit, at most. Finding it needs no audio."""
        rows = Rows.of(corpus, self.within_speaker)
        sides = self._divide(rows)[0]
        return np.any([train for train, _ in sides], axis=0)[rows.real]

    def _divide(self, rows: Rows) -> tuple[list[Side], np.ndarray, str]:
        """Each fold's masks, that of the corpus's dev split, and the method in words."""
        given = rows.given.copy()
        if self.folds or (self.split_by and self._column_divides_speakers(rows)):
            given[:] = ""
        sides, description = self._sides(rows, given)
        return sides, given == "dev", description

    def _refuse_shared(self, corpus: Corpus, speakers: set[str], uses: str) -> bool:
        """Returns whether there are such speakers, which a within-speaker experiment allows."""
        if speakers and not self.within_speaker:
            raise InputError(
                f"{corpus.root}: {listing(sorted(speakers))} would be both {uses}. "
                "Keep each speaker on one side or, for a within-speaker experiment, set "
                "data.within_speaker=true."
            )
        return bool(speakers)

    def _fold(
        self,
        rows: Rows,
        train: np.ndarray,
        dev: np.ndarray,
        test: np.ndarray,
        ranking: SpeakerRanking | None,
        turns: Counter[int] | None = None,
    ) -> Fold:
        """`turns` counts how often each unit has served for validation in the folds so far."""
        if len(classes := np.unique(rows.labels[train])) < 2 and rows.real[train].all():
            found = listing(rows.corpus.labels[row] for row in np.flatnonzero(train)[:1]) or "none"
            raise InputError(f"{rows.corpus.root}: training needs two classes, and has {found}.")
        if dev.any():
            held = dev & np.isin(rows.labels, classes) & ~rows.copies(dev, train)
        else:
            held = self._hold_out(rows, train, ranking, Counter() if turns is None else turns)
            held &= ~rows.copies(held, train & ~held)
        masks = train & ~held, held, test
        trained, validated, tested = (np.flatnonzero(mask[rows.real]) for mask in masks)
        utterances = Sides(*(np.unique(rows.utterances[mask]) for mask in masks))
        return Fold(trained, validated, tested, not dev.any(), utterances)

    def _column(self, corpus: Corpus) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
        """The values of `split_by`, each row's, and the rows allowed in training and in testing."""
        names, values = numbered(corpus.column(canonical(self.split_by or "").lower()))
        train, test = ([canonical(x) for x in side or ()] for side in (self.train, self.test))
        if missing := sorted({*train, *test} - set(names)):
            raise InputError(
                f"{corpus.root}: no segment has {self.split_by} {listing(missing)}. "
                f"The values are {listing(names, 30)}."
            )
        if both := set(train) & set(test):
            raise InputError(f"data.train and data.test both list {listing(sorted(both))}.")
        in_train, in_test, blank = (
            np.array([name in listed for name in names])[values] for listed in (train, test, [""])
        )
        return (
            names,
            values,
            in_train if train else ~blank & ~in_test,
            in_test if test else ~blank & ~in_train,
        )

    def _column_divides_speakers(self, rows: Rows) -> bool:
        *_, train, test = self._column(rows.corpus)
        return self.within_speaker or not (self.train or self.test) or not rows.shared(train, test)

    def _sides(self, rows: Rows, given: np.ndarray) -> tuple[list[Side], str]:
        if not self.split_by:
            return self._by_speaker(rows, given)
        names, values, train, test = self._column(rows.corpus)
        if not (self.train or self.test):
            used = np.unique(values[train])
            if not 2 <= len(used) <= MOST_FOLDS:
                raise InputError(
                    f"{self.split_by} has {len(used)} values, which cannot each be a fold. "
                    "List those to test on: data.test=[a,b]."
                )
            sides = [(train & (values != value), values == value) for value in used]
            return sides, f"{len(used)} folds by {self.split_by}"
        if not test.any():
            raise InputError(f"data.train lists every {self.split_by}: none is left to test on.")
        tested = listing(names[value] for value in np.unique(values[test]))
        description = f"tested on {self.split_by} {tested}"
        if self._column_divides_speakers(rows):
            return [(train, test)], description
        # Everyone says the words on both sides, so speakers are held out as well.
        sides, method = self._by_speaker(rows, given)
        sides = [(a & train, b & test) for a, b in sides if (b & test).any()]
        if not sides:
            raise InputError(f"{rows.corpus.root}: no test speaker has the chosen {self.split_by}.")
        return sides, f"{method}, {description}"

    def _by_speaker(self, rows: Rows, given: np.ndarray) -> tuple[list[Side], str]:
        corpus = rows.corpus
        if (given != "").any() and (given == "").any():
            stray = dict.fromkeys(u.audio for u in corpus.utterances if not u.split)
            raise InputError(f"{listing(stray, 3)}: in none of the splits train, dev and test.")
        if (given == "test").any():
            if not (given == "train").any():
                raise InputError(f"{corpus.root}: there is a test split, but no train split.")
            return [(given == "train", given == "test")], "the corpus's own split"
        pool = given != "dev"
        units = rows.shuffled(pool)
        unit = "speaker" if corpus.speakers_known and not self.within_speaker else "recording"
        count = self.folds or min(DEFAULT_FOLDS, len(units))
        if len(units) < 2:
            raise InputError(
                f"{corpus.root}: one {unit} leaves nobody to test on. For a within-speaker "
                "experiment, set data.within_speaker=true."
            )
        if not 2 <= count <= len(units):
            raise InputError(f"data.folds must lie between 2 and the {len(units)} {unit}s.")
        tests = [pool & np.isin(rows.units, units[i::count]) for i in range(count)]
        method = "within speakers" if self.within_speaker else f"by {unit}"
        return [(pool & ~test, test) for test in tests], f"{count} folds {method}"

    def _hold_out(
        self, rows: Rows, train: np.ndarray, ranking: SpeakerRanking | None, turns: Counter[int]
    ) -> np.ndarray:
        """A mask of the training rows that serve for validation. Folds take turns among units."""
        units = rows.shuffled(train)
        if not self.validation:
            return np.zeros_like(train)
        if len(units) > 1:
            count = min(max(round(self.validation * len(units)), 1), len(units) - 1)
            if ranking and count < ENOUGH_TO_BE_TYPICAL and not self.within_speaker:
                scores = ranking(np.flatnonzero(train))
                ranked = sorted(units, key=lambda unit: scores.get(rows.unit_names[unit], 0.0))
                chosen = [_typical(ranked, band, count, turns) for band in range(count)]
            else:
                chosen = sorted(units, key=turns.__getitem__)[:count]
            turns.update(chosen)
            held = train & np.isin(rows.units, chosen)
        else:
            held = train & (train.cumsum() - 1 >= (1 - self.validation) * train.sum())
        # A class that only the validation speakers say must still be learnt.
        return held & np.isin(rows.labels, rows.labels[train & ~held])


def _copies_of_tests(
    rows: Rows, sides: list[Side], dev: np.ndarray
) -> tuple[list[np.ndarray], str, bool]:
    """What each fold must not learn from: copies of its test speech, and those who have them.

    Returns:
        A mask for each fold, a remark on them, and whether the test speakers are then unheard.
    """
    corpus, copies = rows.corpus, [rows.copies(*side) for side in sides]
    if not (copied := corpus.utterances_of(np.flatnonzero(np.any(copies, axis=0)))):
        return copies, "", True

    def leaves_some(masks: list[np.ndarray]) -> bool:
        return all((side[0] & ~dev & ~mask).any() for side, mask in zip(sides, masks, strict=True))

    names = listing((u.short_name for u in copied), 3)
    if not leaves_some(copies):
        raise InputError(f"{corpus.root}: all training files are copies of test files: {names}.")
    remark = f" (not trained on while a copy is tested: {names}"
    aliases = [rows.aliases(*side) | own for side, own in zip(sides, copies, strict=True)]
    if not leaves_some(aliases):
        return copies, f"{remark}; their speakers may be the test speakers)", False
    if np.any(aliases) and not np.array_equal(aliases, copies):
        remark += "; nor are their speakers, who may be the same people"
    return aliases, f"{remark})", True


def _typical(ranked: list[int], band: int, bands: int, turns: Counter[int]) -> int:
    """Of one of so many equal bands, the unit with the fewest turns that is nearest its middle."""
    size = len(ranked)
    middle = (2 * band + 1) * size // (2 * bands)
    places = {middle, *range(-(-band * size // bands), (band + 1) * size // bands)}
    return ranked[min(sorted(places), key=lambda i: (turns[ranked[i]], abs(i - middle)))]
