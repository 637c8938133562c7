"""The `phonetorch` command. Each subcommand is imported on use."""

import argparse
import atexit
import gc
import sys
from importlib import import_module

from phonetorch import __version__
from phonetorch.cli import process
from phonetorch.core import console
from phonetorch.core.process import undisturbed

SETTINGS_HELP = "how to read the corpus, as in training: data.tier=phones, data.speaker_level=2"
SIGINT_STATUS, SIGPIPE_STATUS = 130, 141


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        "phonetorch", description="Align speech, and recognise and classify phones."
    )
    top.add_argument("--version", action="version", version=f"phonetorch {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, *paths: tuple[str, str]) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose)
        for path, meaning in paths:
            sub.add_argument(path, metavar=path.upper(), help=meaning)
        if "path" in dict(paths):
            sub.add_argument(
                "settings", nargs="*", default=[], metavar="data.NAME=VALUE", help=SETTINGS_HELP
            )
        return sub

    corpus = "path", "a folder, a table of segments or one recording"
    command("inspect", "show how a corpus is read, and all its problems", corpus)
    command("train", "train, score and save a model; with -m, a sweep of them")
    command("evaluate", "score a saved classifier or recogniser")

    predict = command(
        "predict",
        "label segments with a saved classifier",
        ("run", "a run folder or a model file"),
        corpus,
    )
    predict.add_argument("--out", required=True, metavar="FOLDER", help="for TextGrids and a table")
    predict.add_argument("--tier", help="the tier that holds the segments, by name or number")
    predict.add_argument("--eaf", action="store_true", help="write ELAN files too")
    which = predict.add_mutually_exclusive_group()
    which.add_argument(
        "--only",
        action="append",
        metavar="LABELS",
        help="label just the intervals with these labels: r or r,l",
    )
    which.add_argument("--all", action="store_true", help="label every interval that has a label")
    predict.add_argument("--blank", action="store_true", help="label blank intervals too")
    predict.add_argument(
        "--threshold", metavar="LABEL=P", help="of two classes, give this one from P on: ng=0.3"
    )
    predict.add_argument(
        "--by", action="append", metavar="COLUMN", help="write rates by this too: word, next"
    )
    predict.add_argument(
        "--to-code", type=int, metavar="N", help="list the N tokens most worth coding next"
    )
    predict.add_argument(
        "--channel", help="the audio channel, from 1, or tiers or mix (default: as trained)"
    )

    align = command("align", "find the times of words and phones from transcripts")
    align.add_argument(
        "path", nargs="?", metavar="PATH", help=f"{corpus[1]} (default: the embedded corpus)"
    )
    align.add_argument(
        "settings",
        nargs="*",
        default=[],
        metavar="NAME=VALUE",
        help="data.lexicon=english, features=pretrained, aligner.rounds=20, data.tier=NAME",
    )
    align.add_argument("--out", required=True, metavar="FOLDER", help="for TextGrids and tables")
    align.add_argument(
        "--run", help="apply english or a saved model, in place of learning from PATH"
    )

    recognize = command(
        "recognize",
        "find phones or words from audio alone",
        ("run", "english, a run folder or a model file"),
        ("path", "a folder or one recording"),
    )
    recognize.add_argument(
        "--out", required=True, metavar="FOLDER", help="for TextGrids and a table"
    )
    said = recognize.add_mutually_exclusive_group()
    said.add_argument("--words", metavar="FILE", help="find these words, by data.lexicon")
    said.add_argument("--phones", action="store_true", help="ignore the model's own list of words")
    for sub in align, recognize:
        sub.add_argument("--device", default="auto", help="auto, cpu or cuda")
        sub.add_argument("--eaf", action="store_true", help="write ELAN files too")

    export = command(
        "export", "write frame features and segment vectors for R, pandas and NumPy", corpus
    )
    export.add_argument("--out", required=True, metavar="FOLDER")
    export.add_argument("--features", help="a front end (default: mfcc)")
    export.add_argument("--pooling", help="a pooling (default: segmental)")
    export.add_argument("--run", help="take the front end and pooling of this saved model instead")
    export.add_argument(
        "--points", metavar="PERCENTS", help="measure each segment there (formants: 20,50,80)"
    )
    export.add_argument(
        "--lobanov", action="store_true", help="add each speaker's formant z-scores"
    )
    for sub in predict, export:
        sub.add_argument("--device", default="auto", help="auto, cpu or cuda")
        sub.add_argument(
            "--net", action="append", metavar="CLASS", help="a custom model's class: mine.Net"
        )

    report = command("report", "write a report again", ("folder", "a run's or a sweep's folder"))
    report.add_argument("--sound", action="store_true", help="embed the sound of a run's suspects")
    return top


def run(arguments: list[str]) -> None:
    if arguments and arguments[0] in ("train", "evaluate"):
        # Hydra parses these.
        import_module(f"phonetorch.cli.{arguments[0]}").run(arguments[1:])
        return
    top = parser()
    options, rest = top.parse_known_args(arguments)
    # argparse does not collect the settings that follow a flag.
    if rest and ("settings" not in options or any(item.startswith("-") for item in rest)):
        top.error(f"unrecognized arguments: {' '.join(rest)}")
    options.settings = getattr(options, "settings", []) + rest
    import_module(f"phonetorch.cli.{options.command}").run(options)


def main(arguments: list[str] | None = None, own_process: bool = False) -> None:
    """Run a command, by default the one that started this process.

    Args:
        own_process: Whether the process ends with the command, and so may be tuned for it.
    """
    if arguments is None:
        arguments, own_process = sys.argv[1:], True
    if own_process:
        process.tune()
        # Triton would list as leaks the objects that `gc.freeze` spares us collecting at the end.
        atexit.register(process.discard, 2)
    try:
        with console.speaking(), undisturbed():
            run(arguments)
    except Exception as error:
        if own_process and isinstance(error, BrokenPipeError):
            # The reader, such as `head`, has had enough. What is still buffered must go nowhere.
            process.discard(sys.stdout.fileno())
            sys.exit(SIGPIPE_STATUS)
        if (message := console.message(error)) is None:
            raise
        sys.exit(f"Error: {message}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(SIGINT_STATUS)
    finally:
        if own_process:
            gc.freeze()
