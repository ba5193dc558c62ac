"""The layers, the public names and the examples in the docs."""

import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import itk_transforms as gpw
from itk_transforms.example import FOLDER

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run(command, folder):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_imports_only_go_down_the_layers():
    run(["lint-imports", "--no-cache"], ROOT)


def test_every_public_name_loads():
    assert all(callable(getattr(gpw, name)) for name in gpw.__all__)


SOURCES = sorted(path.relative_to(ROOT) for path in (ROOT / "itk_transforms").rglob("*.py"))


@pytest.mark.parametrize(
    "source", [path for path in SOURCES if ">>>" in (ROOT / path).read_text("utf-8")], ids=str
)
def test_the_examples_in_docstrings_hold(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = ".".join(source.with_suffix("").parts).removesuffix(".__init__")
    assert doctest.testmod(importlib.import_module(name)).failed == 0


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    """A page's examples run in order, as one script, in a folder that holds the example data."""
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    script = ["import subprocess"]
    for language, code in examples(page):
        shell = f"subprocess.run(['bash', '-ec', {code!r}], check=True)"
        script.append(code if language == "python" else shell)
    run([sys.executable, "-c", "\n".join(script)], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
