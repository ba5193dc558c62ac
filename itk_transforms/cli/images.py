"""A command's two images, read and brought to one scale."""

from dataclasses import replace

from itk_transforms.cli.scan import Scan
from itk_transforms.voxels.spacing import in_proportion, to_scale
from itk_transforms.workflows.job import Request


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
