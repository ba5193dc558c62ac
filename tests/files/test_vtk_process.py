"""Whatever becomes of VTK's process, the user gets one line and no result."""

import sys
from pathlib import Path

import pytest
import SimpleITK as sitk

from itk_transforms import carry

SHIFT = sitk.TranslationTransform(3, [10, 0, 0])
GRID = (
    "# vtk DataFile Version 3.0\n\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 3 float\n"
    "0 0 0 1 0 0 0 1 0\nCELLS 1 4\n3 0 1 2\nCELL_TYPES 1\n{}\nCELL_DATA 1\nNORMALS n float\n0 0 1\n"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_unknown_type_of_cell_is_refused(capfd):
    Path("a.vtk").write_text(GRID.format(99))
    with pytest.raises(ValueError, match="type 99, which VTK does not know"):
        carry("a.vtk", SHIFT, "b.vtk", space="lps")
    assert capfd.readouterr() == ("", "")


def test_warnings_reach_the_user():
    Path("a.vtk").write_text(GRID.format(5) + "VECTORS flow float\n1 0 0\n")
    with pytest.warns(UserWarning, match="Did not turn the vectors and tensors flow"):
        carry("a.vtk", SHIFT, "b.vtk", to="moving", space="lps")
    assert "10 0 0 11 0 0 10 1 0" in Path("b.vtk").read_text()


@pytest.mark.parametrize("death", ["os._exit(139)", "atexit.register(os._exit, 139)"])
def test_a_crash_is_refused(tmp_path, monkeypatch, death):
    """Memory that VTK has overwritten may be noticed only when its process ends."""
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(f"import atexit, os\n{death}\n")
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site"), *sys.path])
    Path("a.vtk").write_text(GRID.format(5))
    with pytest.raises(ValueError, match=r"a\.vtk: VTK crashed on it"):
        carry("a.vtk", SHIFT, "b.vtk", space="lps")
    assert sorted(path.name for path in Path().iterdir()) == ["a.vtk", "site"]
