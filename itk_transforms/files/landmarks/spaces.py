"""What the numbers of a list of points can mean, and their conversion to LPS."""

from dataclasses import replace

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.landmarks import is_flat
from itk_transforms.points.units import Calibration
from itk_transforms.voxels.probe import swap_ras_lps

SPACES = {
    "lps": "physical, as in ITK, DICOM, ANTs and plastimatch",
    "ras": "physical, as in NIfTI viewers",
    "index": "pixels or voxels, x first, from 0",
    "index1": "pixels or voxels, x first, from 1, as in DIR-Lab and MATLAB",
    "scaled": "index times the image's calibrated pixel size, as in BigWarp",
    "imagej": "x and y in the image's calibrated units and a slice's index, as Fiji measures",
    "corner": "pixels from the top left corner, as in QuPath",
    "microns": "micrometres from the top left corner, as in QuPath and Xenium",
    "upward": "pixels from 0, with y up from the bottom row, as in tpsDig",
}
PHYSICAL = ("lps", "ras")
_SYNONYMS = {"pixel": "index", "pixels": "index", "voxel": "index", "voxels": "index"}


def checked_space(name: str) -> str:
    """The one of `SPACES` that a user means."""
    space = _SYNONYMS.get(name.lower(), name.lower())
    if space not in SPACES:
        raise ValueError(f"space must be one of {', '.join(SPACES)}, not {space!r}")
    return space


def imageless(space: str) -> str:
    """The space in which `to_lps` leaves points that it has no grid for."""
    return {"ras": "lps", "index1": "index", "corner": "index"}.get(space, space)


def grid_in(space: str, grid: Grid) -> Grid:
    """The same voxels, with their coordinates in one of `SPACES` in place of LPS."""
    space = checked_space(space)
    # The indices of the space's unit vectors and of its origin give the affine map between the two.
    basis_and_origin = np.eye(grid.dimension + 1, grid.dimension)
    *ends, start = grid.to_index(to_lps(basis_and_origin, space, grid))
    steps = np.linalg.inv(np.transpose(ends - start))
    spacing = np.linalg.norm(steps, axis=0)
    moved = replace(grid, origin=-steps @ start, spacing=spacing, direction=steps / spacing)
    if not (calibration := grid.calibration):
        return moved
    scale = tuple((grid.pixel_size / spacing).tolist())
    return replace(moved, calibration=replace(calibration, scale=scale))


def to_lps(values: Floats, space: str, grid: Grid | None) -> Floats:
    """Convert from one of `SPACES`. Without a grid, 2D pixels are 1 wide and start at 0."""
    if space == "ras":
        values = swap_ras_lps(values)
    elif space == "index1":
        values = values - 1
    elif space == "corner":
        values = values - 0.5
    elif space == "upward" and grid is not None:
        values = np.column_stack([values[:, 0], grid.size[1] - 1 - values[:, 1], values[:, 2:]])
    elif space == "microns" and grid is not None:
        values = values / _microns(grid)[: values.shape[1]] - 0.5
    physical = space in PHYSICAL
    if grid is None:
        if space.startswith(("index", "imagej")) and values.shape[1] == 3:
            raise ValueError("it holds voxel indices, so it must be read with its image")
        return values
    if values.shape[1] > grid.dimension:
        if not is_flat(values):
            raise ValueError("its points are 3D, but their image is 2D")
        values = values[:, :2]
    elif values.shape[1] < grid.dimension:
        if grid.size[2] > 1:
            raise ValueError("its points are 2D, but their image is 3D")
        values = np.column_stack([values, np.full(len(values), grid.origin[2] if physical else 0)])
    if physical:
        return values
    in_fiji = space in ("scaled", "imagej")
    return grid.to_physical(_from_fiji(values, space, grid) if in_fiji else values)


def _microns(grid: Grid) -> Floats:
    """A voxel's edges in micrometres. An axis of one voxel needs no calibration, and gets 1."""
    calibration = grid.calibration or Calibration((1.0,) * grid.dimension, grid.units)
    edges = np.where(np.array(grid.size) > 1, calibration.scale_in("µm") * grid.spacing, 1)
    if np.isnan(edges).any():
        raise ValueError("points in micrometres need an image with a calibration: give its spacing")
    return np.array([*edges, 1])


def _from_fiji(values: Floats, space: str, grid: Grid) -> Floats:
    """The points as indices. ImageJ's origin is in pixels, and BigWarp's in calibrated units."""
    origin = np.array([*(grid.calibration.origin if grid.calibration else ()), 0, 0, 0])
    if space == "scaled":
        return np.asarray((values - origin[: grid.dimension]) / grid.pixel_size)
    return np.column_stack([values[:, :2] / grid.pixel_size[:2] + origin[:2], values[:, 2:]])
