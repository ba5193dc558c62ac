"""What was drawn on an image: a mask, a label map or structures."""

import warnings
from collections.abc import Iterator
from collections.abc import Mapping as Lookup
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.cli.scan import Scan
from itk_transforms.files.images import image_suffix
from itk_transforms.files.large.level import is_proportional
from itk_transforms.inputs.proportions import relocated
from itk_transforms.points.grid import Grid
from itk_transforms.voxels.grid import covering
from itk_transforms.voxels.spacing import back_on
from itk_transforms.wording import listed
from itk_transforms.workflows.job import Request


def read_mask(job: Request, fixed: Scan) -> sitk.Image | None:
    if job.mask is None:
        return None
    if job.structure or _holds_structures(job.mask):
        from itk_transforms.files.dicom.regions import read_structures  # pydicom is slow to import.

        return read_structures(job.mask, fixed.image, job.structure)
    mask = _laid_over(job.mask, fixed)
    grid = Grid.of(mask)
    voxels = sitk.GetArrayViewFromImage(mask).reshape(*grid.size[::-1], -1)
    marked = voxels[..., :3].any(axis=-1)  # It may be in colour, from a paint program.
    return grid.image(marked.view(np.uint8))


def read_labels(path: Path, scan: Scan | None, side: str) -> sitk.Image | Lookup[str, sitk.Image]:
    """A label map, or the structures of an RT Structure Set or a DICOM Segmentation."""
    if not _holds_structures(path):
        return _laid_over(path, scan) if scan else Scan.read(path).image
    if scan is None:
        raise ValueError(f"{path} holds structures, which need their image: give --{side}")
    return _Structures(path, scan)


class _Structures(Lookup[str, sitk.Image]):
    """Each mask is made when it is asked for, since dozens would not fit in memory."""

    def __init__(self, path: Path, scan: Scan) -> None:
        from itk_transforms.files.dicom.regions import regions
        from itk_transforms.files.dicom.series import find_objects

        first, *others = files = find_objects(path, ("RTSTRUCT", "SEG"))
        if others:
            raise ValueError(f"{path} holds several sets. Give one of: {listed(files)}")
        self._grid, self._masks = scan.grid, dict(regions(first, scan.image))

    def __getitem__(self, name: str) -> sitk.Image:
        return self._grid.image(self._masks[name]().astype(np.uint8))

    def __iter__(self) -> Iterator[str]:
        return iter(self._masks)

    def __len__(self) -> int:
        return len(self._masks)


def _holds_structures(path: Path) -> bool:
    if image_suffix(path):
        return False
    from itk_transforms.files.dicom.regions import holds_structures

    return holds_structures(path)


def _laid_over(path: Path, scan: Scan) -> sitk.Image:
    """An image that was drawn on the scan, in the scan's place and proportions."""
    drawn = Scan.read(path).raised_to(scan.grid.dimension)
    if drawn.grid.dimension != scan.grid.dimension:
        raise ValueError(f"{path} is 3D, but its image is 2D")
    return relocated(_place_on(scan, drawn).place(drawn.image), scan.stored, scan.grid)


def _place_on(scan: Scan, drawn: Scan) -> Grid:
    """Where a drawing lies on the scan as it is stored. A paint program may lose the DPI tag."""
    grid, own = scan.stored, drawn.grid
    if drawn.canvas.unit != "px":
        return back_on(own, grid)
    if scan.canvas.unit != "px":
        return own
    if not is_proportional(own.size, grid.size):
        if np.allclose(own.spacing, grid.spacing):
            return own
        raise ValueError(f"{drawn.path} has neither the registered picture's shape nor its DPI")
    if (zoom := own.size[0] / grid.size[0]) != 1:
        message = f"Took {drawn.path} for the registered picture at {zoom:.3g}x its size."
        warnings.warn(message, stacklevel=2)
    return covering(grid, own.size)
