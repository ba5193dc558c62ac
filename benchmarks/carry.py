"""Carrying 5 million cells and 2 million vertices, against only reading and writing them.

Each time is the better of two, or a single run for the formats that take several seconds.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars
import vtk

import itk_transforms as gpw
from itk_transforms.points.grid import Grid
from measure import best_time, peak_memory, report

CELLS, SLIDE = 5_000_000, 80_000  # and the slide's width in pixels
VERTICES, HEAD = 2_000_000, 200  # and the volume's width in mm
SLOW = (".vtp", ".obj")
MESHES = {"ply": "PLY", "vtp": "XMLPolyData", "stl": "STL", "obj": "OBJ"}


def bent(width: float, dimension: int) -> gpw.Mapping:
    """A mapping from 100 pairs that moves points by a fiftieth of the width."""
    points = np.random.default_rng(0).uniform(0, width, (100, dimension))
    return gpw.fit(points, points + width / 50 * np.sin(6 * np.roll(points, 1, axis=1) / width))


def write_cells(path: Path) -> None:
    rng = np.random.default_rng(1)
    x, y = rng.uniform(0.05 * SLIDE, 0.95 * SLIDE, (2, CELLS)).round(3)
    kinds = polars.Series(["T cell", "B cell", "tumour"]).gather(rng.integers(3, size=CELLS))
    area = rng.uniform(20, 200, CELLS).round(2)
    table = {"cell_id": np.arange(CELLS), "x": x, "y": y, "area": area, "cell_type": kinds}
    polars.DataFrame(table).write_csv(path)


def write_mesh(mesh: vtk.vtkPolyData, path: Path) -> None:
    writer = getattr(vtk, f"vtk{MESHES[path.suffix[1:]]}Writer")(file_name=str(path))
    if path.suffix == ".stl":
        writer.SetFileTypeToBinary()
    writer.SetInputData(mesh)
    writer.Write()


def copy_mesh(path: Path, output: Path) -> None:
    reader = getattr(vtk, f"vtk{MESHES[path.suffix[1:]]}Reader")(file_name=str(path))
    if path.suffix == ".stl":
        reader.MergingOff()
    reader.Update()
    write_mesh(reader.GetOutput(), output)


def compare(what: str, path: Path, width: int, peer: str, copy: Callable[[], object]) -> None:
    """Both ways, as the way to the fixed side needs the inverse."""
    dimension, output = 2 if path.suffix == ".csv" else 3, path.with_stem("carried")
    (mapping := bent(width, dimension)).save(saved := path.with_name("mapping.json"))
    grid = Grid((width,) * dimension, np.zeros(dimension), np.ones(dimension), np.eye(dimension))
    options = {"source": grid, "reference": grid, "space": "lps"}
    runs = 1 if path.suffix in SLOW else 2
    theirs = best_time(copy, runs)
    for to in "moving", "fixed":
        ours = best_time(lambda to=to: gpw.carry(path, mapping, output, to=to, **options), runs)
        detail = f"{ours:.2f} s; {peer} {theirs:.2f} s"
        report(f"{what}, to {to}: time over the peer's", ours / theirs, "<=", 2, detail)
    call = f"gpw.carry({str(path)!r}, gpw.read_transform({str(saved)!r}), {str(output)!r}"
    memory = peak_memory(f"import itk_transforms as gpw\n{call}, space='lps')")
    report(f"{what}: peak memory, GB", memory / 1000, "<=", 2)


def cells(folder: Path) -> None:
    write_cells(path := folder / "cells.csv")

    def copy() -> None:
        polars.read_csv(path).write_csv(folder / "copy.csv")

    compare("5 million cells", path, SLIDE, "Polars", copy)


def mesh(folder: Path, ending: str) -> None:
    """A sphere with normals."""
    side = round(VERTICES**0.5)
    sphere = vtk.vtkSphereSource(center=[HEAD / 2] * 3, radius=0.4 * HEAD)
    sphere.SetThetaResolution(side)
    sphere.SetPhiResolution(side + 2)
    sphere.Update()
    write_mesh(sphere.GetOutput(), path := folder / f"mesh.{ending}")
    copy = partial(copy_mesh, path, path.with_stem("copy"))
    compare(f"2 million vertices, .{ending}", path, HEAD, "VTK", copy)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        cells(Path(name))
    for ending in MESHES:
        with tempfile.TemporaryDirectory() as name:
            mesh(Path(name), ending)
