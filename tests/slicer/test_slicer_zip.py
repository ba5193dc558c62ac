"""The zip, unpacked on its own, with only the libraries that Slicer bundles."""

import ast
import re
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import itk_transforms as gpw

ROOT = Path(__file__).parents[2]

# The checkout and every installed package but these are out of reach.
SCRIPT = """
import importlib.metadata, sys
from pathlib import Path

sys.path = [p for p in sys.path if not Path(p, "itk_transforms", "__init__.py").exists()]
bundled = {"numpy", "scipy", "simpleitk", "pydicom", "pillow", "vtk", "slicer_core", "slicer-core"}
harness = {"pyside6_essentials", "pyside6", "shiboken6"}
for module, owners in importlib.metadata.packages_distributions().items():
    if not {owner.lower() for owner in owners} & (bundled | harness | {"gpwarp"}):
        sys.modules.setdefault(module, None)

sys.path.append(sys.argv[2])
from desktop import application, user

application.install(sys.argv[1])
desktop = application.Desktop()
desktop.start()
assert not {"scipy", "SimpleITK"} & sys.modules.keys(), "Slicer would start more slowly"
desktop.module.GPWarpTest().runTest()
someone = user.User(desktop)
for button in ("show_uncertainty", "next_doubt", "resample"):
    someone.press(button)
someone.save("save_report", "report.html")
assert Path("report.html").is_file()
someone.press("register", wait=False)
desktop.idle(20)
someone.cancel("register")
assert len(someone.rows) >= 20
desktop.quit()
assert not desktop.problems, desktop.problems
print(sys.modules["itk_transforms"].__file__)
"""


def test_the_zip_works_on_its_own(tmp_path):
    archive, folder = tmp_path / "GPWarp.zip", tmp_path / "unpacked here" / "GPWarp"
    subprocess.run([sys.executable, ROOT / "slicer_module/build_zip.py", archive], check=True)
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder.parent)
    assert [file.name for file in folder.glob("*.py")] == ["GPWarp.py"]  # Each would be a module.
    assert (folder / "itk_transforms/data/NOTICE.md").is_file()
    assert (folder / "Resources/Icons/GPWarp.png").is_file()

    command = [sys.executable, "-c", SCRIPT, folder, Path(__file__).parent]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert Path(run.stdout.splitlines()[-1]).is_relative_to(folder)


def test_the_module_uses_the_public_names_and_the_modules_that_the_manual_lists():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    section = page.partition("## What Slicer imports")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))
    used = set()
    for path in (ROOT / "slicer_module/GPWarp").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                used |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("itk_transforms"):
                names = {alias.name for alias in node.names}
                if node.module == "itk_transforms":
                    assert names <= set(gpw.__all__), path
                else:
                    assert names.isdisjoint(gpw.__all__), f"{path} should use the public name"
                    used |= {module_of(node.module, name) for name in names}
    inner = {name.partition(".")[2] for name in used if name.startswith("itk_transforms.")}
    assert inner == set(re.findall(r"`([\w.]+)`", first_cells))


def module_of(module, name):
    """The name itself, if it is a package's module."""
    is_package = find_spec(module).submodule_search_locations
    return f"{module}.{name}" if is_package and find_spec(f"{module}.{name}") else module
