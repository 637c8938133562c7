"""ELAN's .eaf files, read as tiers and written with further ones."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from phonetorch.core.errors import InputError, listing, printable
from phonetorch.data.formats.textgrid import TextGrid, Tier
from phonetorch.data.records import Utterance
from phonetorch.data.text import canonical, read_text, whole_name

MILLISECONDS = 1000
OUR_TYPE = "phonetorch"
# XML cannot hold these, not even as references.
UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
EMPTY = """<ANNOTATION_DOCUMENT AUTHOR="" DATE="1970-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0"
xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"/><TIME_ORDER/></ANNOTATION_DOCUMENT>"""

Times = tuple[float, float]


def _parse(path: Path) -> Element:
    """ELAN always writes UTF-8, whatever the corpus's other files are in."""
    text = read_text(path)
    if "<!ENTITY" in text:
        raise InputError(f"{path}: it declares XML entities, which ELAN never does.")
    try:
        document = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path}: {error}. The ELAN file is damaged.") from None
    if document.tag != "ANNOTATION_DOCUMENT" or document.find("HEADER") is None:
        raise InputError(f"{path}: not an ELAN file.")
    return document


def _media(document: Element) -> Iterator[tuple[PurePosixPath, Element]]:
    for medium in document.iterfind("HEADER/MEDIA_DESCRIPTOR"):
        url = medium.get("RELATIVE_MEDIA_URL") or medium.get("MEDIA_URL", "")
        yield PurePosixPath(canonical(unquote(url)).replace("\\", "/")), medium


def linked_stems(path: Path) -> list[str]:
    """The stems of the sound files that the file is linked to or, if none, of its first video."""
    media = [(url.stem, each.get("MIME_TYPE", "")) for url, each in _media(_parse(path))]
    sounds = [stem for stem, kind in media if kind.startswith("audio")]
    return list(dict.fromkeys(sounds or [stem for stem, _ in media[:1]]))


def heard_in(utterances: list[Utterance], path: Path, audio: Path) -> list[Utterance]:
    """Where the file is linked to a recording for each speaker, those of this one."""
    stems = linked_stems(path)
    if len(stems) < 2 or canonical(audio.stem) not in stems:
        return utterances

    def own_stem(u: Utterance) -> str:
        named = whole_name(u.speaker)
        fits = [stem for stem in stems if u.speaker and re.search(named, stem, re.IGNORECASE)]
        if not fits and len(utterances) > 1:
            raise InputError(
                f"{path}: which of its recordings ({listing(stems)}) is that of {u.speaker}? Put "
                "each participant's name into their recording's, or link only one."
            )
        return (fits or stems)[0]

    return [u for u in utterances if own_stem(u) == canonical(audio.stem)]


def _descriptor(document: Element, audio: Path) -> Element | None:
    """That of this audio or, if it was renamed, of the sound that the file is linked to."""

    def likeness(medium: tuple[PurePosixPath, Element]) -> tuple[bool, ...]:
        url, sound = medium[0], medium[1].get("MIME_TYPE", "").startswith("audio")
        return url.name == canonical(audio.name), url.stem == canonical(audio.stem), sound

    return max(_media(document), key=likeness, default=(None, None))[1]


def _origin(document: Element, audio: Path) -> float:
    """The time in the audio, in milliseconds, at which ELAN's own time begins."""
    descriptor = _descriptor(document, audio)
    return 0.0 if descriptor is None else float(descriptor.get("TIME_ORIGIN", 0))


def read_eaf(path: Path, audio: Path) -> TextGrid:
    document = _parse(path)
    try:
        times = _times(document, _origin(document, audio))
    except ValueError as error:
        raise InputError(f"{path}: {printable(str(error))}. The ELAN file is damaged.") from None
    tiers = []
    for tier in document.iterfind("TIER"):
        annotations = tier.findall("ANNOTATION/*")
        items = sorted(
            (*times[name], annotation.findtext("ANNOTATION_VALUE", ""))
            for annotation in annotations
            if (name := annotation.get("ANNOTATION_ID")) in times
        )
        tiers.append(
            Tier(
                tier.get("TIER_ID", ""),
                0.0,
                0.0,
                items,
                speaker=tier.get("PARTICIPANT", ""),
                kind=tier.get("LINGUISTIC_TYPE_REF", ""),
                untimed=len(annotations) - len(items),
            )
        )
    return TextGrid(0.0, 0.0, tiers)


def _times(document: Element, origin: float) -> dict[str | None, Times]:
    """The times of each annotation that has them: its own, or its parent's if it is an only child.

    ELAN draws the others at even steps, but nobody has placed those boundaries.
    """
    slots = {
        slot.get("TIME_SLOT_ID"): (float(value) + origin) / MILLISECONDS
        for slot in document.iterfind("TIME_ORDER/TIME_SLOT")
        if (value := slot.get("TIME_VALUE")) is not None
    }
    times = {}
    for annotation in document.iter("ALIGNABLE_ANNOTATION"):
        first, last = annotation.get("TIME_SLOT_REF1"), annotation.get("TIME_SLOT_REF2")
        if first in slots and last in slots:
            times[annotation.get("ANNOTATION_ID")] = slots[first], slots[last]
    children: dict[str | None, list[str | None]] = {}
    for tier in document.iterfind("TIER"):
        siblings: dict[str | None, list[str | None]] = {}
        for child in tier.iter("REF_ANNOTATION"):
            siblings.setdefault(child.get("ANNOTATION_REF"), []).append(child.get("ANNOTATION_ID"))
        for parent, own in siblings.items():
            children.setdefault(parent, []).extend(own if len(own) == 1 else [])
    waiting = list(times)
    while waiting:
        parent = waiting.pop()
        for name in children.pop(parent, ()):
            times[name] = times[parent]
            waiting.append(name)
    return times


def eaf_text(tiers: Sequence[Tier], audio: Path, original: Path | None = None) -> str:
    """An ELAN file of these tiers, after all that `original` holds. Times are rounded to 1 ms."""
    document = _parse(original) if original else ElementTree.fromstring(EMPTY)
    _link(document, audio)
    origin = _origin(document, audio)
    taken = {value for element in document.iter() for value in element.attrib.values()}
    slot_names = (name for n in count(1) if (name := f"ts{n}") not in taken)
    annotation_names = (name for n in count(1) if (name := f"a{n}") not in taken)
    order = document.find("TIME_ORDER")
    order = _insert(document, "TIME_ORDER", {}, after=["HEADER"]) if order is None else order

    def slot(time: float) -> str:
        name, value = next(slot_names), max(round(time * MILLISECONDS - origin), 0)
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(value))
        return name

    for tier in tiers:
        for namesake in document.iterfind("TIER"):
            if namesake.get("TIER_ID") == tier.name:
                tier = replace(tier, name=f"{tier.name} - {OUR_TYPE}")
        attributes = {"LINGUISTIC_TYPE_REF": OUR_TYPE, "TIER_ID": tier.name}
        attributes |= {"PARTICIPANT": tier.speaker} if tier.speaker else {}
        element = _insert(document, "TIER", attributes, after=["TIME_ORDER", "TIER"])
        for start, end, text in (item for item in tier.items if item[2]):
            annotation = SubElement(
                SubElement(element, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=next(annotation_names),
                TIME_SLOT_REF1=slot(start),
                TIME_SLOT_REF2=slot(end),
            )
            SubElement(annotation, "ANNOTATION_VALUE").text = text
    if document.find(f"LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='{OUR_TYPE}']") is None:
        attributes = {"LINGUISTIC_TYPE_ID": OUR_TYPE, "TIME_ALIGNABLE": "true"}
        _insert(document, "LINGUISTIC_TYPE", attributes, after=["TIME_ORDER", "TIER"])
    # ELAN numbers new annotations on from this property or, without it, from the highest.
    for header in document.iterfind("HEADER"):
        for stale in header.findall("PROPERTY[@NAME='lastUsedAnnotationId']"):
            header.remove(stale)
    ElementTree.indent(document, "    ")
    text = UNWRITABLE.sub("\ufffd", ElementTree.tostring(document, "unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _link(document: Element, audio: Path) -> None:
    """The new file lies elsewhere, and must still find its sound."""
    descriptor = _descriptor(document, audio)
    if descriptor is None:
        descriptor = Element("MEDIA_DESCRIPTOR", MIME_TYPE="audio/*")
        document.findall("HEADER")[0].insert(0, descriptor)
    descriptor.set("MEDIA_URL", audio.absolute().as_uri())
    descriptor.attrib.pop("RELATIVE_MEDIA_URL", None)


def _insert(document: Element, tag: str, attributes: dict[str, str], after: list[str]) -> Element:
    """The schema fixes the order of the document's parts."""
    place = max(i for i, element in enumerate(document) if element.tag in after) + 1
    document.insert(place, element := Element(tag, attributes))
    return element
