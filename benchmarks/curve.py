"""Accuracy against minutes of labelled speech, on the TIMIT sample: docs/curve.csv.

    python -m benchmarks.curve CORPORA [--only REGEX]

Only the runs that the table lacks are done.
"""

import argparse
import json
import random
import re
import tempfile
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

import phonetorch
from phonetorch.cli import main as command

TABLE = Path(__file__).parents[1] / "docs/curve.csv"
COLUMNS = "recipe", "minutes", "seed", "accuracy"
SEEDS = 0, 1, 2
MINUTES = 1, 2.5, 5
RECIPES = (
    *("model=svm", "model=mlp", "experiment=best"),
    *("features=english model=svm", "experiment=best init=english", "experiment=pretrained"),
)
TESTED = "dr2", "dr6"
SPLIT = "data=timit", "data.split_by=region", f"data.test=[{','.join(TESTED)}]"


def subset(root: Path, minutes: float, seed: int, folder: Path) -> None:
    """Link all test recordings, and training ones at random until they last so long."""
    utterances, left = list(phonetorch.read_corpus(root).utterances), 60 * minutes
    random.Random(seed).shuffle(utterances)
    for u in utterances:
        testing = u.metadata["region"] in TESTED
        if u.audio.stem.startswith("sa") or (left <= 0 and not testing):
            continue
        left -= 0 if testing else u.duration
        for path in u.audio, u.source:
            link = folder / path.relative_to(root)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)


def run(corpora: Path, recipe: str, minutes: float, seed: int) -> dict:
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(None):
        subset(corpora.resolve() / "timit_sample", minutes, seed, Path(scratch, "corpus"))
        places = f"data.root={scratch}/corpus", f"hydra.run.dir={scratch}/run"
        settings = *SPLIT, *recipe.split(), f"seed={seed}", "report=false"
        command(["train", *settings, *places])
        return json.loads(Path(scratch, "run/metrics.json").read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.curve", description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--only", default="", help="a pattern for 'recipe,minutes,seed'")
    parser.add_argument("--table", type=Path, default=TABLE)
    options = parser.parse_args()
    if not options.table.exists():
        options.table.write_text(",".join(COLUMNS) + "\n")
    for minutes, seed, recipe in product(MINUTES, SEEDS, RECIPES):
        key = f"{recipe},{minutes},{seed}"
        if re.search(options.only, key) and f"\n{key}," not in options.table.read_text():
            accuracy = run(options.corpora, recipe, minutes, seed)["accuracy"]
            with options.table.open("a") as file:
                print(f"{key},{100 * accuracy:.2f}", file=file)


if __name__ == "__main__":
    main()
