"""The job of `gpwarp register`: two images and their landmarks in, a folder of results out."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.cli.diagnosis import refuse
from itk_transforms.cli.findings import Findings, examine
from itk_transforms.cli.job import Job, Progress
from itk_transforms.cli.outputs import all_or_nothing
from itk_transforms.cli.pairs import Sides, read_sides, write_table
from itk_transforms.cli.scan import Scan, check_writable, output_suffix, write_warped
from itk_transforms.files.images import image_suffix
from itk_transforms.files.transforms import write_field, write_transform
from itk_transforms.images.diagnosis import find_misreading, find_outside
from itk_transforms.images.labels import choose_interpolator
from itk_transforms.images.resample import resample
from itk_transforms.images.spacing import between, relocate
from itk_transforms.images.trust import Folding
from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.estimate import Reframed

__all__ = ["Job", "Result", "register"]

_FIELDS = {"nifti": "field.nii.gz", "nrrd": "field.nrrd"}


@dataclass(frozen=True)
class Result:
    mapping: Mapping
    folding: Folding
    unit: str
    scale: float  # Divide the mapping's distances by this to have them in `unit`.
    summary: list[str]
    warnings: list[str]
    files: list[Path]


def register(job: Job, progress: Progress | None = None) -> Result:
    """Do the job, and write all of its files or none. Warnings are returned, not shown."""
    progress = progress or (lambda stage, fraction: None)
    names = list(_names(job))
    with (
        all_or_nothing(job.output, names, job.sources, job.overwrite) as scratch,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        progress("Reading", 0)
        fixed, moving, mask = _read_images(job)
        check_writable(names[0], moving)
        seen = [replace(scan, image=scan.seen()) for scan in (fixed, moving)]
        private = len(caught)  # The report omits those about files, which may name a patient.

        progress("Fitting", 0)
        sides = read_sides(job, fixed, moving)
        mapping = _fit(job, sides, seen[0], seen[1])
        if job.refine:
            from itk_transforms.images.refine import refine  # Slow to import.

            refining = partial(progress, "Refining")
            mapping = refine(seen[0].image, seen[1].image, mapping, mask=mask, progress=refining)
        warped = resample(
            moving.image,
            mapping,
            fixed.image,
            interpolator=job.interpolator,
            fill=job.fill,
            keep_spacing=job.keep_spacing,
            progress=lambda fraction: progress("Warping", fraction),
        )

        progress("Writing", 0)
        _write_mapping(job, _as_stored(mapping, fixed, moving), fixed, moving, scratch)
        write_table(mapping, sides, fixed.canvas, moving.canvas, scratch / "landmarks.csv")
        cautions = _messages(caught[private:])
        if job.registration_object:
            _write_registration(mapping, fixed, moving, scratch / "registration.dcm")
        progress("Writing", 0.5)
        with ThreadPoolExecutor(1) as aside:  # Only now: HDF5, in .h5 and .mnc, takes one thread.
            stored = relocate(sitk.Image(warped), fixed.grid, fixed.own) if fixed.stored else warped
            writing = aside.submit(write_warped, stored, scratch / names[0], moving, fixed)
            findings = examine(mapping, sides, seen[0], seen[1], mask)
            if job.report:
                images = seen[0].image, seen[1].image, moving.seen(warped)
                _write_report(findings, cautions, images, scratch / "report.html")
            writing.result()
        _warn_of_leftovers(job, scratch)
    files = [job.output / name for name in names]
    summary, messages = findings.summary(), _messages(caught)
    summary += [f"Warped with {choose_interpolator(moving.image, job.interpolator)} interpolation."]
    unit, scale = moving.canvas.distances
    return Result(mapping, findings.folding, unit, scale, summary, messages, files)


def _names(job: Job) -> Iterator[str]:
    yield "warped" + output_suffix(job.moving, job.format)
    yield from ("transform.h5", "inverse.h5", "mapping.json", "landmarks.csv")
    yield from dict.fromkeys(_FIELDS[kind] for kind in job.field)
    if job.registration_object:
        yield "registration.dcm"
    if job.report:
        yield "report.html"


def _warn_of_leftovers(job: Job, scratch: Path) -> None:
    patterns = ("warped.*", "field.*", "registration.dcm", "report.html")
    found = [path for pattern in patterns for path in job.output.glob(pattern)]
    if old := [p.name for p in found if not (scratch / p.name).exists() and p not in job.inputs]:
        warnings.warn(f"Left from an earlier run: {', '.join(sorted(old))}.", stacklevel=2)


def _messages(caught: list[warnings.WarningMessage]) -> list[str]:
    return list(dict.fromkeys(str(warning.message) for warning in caught))


def _read_images(job: Job) -> tuple[Scan, Scan, sitk.Image | None]:
    fixed, moving = (
        replace(Scan.read(path, series).calibrated(spacing), channel=channel)
        for path, series, spacing, channel in (
            (job.fixed, job.fixed_series, job.fixed_spacing, job.fixed_channel),
            (job.moving, job.moving_series, job.moving_spacing, job.moving_channel),
        )
    )
    if fixed.grid.dimension != moving.grid.dimension:
        fixed, moving = fixed.raised_to(3), moving.raised_to(3)
        if fixed.grid.size[2] != moving.grid.size[2]:
            raise ValueError("one image is 2D and the other is a volume; both must be of one kind")
    fixed, moving = fixed.in_proportion(), moving.in_proportion()
    if job.registration_object and (fixed.frames is None or moving.frames is None):
        raise ValueError("a DICOM registration object needs both images to be DICOM")
    if job.mask is None:
        return fixed, moving, None
    if job.structure or not image_suffix(job.mask):
        from itk_transforms.files.dicom import regions  # pydicom is slow to import.

        if job.structure or regions.holds_structures(job.mask):
            return fixed, moving, regions.read_structures(job.mask, fixed.image, job.structure)
    mask = Scan.read(job.mask).raised_to(fixed.grid.dimension)
    mask = mask.laid_over(replace(fixed.canvas, grid=fixed.own))
    if mask.grid.dimension != fixed.grid.dimension:
        raise ValueError(f"the mask {job.mask} is 3D, but the fixed image is 2D")
    voxels = sitk.GetArrayViewFromImage(mask.image).reshape(*mask.grid.size[::-1], -1)
    marked = voxels[..., :3].any(axis=-1)  # It may be in colour, from a paint program.
    grid = mask.grid
    if fixed.stored:
        zoom = fixed.grid.spacing / fixed.stored.spacing
        grid = replace(grid, origin=grid.origin * zoom, spacing=grid.spacing * zoom)
    return fixed, moving, grid.image(marked.view(np.uint8))


def _fit(job: Job, sides: Sides, fixed: Scan, moving: Scan) -> Mapping:
    first, second = sides.fixed, sides.moving
    if job.check:
        refuse(find_outside(first, second, fixed.grid, moving.grid))
    mapping = fit(
        first.points,
        second.points,
        kernel=job.kernel,
        outliers=job.outliers,
        noise=None if job.noise is None else job.noise * moving.canvas.scale,
        trusted=sides.trusted,
        automatic=sides.automatic,
        labels=first.labels,
    )
    if job.check:
        refuse(find_misreading(mapping, fixed.image, moving.image))
    return mapping


def _as_stored(mapping: Mapping, fixed: Scan, moving: Scan) -> Mapping:
    """The mapping between the images as ITK and `read_image` place them."""
    images = {
        side: replace(scan.canvas, grid=scan.own)
        for side, scan in (("fixed", fixed), ("moving", moving))
    }
    if not (fixed.stored or moving.stored):
        return replace(mapping, images=images)
    before = between(fixed.own, fixed.grid, mapping.dimension)
    after = between(moving.grid, moving.own, mapping.moving_dimension)
    pairs = replace(
        mapping.pairs, fixed=before.inverse(mapping.fixed), moving=after(mapping.moving)
    )
    whole = Reframed(before, mapping, after)
    return replace(mapping, initial=whole, steps=(), pairs=pairs, prior=None, images=images)


def _write_mapping(job: Job, mapping: Mapping, fixed: Scan, moving: Scan, folder: Path) -> None:
    mapping.save(folder / "mapping.json")
    write_transform(mapping, fixed.own, folder / "transform.h5")
    write_transform(mapping, moving.own, folder / "inverse.h5", inverse=True)
    for kind in set(job.field):
        write_field(mapping, fixed.own, folder / _FIELDS[kind])


def _write_registration(mapping: Mapping, fixed: Scan, moving: Scan, path: Path) -> None:
    from itk_transforms.files.dicom.registration import write_registration

    write_registration(mapping, fixed.image, path, fixed.frames or [], moving.frames or [])


def _write_report(
    findings: Findings,
    cautions: list[str],
    images: tuple[sitk.Image, sitk.Image, sitk.Image],
    to: Path,
) -> None:
    from itk_transforms.cli.report import page

    to.write_text(page(findings, cautions, *images), encoding="utf-8")
