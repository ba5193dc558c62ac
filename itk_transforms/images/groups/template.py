"""The mean shape and the mean image of a cohort, as in Guimond, Meunier and Thirion (2000)."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.caching import cached_property
from itk_transforms.errors import MatchError
from itk_transforms.files.images import ImageLike
from itk_transforms.images.automatic import WEAK, automatic_steps
from itk_transforms.images.constants import APART, TEMPLATE_ROUNDS
from itk_transforms.images.dense.geometry import continued, lattice_for, least_voxel, voxel_sizes
from itk_transforms.images.dense.stage import dense_steps
from itk_transforms.images.groups.averaging import Tissue, mean_image, standardised
from itk_transforms.images.groups.group import Aligned, Group, doubts_of
from itk_transforms.images.groups.mappings import dense_mapping, spline_through, without_folds
from itk_transforms.images.groups.members import Member, at_scale_of, members_of
from itk_transforms.images.groups.space import common_space, size_of_tissue
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair
from itk_transforms.images.steps import run_to_end
from itk_transforms.images.work import Arrays, Results, Task, Work
from itk_transforms.inputs.image import Image
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.linear import apply_matrix, least_squares
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import Options
from itk_transforms.points.transforms.estimate import Estimate
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.progress import Progress
from itk_transforms.voxels.arrays import image_of, voxels_of
from itk_transforms.voxels.content import default_fill
from itk_transforms.voxels.description import describe, described

_FIRST_SHARE = 0.55  # The share of the time that the first round takes.
_ATTEMPTS = 3  # Subjects that are tried as the first reference.
_MAP_NODES = 2**14  # Nodes in the map of a mapping's uncertainty.


def build_template(
    images: Sequence[ImageLike | None],
    *,
    spacing: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Group:
    """The mean shape and image of subjects of one modality. Their order makes no difference.

    Apart from each subject's rigid pose, the mean of the mappings is the identity. A subject that
    cannot be read or matched is left out and named.

    Args:
        spacing: The size of an array's voxels in mm, x first.

    >>> from scipy.ndimage import gaussian_filter
    >>> scene = gaussian_filter(np.random.default_rng(0).random((90, 90)), 2)
    >>> first, second = build_template([scene[:, 6:], scene[:, :-6]]).mappings
    >>> (second([50, 50]) - first([50, 50])).round().astype(int).tolist()
    [6, 0]
    """
    return align_cohort(members_of(images, spacing), Work(progress)).group(images)


def align_cohort(members: Sequence[Member], work: Work) -> Aligned:
    members = [member.flattened() for member in members]
    read = work.stage("sizes", range(len(members)), lambda n: partial(_sort_keys, members[n]), 0.02)
    if len(read.rows) < 2:
        raise ValueError(f"fewer than two images can be used: {next(iter(read.errors.values()))}")
    rows = sorted(read.rows, key=lambda row: (float(read[row]["size"]), str(read[row]["digest"])))
    cohort, found = _first_round(members, rows, work)
    aligned = Aligned("subject", cohort.members, cohort.common, errors=read.errors | found.errors)
    aligned.note_doubts(found)
    weak = {row for row in found.rows if WEAK.kind in found[row]["doubts"]}

    marks = iter(np.linspace(_FIRST_SHARE, 0.95, 2 * TEMPLATE_ROUNDS + 2)[1:])
    for turn in range(TEMPLATE_ROUNDS + 1):
        contributing = [row for row in found.rows if row not in weak] or found.rows
        centred = _Centred(cohort, found, cohort.mean_inverse(found, contributing))
        mean = mean_image(work.stage(f"mean {turn}", contributing, centred.warping, next(marks)))
        if turn < TEMPLATE_ROUNDS:
            task = partial(centred.registering, image_of(mean, cohort.common.grid))
            found = work.stage(f"round {turn + 1}", found.rows, task, next(marks))
            aligned.errors |= found.errors

    aligned.common = _with_template(cohort.common, mean)
    aligned.scores = dict(zip(found.rows, found.column("agreement").tolist(), strict=True))
    aligned.finish(work, found.rows, centred.mapping)
    return aligned


@dataclass(frozen=True, eq=False)
class _Cohort:
    """The subjects, and the template's space: that of one subject, with a margin."""

    members: Sequence[Member]
    common: Image
    tissue: Tissue

    @cached_property
    def lattice(self) -> Grid:
        grid = self.common.grid
        voxel = voxel_sizes(grid, least_voxel(grid))[-1]
        return continued(lattice_for(grid, voxel), grid)

    def mean_inverse(self, found: Results, rows: Sequence[int]) -> Floats:
        """The points that the mean of the subjects' warps, less their poses, takes to the nodes."""
        total = np.zeros_like(nodes := self.lattice.points())
        for row in rows:
            total += apply_matrix(np.linalg.inv(found[row]["pose"]), found[row]["targets"])
        return without_folds(spline_through(self.lattice, total / len(rows))).solve(nodes)[0]


@dataclass(frozen=True, eq=False)
class _Centred:
    """The subjects' warps, each after the inverse of their mean, and the tasks that use them.

    `back` holds that inverse at the nodes of the cohort's lattice.
    """

    cohort: _Cohort
    found: Results
    back: Floats

    def spline(self, row: int) -> Callable[[], Spline]:
        return partial(_recentred, self.cohort.lattice, self.found[row]["targets"], self.back)

    def warping(self, row: int) -> Task:
        cohort = self.cohort
        return partial(
            standardised, cohort.members[row], self.spline(row), cohort.common.grid, cohort.tissue
        )

    def registering(self, template: sitk.Image, row: int) -> Task:
        cohort = self.cohort
        return partial(
            _registered_to_mean,
            template,
            cohort.members[row],
            self.spline(row),
            cohort.lattice,
            cohort.tissue.points,
        )

    def mapping(self, row: int) -> Callable[[Image], Mapping]:
        grid = self.cohort.common.grid.at_most(_MAP_NODES)
        return partial(_mapping, self.spline(row), grid, self.found[row]["variance"])


def _sort_keys(member: Member) -> Arrays:
    """A subject's size and digest, which sort the subjects whatever order they were given in."""
    image = member.shown()
    size = np.array(size_of_tissue(image.compared()))
    return {
        "size": size,
        "digest": np.array(hashlib.sha256(voxels_of(image.voxels).data).hexdigest()),
    }


def _first_round(members: Sequence[Member], rows: list[int], work: Work) -> tuple[_Cohort, Results]:
    """Every subject's warp from the one of median size, or from another if most do not match it."""
    best: tuple[int, _Cohort, Results] | None = None
    central = sorted(range(len(rows)), key=lambda place: abs(place - len(rows) // 2))
    for attempt, place in enumerate(central[:_ATTEMPTS]):
        anchor = members[rows[place]].image()
        grid, reference = anchor.grid, anchor.compared()
        margin = np.ceil(APART * np.array(grid.size)).astype(int)
        common = common_space(anchor, grid.padded(margin).corners)
        cohort = _Cohort(at_scale_of(anchor, members), common, Tissue.of(anchor))
        task = partial(_first_task, cohort, reference)
        found = work.stage(f"round 0 from {attempt}", rows, task, _FIRST_SHARE)
        sure = sum(WEAK.kind not in found[n]["doubts"] for n in found.rows)
        if not best or sure > best[0]:
            best = sure, cohort, found
        if sure > len(rows) / 2:
            break
    if not best or len(best[2].rows) < 2:
        raise MatchError("no two of the images match each other")
    return best[1:]


def _first_task(cohort: _Cohort, reference: sitk.Image, row: int) -> Task:
    grid, points = cohort.common.grid, cohort.tissue.points
    return partial(
        _registered_to_subject, reference, cohort.members[row], grid, cohort.lattice, points
    )


def _registered_to_subject(
    reference: sitk.Image, member: Member, grid: Grid, lattice: Grid, points: Floats
) -> Arrays:
    image = member.image()
    if image.voxels.GetNumberOfComponentsPerPixel() != reference.GetNumberOfComponentsPerPixel():
        raise ValueError("it has another number of channels than the others")
    pair = Pair.of(reference, image.compared())
    mapping = run_to_end(automatic_steps(pair, None, Options()))
    return {**_sampled(pair, mapping, grid, lattice, points), "doubts": doubts_of(mapping)}


def _registered_to_mean(
    template: sitk.Image, member: Member, start: Callable[[], Spline], lattice: Grid, points: Floats
) -> Arrays:
    pair = Pair.of(template, member.image().compared())
    dense = run_to_end(dense_steps(pair, [start()]))
    return _sampled(pair, dense, Grid.of(template), lattice, points)


def _sampled(pair: Pair, found: Estimate, grid: Grid, lattice: Grid, points: Floats) -> Arrays:
    coarse = grid.at_most(_MAP_NODES)
    return {
        "targets": found(lattice.points()).astype(np.float32),
        "pose": least_squares(points, found(points), "rigid"),
        "variance": (found.std(coarse.points()) ** 2).mean(axis=1).reshape(coarse.size[::-1]),
        "agreement": np.array(Evidence.for_transform(pair, found).per_cell),
    }


def _recentred(lattice: Grid, targets: Floats, back: Floats) -> Spline:
    warp = spline_through(lattice, np.asarray(targets, float))
    return without_folds(spline_through(lattice, warp(back)))


def _with_template(common: Image, mean: np.ndarray) -> Image:
    """The common space with the template as its voxels. Colours keep their type."""
    like = common.compared()
    mean = np.nan_to_num(mean, nan=default_fill(like))
    if mean.shape[-1] > 1 and (kind := voxels_of(like).dtype).kind == "u":
        mean = mean.round().clip(0, np.iinfo(kind).max).astype(kind)
    return replace(common, data=describe(image_of(mean, common.stored), described(like)))


def _mapping(spline: Callable[[], Spline], grid: Grid, variance: Floats, _: Image) -> Mapping:
    return dense_mapping(spline(), grid, variance)
