"""`phonetorch inspect`: what a corpus holds and how it is read. It imports no torch."""

import re
from argparse import Namespace
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import median

from phonetorch.core.errors import InputError, counted, listing, printable, refuse, setting
from phonetorch.data.audio import bands
from phonetorch.data.audio.sounds import listened
from phonetorch.data.corpus import audio_problems, scan_corpus
from phonetorch.data.download import cache_folder
from phonetorch.data.labels import label_mapper
from phonetorch.data.limits import check_classes
from phonetorch.data.records import HIGHEST_DEFAULT_RATE, Corpus
from phonetorch.data.trees import phonetic_order
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.overrides import typed_settings


def run(options: Namespace) -> None:
    given = typed_settings(options.settings) | {"root": options.path}
    data = data_settings.settled(given, cache_folder())
    corpus = scan_corpus(data["root"], **data_settings.reading(data))
    problems = list(corpus.problems)
    try:
        corpus = replace(corpus, utterances=listened(corpus.utterances))
    except InputError:
        problems += audio_problems(corpus)
    if corpus.utterances:
        lines = _overview(corpus)
        try:
            check_classes(len(set(corpus.labels)))
            if problems:
                raise InputError("see the problems below.")
            lines.append(("Scoring", data_settings.splitting(data).plan(corpus).description))
        except InputError as error:
            lines.append(("Scoring", f"Training would stop: {error}"))
        lines += [("Note", f"{note}.") for note in (*corpus.notes, *_hints(corpus))]
        print(*(f"{heading:<14}{printable(text)}" for heading, text in lines), sep="\n")
        print("", *_classes(corpus), sep="\n", flush=True)
    refuse(problems)
    print("\nNo file has a problem.")


def _overview(corpus: Corpus) -> list[tuple[str, str]]:
    utterances = corpus.utterances
    recordings = {u.audio: u for u in utterances}.values()
    seconds = sum(u.duration for u in recordings)
    length = f"{seconds / 3600:.2f} hours ({seconds:,.1f} s)"
    rates = Counter(u.sample_rate for u in recordings)
    formats = Counter(
        (u.source.suffix or u.source.name) + (f' tier "{u.tier}"' if u.tier else "")
        for u in utterances
        if u.source
    )
    names = corpus.speakers
    speakers = f"{len(names):,}, told apart by {corpus.speakers_from}: {listing(names)}"
    unknown = (
        "unknown, so results will not be speaker-independent. Give a table a column named speaker, "
        "or give each a folder"
    )
    for mark in "_-":
        if all(re.match(f"[^{mark}]+{mark}", u.audio.stem) for u in utterances):
            pattern = setting("data.speaker_pattern", f"^([^{mark}]+){mark}")
            unknown += f", or name them from the file names, as in {pattern}"
            break
    lines = [
        ("Corpus", str(corpus.root)),
        ("Audio", f"{counted(len(recordings), 'recording')}, {length}"),
        (
            "Sample rates",
            listing(f"{rate} Hz ({count:,})" for rate, count in sorted(rates.items())),
        ),
        ("Labels from", listing(f"{name} ({count:,})" for name, count in formats.items())),
        ("Segments", f"{len(corpus.rows):,} in {counted(len(set(corpus.labels)), 'class', 'es')}"),
        ("Speakers", speakers if corpus.speakers_known else unknown),
        ("Metadata", listing(corpus.columns, 20) or "none"),
    ]
    for split in "train", "dev", "test":
        if own := [u for u in utterances if u.split == split]:
            segments, voices = sum(len(u.segments) for u in own), len({u.voice for u in own})
            heard = counted(voices, "speaker" if corpus.speakers_known else "recording")
            lines.append((f"Split {split}", f"{counted(segments, 'segment')}, {heard}"))
    return lines


def _hints(corpus: Corpus) -> list[str]:
    labels = set(corpus.labels)
    lowest = min(HIGHEST_DEFAULT_RATE, *(u.sample_rate for u in corpus.utterances))
    narrow = [u.short_name for u in corpus.utterances if u.band < bands.LEAST_SHARE * lowest / 2]
    upsampled = f"Recordings lack the top of their band ({len(narrow):,}): {listing(narrow, 3)}"
    return [upsampled] * bool(narrow) + [
        f"data.map={name} would fold the {len(labels)} classes into {len(folded)}"
        for name in ("stress", "positions")
        if len(folded := set(map(label_mapper(name), labels))) < len(labels)
    ]


def _classes(corpus: Corpus) -> list[str]:
    durations, voices = defaultdict(list), defaultdict(set)
    for utterance, segment in corpus.rows:
        durations[segment.label].append(1000 * (segment.end - segment.start))
        voices[segment.label].add(utterance.speaker)
    lines = [
        f"{'class':<12}{'segments':>9}{'speakers':>10}{'median ms':>11}{'least':>8}{'most':>8}"
    ]
    for label in phonetic_order(durations):
        own = durations[label]
        counts = f"{len(own):>9,}{len(voices[label] - {''}) or '':>10}"
        lines.append(
            f"{printable(label):<12}{counts}{median(own):>11.0f}{min(own):>8.0f}{max(own):>8.0f}"
        )
    return lines
