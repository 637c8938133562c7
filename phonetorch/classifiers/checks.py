"""Refusing recordings on which a classifier would be wrong without knowing."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from phonetorch.core.errors import InputError, listing
from phonetorch.data.audio import bands
from phonetorch.data.records import Utterance

LEAST_SEGMENTS_A_SPEAKER = 5
LEAST_SECONDS_A_RECORDING = 1.0
# Audio that keeps this share of the band is as good as whole.
NEARLY_ALL = 0.85


def audio_needs(sample_rate: int, provenance: Mapping[str, Any]) -> list[str]:
    telephone = ", or telephone speech" * provenance.get("narrow_band", False)
    return [f"audio of {sample_rate} Hz or more{telephone}"]


def encoder_needs(front_ends: Iterable[object]) -> list[str]:
    sources = filter(None, (getattr(front_end, "source", None) for front_end in front_ends))
    return sorted({f"the encoder {x.name} at revision {x.revision}" for x in sources})


def check_band(utterances: Sequence[Utterance], band: float, copes: bool, allowed: bool) -> None:
    """Judge listened utterances by a model whose training speech reached `band` Hz.

    Args:
        copes: Whether it was trained on narrow-band copies too.
        allowed: Whether the user accepts more errors.
    """
    learnt = min(band, bands.TELEPHONE) if copes else band

    if not allowed and (narrow := [u for u in utterances if u.band < bands.LEAST_SHARE * learnt]):
        rate = bands.rate_for(min(u.band for u in narrow))
        raise InputError(
            f"{_lack(narrow, band)}, which this model relies on. Train a model with "
            f"sample_rate={rate}, or accept many more errors with data.narrow_band=true (in "
            "Python, narrow_band=True)."
        )
    if narrow := [u for u in utterances if u.band < NEARLY_ALL * learnt]:
        warnings.warn(
            f"{_lack(narrow, band)}, which the model was trained with. Expect more errors.",
            stacklevel=4,
        )


def _lack(narrow: list[Utterance], band: float) -> str:
    names, edge = (
        listing(dict.fromkeys(u.short_name for u in narrow), 3),
        min(u.band for u in narrow),
    )
    return f"{names}: the audio lacks the band from {edge:.0f} to {band:.0f} Hz"


def check_means(utterances: Sequence[Utterance], normalizations: Collection[str]) -> None:
    """Is there enough speech to find the means that the model subtracts?"""
    counts: Counter[str] = Counter()
    for u in utterances:
        counts[u.voice] += len(u.segments) + len(u.context)
    few = [voice for voice, count in counts.items() if count < LEAST_SEGMENTS_A_SPEAKER]
    if few and "speaker" in normalizations:
        raise InputError(
            f"{listing(few, 3)}: too few segments to find the speaker's mean, which this model "
            f"subtracts. Label {LEAST_SEGMENTS_A_SPEAKER} or more of each speaker at once."
        )
    short = [u.short_name for u in utterances if u.duration < LEAST_SECONDS_A_RECORDING]
    if short and "recording" in normalizations:
        warnings.warn(
            f"{listing(short, 3)}: under a second long. This model subtracts each recording's "
            "mean, which erases much of a lone syllable. Expect more errors.",
            stacklevel=4,
        )
