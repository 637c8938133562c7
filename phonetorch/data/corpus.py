"""From a path to a checked corpus."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from phonetorch.core.errors import InputError, listing, refuse
from phonetorch.core.files import absolute, require_regular
from phonetorch.core.settings import construct
from phonetorch.data import timit
from phonetorch.data.audio.decoding import Recording
from phonetorch.data.channels import settle_channels
from phonetorch.data.formats import table
from phonetorch.data.formats.known import format_of
from phonetorch.data.formats.tiers import are_sentences
from phonetorch.data.labels import class_test, resolve, select_classes
from phonetorch.data.layout.folder import read_folder
from phonetorch.data.layout.speakers import named_by_setting
from phonetorch.data.limits import check_segments
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.speaker_lists import describe_speakers
from phonetorch.data.text import canonical
from phonetorch.data.times import LONGEST_USUAL_SECONDS, fit_to_audio

EMBEDDED = Path(__file__).with_name("hungarian_numbers")


def read_corpus(root: str | os.PathLike[str] | None = None, **options: Any) -> Corpus:
    """Read a folder, a table of segments or one recording. None reads the embedded corpus.

    Args:
        options: The `data.` settings that concern reading, such as `tier`, `map` and `keep`.

    Raises:
        InputError: With every problem that was found.

    Example:
        >>> corpus = read_corpus(keep=["iː", "uː"])
        >>> len(corpus.speakers), sorted(set(corpus.labels))
        (26, ['iː', 'uː'])
    """
    corpus = scan_corpus(root, **options)
    if corpus.problems:
        refuse([*corpus.problems, *audio_problems(corpus)])
    return corpus


def scan_corpus(root: str | os.PathLike[str] | None = None, **settings: Any) -> Corpus:
    """Like `read_corpus`, but keeps what can be read and lists the rest under `problems`."""
    if settings.get("annotations"):
        settings["annotations"] = str(absolute(settings["annotations"]))
    options: Options = construct(Options, settings, "data")
    path = EMBEDDED if root is None else absolute(root)
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder.")
    if not path.is_dir():
        require_regular(path)
    options = replace(options, map=resolve(options.map, options.encoding))
    corpus = _read(path, options)
    check_segments(path, sum(len(u.segments) for u in corpus.utterances))
    files = [file for u in corpus.utterances for file in (u.audio, u.source) if file]
    corpus = replace(corpus, files=tuple(dict.fromkeys([*files, *corpus.files])))
    corpus = describe_speakers(corpus, options.encoding)
    corpus = settle_channels(_check_times(corpus, options), options)
    if options.protocol == "timit":
        corpus = timit.apply_protocol(corpus, options.dialects)
    elif options.dialects and list(options.dialects) != ["paper"]:
        raise InputError("data.dialects chooses among TIMIT's regions: add data=timit.")
    corpus = replace(corpus, notes=(*corpus.notes, *_garbled(corpus, options.encoding)))
    corpus = _check_lengths(select_classes(corpus, options), options)
    utterances = tuple(u for u in corpus.utterances if u.segments or options.transcripts)
    notes, problems = corpus.notes, corpus.problems
    if empty := len(corpus.utterances) - len(utterances):
        notes += (f"Utterances with no segment to classify are left out ({empty:,})",)
    if not utterances and not problems:
        hint = " To label blank intervals, add --blank." if options.purpose == "predict" else ""
        causes = "".join(f" {note}." for note in notes)
        problems = (f"{path}: there is no labelled segment.{causes}{hint}",)
    return replace(corpus, utterances=utterances, notes=notes, problems=problems)


def audio_problems(corpus: Corpus) -> list[str]:
    return list(filter(None, audio_faults(corpus)))


def audio_faults(corpus: Corpus) -> list[str]:
    """Decode everything, to find each utterance's fault that no header shows, or ""."""

    def problem(utterance: Utterance) -> str:
        try:
            Recording(utterance)
        except InputError as error:
            return str(error)
        return ""

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(problem, corpus.utterances))


def _read(path: Path, options: Options) -> Corpus:
    if path.is_file() and table.is_table(path) and not format_of(path):
        if options.annotations:
            raise InputError(f"{path}: a table holds its own labels. Leave data.annotations out.")
        corpus = named_by_setting(table.read_table(path, options), options)
    else:
        corpus = read_folder(path, options)
    if options.tier and corpus.utterances and not any(u.tier_number for u in corpus.utterances):
        return replace(corpus, notes=(*corpus.notes, "data.tier is idle: these labels have none"))
    return corpus


def _check_times(corpus: Corpus, options: Options) -> Corpus:
    repairs: Counter[str] = Counter()
    utterances, problems, wanted = [], list(corpus.problems), class_test(options)
    for u in corpus.utterances:
        try:
            if options.blank:
                filled = (s._replace(label=canonical(s.label) or options.blank) for s in u.segments)
                u = replace(u, segments=tuple(filled))
            utterances.append(fit_to_audio(u, repairs, wanted))
        except InputError as error:
            problems.append(str(error))
    notes = corpus.notes + tuple(f"{what} ({count:,})" for what, count in repairs.items())
    return replace(corpus, utterances=tuple(utterances), notes=notes, problems=tuple(problems))


def _garbled(corpus: Corpus, encoding: str) -> list[str]:
    """A note on labels from files that are in UTF-8, though the setting names another encoding."""
    garbled = []
    for label in set(corpus.labels) if encoding != "utf-8" else ():
        with suppress(UnicodeError):
            meant = label.encode(encoding).decode()
            garbled += [f"{label} for {meant}"] * (not meant.isascii() and meant != label)
    note = f"Some files seem to be in UTF-8, not {encoding}: {listing(sorted(garbled), 3)}"
    return [f"{note}. Save all in one encoding"] * bool(garbled)


def _check_lengths(corpus: Corpus, options: Options) -> Corpus:
    """Notice a tier of sentences that was taken for one of phones."""
    lengths = [s.end - s.start for u in corpus.utterances for s in u.segments]
    if not lengths or (usual := median(lengths)) <= LONGEST_USUAL_SECONDS:
        return corpus
    advice = "If the phones are in another file, name it with data.annotations"
    if any(u.tier_number for u in corpus.utterances):
        advice = "If the phones are in another tier, name it with data.tier"
    finding = (
        f"Half the segments last {usual:.3g} s or more, which is more like sentences than phones. "
        + advice
    )
    if are_sentences(corpus.labels) and options.purpose == "train" and not options.tier:
        problem = f"{corpus.root}: {finding}. To classify these, map their labels to single words."
        return replace(corpus, problems=(*corpus.problems, problem))
    return replace(corpus, notes=(*corpus.notes, finding))


def bare_recordings(corpus: Corpus, by_channel: bool) -> tuple[Utterance, ...]:
    """Each once, or once for each channel, with nothing that labels said of it but its speaker."""
    speakers: dict[tuple[Path, int | None], set[str]] = {}
    recordings = {}
    for u in corpus.utterances:
        apart = by_channel and u.channels > 1
        for channel in range(1, u.channels + 1) if apart else [u.channel]:
            speakers.setdefault(key := (u.audio, channel), set()).add("" if apart else u.speaker)
            speaker = u.speaker if speakers[key] == {u.speaker} else ""
            sizes = {name: getattr(u, name) for name in ("sample_rate", "duration", "channels")}
            recordings[key] = Utterance(u.audio, speaker, channel=channel, **sizes)
    return tuple(recordings.values())
