import pytest

from itk_transforms.files.vtk import meshes, process


@pytest.fixture
def vtk_in_this_process(monkeypatch):
    """For tests of many meshes, since starting a process for each would take minutes."""
    monkeypatch.setattr(process, "rewrite", meshes.rewrite)
