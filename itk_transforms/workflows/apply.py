"""The job of `gpwarp apply`: each input goes as an image, block by block, or as geometry."""

import csv
import re
import warnings
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from itk_transforms.cli.apply.checks import check_images
from itk_transforms.cli.apply.layout import lay_out, with_thumbnails
from itk_transforms.cli.apply.placement import Given
from itk_transforms.cli.diagnosis import OVERRIDE
from itk_transforms.cli.saved import Saved
from itk_transforms.cli.scan import DICOM, check_writable, write_warped
from itk_transforms.files.large.formats import is_large, is_ome_tiff
from itk_transforms.files.registrations.read import flagged
from itk_transforms.files.sources import Source
from itk_transforms.images.resample import resample
from itk_transforms.images.trust import find_folding
from itk_transforms.inputs.proportions import relocated
from itk_transforms.points.grid import Canvas
from itk_transforms.points.pairs import OTHER, SIDES
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.labels import choose_interpolator
from itk_transforms.workflows.carry.dispatch import Kind, kind_of, send
from itk_transforms.workflows.carry.passage import FOREIGN, Passage
from itk_transforms.workflows.job import Progress
from itk_transforms.workflows.naming import ZARR, asks_for_image, destinations
from itk_transforms.workflows.outputs import all_or_nothing


def _is_level(canvas: Canvas) -> bool:
    """Whether it is a coarser level of a picture, whose own first pixel lies at 0."""
    return canvas.unit == "px" and bool(canvas.grid.origin.any())


@dataclass(frozen=True, kw_only=True)
class Application:
    """The arguments of `gpwarp apply`, under the names of its options."""

    transform: str
    then: tuple[str, ...] = ()
    inputs: tuple[Path, ...]
    output: Path
    to: str = "fixed"
    reference: Path | None = None
    reference_series: str | None = None
    source: Path | None = None
    series: str | None = None
    space: str | None = None
    columns: str | None = None
    interpolator: str = "auto"
    fill: float | None = None
    keep_spacing: bool = False
    format: str | None = None
    thumbnails: tuple[Path, Path] | None = None
    same: str | None = None
    check: bool = True
    scheduler: str | None = None
    overwrite: bool = False
    _searched: set[object] = field(default_factory=set, init=False)

    def run(self, progress: Progress) -> list[str]:
        """Write every result or none, and say what was done."""
        files = [(path, self._kind_of(path)) for path in self.inputs]
        folder, names = destinations(files, self.output, self.format, self._large_reference)
        inputs: list[Source] = [(path, self.series) for path in (*self.inputs, self.source) if path]
        inputs += [(flagged(name)[0], None) for name in (self.transform, *self.then)]
        inputs += [(path, None) for path in self.thumbnails or ()]
        inputs += [(self.reference, self.reference_series)] if self.reference else []
        summary = []
        with all_or_nothing(folder, names, inputs, self.overwrite) as scratch:
            for finding in self._saved.findings:
                if finding.serious:
                    warnings.warn(finding.text, stacklevel=2)
            for (path, kind), name in zip(files, names, strict=True):
                if kind:
                    progress("Carrying", 0)
                    self._carry(path, kind, scratch / name)
                    how = ""
                else:
                    how = f", {self._warp(path, scratch / name, progress)} interpolation"
                summary.append(f"Wrote {folder / name} ({OTHER[self.to]} to {self.to}{how})")
        return summary

    def _kind_of(self, path: Path) -> Kind | None:
        """None for an image, and for a dose or a segmentation that is to become a plain image."""
        if path.suffix.lower() in (".h5", ".tfm", ".mat"):
            raise ValueError(f"{path} is a transform, not an input: chain it with --then")
        kind = kind_of(path)
        as_image = asks_for_image(self.output, self.format)
        return None if kind and kind.is_image and as_image else kind

    @property
    def _large_reference(self) -> bool:
        return self.reference is not None and is_large(self.reference)

    @cached_property
    def _saved(self) -> Saved:
        saved = Saved.load((self.transform, *self.then))
        return with_thumbnails(saved, self.thumbnails) if self.thumbnails else saved

    @property
    def _transform(self) -> Transform:
        return self._saved.transform

    @cached_property
    def _reference(self) -> dict[str, Given]:
        if self.reference is None:
            return {}
        return {self.to: Given.open(self.reference, self.reference_series, self._axes[self.to])}

    @property
    def _axes(self) -> dict[str, int]:
        return {"fixed": self._transform.dimension, "moving": self._transform.moving_dimension}

    @cached_property
    def _source(self) -> dict[str, Given]:
        """The images that geometry comes from and goes to, as far as the user gave them."""
        return self._place(self.source)

    def _place(self, source: Path | None) -> dict[str, Given]:
        """The source and the reference, where given, by side and in the mapping's coordinates."""
        given = {}
        if source:
            given[OTHER[self.to]] = Given.open(source, self.series, self._axes[OTHER[self.to]])
        given |= self._reference
        if self.thumbnails:
            placed = {side: given[side].covering(self._saved.images[side]) for side in given}
        else:
            placed = lay_out(self._saved, given, self.same)
        if self.check:
            check_images(placed, self.to, self._saved)
        return placed

    def _warp(self, path: Path, output: Path, progress: Progress) -> str:
        """Write the warped image, and return the name of the interpolator."""
        in_blocks = output.name.lower().endswith(ZARR) or self._large_reference or is_large(path)
        in_blocks |= bool(self.scheduler) and is_ome_tiff(output)
        if in_blocks and self._axes["fixed"] != self._axes["moving"]:
            raise ValueError("a section is warped in memory: not from, onto or into a large image")
        if self.scheduler and not in_blocks:
            raise ValueError("--scheduler needs an output that ends in .ome.zarr or .ome.tif")
        if in_blocks:
            self._require_reference(" at the resolution you want")
        if self.to not in self._saved.images:
            self._require_reference(": the transform names no grid")
        progress("Reading", 0)
        placed = self._place(path)
        source, reference = placed[OTHER[self.to]], placed.get(self.to)
        grids = {side: (placed.get(side) or self._saved.images[side]).grid for side in SIDES}
        self._warn_of_folds(grids["fixed"])
        options: dict[str, Any] = {
            "interpolator": self.interpolator,
            "fill": self.fill,
            "inverse": self.to == "moving",
            "keep_spacing": self.keep_spacing,
            "progress": partial(progress, "Warping"),
        }
        if source.scan and not in_blocks:
            check_writable(output.name, source.scan)
            if output.suffix.lower() == DICOM:
                self._require_reference(
                    ", whose frame of reference the DICOM result must name; or another --format"
                )
            image = source.scan.image
            if source.grid is not source.own.grid:
                image = source.grid.place(image)
            warped = resample(image, self._transform, grids[self.to], **options)
            if reference:
                warped = relocated(warped, reference.grid, reference.own.grid)
            progress("Writing", 0)
            write_warped(warped, output, source.scan, reference.scan if reference else None)
            return choose_interpolator(image, self.interpolator)

        from itk_transforms.workflows.large.warp import warp_large  # Dask is an extra.

        options |= {"series": self.series, "reference_series": self.reference_series}
        options |= {"thumbnails": (grids["fixed"], grids["moving"]), "scheduler": self.scheduler}
        return warp_large(path, self._transform, placed[self.to].path, output, **options)

    def _require_reference(self, why: str) -> None:
        if not self.reference:
            raise ValueError(f"give --reference, the {self.to} image{why}")

    def _warn_of_folds(self, grid: Grid) -> None:
        """Once for each fixed grid: the search takes as long as warping a small image."""
        if (key := (grid.size, grid.corners.tobytes())) not in self._searched:
            self._searched.add(key)
            if (folding := find_folding(self._transform, grid)).fraction:
                warnings.warn(folding.message, stacklevel=2)

    def _carry(self, path: Path, kind: Kind, output: Path) -> None:
        side, registered = OTHER[self.to], self._saved.images
        source, reference = self._source.get(side), self._source.get(self.to)
        transform = self._transform.inverted() if self.to == "fixed" else self._transform
        image: sitk.Image | Grid | None = registered[side].grid if side in registered else None
        if source:
            image = source.scan.image if source.scan else source.own.grid
            transform = source.leaving(transform)
        target = reference.own if reference else registered.get(self.to)
        passage = Passage(
            reference.arriving(transform) if reference else transform,
            side,
            image,
            target.grid if target else None,
            reference.scan.frames if reference and reference.scan else None,
            self.space,
            next(csv.reader([self.columns or ""], skipinitialspace=True)),
            self.check,
            self.interpolator,
            in_pixels=target is not None and target.unit == "px",
            registered=self._saved.frames,
            keep_spacing=self.keep_spacing,
            spaces=self._saved.spaces,
            levels=[s for s, c in registered.items() if s not in self._source and _is_level(c)],
        )
        try:
            send(path, kind, output, passage)
        except ValueError as error:
            is_check = "fall outside" in str(error) or FOREIGN in str(error)
            override = f" {OVERRIDE}" * is_check
            raise ValueError(re.sub(r"`(\w+)`", r"--\1", str(error)) + override) from None
