"""Placing the images that `gpwarp apply` was given in a saved transform's coordinates."""

from dataclasses import replace
from pathlib import Path

from itk_transforms.cli.apply.placement import Given
from itk_transforms.cli.saved import Saved
from itk_transforms.files.landmarks.spaces import grid_in
from itk_transforms.inputs.thumbnails import were_registered
from itk_transforms.points.pairs import SIDES


def with_thumbnails(saved: Saved, thumbnails: tuple[Path, Path]) -> Saved:
    """The same transform, now known to be between these two pictures."""
    images = {}
    for side, file in zip(SIDES, thumbnails, strict=True):
        canvas = Given.open(file, None, saved.transform.dimension).own
        images[side] = replace(canvas, grid=grid_in(saved.spaces.get(side, "lps"), canvas.grid))
    return replace(saved, images=images, spaces={})


def lay_out(saved: Saved, given: dict[str, Given], same: str | None) -> dict[str, Given]:
    """Each side's image in the transform's coordinates. See `Given.laid_over` for `same`."""
    given = given | {
        side: replace(given[side], grid=grid_in(space, given[side].grid))
        for side, space in saved.spaces.items()
        if side in given
    }
    laid = {side: image.laid_over(saved.images.get(side), same) for side, image in given.items()}
    doubtful = [side for side, image in laid.items() if image is None]
    if doubtful and not _bears_out_thumbnails(saved, given):
        raise given[doubtful[0]].question(saved.images[doubtful[0]].grid)
    return {side: laid[side] or given[side].covering(saved.images[side]) for side in given}


def _bears_out_thumbnails(saved: Saved, given: dict[str, Given]) -> bool:
    if not all(side in given and side in saved.images for side in SIDES):
        return False
    grids = [saved.images[side].grid for side in SIDES]
    return were_registered(saved.transform, [given[side] for side in SIDES], grids)
