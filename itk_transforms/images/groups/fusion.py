"""Multi-atlas label fusion by locally weighted voting.

The weight is a negative power of the local squared difference (Artaechevarria, Muñoz-Barrutia and
Ortiz-de-Solórzano, 2009). Each atlas also votes from one voxel away along each axis, as in Coupé et
al. (2011), which forgives a small error of its registration.
"""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.errors import MatchError
from itk_transforms.files.images import ImageLike, converted_like
from itk_transforms.images.automatic import WEAK, automatic_steps
from itk_transforms.images.constants import FAINT, PATCH, SHARPNESS, SURROUNDINGS
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.separable import blur
from itk_transforms.images.groups.group import Aligned, doubts_of, json_array
from itk_transforms.images.groups.members import Member, at_scale_of, member_of
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair, Side
from itk_transforms.images.steps import run_to_end
from itk_transforms.images.warp import warp
from itk_transforms.images.work import Arrays, Results, Work
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.regions import labels_on
from itk_transforms.inputs.structures import boxes, whole_numbers
from itk_transforms.points.grid import Grid
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import Options
from itk_transforms.progress import Progress
from itk_transforms.voxels.description import inherit
from itk_transforms.voxels.grid import block_slices, enclosing_box
from itk_transforms.voxels.kinds import declare


@dataclass(frozen=True, eq=False)
class Fused:
    """The labels, the winner's share of the vote at each voxel, and the atlases on the image."""

    labels: sitk.Image
    confidence: sitk.Image
    atlases: Aligned


def fuse_labels(
    image: ImageLike,
    atlases: Sequence[tuple[ImageLike, ImageLike]],
    *,
    return_confidence: bool = False,
    spacing: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Any:
    """Label an image from atlases, each of which counts most where it looks most like the image.

    An atlas that cannot be read or matched is left out, with a warning.

    Args:
        atlases: Pairs of an image and its label map.
        return_confidence: Also return the winning label's share of the vote at each voxel.
        spacing: The size of an array's voxels in mm, x first.

    >>> from scipy.ndimage import gaussian_filter
    >>> scene = gaussian_filter(np.random.default_rng(0).random((90, 90)), 2)
    >>> bright = (scene > 0.5).astype(np.uint8)
    >>> labels = fuse_labels(scene[:, 6:], [(scene[:, :-6], bright[:, :-6])])
    >>> bool((labels == bright[:, 6:])[:, :-6].mean() > 0.99)
    True
    """
    pairs = [(member_of(first, spacing), member_of(second, spacing)) for first, second in atlases]
    found = fuse_atlases(member_of(image, spacing), pairs, Work(progress))
    for finding in found.atlases.findings:
        warnings.warn(finding.text, stacklevel=2)
    labels, confidence = (
        converted_like(each, _like(each, image)) for each in (found.labels, found.confidence)
    )
    return (labels, confidence) if return_confidence else labels


def fuse_atlases(target: Member, atlases: Sequence[tuple[Member, Member]], work: Work) -> Fused:
    if not atlases:
        raise ValueError("give at least one atlas: an image and its label map")
    image = target.shown()
    members = at_scale_of(image, [each for each, _ in atlases])
    side = Side(image.compared())
    votes = work.stage(
        "votes",
        range(len(members)),
        lambda n: partial(_votes_of, side, members[n], atlases[n][1]),
        0.9,
    )
    if not votes.rows:
        raise MatchError(f"no atlas can be used; of the first: {votes.errors[0]}")
    aligned = Aligned("atlas", members, image, errors=dict(votes.errors))
    aligned.scores = dict(zip(votes.rows, votes.column("agreement").tolist(), strict=True))
    not_weak = [row for row in votes.rows if WEAK.kind not in votes[row]["doubts"]]
    sure = not_weak or votes.rows
    aligned.note_doubts(votes)
    labels, confidence = _winning_labels(votes, sure, image.grid)
    aligned.finish(work, votes.rows, lambda n: partial(_stored, votes[n]["mapping"].tobytes()))
    like = atlases[sure[0]][1].image().voxels
    found = declare(inherit(image.grid.image(labels), like), "labels")
    return Fused(image.as_stored(found), image.as_stored(image.grid.image(confidence)), aligned)


def _votes_of(target: Side, atlas: Member, drawn: Member) -> Arrays:
    """An atlas's mapping; and for each label, a box around it and the atlas's votes in that box."""
    image, grid = atlas.shown(), Grid.of(target.image)
    labels = labels_on(image, drawn.image().data, "atlas's")
    assert isinstance(labels, sitk.Image)
    labels = whole_numbers(labels, "atlas's")
    pair = Pair(target, Side(image.compared()))
    mapping = run_to_end(automatic_steps(pair, None, Options()))
    carried = warp(labels, mapping, grid, interpolator="nearest", fill=0)
    floats = image.grid.image(_grey(pair.moving)[0])
    warped = warp(floats, mapping, grid, interpolator="linear", fill=np.nan)

    places = {
        label: enclosing_box(np.array([start, start + size - 1.0]), grid, 1)
        for label, (start, size) in boxes(carried).items()
    }
    places[0] = np.zeros(grid.dimension, int), np.array(grid.size)
    sums = {n: np.zeros(size[::-1], np.float32) for n, (_, size) in places.items()}
    own, other = _standardised(target), _standardised(Side(warped))
    if np.vdot(np.nan_to_num(own), np.nan_to_num(other)) < 0:  # The contrast is inverted.
        other *= -1
    padded = np.pad(other, 1, "edge"), np.pad(sitk.GetArrayFromImage(carried), 1, "edge")
    smooth = blur(own.shape, PATCH)
    for shift in itertools.product(*([0, 1, 2] if n > 1 else [1] for n in own.shape)):
        values, names = (each[block_slices(shift, own.shape)] for each in padded)
        squares = np.nan_to_num((own - values) ** 2, nan=2)  # As between unrelated voxels.
        weights = (smooth(squares) + np.float32(FAINT**2)) ** -SHARPNESS
        for name, place in places.items():
            where = block_slices(*place)[::-1]
            sums[name] += weights[where] * (names[where] == name)
    return {
        "mapping": json_array(mapping),
        "doubts": doubts_of(mapping),
        "agreement": np.array(Evidence.for_transform(pair, mapping).per_cell),
        "boxes": np.array([[name, *low, *size] for name, (low, size) in places.items()]),
        "votes": np.concatenate([each.ravel() for each in sums.values()]),
    }


def _standardised(side: Side) -> Array:
    """In grey, less the local mean and over the local deviation. It is NaN where it is unknown."""
    values, known = _grey(side)
    around = blur(known.shape, SURROUNDINGS)
    count = around(known) + np.float32(1e-6)
    values = np.nan_to_num(values)
    values -= around(values * known) / count
    variance = around(values**2 * known) / count
    values /= np.sqrt(variance + FAINT * variance.mean() + np.float32(1e-12))
    return np.where(known > 0, values, np.float32("nan"))


def _grey(side: Side) -> tuple[Array, Array]:
    level = side.read()
    grey = np.where(level.known > 0, level.values.mean(axis=0), np.float32("nan"))
    return grey, np.array(level.known)


def _winning_labels(votes: Results, rows: Sequence[int], grid: Grid) -> tuple[np.ndarray, Array]:
    """The label with most votes at each voxel, and its share of them."""
    places: dict[int, list[tuple[int, int, np.ndarray]]] = {}
    for row in rows:
        start = 0
        for name, *box in votes[row]["boxes"].tolist():
            low, size = np.reshape(box, (2, -1))
            places.setdefault(name, []).append((row, start, np.array([low, size])))
            start += size.prod()
    labels = np.zeros(grid.size[::-1], np.min_scalar_type(max(places)))
    most, total, own = np.zeros((3, *labels.shape), np.float32)
    for name, parts in sorted(places.items()):
        for row, start, (low, size) in parts:
            in_box = votes[row]["votes"][start : start + size.prod()]
            own[block_slices(low, size)[::-1]] += in_box.reshape(size[::-1])
        low = np.min([box[0] for *_, box in parts], axis=0)
        where = block_slices(low, np.max([box.sum(axis=0) for *_, box in parts], axis=0) - low)[
            ::-1
        ]
        labels[where][own[where] > most[where]] = name
        most[where] = np.maximum(most[where], own[where])
        total[where] += own[where]
        own[where] = 0
    return labels, most / total


def _stored(text: bytes, _: Image) -> Mapping:
    return Mapping.from_json(text)


def _like(result: sitk.Image, given: ImageLike) -> ImageLike:
    """What the result is to resemble: the given image, but never an array's type of number."""
    return sitk.GetArrayViewFromImage(result) if isinstance(given, np.ndarray) else given
