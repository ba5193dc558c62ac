"""The steps of `gpwarp register` that differ for images that stay on disk."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from itk_transforms.files.large.formats import OME_TIFF, is_zarr
from itk_transforms.files.limits import check_size
from itk_transforms.images.work import Work
from itk_transforms.inputs.image import Image, is_tiled
from itk_transforms.inputs.registered import Registered
from itk_transforms.points.transforms.base import Transform
from itk_transforms.progress import Progress
from itk_transforms.workflows.cluster import client_if_asked
from itk_transforms.workflows.fingerprint import fingerprint
from itk_transforms.workflows.images import DICOM, output_suffix
from itk_transforms.workflows.job import Job
from itk_transforms.workflows.large.warp import warp_in_blocks
from itk_transforms.workflows.record import options_of
from itk_transforms.workflows.resuming import StoredWork, resumable_folder

_ZARR = ".ome.zarr"
_OUTPUTS = ("title", "format", "field", "map", "report", "warped")  # No tile depends on these.


def refuse_cluster(workers: int | None, scheduler: str | None) -> None:
    if workers or scheduler:
        raise ValueError(
            "`workers` and `scheduler` share out the tiles of two large pyramids, and these "
            "inputs are read whole: leave them out"
        )


@contextmanager
def tile_work(
    job: Job, images: Mapping[str, Image], workers: int | None, scheduler: str | None
) -> Iterator[tuple[Work, Any]]:
    """Work that goes on from where the same job was stopped, and its Dask client if it has one."""
    if not is_tiled(images):
        refuse_cluster(workers, scheduler)
        yield Work(), None
        return
    settings = {name: value for name, value in options_of(job).items() if name not in _OUTPUTS}
    folder = job.output.absolute()
    state = fingerprint(settings, [path.absolute() for path in job.inputs], folder)
    with (
        resumable_folder(folder / ".unfinished", state) as store,
        client_if_asked(workers, scheduler) as client,
    ):
        can_share = all(image.octaves for image in images.values())  # Workers read from files.
        yield StoredWork(store, client if can_share else None, None), client


def slide_suffix(job: Job, fixed: Image, moving: Image) -> str | None:
    """The ending of the warped image, by default a pyramid's; or None if it is written whole."""
    if job.format and job.format.lower().endswith("zarr"):
        return _ZARR
    if not (large := [image.path for image in (moving, fixed) if image.octaves and image.path]):
        return None
    if job.format is None:
        return _ZARR if is_zarr(large[0]) else OME_TIFF[0]
    if (suffix := output_suffix(large[0], job.format)) == DICOM:
        raise ValueError("a slide or an OME-Zarr cannot be written as DICOM")
    if suffix not in OME_TIFF:
        check_size(f"warped{suffix}", fixed.grid.size, 1)
    return suffix


def warp_slide(
    job: Job,
    mapping: Transform,
    images: Mapping[str, Image],
    path: Path,
    client: Any,
    progress: Progress,
) -> str:
    """Write the moving image on the fixed one, and return the name of the interpolator."""
    return warp_in_blocks(
        Registered.of(mapping),
        images,
        "fixed",
        path,
        interpolator=job.interpolator,
        fill=job.fill,
        keep_spacing=job.keep_spacing,
        scheduler=(client.cluster or client.scheduler.address) if client else None,
        progress=progress,
    )
