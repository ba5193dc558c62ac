"""The layers, the public names and the examples in the docs."""

import dataclasses
import doctest
import graphlib
import importlib
import inspect
import re
import sys
from pathlib import Path

import grimp
import pytest

import itk_transforms as gpw
from itk_transforms.cli.main import gpwarp
from itk_transforms.workflows.cluster import connect
from tools import reference
from tools.examples import examples, run, run_examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_imports_only_go_down_the_layers():
    run(["lint-imports", "--no-cache"], ROOT)


def test_imports_form_no_circle_but_where_a_transform_makes_another():
    """`inverted`, `@` and `load` are methods of the base class, and return its subclasses."""
    graph = grimp.build_graph("itk_transforms", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    for maker in "transforms.inverse", "transforms.chain", "transforms.simpleitk", "storage":
        imports["itk_transforms.points.transforms.base"].remove(f"itk_transforms.points.{maker}")
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"needs distributed: .* extra \[scale\]"), connect(None):
        pass


def test_every_public_name_loads():
    assert all(callable(getattr(gpw, name)) for name in gpw.__all__)


@pytest.mark.parametrize("name", gpw.__all__)
def test_a_public_name_is_documented_in_public_types(name):
    thing = getattr(gpw, name)
    nodes = [reference.definition(member) for member in reference.members(name).values()]
    if dataclasses.is_dataclass(thing):
        nodes += reference.fields(thing)
    elif name in reference.CONSTRUCTED:
        nodes.append(reference.definition(thing.__init__))
    elif inspect.isfunction(thing):
        nodes.append(reference.definition(thing))
    assert set().union(*map(reference.private_types, nodes)) == set()
    if inspect.isfunction(thing) or name in reference.CONSTRUCTED:
        assert ">>>" in thing.__doc__


def test_the_reference_is_up_to_date():
    written = reference.PAGE.read_text("utf-8")
    assert written == reference.reference(), "run: python -m tools.reference"


SOURCES = sorted(path.relative_to(ROOT) for path in (ROOT / "itk_transforms").rglob("*.py"))


@pytest.mark.parametrize(
    "source", [path for path in SOURCES if ">>>" in (ROOT / path).read_text("utf-8")], ids=str
)
def test_the_examples_in_docstrings_hold(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = ".".join(source.with_suffix("").parts).removesuffix(".__init__")
    assert doctest.testmod(importlib.import_module(name)).failed == 0


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_manual_names_only_options_and_functions_that_exist():
    """This also covers the prose, and the examples that are not run."""
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    parameters = [each for command in gpwarp.commands.values() for each in command.params]
    options = {name for each in parameters for name in each.opts + each.secondary_opts}
    of_click_and_dask = {"--help", "--nthreads"}
    assert set(re.findall(r"(?<=[ `])--[a-z][a-z-]*", text)) <= options | of_click_and_dask
    assert set(re.findall(r"\bgpw\.(\w+)", text)) <= set(gpw.__all__)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    names = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [name for name in names if f"({name})" not in readme] == []
