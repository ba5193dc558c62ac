"""`apply`: each input goes through a transform as an image, block by block, or as geometry."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.caching import cached_property
from itk_transforms.files.images import ImageLike, converted_like
from itk_transforms.files.large.formats import is_large, is_ome_tiff
from itk_transforms.files.sources import Source
from itk_transforms.images.resample import resample_placed
from itk_transforms.images.trust import find_folding
from itk_transforms.inputs.image import Image, Spacing, spacing_by_side
from itk_transforms.inputs.overlay import Same
from itk_transforms.inputs.placement import with_thumbnails
from itk_transforms.inputs.registered import Registered, Transforms
from itk_transforms.inputs.sides import placed_and_checked, warn_if_far_from_landmarks
from itk_transforms.points.grid import Grid
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.points.pairs import OTHER
from itk_transforms.progress import Progress, sub_progress
from itk_transforms.voxels.foreign import from_array
from itk_transforms.voxels.labels import choose_interpolator
from itk_transforms.workflows.audit import findings_in
from itk_transforms.workflows.carry.context import CarryContext
from itk_transforms.workflows.carry.dispatch import carry_file
from itk_transforms.workflows.images import DICOM, check_writable, write_warped
from itk_transforms.workflows.job import check_side, transform_files
from itk_transforms.workflows.naming import ZARR, destinations, kind_for
from itk_transforms.workflows.outputs import all_or_nothing
from itk_transforms.workflows.record import RunRecord, options_of

_Opener = Callable[[ImageLike, str | int | None], Image]
_FOR_FILES = ("format", "scheduler", "space", "columns", "source_image")
_WARPING = 0.8  # The share of an image's time that warping takes. The rest is its writing.


def apply(
    transform: Transforms,
    source: ImageLike | Sequence[ImageLike],
    output: str | os.PathLike[str] | None = None,
    to: Literal["fixed", "moving"] = "fixed",
    reference: ImageLike | Grid | None = None,
    *,
    source_image: ImageLike | Grid | None = None,
    series: str | int | None = None,
    reference_series: str | int | None = None,
    space: str | None = None,
    columns: Sequence[str] = (),
    interpolator: str = "auto",
    fill: float | None = None,
    keep_spacing: bool = False,
    format: str | None = None,
    spacing: Spacing | None = None,
    thumbnails: tuple[ImageLike, ImageLike] | None = None,
    same: Same | None = None,
    check: bool = True,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> ImageLike:
    """Carry images, tables, markups, outlines, meshes, streamlines and RT objects across.

    It does all that `gpwarp apply` does, and writes all of its results or none. It returns the path
    that it wrote or, with no `output`, the warped image, in the form that `resample` gives it. For
    a list it returns a list.

    Args:
        source: A file, an image in memory, or a list of those.
        output: A file, whose ending picks the format, or a folder in which files keep their names.
        to: The side that `source` is carried to.
        reference: An image on that side, whose grid the results get, if not the registered one.
        source_image: The image that points belong to. By default, the registered one.
        series, reference_series: Which image, where a path holds several.
        space, columns: As for `carry`.
        interpolator, fill, keep_spacing, spacing, same, check: As for `resample`.
        format: That of the images in a folder, such as "nii.gz" or "dicom". By default, their own.
        thumbnails, scheduler: As for `warp_large`.
        overwrite: Replace earlier results. Inputs are never replaced.

    >>> import numpy as np
    >>> from itk_transforms import register
    >>> labels, corners = np.diag([1, 2, 3, 4]), np.array([[0, 0], [1, 0], [0, 2]])
    >>> mapping = register(labels, labels, corners, corners + [1, 0], check=False)
    >>> apply(mapping, labels)[:3].tolist()
    [[0, 0, 0, 0], [2, 0, 0, 0], [0, 3, 0, 0]]
    """
    arguments = dict(locals())
    del arguments["progress"], arguments["source"]
    is_list = isinstance(source, list | tuple)
    job = ApplyJob(sources=tuple(source) if is_list else (source,), **arguments)
    results: list[Any]
    if output is None:
        results = job.warp(progress)
    else:
        results = [written.path for written in job.write(progress)]
    return results if is_list else results[0]


@dataclass(frozen=True)
class Written:
    path: Path
    interpolator: str | None  # None for geometry


@dataclass(frozen=True, kw_only=True, eq=False)
class ApplyJob:
    """The arguments of `apply`."""

    transform: Transforms
    sources: tuple[ImageLike, ...]
    output: str | os.PathLike[str] | None
    to: str
    reference: ImageLike | Grid | None
    source_image: ImageLike | Grid | None
    series: str | int | None
    reference_series: str | int | None
    space: str | None
    columns: Sequence[str]
    interpolator: str
    fill: float | None
    keep_spacing: bool
    format: str | None
    spacing: Spacing | None = None
    thumbnails: tuple[ImageLike, ImageLike] | None
    same: Same | None
    check: bool
    scheduler: str | None
    overwrite: bool

    def __post_init__(self) -> None:
        check_side(self.to)
        if not self.sources:
            raise ValueError("expected something to carry")
        if any(_holds_points(source) for source in self.sources):
            raise ValueError(
                "expected an image or a file, not points in memory: `transform(points)` takes "
                "those to the moving side, and `transform.inverse(points)` to the fixed one"
            )
        if self.output is None:
            for name in _FOR_FILES:
                value = getattr(self, name)
                is_given = bool(value) if name == "columns" else value is not None
                if is_given:
                    raise ValueError(f"`{name}` is for writing files: give an `output`")

    def warp(self, progress: Progress | None) -> list[ImageLike]:
        """Each source's result, in memory."""
        self._warn_of_findings()
        results = []
        for source, share in zip(self.sources, self._progress_shares(progress), strict=True):
            if _is_path(source) and (kind := kind_for(Path(source), as_image=True)):
                raise ValueError(f"{source} is {kind.name}: give an `output` to write it to")
            placed = self._place_image(source, Image.of)
            warped = resample_placed(self._registered, placed, self.to, self._options, share)
            results.append(converted_like(warped, source))
        return results

    def write(self, progress: Progress | None) -> list[Written]:
        """Write every result, or none."""
        assert self.output is not None
        reference = self.reference if _is_path(self.reference) else None
        plan = destinations(self.sources, Path(self.output), self.format, reference)
        inputs = self._inputs()
        protected = [source for sources in inputs.values() for source in sources]
        run = RunRecord("apply", options_of(self), inputs)
        with all_or_nothing(
            plan.folder, plan.names, protected, self.overwrite, plan.is_folder
        ) as scratch:
            self._warn_of_findings()
            written = []
            shares = self._progress_shares(progress)
            jobs = zip(self.sources, plan.kinds, plan.names, shares, strict=True)
            for source, kind, name, share in jobs:
                share(0)
                if kind:
                    carry_file(Path(source), kind, scratch / name, self._carry_context)
                    interpolator = None
                else:
                    interpolator = self._write_image(source, scratch / name, share)
                written.append(Written(plan.folder / name, interpolator))
            if plan.is_folder:
                figures = {
                    "interpolators": [each.interpolator for each in written],
                    "folded_fraction": max(self._folding.values(), default=None),
                }
                run.write(scratch, plan.folder, findings_in(self._registered), figures)
        return written

    def _inputs(self) -> dict[str, list[Source]]:
        """The files that each argument names, with the series that is read from them."""
        given = {
            "transform": (transform_files(self.transform), None),
            "sources": (self.sources, self.series),
            "source_image": ([self.source_image], self.series),
            "reference": ([self.reference], self.reference_series),
            "thumbnails": (self.thumbnails or (), None),
        }
        return {
            name: [(Path(each), series) for each in values if _is_path(each)]
            for name, (values, series) in given.items()
        }

    def _progress_shares(self, progress: Progress | None) -> list[Progress]:
        count = len(self.sources)
        return [sub_progress(progress, n / count, (n + 1) / count) for n in range(count)]

    @cached_property
    def _registered(self) -> Registered:
        return with_thumbnails(Registered.of(self.transform), self.thumbnails)

    @cached_property
    def _spacings(self) -> Mapping[str, ArrayLike]:
        given = {OTHER[self.to]: (*self.sources, self.source_image), self.to: (self.reference,)}
        arrays = [side for side in given if any(isinstance(x, np.ndarray) for x in given[side])]
        return spacing_by_side(self.spacing, arrays)

    def _spaced(self, side: str, image: ImageLike) -> ImageLike:
        """An array as an image with its side's spacing. Any other image is left as it is."""
        spacing = self._spacings.get(side)
        return from_array(image, spacing) if isinstance(image, np.ndarray) else image

    @cached_property
    def _reference(self) -> Image | None:
        """The reference image, which is read once for all sources."""
        if self.reference is None:
            return None
        return Image.open(self._spaced(self.to, self.reference), self.reference_series)

    @property
    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("interpolator", "fill", "keep_spacing")}

    def _place(self, source: ImageLike | None, opened: _Opener) -> dict[str, Image]:
        """A source and the reference, where given, by side and in the transform's coordinates."""
        side, images = OTHER[self.to], {}
        if source is not None:
            images[side] = opened(self._spaced(side, source), self.series)
        if self._reference:
            images[self.to] = self._reference
        placed = placed_and_checked(self._registered, images, self.to, self.same, self.check, "to")
        if self.check:
            warn_if_far_from_landmarks(self._registered, placed)
        return placed

    def _place_image(self, source: ImageLike, opened: _Opener) -> dict[str, Image]:
        """The same, with the registered image's place where there is no reference."""
        if self.to not in self._registered.images:
            self._require_reference(": the transform names no grid")
        placed = {side: Image.of(each) for side, each in self._registered.images.items()}
        placed |= self._place(source, opened)
        self._warn_of_folds(placed["fixed"].grid)
        return placed

    @cached_property
    def _carry_context(self) -> CarryContext:
        return CarryContext(
            self._registered,
            self.to,
            self._place(self.source_image, Image.open),
            self.space,
            self.columns,
            self.check,
            self.interpolator,
            self.keep_spacing,
            source_option="source_image",
        )

    def _write_image(self, given: ImageLike, output: Path, progress: Progress) -> str:
        """Write the warped image, and return the name of the interpolator."""
        in_blocks = self._is_warped_in_blocks(given, output)
        if in_blocks and self._registered.dimension != self._registered.moving_dimension:
            raise ValueError("a section is warped in memory: not from, onto or into a large image")
        if self.scheduler and not in_blocks:
            raise ValueError("`scheduler` needs an output that ends in .ome.zarr or .ome.tif")
        if in_blocks:
            self._require_reference(" at the resolution you want")
        placed = self._place_image(given, Image.open)
        if in_blocks:
            from itk_transforms.workflows.large.warp import warp_in_blocks  # Dask is an extra.

            return warp_in_blocks(
                self._registered,
                placed,
                self.to,
                output,
                scheduler=self.scheduler,
                progress=progress,
                **self._options,
            )
        source = placed[OTHER[self.to]]
        check_writable(output.name, source)
        if output.suffix.lower() == DICOM:
            self._require_reference(
                ", whose frame of reference the DICOM result must name; or another `format`"
            )
        warped = resample_placed(
            self._registered, placed, self.to, self._options, sub_progress(progress, 0, _WARPING)
        )
        write_warped(warped, output, source, placed[self.to])
        return choose_interpolator(source.voxels, self.interpolator)

    def _is_warped_in_blocks(self, given: ImageLike, output: Path) -> bool:
        has_large_reference = self._reference is not None and self._reference.is_on_disk
        is_for_cluster = bool(self.scheduler) and is_ome_tiff(output)
        return (
            output.name.lower().endswith(ZARR)
            or (_is_path(given) and is_large(given))
            or has_large_reference
            or is_for_cluster
        )

    def _require_reference(self, why: str) -> None:
        if self.reference is None:
            raise ValueError(f"give `reference`, the {self.to} image{why}")

    def _warn_of_findings(self) -> None:
        for finding in self._registered.findings:
            if finding.serious:
                warnings.warn(finding.text, stacklevel=4)

    @cached_property
    def _folding(self) -> dict[object, float]:
        """For each fixed grid that was searched so far, the fraction of it that folds."""
        return {}

    def _warn_of_folds(self, grid: Grid) -> None:
        """Each fixed grid is searched once, since that takes as long as warping a small image."""
        key = grid.size, grid.corners.tobytes()
        if key not in self._folding:
            folding = find_folding(self._registered.transform, grid)
            self._folding[key] = folding.fraction
            if folding.fraction:
                warnings.warn(folding.message, stacklevel=2)


def _holds_points(given: object) -> bool:
    """An array with two or three columns is taken for points, since no image is so narrow."""
    is_table = isinstance(given, np.ndarray) and given.shape[1:] in ((2,), (3,))
    return is_table or isinstance(given, Landmarks)


def _is_path(given: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(given, str | os.PathLike)
