"""`phonetorch align`: the times of each recording's words and phones, from its transcript."""

import logging
import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from phonetorch import artifact
from phonetorch.classifiers.checks import check_band
from phonetorch.core import files
from phonetorch.core.errors import InputError, counted, printable, refuse, setting
from phonetorch.data.corpus import absolute, audio_faults, scan_corpus
from phonetorch.data.download import cache_folder
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus
from phonetorch.data.scripts import Script
from phonetorch.experiment import aligning
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.cache import DEFAULT_GIGABYTES, Cache, digest
from phonetorch.experiment.code import package_digest
from phonetorch.experiment.overrides import typed_settings
from phonetorch.features.store import FeatureStore
from phonetorch.ops.device import choose_device
from phonetorch.recognizers import Aligner, Alignment
from phonetorch.reporting import alignments

GROUPS = ("data", "features", "aligner", "sample_rate")
SHOWN_FAILURES = 5

log = logging.getLogger("phonetorch")
# A recording, if it is known which, and why it could not be aligned.
Failures = list[tuple[str, str]]


def run(options: Namespace) -> None:
    # The corpus may be left out, and argparse then takes the first setting for it.
    if options.path and "=" in options.path and not os.path.exists(options.path):
        options.path, options.settings = None, [options.path, *options.settings]
    given = {group: typed_settings(options.settings, group, *GROUPS) for group in GROUPS}
    out, cache = absolute(options.out), Cache(cache_folder(), DEFAULT_GIGABYTES)
    _check_folder(out, learning=not options.run)
    saved = _saved(options, given) if options.run else None
    data = data_settings.settled(given["data"] | {"root": options.path}, cache.folder)
    reading = data_settings.reading(data | {"purpose": "predict"})
    reading["transcripts"] = True
    corpus, failures = _transcribed(scan_corpus(data["root"], **reading))
    if any(path.is_relative_to(out) for path in corpus.files if path.suffix.lower() == ".textgrid"):
        raise InputError(f"{out} holds the corpus's own TextGrids. Choose another --out folder.")
    sources = aligning.lexicon_sources(data, corpus, saved.usual_lexicon if saved else ())
    aligner = saved or _design(given, corpus).to(choose_device(options.device))
    corpus, store = _heard(corpus, aligner, cache, failures)
    scripts, lexicon = aligning.read_scripts(corpus, sources, data, cache.folder)

    if saved:
        allowed = data_settings.applying(data).narrow_band
        check_band(corpus.utterances, saved.provenance["band"], False, allowed)
        found = saved(saved.listen(store, range(len(scripts)), scripts))
    else:
        fingerprint = _fingerprint(aligner, store, scripts)
        found = _learn(aligner, corpus, store, scripts, cache.checkpoints(fingerprint), sources)

    aligned = list(zip(corpus.utterances, found, strict=True))
    root = corpus.root if corpus.root.is_dir() else corpus.root.parent
    texts = alignments.label_files(aligned, root, Options(**reading), options.eaf)
    grids = sum(name.suffix == ".TextGrid" for name in texts)
    if lexicon.unknown:
        texts[Path(alignments.UNKNOWN_WORDS)] = alignments.unknown_words(lexicon, scripts)
    texts[Path(alignments.REVIEW)] = alignments.review(aligned, failures)
    failures += [
        (str(u.audio), f"{u.short_name}: {x.problem}")
        for u, own in aligned
        for x in own
        if x.problem
    ]
    if not grids:
        refuse([f"{problem.rstrip('.')}." for _, problem in failures])
    files.write_new(out, texts)
    if not saved:
        artifact.save(aligner, out)
        cache.forget_checkpoints(fingerprint)
    # This one comes last, and so marks the folder as finished.
    files.write_new(out, {Path(alignments.TABLE): alignments.table(aligned)})
    _conclude(out, grids, failures, sources if lexicon.unknown else [])


def _check_folder(out: Path, learning: bool) -> None:
    """Refuse before the work what would be refused after it."""
    for name in [alignments.TABLE] + [artifact.FILE_NAME] * learning:
        if os.path.lexists(out / name):
            raise InputError(f"{out / name} would be overwritten. Choose another --out folder.")


def _saved(options: Namespace, given: dict[str, dict[str, Any]]) -> Aligner:
    if any(given[group] for group in GROUPS[1:]):
        raise InputError("--run gives the model and its features. Leave it out to choose others.")
    if not isinstance(model := artifact.load(options.run, options.device), Aligner):
        raise InputError(f"{options.run} is a classifier. For an aligner, train with task=align.")
    return model


def _design(given: dict[str, dict[str, Any]], corpus: Corpus) -> Aligner:
    features = dict(given["features"])
    features["name"] = features.pop("", "mfcc")
    rate = given["sample_rate"].get("") or min(corpus.default_rate, aligning.HIGHEST_RATE)
    return aligning.design(
        given["aligner"], None if features == {"name": "mfcc"} else features, rate
    )


def _transcribed(corpus: Corpus) -> tuple[Corpus, Failures]:
    """The utterances that say something. One bad file stops no other."""
    failures = [("", problem) for problem in corpus.problems]
    said = [
        u for u in corpus.utterances if u.segments or any(t.label.strip() for t in u.transcript)
    ]
    spoken = {u.audio for u in said}
    for u in (u for u in corpus.utterances if u.audio not in spoken):
        lack = "its transcript is empty" if u.source else "it has no transcript"
        failures.append((str(u.audio), f"{u.short_name}: {lack}"))
    if not said and not corpus.problems and not any(u.source for u in corpus.utterances):
        raise InputError(
            f"{corpus.root}: no recording has a transcript. Put what each says into a .txt file of "
            "the same name."
        )
    if not said:
        refuse([f"{problem.rstrip('.')}." for _, problem in failures])
    corpus = replace(corpus, utterances=tuple(said))
    data_settings.announce(corpus, transcripts=True)
    return corpus, failures


def _heard(
    corpus: Corpus, aligner: Aligner, cache: Cache, failures: Failures
) -> tuple[Corpus, FeatureStore]:
    """The corpus less its damaged recordings, which only decoding shows, and its features."""
    sounds = [(files.digest(u.audio), u.channel) for u in corpus.utterances]
    store = FeatureStore(corpus.utterances, cache.bound_to(digest(sounds)))
    try:
        store.extracted(aligner.cues.bands)
    except InputError:
        faults = list(zip(corpus.utterances, audio_faults(corpus), strict=True))
        sound = tuple(u for u, fault in faults if not fault)
        if len(sound) in (0, len(faults)):
            raise
        failures += [(str(u.audio), fault) for u, fault in faults if fault]
        return _heard(replace(corpus, utterances=sound), aligner, cache, failures)
    return corpus, store


def _fingerprint(aligner: Aligner, store: FeatureStore, scripts: list[Script]) -> str:
    given = [(files.digest(u.audio), u.channel, u.voice, u.segments) for u in store.utterances]
    return digest(package_digest(), aligner.describe(), given, scripts)


def _learn(
    aligner: Aligner,
    corpus: Corpus,
    store: FeatureStore,
    scripts: list[Script],
    checkpoints: Path | None,
    sources: list[str],
) -> list[list[Alignment]]:
    from phonetorch.training.aligners import fit_aligner, remember
    from phonetorch.training.context import FitContext

    everyone, context = range(len(scripts)), FitContext(checkpoints=checkpoints)
    speech, taught = fit_aligner(aligner, store, everyone, scripts, context)
    if marked := sum(bool(u.segments) for u in corpus.utterances) * aligner.boundaries:
        log.info(
            "  Of %s with boundaries, %d mark enough of the lexicon's phones to learn from.",
            counted(marked, "recording"),
            taught,
        )
    remember(aligner, corpus, everyone, {"lexicon": sources})
    found: list[list[Alignment]] = aligner(speech)
    return found


def _conclude(out: Path, grids: int, failures: Failures, lacking: list[str]) -> None:
    print(f"Wrote {counted(grids, 'TextGrid')} and {alignments.TABLE} to {out}")
    print(f"{alignments.REVIEW} starts with the passages whose transcripts fit worst.")
    if failures:
        print(f"Not aligned ({len(failures):,}), and listed there too:")
        print(*(f"  {printable(problem)}" for _, problem in failures[:SHOWN_FAILURES]), sep="\n")
    if lacking:
        advice = setting("data.lexicon", [*lacking, out / alignments.UNKNOWN_WORDS])
        print(
            f"Correct {alignments.UNKNOWN_WORDS}, and align again into a new folder with {advice}"
        )
