"""Fitting an aligner to a corpus's recordings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from phonetorch.core.errors import InputError
from phonetorch.core.process import undisturbed
from phonetorch.data.lexicons import is_named
from phonetorch.data.records import Corpus, Segment, Utterance
from phonetorch.data.scripts import Script
from phonetorch.data.spelling import PAUSES
from phonetorch.decoding.graphs import STATES
from phonetorch.features.store import FeatureStore
from phonetorch.ops.device import exact_float32
from phonetorch.recognizers import Aligner
from phonetorch.recognizers.aligner import spellings
from phonetorch.recognizers.corrections import compare, shifts_for
from phonetorch.recognizers.flat_start import FlatStart
from phonetorch.recognizers.passages import Speech
from phonetorch.recognizers.phone_set import inventory
from phonetorch.training.classifiers import usual_band
from phonetorch.training.context import FitContext

# Boundaries are learnt from where they mark this share of the speech with the model's phones.
LEAST_MARKED = 0.8
# So many recordings are enough to learn a labeller's habits from.
MOST_CORRECTED = 300


@undisturbed()
@torch.no_grad()
def fit_aligner(
    aligner: Aligner,
    store: FeatureStore,
    numbers: Sequence[int],
    scripts: Sequence[Script],
    context: FitContext,
    labels: Iterable[str] = (),
) -> tuple[Speech, int]:
    """Fit to these of the store's recordings. `scripts` has one for each of the store's.

    The phones are those of all the scripts, so that a rare one cannot stop a test. Where one is
    among the `labels`, it is spelt as there.

    Returns:
        The speech as the aligner heard it, and how many recordings' boundaries it learnt from.
    """
    from phonetorch.training.loop import run_loop
    from phonetorch.training.rounds import RoundsModule

    own = [scripts[number] for number in numbers]
    if not any(turn.words for script in own for turn in script):
        raise InputError("No training recording has a transcript with words in it.")
    aligner.phones = inventory(spellings(scripts), labels)
    aligner.norms = aligner.norms.new_empty(0)
    aligner.cues.estimate(store, numbers)
    speech = aligner.listen(store, numbers, own)
    aligner.norms = speech.norms
    aligner.shifts = speech.norms.new_zeros(2, len(aligner.phones))

    utterances = [store.utterances[number] for number in numbers] * aligner.boundaries
    given = {i: list(u.segments) for i, u in enumerate(utterances) if _is_marked(u, i, speech)}
    tokens = [0.0] * len(aligner.phones)
    for spelling, count in spellings(own).items():
        tokens[speech.phones.numbers[spelling]] += count
    with exact_float32():
        rounds = FlatStart(aligner.acoustics, speech, given, speech.norms.new_tensor(tokens))
        rounds.begin(aligner.phones)
        run_loop(RoundsModule(aligner, rounds), context)
    if given:
        correct(aligner, speech, given)
    return speech, len(given)


def _is_marked(utterance: Utterance, number: int, speech: Speech) -> bool:
    """Whether its segments are the model's phones, and not just a few that someone studies."""
    spoken = [s for s in utterance.segments if s.label.lower() not in PAUSES]
    known = [s for s in spoken if speech.phones.find(s.label) is not None]
    if not known or len(known) < LEAST_MARKED * len(spoken):
        return False
    turns = speech.turns_of[number]
    return len(spoken) >= LEAST_MARKED**2 * sum(turn.least_frames for turn in turns) / STATES


def correct(aligner: Aligner, speech: Speech, given: dict[int, list[Segment]]) -> None:
    """Learn how the `given` boundaries of the speech's recordings lie beside the aligner's."""
    aligner.shifts.zero_()
    chosen = list(given)[:: len(given) // MOST_CORRECTED + 1]
    found = aligner(replace(speech, turns=[turn for i in chosen for turn in speech.turns_of[i]]))
    boundaries = [
        boundary
        for i in chosen
        for boundary in compare(given[i], [phone for part in found[i] for phone in part.phones])
    ]
    aligner.shifts = aligner.shifts.new_tensor(shifts_for(boundaries, speech.phones))


def remember(
    aligner: Aligner, corpus: Corpus, numbers: Sequence[int], data: dict[str, Any]
) -> None:
    """Note whom it has heard, and its lexicon. A model file alone names no person and no path."""
    heard = [corpus.utterances[number] for number in numbers]
    aligner.provenance = {
        "lexicon": data["lexicon"] if all(map(is_named, data["lexicon"])) else [],
        "band": usual_band(heard, aligner.sample_rate),
        "data": {"root": str(corpus.root), **data},
        "corpus": str(corpus.root),
        "speakers": sorted({u.speaker for u in heard} - {""}),
    }
