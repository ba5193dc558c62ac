"""A command's two images, and what lies on them: a mask, labels, a transform."""

from collections.abc import Iterator
from collections.abc import Mapping as Lookup
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.cli.apply.registration import Registration
from itk_transforms.cli.job import Request
from itk_transforms.cli.scan import Scan
from itk_transforms.files.images import image_suffix
from itk_transforms.files.landmarks.spaces import grid_in
from itk_transforms.images.proportions import reframed
from itk_transforms.images.spacing import back_on, between, in_proportion, to_scale
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Affine, Transform, chain
from itk_transforms.wording import listed


def read_images(job: Request, dimension: int = 2) -> tuple[Scan | None, Scan | None]:
    """Both in one dimension, but for a section in a volume, and in their true proportions."""
    fixed, moving = (
        replace(Scan.read(path, series).calibrated(spacing), channel=channel) if path else None
        for path, series, spacing, channel in (
            (job.fixed, job.fixed_series, job.fixed_spacing, job.fixed_channel),
            (job.moving, job.moving_series, job.moving_spacing, job.moving_channel),
        )
    )
    if fixed and moving and fixed.grid.dimension != moving.grid.dimension:
        if fixed.grid.size[2:] > (1,):
            raise ValueError(
                "the moving image is 2D and the fixed one is a volume. To place a section in a "
                "volume, give the section as the fixed image"
            )
        if moving.grid.size[2:] <= (1,):
            dimension = 3
    fixed, moving = (scan and scan.raised_to(dimension) for scan in (fixed, moving))
    if fixed and moving:
        first, second = to_scale(fixed.grid, moving.grid)
        return fixed.on(first), moving.on(second)
    fixed, moving = (scan and scan.on(in_proportion(scan.grid)) for scan in (fixed, moving))
    return fixed, moving


def between_scans(saved: Registration, fixed: Scan | None, moving: Scan | None) -> Transform:
    """A saved transform, in ITK's space or its landmarks' unit, as one between the scans."""
    transform, spaces = saved.transform, saved.spaces
    sides = ("fixed", fixed, transform.dimension), ("moving", moving, transform.moving_dimension)
    known = {side: scan.own for side, scan, _ in sides if scan}
    for side, scan, _ in sides:
        if scan and side in spaces:
            known[side] = grid_in(spaces[side], known[side])
        elif scan and side in saved.images and scan.canvas.unit != "px":
            known[side] = back_on(known[side], saved.images[side].grid)
    if all(np.allclose(known[side].corners, s.grid.corners, 1e-9, 0) for side, s, _ in sides if s):
        return transform
    before, back = (
        between(scan.grid, known[side], n) if scan else Affine(np.eye(n + 1))
        for side, scan, n in sides
    )
    if isinstance(transform, Mapping):
        return reframed(transform, before, Affine(np.linalg.inv(back.matrix)))
    return chain(before, transform, back.inverted())


def read_mask(job: Request, fixed: Scan) -> sitk.Image | None:
    if job.mask is None:
        return None
    if job.structure or _holds_structures(job.mask):
        from itk_transforms.files.dicom.regions import read_structures  # pydicom is slow to import.

        return read_structures(job.mask, fixed.image, job.structure)
    mask = _laid_over(job.mask, fixed)
    voxels = sitk.GetArrayViewFromImage(mask.image).reshape(*mask.grid.size[::-1], -1)
    marked = voxels[..., :3].any(axis=-1)  # It may be in colour, from a paint program.
    return mask.grid.image(marked.view(np.uint8))


def read_labels(path: Path, scan: Scan | None, side: str) -> sitk.Image | Lookup[str, sitk.Image]:
    """A label map, or the structures of an RT Structure Set or a DICOM Segmentation."""
    if not _holds_structures(path):
        return (_laid_over(path, scan) if scan else Scan.read(path)).image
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


def _laid_over(path: Path, scan: Scan) -> Scan:
    """An image that was drawn on the scan, in the scan's place and proportions."""
    drawn = Scan.read(path).raised_to(scan.grid.dimension)
    drawn = drawn.laid_over(replace(scan.canvas, grid=scan.own))
    if drawn.grid.dimension != scan.grid.dimension:
        raise ValueError(f"{path} is 3D, but its image is 2D")
    if scan.stored:
        grid, zoom = drawn.grid, scan.grid.spacing / scan.stored.spacing
        replace(grid, origin=grid.origin * zoom, spacing=grid.spacing * zoom).place(drawn.image)
    return drawn
