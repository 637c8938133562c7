"""`phonetorch recognize`: each recording's phones, or words, from its sound alone."""

import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from phonetorch import artifact
from phonetorch.core import files
from phonetorch.core.errors import InputError, counted, listing, printable, refuse
from phonetorch.data.corpus import bare_recordings, scan_corpus
from phonetorch.data.download import cache_folder, downloads_folder
from phonetorch.data.lexicons import Lexicon
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus
from phonetorch.experiment import aligning
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.overrides import typed_settings
from phonetorch.recognizers import Recognizer
from phonetorch.recognizers.hypotheses import Vocabulary
from phonetorch.recognizers.vocabulary import vocabulary_of
from phonetorch.reporting import alignments

TABLE = "recognition.csv"


def run(options: Namespace) -> None:
    out = files.absolute(options.out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    if os.path.lexists(out / TABLE):
        raise InputError(f"{out / TABLE} would be overwritten. Choose another --out folder.")
    recognizer = artifact.load(options.run, options.device)
    if not isinstance(recognizer, Recognizer):
        raise InputError(f"{options.run} is no recogniser. Train one with task=recognize.")
    given = typed_settings(options.settings) | {"root": options.path}
    data = data_settings.settled(given, cache_folder())
    reading = data_settings.reading(data | {"purpose": "predict"})
    corpus = scan_corpus(data["root"], **reading, transcripts=True, audio_only=True)
    corpus = replace(corpus, utterances=bare_recordings(corpus, data.get("channel") == "tiers"))
    if not corpus.utterances:
        refuse(corpus.problems)
    words = _vocabulary(options, recognizer, data, corpus)
    data_settings.announce(corpus, transcripts=True)

    narrow_band = data_settings.applying(data).narrow_band
    found = recognizer.recognize_all(corpus.utterances, words, narrow_band)
    done = [(u, [own]) for u, own in zip(corpus.utterances, found, strict=True) if not own.problem]
    problems = [*corpus.problems, *(own.problem for own in found if own.problem)]
    if not done:
        refuse(problems)
    texts = alignments.label_files(done, corpus.folder, Options(**reading), options.eaf)
    grids = sum(name.suffix == ".TextGrid" for name in texts)
    # The table comes last, and so marks the folder as finished.
    files.write_new(out, texts | {Path(TABLE): alignments.table(done)})
    print(f"Wrote {counted(grids, 'TextGrid')} and {TABLE} to {out}")
    if silent := [u.short_name for u, [own] in done if not own.phones]:
        print(f"No speech was found in {listing(silent)}.")
    if problems:
        print(f"Not recognised ({len(problems):,}):", *map(printable, problems), sep="\n  ")


def _vocabulary(
    options: Namespace, recognizer: Recognizer, data: dict, corpus: Corpus
) -> Vocabulary:
    if not options.words:
        if data.get("lexicon"):
            raise InputError("data.lexicon serves a list of words. Give that with --words FILE.")
        return {} if options.phones else recognizer.words
    sources = aligning.lexicon_sources(data, corpus, recognizer.usual_lexicon)
    encoding = data.get("encoding", "utf-8")
    return vocabulary_of(options.words, Lexicon(sources, downloads_folder(), encoding), encoding)
