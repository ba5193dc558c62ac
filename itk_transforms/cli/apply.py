"""The job of `gpwarp apply`: carry images and points across with a saved mapping."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import SimpleITK as sitk

from itk_transforms.cli import saved
from itk_transforms.cli.job import Progress
from itk_transforms.cli.naming import ZARR, destinations
from itk_transforms.cli.outputs import all_or_nothing
from itk_transforms.cli.scan import DICOM, Canvas, Scan, check_writable, write_warped
from itk_transforms.files.landmarks.probe import inside
from itk_transforms.files.landmarks.read import load, only
from itk_transforms.files.landmarks.write import SUFFIXES, write_landmarks
from itk_transforms.files.large.formats import is_large
from itk_transforms.files.sources import Source
from itk_transforms.images.grid import Grid, lifted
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
            for path, name in zip(self.inputs, names, strict=True):
                if name.lower().endswith(SUFFIXES):
                    self._carry_points(path, scratch / name)
                    how = ""
                elif name.lower().endswith(ZARR) or self._large_reference or is_large(path):
                    how = f", {self._warp_large(path, scratch / name, progress)} interpolation"
                else:
                    how = f", {self._warp(path, scratch / name, progress)} interpolation"
                summary.append(f"Wrote {folder / name} ({self._from} to {self.to}{how})")
        return summary

    @property
    def _from(self) -> str:
        return "moving" if self.to == "fixed" else "fixed"

    @property
    def _large_reference(self) -> bool:
        return self.reference is not None and is_large(self.reference)

    @cached_property
    def _saved(self) -> tuple[Mapping, dict[str, Canvas]]:
        return saved.load(self.mapping)

    @cached_property
    def _reference(self) -> Scan | None:
        return (
            self._read(self.reference, self.reference_series, self.to) if self.reference else None
        )

    @property
    def _target(self) -> Canvas | None:
        return self._reference.canvas if self._reference else self._saved[1].get(self.to)

    def _read(self, path: Path, series: str | None, side: str) -> Scan:
        mapping, canvases = self._saved
        scan = Scan.read(path, series).raised_to(mapping.dimension)
        if scan.grid.size[mapping.dimension :] not in ((), (1,)):
            raise ValueError(f"{path} is a volume, but the mapping is 2D")
        scan = scan.laid_over(canvases[side]) if side in canvases else scan
        landmarks = lifted(getattr(mapping, side), scan.grid)
        if not inside(landmarks, scan.grid).any():
            warnings.warn(
                f"{path} holds none of the {side} landmarks; is --to right?", stacklevel=2
            )
        return scan

    def _warp(self, path: Path, output: Path, progress: Progress) -> str:
        if self._target is None:
            raise ValueError(f"give --reference, the {self.to} image: the mapping has no grids")
        if self.thumbnails or self.scheduler:
            raise ValueError("--thumbnails and --scheduler need an output that ends in .ome.zarr")
        if output.suffix.lower() == DICOM and not self.reference:
            raise ValueError(
                f"give --reference, the {self.to} image, whose frame of reference the DICOM result "
                "must name; or another --format"
            )
        progress("Reading", 0)
        mapping, scan = self._saved[0], self._read(path, self.series, self._from)
        check_writable(output.name, scan)
        warped = resample(
            scan.image,
            mapping,
            self._target.grid,
            interpolator=self.interpolator,
            fill=self.fill,
            inverse=self.to == "moving",
            progress=lambda fraction: progress("Warping", fraction),
        )
        folding = find_folding(mapping, self._target.grid if self.to == "fixed" else scan.grid)
        if folding.fraction:
            warnings.warn(folding.message, stacklevel=2)
        progress("Writing", 0)
        write_warped(warped, output, scan, self._reference)
        return choose_interpolator(scan.image, self.interpolator)

    def _warp_large(self, path: Path, output: Path, progress: Progress) -> str:
        from itk_transforms.files.large.warp import warp_large  # Dask is an extra.

        if self.reference is None:
            raise ValueError(f"give --reference, the {self.to} image at the resolution you want")
        mapping, canvases = self._saved
        pictures = [canvas.grid for canvas in canvases.values() if canvas.unit == "px"]
        registered = (pictures[0], pictures[1]) if len(pictures) == 2 else None
        return warp_large(
            path,
            mapping,
            self.reference,
            output,
            thumbnails=self.thumbnails or registered,
            series=self.series,
            reference_series=self.reference_series,
            interpolator=self.interpolator,
            fill=self.fill,
            inverse=self.to == "moving",
            scheduler=self.scheduler,
            progress=lambda fraction: progress("Warping", fraction),
        )

    def _carry_points(self, path: Path, output: Path) -> None:
        mapping, canvases = self._saved
        listing = only(load(path))
        image: sitk.Image | Grid | None = None
        if self.source:
            image = self._read(self.source, self.series, self._from).image
        elif self._from in canvases:
            image = canvases[self._from].grid
        elif not {"lps", "ras"}.issuperset([self.space] if self.space else listing.spaces):
            raise ValueError(f"{path} may hold pixels or voxels: give --source, or its --space")
        landmarks = listing.place(image, self.space)
        points, placed = landmarks.points.copy(), landmarks.placed
        if points.shape[1] != mapping.dimension and not (points.shape[1] == 3 and is_flat(points)):
            raise ValueError(f"{path} has {points.shape[1]}D points, unlike the mapping")
        carry = mapping.inverse if self.to == "fixed" else mapping
        points[placed, : mapping.dimension] = carry(points[placed, : mapping.dimension])
        target = canvases.get(self.to) if self._large_reference else self._target
        pixels_of = target.grid if target and target.unit == "px" else None
        if pixels_of:
            points = points[:, : pixels_of.dimension]
        write_landmarks(output, Landmarks(points, landmarks.labels), pixels_of=pixels_of)
