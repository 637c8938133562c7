"""Fetching data that is no part of the package, once and by its hash."""

import os
import zipfile
from pathlib import Path

from platformdirs import user_cache_path

from phonetorch.core.errors import InputError
from phonetorch.core.files import absolute

URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/timit.zip"
SHA256 = "666c6650fb054001e2e1d9aa9b1889fc46629a0081ced7049686c2a598326668"
LICENCE = (
    "The TIMIT sample is (c) 1993 Linguistic Data Consortium, under the Creative Commons "
    "Attribution-NonCommercial-ShareAlike licence: it is for non-commercial use only."
)
CMUDICT_COMMIT = "0f8072f814306c5ee4fbf992ed853601b12c01f9"
CMUDICT_URL = f"https://raw.githubusercontent.com/cmusphinx/cmudict/{CMUDICT_COMMIT}/cmudict.dict"
CMUDICT_SHA256 = "81917843c7f44ce2b094ac63873c2c7a4cf802040792c455ba3ca406891c3d22"


def cache_folder(given: str | None = None) -> Path:
    folder = given or os.environ.get("PHONETORCH_CACHE") or user_cache_path("phonetorch")
    return absolute(folder)


def downloads_folder(cache: Path | None = None) -> Path:
    return (cache or cache_folder()) / "downloads"


def timit_sample(folder: Path) -> Path:
    """Download and unpack NLTK's sample below `folder`, unless it is there already."""
    target = folder / f"timit_sample-{SHA256[:8]}"
    if target.exists():
        return target / "timit"
    advice = "unpack it, and run with data=timit data.root=PATH"
    archive = _fetch("The TIMIT sample", URL, SHA256, folder / f"{target.name}.zip", advice)
    # The folder gets its name only once it is whole.
    scratch = folder / f".unpacking-{os.getpid()}"
    with zipfile.ZipFile(archive) as file:
        file.extractall(scratch)
    if not target.exists():
        scratch.rename(target)
    return target / "timit"


def cmudict(folder: Path) -> Path:
    """Carnegie Mellon University's pronouncing dictionary of American English."""
    target = folder / f"cmudict-{CMUDICT_SHA256[:8]}.dict"
    advice = "and give it as data.lexicon=FILE"
    return (
        target
        if target.exists()
        else _fetch("CMUdict", CMUDICT_URL, CMUDICT_SHA256, target, advice)
    )


def _fetch(name: str, url: str, sha256: str, target: Path, advice: str) -> Path:
    import pooch

    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        downloader = pooch.HTTPDownloader(timeout=30)
        pooch.retrieve(url, f"sha256:{sha256}", target.name, target.parent, None, downloader)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "SHA256" in str(error) else "no answer; offline?"
        raise InputError(
            f"{name} could not be downloaded ({cause}). Fetch {url} on another machine, {advice}."
        ) from None
    finally:
        logger.setLevel(level)
    return target
