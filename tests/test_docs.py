"""Every `sh` and `python` block of the manual runs. One that names a file is saved."""

import importlib
import re
import shlex
import sys
from pathlib import Path

import pytest

from phonetorch.core import registry
from phonetorch.reporting import figures
from tests.recordings import write, write_coded, write_corpus, write_measured, write_transcribed

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"```(sh|python|yaml)\n(.*?)```", re.DOTALL)
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
@pytest.mark.reports
def test_the_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.setitem(registry.TABLE, "features", dict(registry.TABLE["features"]))
    # Embedding a font in each PDF would take a fifth of the time.
    monkeypatch.setitem(figures.STYLE, "pdf.fonttype", 3)
    write_corpus(tmp_path / "recordings", ["anna", "ben"])
    write_corpus(tmp_path / "new", ["carl"], first_seed=9)
    write_transcribed(tmp_path / "transcribed", ["anna", "ben"])
    write_coded(tmp_path / "interviews", ["anna", "ben", "carl", "dora", "emil"])
    write_measured(tmp_path / "tokens.csv", tmp_path / "recordings")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if named := re.match(r"(?:# @.*\n)?# (\S+\.(?:py|yaml))\n", code):
            write(tmp_path / named[1], code)
            importlib.invalidate_caches()
            continue
        if language != "sh":
            exec(code if language == "python" else "", {})
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "phonetorch"
            if "--help" in arguments:
                with pytest.raises(SystemExit, match="0"):
                    command(*arguments)
            else:
                assert command(*arguments)
    if page.name == "tutorial.md":
        assert '"predicted"' in (tmp_path / "labelled/carl/take.TextGrid").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
