"""Command-line settings as a shell user types them.

Hydra's grammar refuses accents, brackets, `~` and `=` in a bare value, and reads 2024 or `no` as
something other than text. So paths and labels are read here, and handed on in quotes.
"""

import json
import os
import re
from typing import Any

from phonetorch.core.errors import InputError

FOLDERS = {"hydra.run.dir", "hydra.sweep.dir"}
PATHS = {
    "data.root",
    "data.lexicon",
    "data.unlabelled",
    "data.annotations",
    "run",
    "init",
    "features.run",
    "cache.dir",
    "features.encoder",
    "classifier.tree",
    "recognizer.words",
}
TEXTS = {
    "data.tier",
    "data.label_folder",
    "data.encoding",
    "data.speaker_pattern",
    "data.split_by",
    "features.revision",
    "title",
}
MAPS = {"data.map", "data.score_map"}
LISTS = {"data.keep", "data.drop", "data.unknown", "data.train", "data.test", "data.dialects"}
LISTS |= {"features.columns", "features.measures"}
# Every setting of a stage or of Lightning can be given, whether or not its YAML file lists it.
OPEN = re.compile(
    r"(features|pooling|transform|model|classifier|aligner|recognizer|data|trainer|callbacks|logger)\."
)

ITEM = r"""\s*(?:"[^"]*"|'[^']*')\s*(?=,|$)|"""


def parse(key: str, text: str) -> Any:
    """The value of a setting that holds paths or labels."""
    if text == "null":
        return None
    if key in ("data.tier", "data.lexicon") and re.fullmatch(r"\[.+\]", _unquoted(text)):
        return parse("data.keep", _unquoted(text))
    if key in LISTS or (key in MAPS and text[:1] == "["):
        inner = text[1:-1] if text[:1] + text[-1:] == "[]" else text
        braces = r"\s*\{[^}]*\}|" if key in MAPS else ""
        return [_unquoted(item.strip()) for item in re.findall(ITEM + braces + "[^,]+", inner)]
    text = _unquoted(text)
    return os.path.expanduser(text) if key in PATHS | FOLDERS else text


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text


def for_hydra(argument: str, sweeping: bool) -> str:
    """The same override, in a form that Hydra's parser reads as it was meant."""
    match = re.fullmatch(r"(\+{0,2})([\w.]+)=(.*)", argument, re.DOTALL)
    if not match:
        return argument
    prefix, key, text = match.groups()
    prefix = "++" if OPEN.match(key) else prefix
    inline_tree = key == "classifier.tree" and text[:1] == "{"
    if key not in FOLDERS | PATHS | TEXTS | MAPS | LISTS or inline_tree:
        return f"{prefix}{key}={text}"
    choices = [text]
    if sweeping and key not in FOLDERS and key != "data.speaker_pattern":
        whole = key in PATHS and os.path.exists(parse(key, text) or "")
        choices = choices if whole else re.findall(ITEM + r"\[.*?\](?=,|$)|\{[^}]*\}|[^,]+", text)
    values = (_quoted(parse(key, choice), literal=key not in FOLDERS) for choice in choices)
    return f"{prefix}{key}={','.join(values)}"


def _quoted(value: Any, literal: bool) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    if value is None:
        return "null"
    if isinstance(value, list):
        return f"[{','.join(_quoted(item, literal) for item in value)}]"
    return QuotedString(
        value.replace("${", r"\${") if literal else value, Quote.single
    ).with_quotes()


def typed_settings(arguments: list[str], group: str = "data", *others: str) -> dict[str, Any]:
    """One group's `GROUP.NAME=VALUE` arguments, for the commands that do not use Hydra."""
    settings = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        own, _, name = key.partition(".")
        if not (equals and own in ("data", *others)):
            raise InputError(f'Expected a setting such as data.tier=phones, found "{argument}".')
        if own == group:
            settings[name] = (
                parse(key, text) if key in PATHS | TEXTS | MAPS | LISTS else _scalar(text)
            )
    return settings


def _scalar(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
