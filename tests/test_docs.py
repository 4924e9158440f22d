"""The examples that users will copy."""

import doctest
import inspect
import re
import runpy
import sys
from pathlib import Path

import pytest

import covary as cv

ROOT = Path(__file__).resolve().parents[1]
MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
PAGES = [path for path in MANUAL if "```python" in path.read_text()]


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


def code_words(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text))))


def public_words(value):
    """The options of a function; or the members of a class, and the options of each."""
    if not callable(value):
        return set()
    if not isinstance(value, type):
        return set(inspect.signature(value).parameters) - {"self", "fits"}
    members = {name for name in [*dir(value), *getattr(value, "__dataclass_fields__", ())] if name[0] != "_"}
    if issubclass(value, Exception):
        return members - set(dir(ValueError))
    options = set().union(*(public_words(getattr(value, name, None)) for name in [*members, "__init__"]))
    return members | {name for name in options if name[0] != "_"}


@pytest.mark.parametrize("name", cv.__all__)
def test_the_reference_has_each_name_with_its_members_and_options(name):
    """They must stand in a section that names it, or among what all share."""
    start, shared, *sections = (ROOT / "docs/reference.md").read_text().split("\n## ")
    own = [section for section in [start, shared, *sections] if name in code_words(section)]
    assert own
    methods = re.findall(r"^`(?:check|bootstrap|permutation_test)\(.*", "\n".join(sections), re.MULTILINE)
    assert not public_words(getattr(cv, name)) - code_words(" ".join([start, shared, *methods, *own]))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    """Each link's file, and its anchor."""
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / target).resolve() if target else page, anchor


@pytest.mark.parametrize("page", MANUAL, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_to_a_file_and_its_heading(page):
    for target, anchor in links(page):
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert not set(ROOT.glob("docs/*.md")) - {target for target, _ in links(ROOT / "README.md")}


def test_demo(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"))
    output = capsys.readouterr().out
    assert "Odds ratio per 100 g: 1.86" in output
    assert cv.build_info()["instruction_set"] in output
