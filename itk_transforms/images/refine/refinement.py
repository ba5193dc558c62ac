"""`refine`, for images in any form and a mapping between them as their owner has them."""

from itk_transforms.errors import MatchError
from itk_transforms.files.images import ImageLike
from itk_transforms.images.refine.pipeline import improve_steps, unrefined
from itk_transforms.images.steps import Steps, run_to_end
from itk_transforms.inputs import scale
from itk_transforms.inputs.image import Image, Spacing, with_spacing
from itk_transforms.inputs.placement import place
from itk_transforms.inputs.regions import mask_on, masked
from itk_transforms.inputs.registered import Registered
from itk_transforms.points.fit import fit_pairs
from itk_transforms.points.mapping import Mapping, require_fit
from itk_transforms.points.pairs import SIDES
from itk_transforms.points.transforms.estimate import Reframed
from itk_transforms.progress import Progress


def refine(
    fixed: ImageLike,
    moving: ImageLike,
    mapping: Mapping,
    *,
    mask: ImageLike | None = None,
    moving_mask: ImageLike | None = None,
    spacing: Spacing | None = None,
    progress: Progress | None = None,
) -> Mapping:
    """Let the images improve a mapping, down to the voxel.

    The user's pairs come first in the result, and the matches are flagged in `automatic`. If the
    images do not help, the mapping comes back unchanged but for a finding that says why.

    Args:
        mask: Where in the fixed space to match, if not in all of the anatomy: its nonzero voxels.
        moving_mask: The same in the moving space.
        spacing: The size of an array's voxels, as for `register`.
        progress: Called with the fraction done. To cancel, raise an exception in it.

    >>> from itk_transforms import fit
    >>> import numpy as np
    >>> blank = np.zeros((64, 64))
    >>> refine(blank, blank, fit([[9, 9]], [[10, 9]])).findings[-1].kind
    'not refined'
    """
    steps = refine_steps(
        fixed, moving, mapping, mask=mask, moving_mask=moving_mask, spacing=spacing
    )
    return run_to_end(steps, progress)


def refine_steps(
    fixed: ImageLike,
    moving: ImageLike,
    mapping: Mapping,
    *,
    mask: ImageLike | None = None,
    moving_mask: ImageLike | None = None,
    spacing: Spacing | None = None,
) -> Steps[Mapping]:
    """`refine` in short steps: yields the fraction done after each. To cancel, stop iterating."""
    require_fit(mapping)
    given = with_spacing({"fixed": fixed, "moving": moving}, spacing)
    images = scale.at_one_scale({side: Image.of(given.get(side)) for side in SIDES})
    start = scale.transform_between(
        known := Registered.of(mapping), place(known, images, None), images
    )
    assert isinstance(start, Mapping)
    if isinstance(frames := start.initial, Reframed):  # It was fitted in other proportions.
        initial = mapping.initial and frames.after @ mapping.initial @ frames.before
        start = fit_pairs(
            start.pairs if start.automatic.all() else start.given_clicks, mapping.options, initial
        )
    first, second = images["fixed"].compared(), masked(images["moving"], moving_mask)
    region = None if mask is None else mask_on(images["fixed"], mask)
    try:
        return scale.as_stored((yield from improve_steps(first, second, start, region)), images)
    except MatchError as error:
        return unrefined(mapping, error)
