"""The zip, unpacked on its own, with only the libraries that Slicer bundles."""

import subprocess
import sys
import zipfile
from pathlib import Path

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
