"""`phonetorch align`: the times of each recording's words and phones, from its transcript."""

import logging
import os
import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from phonetorch import artifact
from phonetorch.core import files
from phonetorch.core.errors import InputError, counted, printable, refuse, setting
from phonetorch.core.files import absolute
from phonetorch.data.corpus import audio_faults, scan_corpus
from phonetorch.data.download import cache_folder
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.scripts import Script
from phonetorch.experiment import aligning
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.cache import DEFAULT_GIGABYTES, Cache, digest
from phonetorch.experiment.code import package_digest
from phonetorch.experiment.overrides import typed_settings
from phonetorch.features.store import FeatureStore
from phonetorch.ops.device import choose_device
from phonetorch.recognizers import Aligner, Alignment
from phonetorch.recognizers.aligner import spellings
from phonetorch.recognizers.phone_set import PhoneSet
from phonetorch.reporting import alignments

GROUPS = ("data", "features", "aligner", "sample_rate")
SHOWN_FAILURES = 5
FEW_SECONDS = 60

log = logging.getLogger("phonetorch")
# A recording, if it is known which, and why it could not be aligned.
Failures = list[tuple[str, str]]
Said = list[tuple[Utterance, Script]]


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
    if any(path.is_relative_to(out) for path in corpus.files):
        raise InputError(f"{out} holds the corpus's own files. Choose another --out folder.")
    sources = aligning.lexicon_sources(data, corpus, saved.usual_lexicon if saved else ())
    aligner = saved or _design(given, corpus).to(choose_device(options.device))
    scripts, lexicon = aligning.read_scripts(corpus, sources, data, cache.folder)
    said = list(zip(corpus.utterances, scripts, strict=True))
    allowed = data_settings.applying(data).narrow_band
    said = _without(said, [_objection(saved, *each, allowed) for each in said], failures)
    said, store = _heard(corpus, said, aligner, cache, failures)
    scripts, fingerprint = [script for _, script in said], None

    if saved:
        found = saved(saved.listen(store, range(len(scripts)), scripts))
    else:
        fingerprint = _fingerprint(aligner, store, scripts)
        corpus = replace(corpus, utterances=tuple(store.utterances))
        kept = aligning.lasting(sources, data)
        found = _learn(aligner, corpus, store, scripts, cache.checkpoints(fingerprint), kept)

    aligned = list(zip(store.utterances, found, strict=True))
    texts = alignments.label_files(aligned, corpus.folder, Options(**reading), options.eaf)
    grids = sum(name.suffix == ".TextGrid" for name in texts)
    if lexicon.unknown:
        texts[Path(alignments.UNKNOWN_WORDS)] = alignments.unknown_words(lexicon, scripts)
    texts[Path(alignments.REVIEW)] = alignments.review(aligned, failures)
    table = alignments.table(aligned)
    passages = [(u, passage) for u, own in aligned for passage in own]
    failures += [("", f"{u.short_name}: {x.problem}") for u, x in passages if x.problem]
    if not grids:
        _give_up(failures)
    files.write_new(out, texts)
    if not saved:
        artifact.save(aligner, out)
    # This one comes last, and so marks the folder as finished.
    files.write_new(out, {Path(alignments.TABLE): table})
    if fingerprint:
        cache.forget_checkpoints(fingerprint)
    doubtful = sum(passage.doubtful and not passage.problem for _, passage in passages)
    _conclude(out, grids, doubtful, failures, sources if lexicon.unknown else [])


def _check_folder(out: Path, learning: bool) -> None:
    """Refuse before the work what would be refused after it."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    # A model beside the list to review is that of an interrupted command, if the list is the same.
    foreign = learning and not (out / alignments.REVIEW).exists()
    for name in [alignments.TABLE] + [artifact.FILE_NAME] * foreign:
        if os.path.lexists(out / name):
            raise InputError(f"{out / name} would be overwritten. Choose another --out folder.")


def _give_up(failures: Failures) -> None:
    refuse([f"{problem.rstrip('.')}." for _, problem in failures])


def _without(said: Said, problems: list[str], failures: Failures) -> Said:
    """Those that have no problem. One bad file stops no other."""
    failures += [(str(u.audio), x) for (u, _), x in zip(said, problems, strict=True) if x]
    if all(problems):
        _give_up(failures)
    return [each for each, problem in zip(said, problems, strict=True) if not problem]


def _objection(saved: Aligner | None, u: Utterance, script: Script, narrow_band: bool) -> str:
    if not any(turn.words for turn in script):
        return f"{u.short_name}: its transcript is empty"
    try:
        if saved:
            saved.check_band(u, narrow_band)
            PhoneSet(saved.phones).require(spellings([script]))
    except InputError as error:
        return str(error)
    return ""


def _saved(options: Namespace, given: dict[str, dict[str, Any]]) -> Aligner:
    if any(given[group] for group in GROUPS[1:]):
        raise InputError("--run gives the model and its features. Leave it out to choose others.")
    if not isinstance(model := artifact.load(options.run, options.device), Aligner):
        raise InputError(f"{options.run} is a classifier. For an aligner, train with task=align.")
    return model


def _design(given: dict[str, dict[str, Any]], corpus: Corpus) -> Aligner:
    features = dict(given["features"])
    features["name"] = features.pop("", "mfcc")
    rate = aligning.rate_for(given["sample_rate"].get(""), corpus)
    return aligning.design(
        given["aligner"], None if features == {"name": "mfcc"} else features, rate
    )


def _transcribed(corpus: Corpus) -> tuple[Corpus, Failures]:
    """The utterances that say something."""
    failures = [(re.split(r": |, line ", problem)[0], problem) for problem in corpus.problems]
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
        _give_up(failures)
    corpus = replace(corpus, utterances=tuple(said))
    data_settings.announce(corpus, transcripts=True)
    return corpus, failures


def _heard(
    corpus: Corpus, said: Said, aligner: Aligner, cache: Cache, failures: Failures
) -> tuple[Said, FeatureStore]:
    """Those less the damaged recordings, which only decoding shows, and their features."""
    utterances = tuple(u for u, _ in said)
    sounds = [(files.digest(u.audio), u.channel) for u in utterances]
    store = FeatureStore(utterances, cache.bound_to(digest(sounds)))
    try:
        store.extracted(aligner.cues.bands)
    except InputError:
        if not any(faults := audio_faults(replace(corpus, utterances=utterances))):
            raise
        return _heard(corpus, _without(said, faults, failures), aligner, cache, failures)
    return said, store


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
    if (seconds := sum(turn.end - turn.start for own in scripts for turn in own)) < FEW_SECONDS:
        log.info(
            "  %.0f s of speech are too few to learn from well, and review.csv will flatter them. "
            "Add recordings, or apply a model of the language with --run.",
            seconds,
        )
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


def _conclude(out: Path, grids: int, doubtful: int, failures: Failures, lacking: list[str]) -> None:
    print(f"Wrote {counted(grids, 'TextGrid')} and {alignments.TABLE} to {out}")
    print(f"{alignments.REVIEW} starts with the passages whose transcripts fit worst.")
    if doubtful:
        print(f"Those of {counted(doubtful, 'passage')} seem not to match the sound.")
    if failures:
        print(f"Not aligned ({len(failures):,}), and listed there too:")
        print(*(f"  {printable(problem)}" for _, problem in failures[:SHOWN_FAILURES]), sep="\n")
    if lacking:
        advice = setting("data.lexicon", [*lacking, out / alignments.UNKNOWN_WORDS])
        print(
            f"Correct {alignments.UNKNOWN_WORDS}, and align again into a new folder with {advice}"
        )
