"""Registering two images or two surfaces, with clicks or without."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.errors import CheckError, MatchError
from itk_transforms.files.images import ImageLike
from itk_transforms.images.automatic import automatic_steps
from itk_transforms.images.diagnosis import DiagnosedError, diagnose_fit, find_misreading
from itk_transforms.images.pair import Pair, Side
from itk_transforms.images.refine.pipeline import (
    SPARSE_SHARE,
    improve_steps,
    takes_dense_stage,
    unrefined,
)
from itk_transforms.images.slides.ink import without_ink
from itk_transforms.images.slides.pieces import piecewise_steps
from itk_transforms.images.slides.stage import pixel_of
from itk_transforms.images.slides.tiles import Tiles
from itk_transforms.images.start import start_steps
from itk_transforms.images.start.choice import Start
from itk_transforms.images.steps import Steps, between, run_to_end
from itk_transforms.images.structures.guide import Guide, guides_between
from itk_transforms.images.work import Work
from itk_transforms.inputs import scale
from itk_transforms.inputs.image import Image, Spacing, with_spacing
from itk_transforms.inputs.overlay import Same
from itk_transforms.inputs.placement import place
from itk_transforms.inputs.regions import Labels, labels_on, mask_on, masked
from itk_transforms.inputs.registered import Registered, Transforms
from itk_transforms.inputs.sides import side_doubts
from itk_transforms.inputs.structures import paired_structures
from itk_transforms.inputs.surfaces import (
    are_surfaces,
    check_landmarks,
    read_surfaces,
    refuse_image_options,
)
from itk_transforms.points.findings import Finding
from itk_transforms.points.fit import checked_pairs, fit, fit_pairs
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import KernelName, ModelName, Options, Outliers
from itk_transforms.points.pairs import SIDES
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import Estimate
from itk_transforms.progress import Progress
from itk_transforms.surfaces.registration import surface_steps
from itk_transforms.voxels.padding import without_padding

_START_SHARE = 0.15  # Of the time.
_FOR_SURFACES = (
    *(*SIDES, "fixed_points", "moving_points", "refine", "model", "kernel", "outliers"),
    *("noise", "trusted", "labels", "space", "check"),
)


def register(
    fixed: ImageLike,
    moving: ImageLike,
    fixed_points: ArrayLike | Landmarks | None = None,
    moving_points: ArrayLike | Landmarks | None = None,
    *,
    refine: bool = False,
    mask: ImageLike | None = None,
    moving_mask: ImageLike | None = None,
    fixed_labels: Labels | None = None,
    moving_labels: Labels | None = None,
    guide: str | int | Sequence[str | int] | None = None,
    initial: Transforms | None = None,
    model: ModelName = "deformable",
    kernel: KernelName = "multiscale",
    outliers: Outliers = "auto",
    reach: float | None = None,
    noise: ArrayLike | None = None,
    trusted: ArrayLike | None = None,
    automatic: ArrayLike | None = None,
    labels: Sequence[str] | None = None,
    spacing: Spacing | None = None,
    same: Same | None = None,
    space: str | None = None,
    check: bool = True,
    progress: Progress | None = None,
) -> Mapping:
    """The mapping from one image's physical space to another's.

    With no landmarks it comes from the images, in any pose, and a `MatchError` says that they do
    not match. Given landmarks, it comes from those alone, unless `refine` or structures ask
    for the images too. An option that would have no effect is refused.

    Both may instead be surfaces, in any pose and of any size: files of meshes or point clouds,
    vtkPolyData, (N, 3) arrays, or tuples of vertices and faces. Landmarks guide them.

    Args:
        fixed_points, moving_points: Landmarks in LPS, as for `fit`. An array's are pixels, x first.
        mask: Where in the fixed space to compare the images: its nonzero voxels.
        moving_mask: The same in the moving space. Leave out a lesion that only one image has.
        fixed_labels, moving_labels: Structures that guide the registration together with the
            images: label maps, masks by name, RT Structure Sets or DICOM Segmentations.
        guide: The names or values of those that are to guide. By default, all that both sides have.
        initial: A transform to start from, which the landmarks or the images then correct.
        model, kernel, outliers: As for `fit`.
        reach, noise, trusted, automatic, labels: As for `fit`. They need landmarks.
        spacing: The size of an array's voxels in mm, x first: for both arrays, or under the keys
            "fixed" and "moving". Without it, an array is measured in pixels.
        same: What a picture of another size shares with the one that `mask` or `initial` was made
            for: the "area" that it shows, or its "pixels" from the top left corner.
        space: "lps" or "ras": what the coordinates of surfaces are, if they do not say. By
            default, LPS.
        check: Raise `CheckError` for landmarks outside their image, and for landmarks or an
            `initial` that fit the images only when flipped or exchanged.
        progress: Called with the fraction done. To cancel, raise an exception in it.

    >>> from scipy.ndimage import gaussian_filter
    >>> scene = gaussian_filter(np.random.default_rng(0).random((200, 200)), 3)
    >>> register(scene[:160, 20:], scene[:160, :180])([80, 80]).round().tolist()
    [100.0, 80.0]
    """
    arguments = dict(locals())
    del arguments["progress"]
    return run_to_end(register_steps(**arguments), progress)


def register_steps(
    fixed: ImageLike,
    moving: ImageLike,
    fixed_points: ArrayLike | Landmarks | None = None,
    moving_points: ArrayLike | Landmarks | None = None,
    *,
    refine: bool = False,
    mask: ImageLike | None = None,
    moving_mask: ImageLike | None = None,
    fixed_labels: Labels | None = None,
    moving_labels: Labels | None = None,
    guide: str | int | Sequence[str | int] | None = None,
    initial: Transforms | None = None,
    model: ModelName = "deformable",
    kernel: KernelName = "multiscale",
    outliers: Outliers = "auto",
    reach: float | None = None,
    noise: ArrayLike | None = None,
    trusted: ArrayLike | None = None,
    automatic: ArrayLike | None = None,
    labels: Sequence[str] | None = None,
    spacing: Spacing | None = None,
    same: Same | None = None,
    space: str | None = None,
    check: bool = True,
    work: Work | None = None,
) -> Steps[Mapping]:
    """`register` in short steps: yields the fraction done after each. To cancel, stop iterating.

    `work` is how the command has a slide's tiles compared: on a cluster, and kept until the end.
    """
    arguments = dict(locals())
    del arguments["work"]
    if are_surfaces(fixed, moving):
        return (yield from _from_surfaces(arguments))
    refine = arguments["refine"] = refine or fixed_labels is not None
    _refuse_unused(arguments)
    if space is not None:
        raise ValueError("`space` applies to surfaces: an image states where it lies")
    given = with_spacing({"fixed": fixed, "moving": moving}, spacing)
    images = scale.in_one_dimension({side: Image.to_compare(given.get(side)) for side in SIDES})
    images = scale.at_one_scale(images)
    first, second = images["fixed"], images["moving"]
    if first.grid.dimension < second.grid.dimension and (refine or fixed_points is None):
        raise ValueError("a section is placed in a volume by landmarks alone: give four or more")
    compared = first.compared(), second.compared()
    region = None if mask is None else mask_on(first, mask, same)
    shown = compared[0], masked(second, moving_mask, same)
    start = None if initial is None else _initial(Registered.of(initial), images, same, check)
    guides: list[Guide] = []
    if fixed_labels is not None and moving_labels is not None:
        ours = labels_on(first, fixed_labels, "fixed", same)
        theirs = labels_on(second, moving_labels, "moving", same)
        structures = paired_structures(ours, theirs, guide)
        guides = guides_between(structures, [without_padding(image) for image in compared])

    tiles = Tiles.of(images, shown, work or Work())
    if fixed_points is None or moving_points is None:
        options = Options(model, kernel, outliers)
        found = yield from _from_images(*shown, region, start, options, guides, tiles)
    else:
        points = first.moved(fixed_points), second.moved(moving_points)
        if start and start.dimension == start.moving_dimension < _dimension(points[0]):
            start = start.in_3d
        found = fit(
            *points,
            model=model,
            initial=start,
            reach=reach and reach * first.zoom,
            kernel=kernel,
            outliers=outliers,
            noise=None if noise is None else np.multiply(noise, second.zoom),
            trusted=trusted,
            automatic=automatic,
            labels=labels,
        )
        if check and (diagnosis := diagnose_fit(found, *compared)):
            raise DiagnosedError(diagnosis)
        if refine:
            pair = Pair(Side(without_ink(shown[0]), region), Side(without_ink(shown[1])))
            rough = _from_both(pair.fixed.image, pair.moving.image, region, found, guides)
            found = yield from tiles.after(rough, pair)
    yield 1.0
    notes = _on_series(second) + (_on_compared(images) if refine or fixed_points is None else [])
    found = replace(found, findings=(*notes, *found.findings))
    return scale.as_stored(found, images)


def _refuse_unused(arguments: dict[str, object]) -> None:
    given = {name for name, value in arguments.items() if value is not None and value is not False}
    has_landmarks = "fixed_points" in given
    if has_landmarks != ("moving_points" in given):
        raise ValueError("give the landmarks of both images, or of neither")
    if ("fixed_labels" in given) != ("moving_labels" in given):
        raise ValueError("give both `fixed_labels` and `moving_labels`, or neither")
    if "guide" in given and "fixed_labels" not in given:
        raise ValueError("`guide` picks among `fixed_labels` and `moving_labels`: give those")
    for name in "reach", "noise", "trusted", "automatic", "labels":
        if name in given and not has_landmarks:
            raise ValueError(f"`{name}` applies to landmarks, and there are none")
    for name in "mask", "moving_mask":
        if name in given and has_landmarks and "refine" not in given:
            raise ValueError(
                f"`{name}` says where the images are compared, and with landmarks they are not: "
                "give `refine=True`, or no mask"
            )
    if {"reach", "refine"} <= given:
        raise ValueError("`refine` and structures change the warp everywhere, so give no `reach`")
    if "same" in given and given.isdisjoint({"mask", "moving_mask", "fixed_labels", "initial"}):
        raise ValueError("`same` places a `mask`, labels or an `initial`, and there is none")


def _from_surfaces(arguments: dict[str, Any]) -> Steps[Mapping]:
    """`register_steps`, whose arguments these are, for two surfaces."""
    given = {name: value for name, value in arguments.items() if value is not None}
    refuse_image_options(name for name in given if name not in _FOR_SURFACES)
    _refuse_unused(given)
    spaces = dict.fromkeys(SIDES, given.get("space"))
    surfaces, _, notes = read_surfaces({side: given[side] for side in SIDES}, spaces)
    clicks = None
    if "fixed_points" in given:
        points = given["fixed_points"], given["moving_points"]
        clicks = checked_pairs(
            *points, *map(given.get, ("labels", "trusted", "automatic", "noise"))
        )
        check_landmarks(clicks, surfaces, given["check"])
    options = Options(given["model"], given["kernel"], given["outliers"], None, "noise" in given)
    found = yield from between(0, 1, surface_steps(surfaces, clicks, options))
    return replace(found, findings=(*found.findings, *notes))


def _initial(
    known: Registered, images: dict[str, Image], same: Same | None, check: bool
) -> Transform:
    """A transform to start from, between the grids that the images are registered on."""
    fixed, moving = images["fixed"], images["moving"]
    if known.dimension > fixed.grid.dimension:
        raise ValueError("the initial transform is 3D, but the fixed image is 2D")
    placed = place(known, images, same)
    initial = scale.transform_between(known, placed, images)
    if check and (misread := find_misreading(initial, fixed.compared(), moving.compared())):
        advice = (
            " Give its inverse, which for a file is [FILE,1]."
            if misread.readings[0].exchanged
            else ""
        )
        raise CheckError(f"`initial`: {misread.text}{advice}")
    if check and (doubts := side_doubts(known, placed)):
        raise CheckError(f"`initial`: {doubts[0]}")
    return initial


def _dimension(points: ArrayLike | Landmarks) -> int:
    return int(np.shape(points.points if isinstance(points, Landmarks) else points)[-1])


def _on_series(moving: Image) -> list[Finding]:
    if moving.data is None or moving.data.GetDimension() < 4:
        return []
    text = f"One mapping serves all {moving.data.GetSize()[3]} frames of the moving image"
    return [Finding("note", f"{text}: motion between them is not corrected.")]


def _on_compared(images: dict[str, Image]) -> list[Finding]:
    """What was picked of images with several channels or levels."""
    picked = []
    for side, image in images.items():
        parts = [f"channel {image.channel}"] if image.channel else []
        if image.octaves:
            parts.append(f"an overview with {pixel_of(image.overview_grid)}")
        if parts:
            picked.append(Finding("note", f"Matched the {side} image in {', from '.join(parts)}."))
    return picked


def _from_images(
    fixed: sitk.Image,
    moving: sitk.Image,
    mask: sitk.Image | None,
    initial: Transform | None,
    options: Options,
    guides: Sequence[Guide],
    tiles: Tiles,
) -> Steps[Mapping]:
    dimension = initial.dimension if initial else None
    pair = Pair.of(without_ink(fixed), without_ink(moving), mask, dimension, guides)

    def from_pose(start: Start) -> Steps[Mapping]:
        own = start.pose.pair
        return tiles.after(automatic_steps(own, None, options, start), own)

    try:
        if fixed.GetDimension() == 2 and takes_dense_stage(options) and not (initial or guides):
            return (yield from piecewise_steps(pair, from_pose))
        return (yield from tiles.after(automatic_steps(pair, initial, options), pair))
    except MatchError as error:
        message = f"{error}: click a few pairs of landmarks, spread over the anatomy, to start from"
        if (
            max(fixed.GetDimension(), moving.GetDimension()) > 3
        ):  # It may begin with nothing to see.
            message += ". Of a 4D image, only the first frame is compared"
        raise MatchError(message) from None


def _from_both(
    fixed: sitk.Image,
    moving: sitk.Image,
    mask: sitk.Image | None,
    clicks: Mapping,
    guides: Sequence[Guide],
) -> Steps[Mapping]:
    """The clicks improved by the images; or as they are, with a finding that says why not."""
    try:
        return (yield from improve_steps(fixed, moving, clicks, mask, guides))
    except MatchError as error:
        declined = unrefined(clicks, error)
    if clicks.initial or clicks.automatic.any():
        return declined
    try:
        again = _from_own_start(fixed, moving, mask, clicks, guides)
        return (yield from between(SPARSE_SHARE, 1, again))
    except MatchError:
        return declined


def _from_own_start(
    fixed: sitk.Image,
    moving: sitk.Image,
    mask: sitk.Image | None,
    clicks: Mapping,
    guides: Sequence[Guide],
) -> Steps[Mapping]:
    """Refine from the images' own start, since one wrong click among few ruins the clicks' start.

    The result counts only if most of the clicks bear it out.
    """
    posed = yield from between(0, _START_SHARE, start_steps(Pair.of(fixed, moving, mask)))
    if not posed.is_sure:
        raise MatchError("the images give no start of their own")
    if (start := posed.pose.mapping).dimension != clicks.dimension:
        raise MatchError("the clicks lie in one plane, and the images' matches do not")
    own = clicks.given_clicks
    improving = improve_steps(fixed, moving, fit_pairs(own, clicks.options, start), mask, guides)
    found = yield from between(_START_SHARE, 1, improving)
    images = found.initial if isinstance(found.initial, Estimate) else found
    errors = np.linalg.norm(images(own.fixed) - own.moving, axis=1)
    borne_out = (errors < images.uncertainty(own.fixed)) & found.inliers[: len(own)]
    if borne_out.mean() <= 1 / 2:
        raise MatchError("most clicks contradict the images")
    return found
