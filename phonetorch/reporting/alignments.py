"""What `phonetorch align` writes: TextGrids, a table, a list to review, and unknown words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from phonetorch.core.files import csv_text
from phonetorch.data.formats import tiers
from phonetorch.data.formats.annotated import files_with_tiers, unused_name
from phonetorch.data.formats.textgrid import Tier
from phonetorch.data.lexicons import Lexicon
from phonetorch.data.options import Options
from phonetorch.data.records import Utterance
from phonetorch.data.scripts import Script
from phonetorch.recognizers import Alignment

TABLE, REVIEW, UNKNOWN_WORDS = "alignment.csv", "review.csv", "unknown_words.txt"
SHOWN_WORDS = 20

Aligned = Sequence[tuple[Utterance, list[Alignment]]]


def label_files(aligned: Aligned, root: Path, options: Options, elan: bool) -> dict[Path, str]:
    """For the recordings in which anything was aligned."""
    done = {u.audio for u, parts in aligned if any(not part.problem for part in parts)}
    parts = [(u, own) for u, own in aligned if u.audio in done]
    return files_with_tiers(parts, _with_alignments, root, options, elan, by_audio=True)


def _with_alignments(given: list[Tier], parts: Aligned) -> list[Tier]:
    """The user's tiers of words or phones get names that training will pass over."""
    result: list[Tier] = []
    for tier in given:
        kind = tiers.kind_of(tier.name)
        clashes = tiers.PHONES.fullmatch(kind) or tiers.WORDS.fullmatch(kind)
        name = f"given {tier.name}".replace(" - ", " ").replace("@", " ")
        result.append(replace(tier, name=unused_name(name, result)) if clashes else tier)
    for u, own in parts:
        named = len(parts) > 1 or (u.tier and tiers.speaker_of(given[u.tier_number - 1]))
        owner = (u.speaker or f"channel {u.channel}") if named else ""
        words = [word[:3] for part in own for word in part.words]
        phones = [phone[:3] for part in own for phone in part.phones]
        for kind, items in [("words", words)] * bool(words) + [("phones", phones)]:
            name = unused_name(" - ".join(filter(None, [owner, kind])), result)
            result.append(Tier(name, 0.0, u.duration, items, speaker=owner))
    return result


def table(aligned: Aligned) -> str:
    def rows() -> Iterator[list[object]]:
        for u, parts in aligned:
            audio = str(u.audio)
            for tier in "words", "phones":
                for start, end, label, metadata in (
                    s for part in parts for s in getattr(part, tier)
                ):
                    word = label if tier == "words" else metadata.get("word", "")
                    confidence = metadata["confidence"]
                    yield [audio, start, end, u.speaker, tier, label, word, confidence]

    header = ["audio", "start", "end", "speaker", "tier", "label", "word", "confidence"]
    return csv_text(header, rows())


def review(aligned: Aligned, failures: Sequence[tuple[str, str]]) -> str:
    """Every passage, the worst first. Ahead of all come the (audio, problem) of `failures`."""
    passages = [(u, part) for u, parts in aligned for part in parts]
    passages.sort(key=lambda passage: (not passage[1].problem, -passage[1].mismatch))
    rows: list[list[object]] = [[audio, "", "", "", "", problem, ""] for audio, problem in failures]
    for u, part in passages:
        said = [segment.label for segment in part.words or part.phones]
        text = " ".join(said[:SHOWN_WORDS]) + " …" * (len(said) > SHOWN_WORDS)
        mismatch = "" if part.problem else round(part.mismatch, 2)
        times = round(part.start, 3), round(part.end, 3)
        rows.append([str(u.audio), *times, u.speaker, mismatch, part.problem, text])
    return csv_text(["audio", "start", "end", "speaker", "mismatch", "problem", "text"], rows)


def unknown_words(lexicon: Lexicon, scripts: Sequence[Script]) -> str:
    """A dictionary of what stood in for them, the commonest first."""
    counts = Counter(w.text.lower() for script in scripts for turn in script for w in turn.words)
    words = sorted(lexicon.unknown, key=lambda word: (-counts[word], word))
    return "".join(f"{word}\t{' '.join(p)}\n" for word in words for p in lexicon.unknown[word])
