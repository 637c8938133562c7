"""How a classifier came about, divided into what may be shared and what may not.

The keys of `Classifier.provenance`:

    reading      The data settings that hold for any corpus: what labels mean, and the channel.
    embedded     All the data settings, if the corpus was the one inside the package.
    band         How high, in Hz, the training speech reached.
    narrow_band  Whether narrow-band copies were trained on too.
    speakers_known, seed
    data         All the data settings, with the corpus's path. Private.
    corpus       That path, also of a corpus that was read in Python. Private.
    speakers     The names of those who were heard. Private.
    folds        The checksums of the folds' models in its run folder. Private.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from phonetorch.data.corpus import EMBEDDED
from phonetorch.data.formats.tiers import as_list, kind_of
from phonetorch.data.records import Corpus
from phonetorch.data.text import whole_name

PRIVATE_KEYS = {"data": dict, "corpus": str, "speakers": list, "folds": list}
ABOUT_LABELS = ("map", "score_map", "keep", "drop", "unknown")


def shareable(data: Mapping[str, Any], speakers: Iterable[str]) -> dict[str, Any]:
    """The public keys that follow from the data settings. A new setting is private until it is
    listed here."""
    reading = {name: data[name] for name in (*ABOUT_LABELS, "channel") if name in data}
    # Tiers are often named for their speaker.
    tiers = [kind_of(tier) for tier in as_list(data.get("tier"))]
    names = (whole_name(name) for name in speakers)
    if tiers and not any(re.search(name, " ".join(tiers), re.IGNORECASE) for name in names):
        reading["tier"] = tiers if len(tiers) > 1 else tiers[0]
    embedded = "root" in data and not data["root"] and not data.get("annotations")
    return {"reading": reading} | ({"embedded": dict(data)} if embedded else {})


def usable_private(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The private keys of a file from which someone may have struck names and paths."""
    private = {k: stored[k] for k, kind in PRIVATE_KEYS.items() if isinstance(stored.get(k), kind)}
    if not all(isinstance(name, str) for name in private.get("speakers", ())):
        del private["speakers"]
    if not isinstance(private.get("data", {}).get("root", 0), str | None):
        private.pop("data", None)
    return private


def reading_of(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """The data settings with which any other corpus is read, unless the user gives others."""
    reading = dict(provenance.get("reading", {}))
    tier = reading.pop("tier", None) or provenance.get("data", {}).get("tier")
    channel = reading.pop("channel", None)
    return reading | {"usual_tier": tier, "usual_channel": channel}


def own_data(provenance: Mapping[str, Any]) -> dict[str, Any] | None:
    """The settings that read the training corpus again, if they are known."""
    return provenance.get("data") or provenance.get("embedded")


def is_training_corpus(provenance: Mapping[str, Any], corpus: Corpus) -> bool:
    """Whether this is the corpus that was trained on, or a folder in it. Only there does a
    speaker's name mean the same person."""
    data = own_data(provenance)
    root = provenance.get("corpus") or (data and (data["root"] or EMBEDDED))
    return bool(root) and corpus.root.resolve().is_relative_to(Path(str(root)).resolve())
