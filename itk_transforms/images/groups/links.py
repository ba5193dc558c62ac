"""The links of a stack: registrations of each section to those after it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from itk_transforms.caching import cached_property
from itk_transforms.errors import MatchError
from itk_transforms.images.constants import SECTION_NODES, SECTION_WIDTH
from itk_transforms.images.dense.stage import dense_steps
from itk_transforms.images.groups.members import Member
from itk_transforms.images.groups.space import points_in_tissue, size_of_tissue
from itk_transforms.images.matching.search import search_steps
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair, Side
from itk_transforms.images.start import start_steps
from itk_transforms.images.start.choice import AMBIGUOUS, Start
from itk_transforms.images.steps import run_to_end
from itk_transforms.images.work import Arrays, Results, Task, Work
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.interpolation import interpolate
from itk_transforms.points.linear import apply_matrix, least_squares
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform

FURTHEST = 4  # Sections that a link may span, where nearer ones have failed.


@dataclass(frozen=True, eq=False)
class Link:
    """From one section to a later one.

    Attributes:
        lattice, targets: Nodes over the first, and their partners in the second, (node, 2).
        matrix: The affine map that is nearest to it in the tissue.
        weights: The precision of the warp at each point of the first's tissue.
        agreement: The evidence, per cell, that the two sections match.
    """

    first: int
    second: int
    lattice: Grid
    targets: Floats
    matrix: Floats
    weights: Floats
    agreement: float
    variance: float
    is_ambiguous: bool

    def __call__(self, points: Floats) -> Floats:
        return apply_matrix(self.matrix, points) + interpolate(
            self.lattice, self._residuals, points
        )

    @cached_property
    def _residuals(self) -> Floats:
        residuals = self.targets - apply_matrix(self.matrix, self.lattice.points())
        return residuals.reshape(*self.lattice.size[::-1], 2)


def reduced_section(member: Member) -> Arrays:
    """A section as it is compared, with a sample of its tissue and its corners."""
    image = member.shown()
    compared = image.compared()
    level = Side(compared).read(image.grid)
    if (excess := np.sqrt(level.known.size) / SECTION_WIDTH) > 1:
        level = level.shrunk(excess * np.sqrt(image.grid.spacing.prod()))
        compared = level.grid.image(np.squeeze(np.moveaxis(level.values, 0, -1)))
    grid = level.grid
    return {
        "voxels": np.moveaxis(np.where(level.known > 0.5, level.values, np.nan), 0, -1),
        "frame": np.c_[grid.origin, grid.spacing, grid.direction],
        "tissue": points_in_tissue(compared),
        "area": np.array(size_of_tissue(compared)),
        "corners": image.grid.corners,
    }


def find_links(sections: Results, work: Work, until: float) -> list[Link]:
    """The links from each section to the next two, and further while the stack is in pieces."""
    rows, links = sections.rows, dict[tuple[int, int], Link]()
    pieces, following = DisjointSet(rows), dict(pairwise(rows))
    for span in range(1, FURTHEST + 1):
        ends = dict(zip(rows, rows[span:], strict=False))
        wanted = [row for row in ends if span <= 2 or not pieces.connected(row, ends[row])]
        starts = {
            row: _composed(links.get((row, following[row])), links.get((following[row], ends[row])))
            for row in wanted
        }
        task = partial(_task, sections, ends, starts)
        found = work.stage(f"links {span}", wanted, task, until * min(0.3 + span / 3, 1))
        for row in found.rows:
            own = found[row]
            links[row, ends[row]] = Link(
                first=row,
                second=ends[row],
                lattice=_lattice(_grid(sections[row])),
                targets=own["targets"].copy(),
                matrix=own["matrix"].copy(),
                weights=own["weights"].copy(),
                agreement=float(own["agreement"]),
                variance=float(own["variance"]),
                is_ambiguous=bool(own["is_ambiguous"]),
            )
            pieces.merge(row, ends[row])
    return [*links.values()]


def pair_of(first: Arrays, second: Arrays) -> Pair:
    """Two sections, as `reduced_section` gives them."""
    fixed, moving = (_grid(each).image(np.squeeze(each["voxels"])) for each in (first, second))
    return Pair.of(fixed, moving)


def _composed(first: Link | None, second: Link | None) -> Floats | None:
    """The map of two links in turn, if both are sure."""
    if first and second and not (first.is_ambiguous or second.is_ambiguous):
        return np.asarray(second.matrix @ first.matrix)
    return None


def _task(
    sections: Results, ends: dict[int, int], starts: dict[int, Floats | None], row: int
) -> Task:
    return partial(_link, sections[row], sections[ends[row]], starts[row])


def _link(first: Arrays, second: Arrays, matrix: Floats | None) -> Arrays:
    pair, is_ambiguous = pair_of(first, second), False
    if matrix is None:
        start = run_to_end(start_steps(pair))
        starts, is_ambiguous = _starts(pair, start), AMBIGUOUS in start.findings
    else:
        starts = [Affine(matrix)]
    dense = run_to_end(dense_steps(pair, starts))
    if not (vote := Evidence.for_transform(pair, dense)).is_significant:
        raise MatchError("the sections do not match")
    points = first["tissue"]
    variances = dense.std(points) ** 2
    return {
        "targets": dense(_lattice(_grid(first)).points()),
        "matrix": least_squares(points, dense(points), "affine"),
        "weights": 1 / variances[:, 0],
        "agreement": np.array(vote.per_cell),
        "variance": np.array(np.median(variances)),
        "is_ambiguous": np.array(is_ambiguous),
    }


def _starts(pair: Pair, start: Start) -> list[Transform]:
    """What the dense stage begins from: the pose, and a searched warp if the pose is not clear.

    Two sections that are much distorted hardly agree in any pose, until they are bent.
    """
    pose = start.pose.mapping
    if start.is_clear:
        return [pose]
    search = run_to_end(search_steps(pair, pose))
    if not (start.is_sure or search.is_clear):
        raise MatchError("the sections do not match")
    return search.starts(pose)


def _grid(section: Arrays) -> Grid:
    frame = np.array(section["frame"])
    return Grid(section["voxels"].shape[1::-1], frame[:, 0], frame[:, 1], frame[:, 2:])


def _lattice(grid: Grid) -> Grid:
    return grid.at_most(SECTION_NODES**2)
