"""Tables as spreadsheets save them: segments, and speakers' metadata."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import webencodings

from phonetorch.core.errors import InputError
from phonetorch.core.files import require_regular
from phonetorch.data.limits import check_label_files
from phonetorch.data.records import Corpus, Segment, Utterance
from phonetorch.data.splits import split_named
from phonetorch.data.text import canonical, number, read_text

SUFFIXES = (".csv", ".tsv")
REQUIRED = ("audio", "start", "end", "label")
LINES_ABOVE_HEADER = 20
HEAD_BYTES = 2**16


def read_rows(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row below the header with its line number. Column names are in lower case."""
    text = read_text(path)
    delimiter, above = _find_header(path, text, required)
    lines = (match[0] for match in re.finditer(".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for _ in range(above):
            next(reader, None)
        header = [canonical(name).lower() for name in next(reader, [])]
        if twice := {name for name in header if name and header.count(name) > 1}:
            raise InputError(f'{path}: two columns are named "{twice.pop()}".')
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if not any(cells) or [cell.lower() for cell in cells] == header:
                continue
            if any(cells[len(header) :]) or len(cells) <= max(map(header.index, required)):
                raise InputError(
                    f"{path}, line {reader.line_num}: {len(cells)} values under "
                    f'{len(header)} columns. Put quotes around a value that holds "{delimiter}".'
                )
            cells += [""] * (len(header) - len(cells))
            yield reader.line_num, {k: v for k, v in zip(header, cells, strict=False) if k}
    except (csv.Error, ValueError) as error:
        if isinstance(error, InputError):
            raise
        long = f"a cell may have {csv.field_size_limit():,} characters at most"
        cause = long if "field limit" in str(error) else error
        raise InputError(
            f"{path}, line {reader.line_num}: {cause}. Is a quotation mark left open?"
        ) from None


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int]:
    """The delimiter, and the number of lines above the header."""
    lines = text.split("\n", LINES_ABOVE_HEADER + 1)[:-1] or [text]
    for above, line in enumerate(lines):
        for delimiter in "\t;,|":
            if set(required) <= {canonical(x).strip('" ').lower() for x in line.split(delimiter)}:
                return delimiter, above
    raise InputError(
        f"{path}: the table needs a header with the columns {', '.join(required)}. "
        f'It begins "{lines[0][:80]}".'
    )


def holds_segments(path: Path) -> bool:
    try:
        require_regular(path)
        with path.open("rb") as file:
            head = webencodings.decode(file.read(HEAD_BYTES), "utf-8", errors="replace")[0]
        _find_header(path, re.sub("\r\n?", "\n", head), REQUIRED)
    except InputError:
        return False
    return True


def read_table(path: Path) -> Corpus:
    """Read `audio,start,end,label[,speaker,split,channel,...]`. Other columns are metadata."""
    check_label_files(path, [path])
    grouped: dict[tuple[str, str, str | None, int | None], list[Segment]] = defaultdict(list)
    problems = []
    for line, row in read_rows(path, REQUIRED):
        place = f"{path}, line {line}"
        try:
            for name in ("audio", "speaker"):
                if row.get(name) == "":
                    raise InputError(f"{place}: the {name} is missing.")
            start, end = (number(row.pop(name), path, line) for name in ("start", "end"))
            audio, label = row.pop("audio").replace("\\", "/"), row.pop("label")
            speaker, channel = canonical(row.pop("speaker", "")), row.pop("channel", "")
            given = row.pop("split", "")
            split = split_named(given)
            if given and split is None:
                raise InputError(f'{place}: the split "{given}" is not train, dev or test.')
            if channel and not re.fullmatch(r"[1-9]\d?", channel):
                raise InputError(f'{place}: the channel "{channel}" is not a number from 1.')
        except InputError as error:
            problems.append(str(error))
            continue
        metadata = {name: canonical(value) for name, value in row.items()}
        key = audio, speaker, split, int(channel) if channel else None
        grouped[key].append(Segment(start, end, label, metadata))
    utterances = tuple(
        Utterance(
            path.parent / Path(audio).expanduser(),
            speaker,
            tuple(segments),
            split,
            channel=channel,
            source=path,
        )
        for (audio, speaker, split, channel), segments in grouped.items()
    )
    return Corpus(path, utterances, "the table's speaker column", problems=tuple(problems))


def read_speakers(folder: Path) -> dict[str, dict[str, str]]:
    """Metadata by speaker, in folded case, from speakers.tsv or speakers.csv."""
    found: dict[str, dict[str, str]] = {}
    for path in speaker_files(folder):
        for _, row in read_rows(path, ["speaker"]):
            speaker = canonical(row.pop("speaker")).casefold()
            found[speaker] = {name: canonical(value) for name, value in row.items()}
    return found


def speaker_files(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir())
    return [p for p in paths if p.stem.lower() == "speakers" and p.suffix.lower() in SUFFIXES]
