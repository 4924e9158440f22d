"""The examples that users will copy."""

import doctest
import re
import runpy
import sys
from pathlib import Path

import pytest

import covary as cv

ROOT = Path(__file__).parents[1]
PAGES = [path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in path.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_pages_code_prints_what_the_page_shows(page, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    blocks = re.findall(r"```(python|text)\n(.*?)```", page.read_text(), re.DOTALL)
    exec("\n".join(code for kind, code in blocks if kind == "python"), {})
    assert capsys.readouterr().out == "".join(shown for kind, shown in blocks if kind == "text")


@pytest.mark.parametrize("name", [name for name in cv.__all__ if ">>>" in (getattr(cv, name).__doc__ or "")])
def test_docstring_examples(name):
    function = getattr(cv, name)
    (example,) = doctest.DocTestFinder(recurse=False).find(function, globs=dict(vars(sys.modules[function.__module__])))
    assert doctest.DocTestRunner().run(example).failed == 0


def test_demo(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"))
    output = capsys.readouterr().out
    assert "Odds ratio per 100 g: 1.86" in output
    assert cv.build_info()["instruction_set"] in output
