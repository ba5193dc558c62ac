"""An image as the commands see it: with its file, its DICOM headers and its unit."""

from __future__ import annotations

import hashlib
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.images import image_suffix, is_picture, read_with_frames, write_image
from itk_transforms.files.large.level import covering, is_proportional
from itk_transforms.images.grid import Grid
from itk_transforms.points.grid import Canvas

if TYPE_CHECKING:
    from itk_transforms.files.dicom.frames import Frame

DICOM = ".dicom"  # The ending of a folder that we fill with a series.


@dataclass(frozen=True)
class Scan:
    path: Path
    image: sitk.Image
    frames: list[Frame] | None = None

    @classmethod
    def read(cls, path: Path, series: str | None = None) -> Scan:
        return cls(path, *read_with_frames(path, series))

    @property
    def grid(self) -> Grid:
        return Grid.of(self.image)

    @property
    def canvas(self) -> Canvas:
        grid = self.grid
        square = np.allclose(grid.spacing[:2], grid.spacing[0]) and grid.size[2:] in ((), (1,))
        uid = self.frames[0].header.get("FrameOfReferenceUID") if self.frames else None
        frame = hashlib.sha256(str(uid).encode()).hexdigest()[:16] if uid else ""
        return Canvas(grid, "px" if square and is_picture(self.path) else "mm", frame)

    def raised_to(self, dimension: int) -> Scan:
        """A 2D image as a volume of one slice, if the job is in 3D."""
        if self.grid.dimension >= dimension:
            return self
        return replace(self, image=sitk.JoinSeries([self.image]))

    def laid_over(self, registered: Canvas) -> Scan:
        """A mask in the place of its picture, whose DPI tag a paint program may have lost."""
        grid, size = registered.grid, self.grid.size
        if (registered.unit, self.canvas.unit) != ("px", "px") or len(size) != grid.dimension:
            return self
        if not is_proportional(size, grid.size):
            if np.allclose(self.grid.spacing, grid.spacing):
                return self
            raise ValueError(f"{self.path} has neither the registered picture's shape nor its DPI")
        if (zoom := size[0] / grid.size[0]) != 1:
            message = f"Took {self.path} for the registered picture at {zoom:.3g}x its size."
            warnings.warn(message, stacklevel=2)
        return replace(self, image=covering(grid, size).place(sitk.Image(self.image)))


def output_suffix(source: Path, wanted: str | None) -> str:
    """The ending of a warped image's name: of the format that was asked for, or its source's."""
    if wanted is None:
        return image_suffix(source) or DICOM
    suffix = "." + wanted.lower().lstrip(".")
    if suffix != DICOM and image_suffix("image" + suffix) != suffix:
        raise ValueError(f"expected a format such as nii.gz, nrrd, png or dicom, not {wanted!r}")
    return suffix


def check_writable(name: str, source: Scan) -> None:
    if name.lower().endswith(DICOM) and source.frames is None:
        raise ValueError(f"only DICOM can be warped into DICOM, and {source.path} is not")


def write_warped(warped: sitk.Image, path: Path, source: Scan, target: Scan | None) -> None:
    """Write `source` as it was warped onto `target`."""
    if path.suffix.lower() == DICOM and source.frames is not None:
        from itk_transforms.files.dicom.derived import write_series  # pydicom is slow to import.

        write_series(warped, path, source.frames, target.frames if target else None)
    else:
        write_image(warped, path)
