"""An image as the commands see it: with its file, its DICOM headers and its unit."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from itk_transforms.files.images import image_suffix, is_picture, read_with_frames, write_image
from itk_transforms.files.large.formats import OME_TIFF, is_large, is_tiff
from itk_transforms.inputs.proportions import relocated
from itk_transforms.points.grid import Canvas, frame_digest
from itk_transforms.voxels.arrays import image_of, voxels_of
from itk_transforms.voxels.description import channel, described, inherit
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import declared
from itk_transforms.voxels.palettes import in_colour
from itk_transforms.voxels.spacing import calibrate

if TYPE_CHECKING:
    from itk_transforms.files.dicom.frames import Frame

DICOM = ".dicom"  # The ending of a folder that we fill with a series.
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_SPACING = re.compile(rf"(?P<sizes>{_NUMBER}(?:(?:\s*[,x]\s*|\s+){_NUMBER})*)\s*(?P<unit>[^\W\d]*)")


@dataclass(frozen=True)
class Scan:
    path: Path
    image: sitk.Image
    frames: list[Frame] | None = None
    channel: str | None = None  # The one to match on.
    _stored: Grid | None = None

    @classmethod
    def read(cls, path: Path, series: str | None = None) -> Scan:
        if image_suffix(path) in (".nii", ".nii.gz"):
            _import_nibabel()
        return cls(path, *read_with_frames(path, series))

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.image)

    @property
    def canvas(self) -> Canvas:
        grid = self.grid
        uid = self.frames[0].header.get("FrameOfReferenceUID") if self.frames else None
        return Canvas(grid, unit_of(self.path), frame_digest(uid))

    def raised_to(self, dimension: int) -> Scan:
        """A 2D image as a volume of one slice, if the job is in 3D."""
        if self.grid.dimension >= dimension:
            return self
        image = image_of(voxels_of(self.image), self.grid.raised(1))
        return replace(self, image=inherit(image, self.image))

    def calibrated(self, spacing: str | None) -> Scan:
        """With pixels of a size such as "0.5", "0.5,0.5,2" or "0.2mm"."""
        if spacing is None:
            return self
        if self.grid.calibration is None:
            raise ValueError(f"a spacing is for a picture, but {self.path} states its own, in mm")
        if not (parts := _SPACING.fullmatch(spacing.strip())):
            raise ValueError(f"expected a spacing such as 0.5, 0.5,0.5,2 or 0.2mm, not {spacing!r}")
        sizes = [float(number) for number in re.findall(_NUMBER, parts["sizes"])]
        return replace(self, image=calibrate(self.image, sizes, parts["unit"] or "µm"))

    def on(self, grid: Grid) -> Scan:
        """On a grid with the specimen's proportions, in which distances mean something."""
        if grid is self.grid:
            return self
        return replace(self, image=relocated(self.image, self.grid, grid), _stored=self.grid)

    @property
    def stored(self) -> Grid:
        """The grid that its file gives it, on which other programs know it."""
        return self._stored or self.grid

    def seen(self, image: sitk.Image | None = None) -> sitk.Image:
        """What is matched and shown of this image, or of a warped copy of it."""
        image = self.image if image is None else image
        if self.channel is not None:
            return channel(image, self.channel)
        return (
            in_colour(image) if declared(image) == "labels" and described(image).palette else image
        )


def unit_of(path: Path) -> str:
    """Pictures and slides hold no position, and are measured in pixels."""
    return "px" if is_picture(path) or is_tiff(path) else "mm"


def _import_nibabel() -> None:
    """Without pydicom, which takes 0.15 s and serves only header extensions that are not read."""
    if {"nibabel", "pydicom"}.isdisjoint(sys.modules):
        sys.modules["pydicom"] = None  # type: ignore[assignment]
        try:
            import nibabel  # noqa: F401
        finally:
            del sys.modules["pydicom"]


def output_suffix(source: Path, wanted: str | None) -> str:
    """The ending of a warped image's name: of the format that was asked for, or its source's."""
    if wanted is None:
        return image_suffix(source) or (OME_TIFF[0] if is_large(source) else DICOM)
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
