"""Motion correction: every frame of a series onto the first."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm, logm

from itk_transforms.errors import MatchError
from itk_transforms.files.images import ImageLike
from itk_transforms.images.constants import DAMAGED
from itk_transforms.images.groups.bending import Recipe, finish_with_warps
from itk_transforms.images.groups.frames import View
from itk_transforms.images.groups.group import Aligned, Group
from itk_transforms.images.groups.mappings import linear_mapping
from itk_transforms.images.groups.members import Member, at_scale_of, first_nonblank, members_of
from itk_transforms.images.groups.overlay import mask_without_overlay
from itk_transforms.images.groups.temporal import smoothed
from itk_transforms.images.groups.tracking import Track, Tracker
from itk_transforms.images.pair import Pair, Pyramids
from itk_transforms.images.pose import Pose
from itk_transforms.images.pyramid import Level, Pyramid
from itk_transforms.images.start import start_steps
from itk_transforms.images.steps import run_to_end
from itk_transforms.images.work import Arrays, Results, Task, Work
from itk_transforms.inputs.image import Image
from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import Model, apply_matrix
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import ModelName
from itk_transforms.progress import Progress

_IN_MEAN = 24  # The reference is the mean of so many frames, taken from all of the series.


def register_series(
    frames: ImageLike | Sequence[ImageLike | None],
    *,
    model: ModelName = "rigid",
    spacing: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Group:
    """Correct the motion in a series. The common space is that of the first frame.

    A frame that cannot be read or matched is left out and named, and is blank in the result.

    Args:
        frames: A list of images, a 4D image, or a volume or array whose first axis is time.
        model: "rigid", "similarity", "affine", or "deformable" for breathing and the heart.
        spacing: The size of an array's voxels in mm, x first.

    >>> from scipy.ndimage import gaussian_filter
    >>> scene = gaussian_filter(np.random.default_rng(0).random((120, 120)), 2)
    >>> group = register_series([scene[:, n : n + 100] for n in (9, 6, 0)])
    >>> *_, last = group.mappings
    >>> last([50, 50]).round(1).tolist()
    [59.0, 50.0]
    """
    return align_series(members_of(frames, spacing), model, Work(progress)).group(frames)


def align_series(members: Sequence[Member], model: ModelName, work: Work) -> Aligned:
    if model not in get_args(ModelName):
        raise ValueError(f"`model` is one of {', '.join(get_args(ModelName))}, not {model!r}")
    example = first_nonblank(members)
    members, view = at_scale_of(example, members), View(example.grid)
    linear: Model = "rigid" if model == "deformable" else model
    until = 0.1 if model == "deformable" else 0.7
    tracks, generators = _tracks(members, view, linear, work, until)
    rows, errors = tracks.rows, tracks.errors
    matrices, variances = _smoothed_over_time(tracks, generators)
    matrices = matrices @ np.linalg.inv(matrices[0])

    common = members[rows[0]].image()
    aligned = Aligned("frame", members, common, errors=errors)
    aligned.scores = dict(zip(rows, tracks.column("agreement").tolist(), strict=True))
    if rows[0] > 0:
        aligned.note("note", "The common space is that of the first that matches", rows[:1])
    first = view.pyramid(common)
    # A map from the first frame has the errors of two tracks.
    mapping_variances = (variances + variances[0]).mean(axis=1)
    recipes: dict[int, Recipe] = {
        row: partial(_mapping, view, first, matrix, linear, variance)
        for row, matrix, variance in zip(rows, matrices, mapping_variances, strict=True)
    }
    if model == "deformable":
        finish_with_warps(aligned, recipes, work)
    else:
        aligned.finish(work, rows, recipes.__getitem__)
    return aligned


def _tracks(
    members: Sequence[Member], view: View, model: Model, work: Work, until: float
) -> tuple[Results, Floats]:
    """Each frame's map from a mean of frames, and the generators of the model's Lie algebra.

    The mean is less noisy than any frame. It is made on the middle frame, or on another if most
    frames do not match that: the first may be dark, before a bolus or the steady state.
    """
    some = np.unique(np.linspace(0, len(members) - 1, _IN_MEAN).round().astype(int)).tolist()
    view = replace(view, mask=mask_without_overlay([members[row] for row in some]))
    best: tuple[Results, Image, Pyramid] | None = None
    for attempt, share in enumerate((1 / 2, 0, 3 / 4)):
        start = int(share * len(members))
        image = replace(first_nonblank([*members[start:], *members[:start]]), dicom=None)
        reference = view.pyramid(image)
        task = _tracking(members, view, Tracker(reference, model), image, 0, reference.finest)
        found = work.stage(f"sample {attempt}", some, task, until / 5)
        if not best or len(found.rows) > len(best[0].rows):
            best = found, image, reference
        if len(found.rows) > len(some) / 2:
            break
    assert best
    found, image, reference = best
    if len(found.rows) < 2:
        raise MatchError("no two frames match each other")
    total, known = (sum(found[row][name] for row in found.rows) for name in ("sum", "known"))
    shown = (known > np.max(known) / 2).astype(np.float32)
    values = np.asarray(total / np.maximum(known, 1e-6), np.float32)
    mean = Level(reference.finest.grid, values, shown)
    usual = float(np.median(found.column("agreement")))
    tracker = Tracker(Pyramid(mean, reference.place), model)
    task = _tracking(members, view, tracker, image, usual, None)
    return work.stage("tracks", range(len(members)), task, until), tracker.generators


def _tracking(
    members: Sequence[Member],
    view: View,
    tracker: Tracker,
    reference: Image,
    usual: float,
    onto: Level | None,
) -> Callable[[int], Task]:
    return lambda row: partial(_tracked, members[row], view, tracker, reference, usual, onto)


def _tracked(
    member: Member,
    view: View,
    tracker: Tracker,
    reference: Image,
    usual: float,
    onto: Level | None,
) -> Arrays:
    """A frame's track; and, for the mean, its voxels on the grid of `onto`.

    All poses are searched if tracking fails, or correlates clearly less than is `usual`.
    """
    image = member.shown()
    frame = view.pyramid(image)
    try:
        track: Track | None = tracker.track(frame)
    except ValueError:
        track = None
    if not (track and track.is_significant and track.mean_correlation > DAMAGED * usual):
        pair = Pair.of(view.image(reference), view.image(image))
        track = _best_track(pair, tracker, track)
    found = {"matrix": track.matrix, "variances": track.variances}
    found["agreement"] = np.array(track.mean_correlation)
    if onto:
        warped = frame.finest.on(onto.grid, apply_matrix(track.matrix, onto.grid.points()))
        values = warped.values.mean(axis=0, keepdims=True)
        known = warped.known * (track.correlations.mean() > 0)  # An inverted one would cancel.
        found |= {"sum": values * known, "known": known}
    return found


def _best_track(pair: Pair, tracker: Tracker, first: Track | None) -> Track:
    """The better of the first track and that from the search among all poses."""
    tracks = [first] if first else []
    start = run_to_end(start_steps(pair))
    if start.is_sure and np.linalg.det(start.pose.matrix) > 0:
        pose = start.pose.rigid(pair.whole)
        tracks.append(tracker.track(pair.moving.pyramid, pose.matrix))
    for track in sorted(tracks, key=lambda each: -each.mean_correlation):
        if track.is_significant or Pose(pair, track.matrix).evidence.is_significant:
            return track
    raise MatchError("it does not match the other frames")


def _smoothed_over_time(tracks: Results, generators: Floats) -> tuple[Floats, Floats]:
    """The matrices and their parameters' variances, after smoothing over time."""
    matrices = tracks.column("matrix")
    logarithms = np.array([np.real(logm(matrix)).ravel() for matrix in matrices])
    parameters = logarithms @ np.linalg.pinv(generators.reshape(len(generators), -1))
    means, variances = smoothed(np.array(tracks.rows), parameters, tracks.column("variances"))
    return matrices @ expm(np.tensordot(means - parameters, generators, 1)), variances


def _mapping(
    view: View, first: Pyramid, matrix: Floats, model: Model, variance: float, frame: Image
) -> Mapping:
    physical = Pyramids(first, view.pyramid(frame)).physical(matrix)
    return linear_mapping(physical.matrix, model, first.place, variance)
