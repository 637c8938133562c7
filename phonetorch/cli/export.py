"""`phonetorch export`: features with their labels, as CSV for R and pandas and as NumPy arrays."""

import math
import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from phonetorch import artifact
from phonetorch.classifiers import SegmentView
from phonetorch.classifiers.provenance import reading_of
from phonetorch.core import registry
from phonetorch.core.errors import InputError
from phonetorch.core.files import absolute, atomic, write_csv
from phonetorch.data import read_corpus
from phonetorch.data.download import cache_folder
from phonetorch.data.records import numbered
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.overrides import typed_settings
from phonetorch.features import Formants
from phonetorch.ops.device import choose_device
from phonetorch.reporting.tokens import places, with_metadata

NAMES, POINTS = ("vectors.csv", "frames.csv", "features.npz"), "points.csv"
USUAL_PERCENTS = "20,50,80"
# A frame with less voicing has no pitch.
LEAST_VOICING = 0.5


def run(options: Namespace) -> None:
    out = absolute(options.out)
    for path in filter(os.path.lexists, (out / name for name in (*NAMES, POINTS))):
        raise InputError(f"{path} is there already. Choose another --out folder.")
    stages = {
        "features": {"name": options.features or "mfcc"},
        "pooling": {"name": options.pooling or "segmental"},
    }
    given = {group: typed_settings(options.settings, group, *stages) for group in ("data", *stages)}
    if options.run and any(
        (options.features, options.pooling, given["features"], given["pooling"])
    ):
        raise InputError(
            "--run gives the front end and the pooling. Leave it out to choose others."
        )
    classifier = (
        artifact.load_classifier(options.run, options.device, options.net) if options.run else None
    )
    usual = reading_of(classifier.provenance if classifier else {})
    data = {"unknown": (), **{name: usual[name] for name in ("usual_channel", "usual_tier")}}
    data = data_settings.settled(data | given["data"], cache_folder())
    corpus = read_corpus(options.path, **data_settings.reading(data | {"purpose": "evaluate"}))
    data_settings.announce(corpus)
    if classifier:
        pipeline = classifier.pipelines()[0]
        features, pooling = pipeline.features, pipeline.pooling
    else:
        rate = {"sample_rate": corpus.default_rate}
        features = registry.build("features", stages["features"] | rate | given["features"])
        features.to(choose_device(options.device))
        pooling = registry.build("pooling", stages["pooling"] | given["pooling"])
    percents = _percents(options.points or USUAL_PERCENTS * isinstance(features, Formants))
    if options.lobanov and not (isinstance(features, Formants) and corpus.speakers_known):
        raise InputError("--lobanov needs --features formants, and to know who speaks.")
    print(f"Exporting {features.describe()['name']} at {features.sample_rate} Hz with {pooling}")

    speech, deltas = SegmentView.of(corpus.utterances), features.deltas or 0
    vectors = speech.vectors(features, deltas, pooling).cpu().numpy()
    # Measures that go by their names stay in their units.
    plain = replace(features, normalize="none").to(features.device) if features.names else features
    packed = speech.frames(plain, deltas)
    index, segment = packed.inside()
    times = (
        ((index - packed.offsets[packed.recording_of(index)]).double() / packed.rate).cpu().numpy()
    )
    frames, owners = packed.values[index].cpu().numpy(), segment.cpu().numpy()

    columns = places(corpus) | {"split": [u.split or "" for u, _ in corpus.rows]}
    arrays: dict = {name: np.array(values) for name, values in columns.items()}
    with atomic(out / "features.npz") as scratch:
        np.savez(
            scratch,
            vectors=vectors,
            frames=frames,
            frame_segment=owners,
            frame_time=times,
            **arrays,
        )
    table: dict = {"segment": range(len(vectors)), **columns}
    table = with_metadata(table, {name: corpus.column(name) for name in corpus.columns})
    _write(out / "vectors.csv", table, vectors, [f"v{i}" for i in range(vectors.shape[1])])
    names = [f"c{i}" for i in range(frames.shape[1])]
    if features.names:
        names = [f"{'d' * order}{name}" for order in range(deltas + 1) for name in features.names]
    if percents:
        measured = packed.at([x / 100 for x in percents], [s for _, s in corpus.rows]).cpu().numpy()
        _write_points(out / POINTS, table, measured, names, percents, options.lobanov)
    by_frame = {
        name: [columns[name][row] for row in owners.tolist()] for name in ("speaker", "label")
    }
    stamps = {"segment": owners.tolist(), "time": times.round(6).tolist()}
    _write(out / "frames.csv", stamps | by_frame, _voiced(frames, names), names)
    written = ", ".join([*NAMES, *[POINTS] * bool(percents)])
    print(f"Wrote {len(vectors):,} vectors and {len(frames):,} frames to {out}: {written}")


def _percents(text: str) -> list[float]:
    try:
        percents = [float(part) for part in text.split(",") if text]
    except ValueError:
        percents = [-1.0]
    if not all(0 <= x <= 100 for x in percents) or (percents and 0 < max(percents) < 1):
        raise InputError(f"--points takes percentages of each segment, as in {USUAL_PERCENTS}.")
    return list(dict.fromkeys(percents))


def _voiced(values: np.ndarray, names: list[str]) -> np.ndarray:
    """With no pitch where there is no voice."""
    if not {"f0", "voicing"} <= set(names):
        return values
    voiceless = values[..., [names.index("voicing")]] < LEAST_VOICING
    return np.where(voiceless & (np.array(names) == "f0"), np.nan, values)


def _write_points(
    path: Path,
    table: dict,
    values: np.ndarray,
    names: list[str],
    percents: list[float],
    lobanov: bool,
) -> None:
    """`values` has the shape (segments, points, names)."""
    values, header = _voiced(values, names), [f"{x}_{p:g}" for x in names for p in percents]
    if lobanov:
        formants = [i for i, name in enumerate(names) if name in ("f1", "f2", "f3")]
        scores, speakers = values[..., formants].astype(np.float64), numbered(table["speaker"])[1]
        for own in (speakers == speaker for speaker in np.unique(speakers)):
            centred = scores[own] - scores[own].mean((0, 1))
            with np.errstate(invalid="ignore"):
                scores[own] = centred / np.sqrt(
                    (centred**2).sum((0, 1)) / (centred[..., 0].size - 1)
                )
        values = np.concatenate([values, scores], 2)
        header += [f"{names[i]}_{p:g}_lobanov" for i in formants for p in percents]
    durations, rows = np.subtract(table["end"], table["start"]), values.transpose(0, 2, 1)
    _write(path, table, np.c_[durations, rows.reshape(len(rows), -1)], ["duration", *header])


def _write(path: Path, columns: dict, values: np.ndarray, names: list[str]) -> None:
    """A value that is NaN is left blank."""
    renamed = list(with_metadata(dict.fromkeys(names, ()), columns))
    header = renamed[len(names) :] + names
    numbers = (row.astype(np.float64).round(6).tolist() for row in values)
    if np.isnan(values).any():
        numbers = ([None if math.isnan(x) else x for x in row] for row in numbers)
    rows = ([*cells, *row] for *cells, row in zip(*columns.values(), numbers, strict=True))
    write_csv(path, header, rows)
