"""Choosing a recogniser's weights and bonuses by its errors on validation speakers."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from phonetorch.data.records import Segment, Utterance
from phonetorch.data.scripts import Script
from phonetorch.decoding.lattices import Weights
from phonetorch.features.store import FeatureStore
from phonetorch.recognizers import Recognizer
from phonetorch.recognizers.hypotheses import Vocabulary
from phonetorch.recognizers.tokens import Counting, edits, in_turns, lowered, with_pauses, words_of

# Coarse steps, since finer ones would fit the chance errors of a few speakers.
STEPS = {"bonus": 1.0, "ngram": 0.5, "neighbours": 0.25, "boundaries": 0.5, "rescorer": 0.25}
WORD_STEPS = {"word_bonus": 5.0}
MOST_ROUNDS = 8


def choose_weights(
    recognizer: Recognizer,
    store: FeatureStore,
    numbers: Sequence[int],
    marks: Mapping[int, Utterance],
    scripts: Sequence[Script],
    counting: Counting,
) -> float:
    """Set its `weights` by these recordings, and return 1 less their phone error rate."""
    heard = recognizer.hypotheses(store, numbers)
    phones = {i: counting.tokens(marks[i].segments) for i in numbers}
    words = {i: words_of(scripts[i]) for i in numbers}

    def found(weights: Weights, vocabulary: Vocabulary) -> dict[int, list[Segment]]:
        results: dict[int, list[Segment]] = {i: [] for i in numbers}
        for own, said in zip(heard, recognizer.said_in(heard, weights, vocabulary), strict=True):
            results[own.stretch.recording] += said[0 if vocabulary else 1]
        return {i: in_turns(own, scripts[i]) for i, own in results.items()}

    @cache
    def phone_errors(weights: Weights) -> int:
        return sum(
            not edit.right
            for i, own in found(weights, {}).items()
            for edit in edits(phones[i], counting.tokens(with_pauses(own, marks[i].duration)))
        )

    @cache
    def word_errors(weights: Weights) -> int:
        said = found(weights, recognizer.words)
        return sum(
            not x.right for i in numbers if words[i] for x in edits(words[i], lowered(said[i]))
        )

    steps = {name: x for name, x in STEPS.items() if name != "rescorer" or recognizer.rescorer}
    weights = _descend(phone_errors, Weights(*recognizer.weights.tolist()), steps)
    errors = phone_errors(weights)
    if recognizer.words:
        weights = _descend(word_errors, weights, WORD_STEPS)
    recognizer.weights = recognizer.weights.new_tensor(weights)
    return 1 - errors / max(sum(map(len, phones.values())), 1)


def _descend(errors: Callable[[Weights], int], best: Weights, steps: dict[str, float]) -> Weights:
    """Move one weight at a time, by one or two steps, for as long as that helps."""
    for _ in range(MOST_ROUNDS):
        before = best
        for name, step in steps.items():
            values = (getattr(best, name) + size * step for size in (0, 1, -1, 2, -2))
            allowed = (x for x in values if x >= 0 or name.endswith("bonus"))
            best = min([best._replace(**{name: x}) for x in allowed], key=errors)
        if best == before:
            break
    return best
