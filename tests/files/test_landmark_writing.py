import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from itk_transforms.files.landmarks import read_landmarks, write_landmarks
from itk_transforms.files.landmarks.table import as_text
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.voxels.grid import Grid

SUFFIXES = (".mrk.json", ".fcsv", ".csv")
LABELS = ("=1+1", 'say "a, b"; 3', "Zoë <b>", "-", "#4")
POINTS = np.array([[1.5, -2, 3], [np.nan] * 3, [40.125, 5, -6], [7, 8, 9], [0, 1e-7, 1234.5]])


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(points=arrays(float, (5, 3), elements=st.floats(-1e4, 1e4)))
def test_points_and_labels_come_back_exactly(tmp_path_factory, suffix, points):
    path = tmp_path_factory.getbasetemp() / f"round-trip{suffix}"
    points[1] = np.nan
    write_landmarks(path, Landmarks(points, LABELS))
    back = read_landmarks(path)
    np.testing.assert_array_equal(back.points, points)
    assert back.labels == LABELS


def test_a_spreadsheet_runs_no_label(tmp_path):
    write_landmarks(tmp_path / "a.csv", Landmarks(POINTS, ("=1", "+1", "-1", "@a", "\t=1")))
    with (tmp_path / "a.csv").open(newline="") as file:
        assert [row["label"][0] for row in csv.DictReader(file)] == ["'"] * 5


def test_nor_does_it_run_a_label_of_an_fcsv(tmp_path):
    write_landmarks(tmp_path / "a.fcsv", Landmarks(POINTS, ("=1", "+1", "-1", "@a", "\t=1")))
    rows = list(csv.reader((tmp_path / "a.fcsv").read_text().splitlines()[3:]))
    assert [row[11][0] for row in rows] == ["'"] * 5


def test_pixels_come_back_through_their_grid(tmp_path):
    grid = Grid((50, 50), np.array([3.0, 4.0]), np.array([0.25, 0.25]), np.eye(2))
    write_landmarks(tmp_path / "a.csv", [[4, 6]], pixels_of=grid)
    assert (tmp_path / "a.csv").read_text().split() == ["label,x_px,y_px,defined", ",4.0,8.0,1"]
    assert read_landmarks(tmp_path / "a.csv", grid).points.tolist() == [[4, 6]]


@pytest.fixture
def slicer():
    return pytest.importorskip("slicer")


def storage(slicer, path):
    """A point list, and Slicer's own reader and writer of it."""
    scene, node = slicer.vtkMRMLScene(), slicer.vtkMRMLMarkupsFiducialNode()
    kind = "Fiducial" if path.suffix == ".fcsv" else "Json"
    store = getattr(slicer, f"vtkMRMLMarkups{kind}StorageNode")()
    scene.AddNode(node)
    scene.AddNode(store)
    store.SetFileName(str(path))
    return scene, node, store


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
def test_slicer_reads_what_we_write_and_we_what_it_writes(slicer, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_landmarks(path, Landmarks(POINTS, LABELS))
    _scene, node, store = storage(slicer, path)
    assert store.ReadData(node)
    shown = tuple(map(as_text, LABELS)) if suffix == ".fcsv" else LABELS
    assert tuple(node.GetNthControlPointLabel(i) for i in range(5)) == shown
    assert node.GetNthControlPointPositionStatus(1) == node.PositionUndefined
    assert tuple(node.GetNthControlPointPosition(2)) == (-40.125, -5, -6)
    for system in (store.CoordinateSystemRAS, store.CoordinateSystemLPS):
        path.unlink()
        store.SetCoordinateSystem(system)
        assert store.WriteData(node)
        back = read_landmarks(path)
        np.testing.assert_allclose(back.points, POINTS)
        assert back.labels == LABELS
