"""Each input's way across: as an image in memory, block by block, or as points."""

import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from itk_transforms.cli.apply.checks import OTHER, check_image, check_points
from itk_transforms.cli.apply.naming import ZARR, destinations
from itk_transforms.cli.apply.placement import Given
from itk_transforms.cli.apply.registration import SIDES, Registration
from itk_transforms.cli.job import Progress
from itk_transforms.cli.outputs import all_or_nothing
from itk_transforms.cli.scan import DICOM, check_writable, write_warped
from itk_transforms.files.landmarks.read import load, only
from itk_transforms.files.landmarks.write import SUFFIXES, write_landmarks
from itk_transforms.files.large.formats import is_large
from itk_transforms.files.sources import Source
from itk_transforms.images.grid import Grid
from itk_transforms.images.labels import choose_interpolator
from itk_transforms.images.resample import resample
from itk_transforms.images.trust import find_folding
from itk_transforms.points.landmarks import Landmarks, is_flat
from itk_transforms.points.mapping import Mapping


@dataclass(frozen=True, kw_only=True)
class Application:
    """The arguments of `gpwarp apply`, under the names of its options."""

    mapping: Path
    inputs: tuple[Path, ...]
    output: Path
    to: str = "fixed"
    reference: Path | None = None
    reference_series: str | None = None
    source: Path | None = None
    series: str | None = None
    space: str | None = None
    interpolator: str = "auto"
    fill: float | None = None
    format: str | None = None
    thumbnails: tuple[Path, Path] | None = None
    same: str | None = None
    check: bool = True
    scheduler: str | None = None
    overwrite: bool = False

    def run(self, progress: Progress) -> list[str]:
        """Write every result or none, and say what was done."""
        folder, names = destinations(self.inputs, self.output, self.format, self._large_reference)
        inputs: list[Source] = [(path, self.series) for path in (*self.inputs, self.source) if path]
        inputs += [(path, None) for path in (self.mapping, *(self.thumbnails or ()))]
        inputs += [(self.reference, self.reference_series)] if self.reference else []
        summary = []
        with all_or_nothing(folder, names, inputs, self.overwrite) as scratch:
            for finding in self._mapping.findings:
                if finding.serious:
                    warnings.warn(finding.text, stacklevel=2)
            for path, name in zip(self.inputs, names, strict=True):
                if name.lower().endswith(SUFFIXES):
                    self._carry_points(path, scratch / name)
                    how = ""
                else:
                    how = f", {self._warp(path, scratch / name, progress)} interpolation"
                summary.append(f"Wrote {folder / name} ({OTHER[self.to]} to {self.to}{how})")
        return summary

    @property
    def _large_reference(self) -> bool:
        return self.reference is not None and is_large(self.reference)

    @cached_property
    def _registration(self) -> Registration:
        return Registration.load(self.mapping, self.thumbnails)

    @property
    def _mapping(self) -> Mapping:
        return self._registration.mapping

    @cached_property
    def _reference(self) -> dict[str, Given]:
        if self.reference is None:
            return {}
        return {self.to: Given.open(self.reference, self.reference_series, self._mapping.dimension)}

    def _place(self, source: Path | None) -> dict[str, Given]:
        """The source and the reference, where given, by side and in the mapping's coordinates."""
        given = {}
        if source:
            given[OTHER[self.to]] = Given.open(source, self.series, self._mapping.dimension)
        placed = self._registration.place(given | self._reference, self.same)
        if self.check:
            for side, image in placed.items():
                check_image(image, side, self._mapping, self._registration.images)
        return placed

    def _warp(self, path: Path, output: Path, progress: Progress) -> str:
        """Write the warped image, and return the name of the interpolator."""
        in_blocks = output.name.lower().endswith(ZARR) or self._large_reference or is_large(path)
        if self.scheduler and not in_blocks:
            raise ValueError("--scheduler needs an output that ends in .ome.zarr")
        if not self.reference:
            self._refuse_without_reference(output, in_blocks)
        progress("Reading", 0)
        placed = self._place(path)
        source, reference = placed[OTHER[self.to]], placed.get(self.to)
        grids = {side: (placed.get(side) or self._registration.images[side]).grid for side in SIDES}
        if (folding := find_folding(self._mapping, grids["fixed"])).fraction:
            warnings.warn(folding.message, stacklevel=2)
        options: dict[str, Any] = {
            "interpolator": self.interpolator,
            "fill": self.fill,
            "inverse": self.to == "moving",
            "progress": partial(progress, "Warping"),
        }
        if source.scan and not in_blocks:
            check_writable(output.name, source.scan)
            image = source.scan.image
            if source.grid is not source.own.grid:
                image = source.grid.place(image)
            warped = resample(image, self._mapping, grids[self.to], **options)
            if reference and reference.grid is not reference.own.grid:
                reference.own.grid.place(warped)
            progress("Writing", 0)
            write_warped(warped, output, source.scan, reference.scan if reference else None)
            return choose_interpolator(image, self.interpolator)

        from itk_transforms.files.large.warp import warp_large  # Dask is an extra.

        options |= {"series": self.series, "reference_series": self.reference_series}
        options |= {"thumbnails": (grids["fixed"], grids["moving"]), "scheduler": self.scheduler}
        return warp_large(path, self._mapping, placed[self.to].path, output, **options)

    def _refuse_without_reference(self, output: Path, in_blocks: bool) -> None:
        wanted = f"give --reference, the {self.to} image"
        if in_blocks:
            raise ValueError(f"{wanted} at the resolution you want")
        if self.to not in self._registration.images:
            raise ValueError(f"{wanted}: the mapping has no grids")
        if output.suffix.lower() == DICOM:
            raise ValueError(
                f"{wanted}, whose frame of reference the DICOM result must name; "
                "or another --format"
            )

    def _carry_points(self, path: Path, output: Path) -> None:
        mapping, side, listing = self._mapping, OTHER[self.to], only(load(path))
        placed = self._place(self.source)
        source, reference = placed.get(side), placed.get(self.to)
        image: sitk.Image | Grid | None = None
        if source:
            image = source.scan.image if source.scan else source.own.grid
        elif side in self._registration.images:
            image = self._registration.images[side].grid
        elif not self.space and listing.spaces not in (("lps",), ("ras",)):
            raise ValueError(
                f"{path} does not say what its coordinates are: give --source, or its --space"
            )
        space = listing.space_in(image, self.space)
        if image is None and space not in ("lps", "ras"):
            raise ValueError(f"{path} holds pixels or voxels: give --source")
        landmarks = listing.read_as(space, image)
        if self.check and image is not None:
            check_points(landmarks, Grid.of(image), side, str(path))
        points = np.array(source.to_mapping(landmarks.points) if source else landmarks.points)
        if points.shape[1] != mapping.dimension and not (points.shape[1] == 3 and is_flat(points)):
            raise ValueError(f"{path} has {points.shape[1]}D points, unlike the mapping")
        carry = mapping.inverse if self.to == "fixed" else mapping
        known = landmarks.placed, slice(mapping.dimension)
        points[known] = carry(points[known])
        points = reference.from_mapping(points) if reference else points
        target = reference.own if reference else self._registration.images.get(self.to)
        pixels_of = target.grid if target and target.unit == "px" else None
        if pixels_of:
            points = points[:, : pixels_of.dimension]
        moved = Landmarks(points, landmarks.labels)
        write_landmarks(output, moved, pixels_of=pixels_of, ras=space == "ras")
