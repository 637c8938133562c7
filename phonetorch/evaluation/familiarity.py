"""Whom a saved model has heard."""

from collections import Counter

import numpy as np

from phonetorch.artifact import Saved
from phonetorch.classifiers.provenance import is_training_corpus
from phonetorch.core.errors import InputError, listing
from phonetorch.data.audio.sounds import sounds_of
from phonetorch.data.records import Corpus


def heard_voices(
    model: Saved, corpus: Corpus, rows: np.ndarray, same_speakers: bool | None
) -> tuple[set[str], bool]:
    """The voices that were trained on, and whether the model can tell that no others were.

    A copied recording proves it. A name does so only in the training corpus, or by the user's word.
    """
    utterances, provenance = corpus.utterances, model.provenance
    shared = Counter((u.audio, u.own_channel) for u in utterances)
    # One recording can hold a training speaker and another person. Format 1 cannot tell them apart.
    spans = model.heard.spans is not None
    voices = {
        u.voice
        for u, trained in zip(utterances, model.heard.find(utterances), strict=True)
        if trained is not None
        and (shared[u.audio, u.own_channel] == 1 or (spans and trained.mean() > 0.5))
    }
    # A corpus that holds every training recording is the training corpus, wherever it lies now.
    present = {sound.name.partition("/")[0] for sound in sounds_of(utterances)}
    whole = all(name.partition("/")[0] in present for name in model.heard.names)
    own = is_training_corpus(provenance, corpus)
    if "speakers" not in provenance:
        if same_speakers:
            return set(corpus.voices), True
        return voices, whole or own or same_speakers is False
    names = {speaker.casefold() for speaker in provenance["speakers"]}
    namesakes = {u.voice for u in utterances if u.speaker.casefold() in names} - voices
    doubtful = sorted(namesakes & {corpus.voices[row] for row in rows})
    if doubtful and same_speakers is None and not own:
        raise InputError(
            f"{listing(doubtful)}: the model was trained on speakers of the same name, in another "
            "corpus. If they are the same people, add data.same_speakers=true, and they count as "
            "heard. If they are other people, add data.same_speakers=false."
        )
    return voices | (namesakes if same_speakers or (own and same_speakers is None) else set()), True
