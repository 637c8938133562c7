"""`phonetorch export`: features with their labels, as CSV for R and pandas and as NumPy arrays."""

import os
from argparse import Namespace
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
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.overrides import typed_settings
from phonetorch.ops.device import choose_device

NAMES = ("vectors.csv", "frames.csv", "features.npz")


def run(options: Namespace) -> None:
    out = absolute(options.out)
    for path in filter(os.path.lexists, (out / name for name in NAMES)):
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
    print(f"Exporting {features} with {pooling}")

    speech, deltas = SegmentView.of(corpus.utterances), features.deltas or 0
    vectors = speech.vectors(features, deltas, pooling).cpu().numpy()
    packed = speech.frames(features, deltas)
    index, segment = packed.inside()
    times = (
        ((index - packed.offsets[packed.recording_of(index)]).double() / packed.rate).cpu().numpy()
    )
    frames, owners = packed.values[index].cpu().numpy(), segment.cpu().numpy()

    columns: dict[str, list] = {
        "audio": [str(u.audio) for u, _ in corpus.rows],
        "start": [s.start for _, s in corpus.rows],
        "end": [s.end for _, s in corpus.rows],
        "speaker": [u.speaker for u, _ in corpus.rows],
        "label": corpus.labels,
        "split": [u.split or "" for u, _ in corpus.rows],
    }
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
    table |= {name: corpus.column(name) for name in corpus.columns if name not in table}
    _write(out / "vectors.csv", table, vectors, "v")
    by_frame = {
        name: [columns[name][row] for row in owners.tolist()] for name in ("speaker", "label")
    }
    _write(
        out / "frames.csv",
        {"segment": owners.tolist(), "time": times.round(6).tolist(), **by_frame},
        frames,
        "c",
    )
    print(f"Wrote {len(vectors):,} vectors and {len(frames):,} frames to {out}: {', '.join(NAMES)}")


def _write(path: Path, columns: dict, values: np.ndarray, letter: str) -> None:
    header = [*columns, *(f"{letter}{i}" for i in range(values.shape[1]))]
    numbers = (row.astype(np.float64).round(6).tolist() for row in values)
    write_csv(
        path,
        header,
        ([*cells, *row] for *cells, row in zip(*columns.values(), numbers, strict=True)),
    )
