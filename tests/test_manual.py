"""The notebooks, the docs' examples and the docstrings' examples all run."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import nbclient
import nbformat
import pytest
import skimage.data
from conftest import ROOT, python
from PIL import Image

import kdenoise
from kdenoise.cli import _parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    m.name for m in pkgutil.walk_packages(kdenoise.__path__, "kdenoise.") if "__" not in m.name
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.manual
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_notebook(path):
    notebook = nbclient.execute(nbformat.read(path, 4), cwd=".", timeout=600)
    assert any(cell.get("outputs") for cell in notebook.cells)


@pytest.mark.manual
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_python_examples(page):
    for folder in ("noisy", "clean"):
        Path(folder).mkdir()
    clean = skimage.data.camera()[:128, 128:256]
    Image.fromarray(clean).save("clean/a.png")
    Image.fromarray(kdenoise.add_noise(clean, seed=0)).save("noisy/a.png")
    python("-c", "\n".join(blocks(page, "python")))


@pytest.mark.manual
def test_docstring_examples():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 20
    assert not any(result.failed for result in results)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_parse_and_links_lead_somewhere(page):
    lines = "".join(blocks(page, "(?:sh|text)")).replace("\\\n", " ").splitlines()
    for line in (line for line in lines if line.startswith("kdenoise ")):
        assert _parser().parse_args(shlex.split(line, comments=True)[1:]).run
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


def test_every_public_name_is_documented_with_an_example():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    for name in set(kdenoise.__all__) - {"plot"}:
        assert f"`{name}" in page
        assert ">>>" in getattr(kdenoise, name).__doc__, name
