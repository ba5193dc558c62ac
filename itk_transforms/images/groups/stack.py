"""Serial sections into a volume."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from itk_transforms.errors import MatchError
from itk_transforms.files.images import ImageLike
from itk_transforms.images.constants import APART, DAMAGED, SECTION_NODES
from itk_transforms.images.groups.correlation import best_rigid_map
from itk_transforms.images.groups.distortion import distortions
from itk_transforms.images.groups.group import Aligned, Group
from itk_transforms.images.groups.links import Link, find_links, pair_of, reduced_section
from itk_transforms.images.groups.mappings import dense_mapping, spline_through, without_folds
from itk_transforms.images.groups.members import Member, at_scale_of, first_nonblank, members_of
from itk_transforms.images.groups.space import common_space
from itk_transforms.images.start.poses import is_turned
from itk_transforms.images.work import Results, Work
from itk_transforms.inputs.image import Image
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.linear import apply_matrix, least_squares
from itk_transforms.points.mapping import Mapping
from itk_transforms.progress import Progress

_ROUNDS = 3  # Gauss-Newton steps. Where a link is read depends on the distortion found so far.


def register_stack(
    sections: ImageLike | Sequence[ImageLike | None],
    *,
    thickness: float | None = None,
    spacing: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Group:
    """Build a volume from serial sections, in any poses and sizes. Each mapping is 2D.

    It removes each section's own distortion, and keeps what changes slowly with depth. A flipped
    section is turned back, and one that is blank or unrelated is bridged. Both are named.

    Args:
        sections: Pictures in order, with None for a lost one; or the planes of a volume or array.
        thickness: From one section to the next, in the unit of their pixel size, or in pixels.
        spacing: The size of an array's pixels in mm, x first.

    >>> from scipy.ndimage import gaussian_filter
    >>> scene = gaussian_filter(np.random.default_rng(0).random((100, 100)), 2)
    >>> group = register_stack([scene, np.rot90(scene), None, scene])
    >>> group.findings[0].text
    'Left out, as missing, unreadable, blank or unrelated: section 2.'
    """
    return align_stack(members_of(sections, spacing), thickness, Work(progress)).group(sections)


def align_stack(members: Sequence[Member], thickness: float | None, work: Work) -> Aligned:
    if thickness is not None and not 0 < thickness < np.inf:
        raise ValueError(f"`thickness` must be a positive length, not {thickness}")
    members = [member.flattened() for member in members]
    first = first_nonblank(members)
    if first.grid.dimension > 2:
        raise ValueError(f"expected 2D sections, but the first has size {first.grid.size}")
    members = at_scale_of(first, members)
    sections = work.stage(
        "sections", range(len(members)), lambda n: partial(reduced_section, members[n]), 0.1
    )
    if not (links := find_links(sections, work, 0.9)):
        raise MatchError("no two sections match each other")
    poses, breaks = _poses(links, sections)
    links, contradicted = _consistent(links, poses, sections)

    rows = sorted(poses)
    corners = np.concatenate(
        [apply_matrix(np.linalg.inv(poses[n]), sections[n]["corners"]) for n in rows]
    )
    common = common_space(first, corners)
    aligned = Aligned("section", members, common, errors=sections.errors)
    aligned.thickness = thickness or members[0].thickness
    aligned.errors |= {
        row: "it matches no section near it" for row in sections.rows if row not in poses
    }
    own_links = {row: list[Link]() for row in rows}
    for link in links:
        own_links[link.first].append(link)
        own_links[link.second].append(link)
    aligned.scores = {row: max(link.agreement for link in own_links[row]) for row in rows}
    aligned.note("mirrored", "Flipped, and turned back", _flipped(poses))
    aligned.note("no partner", "Smaller than both its neighbours, so perhaps torn", _torn(sections))
    aligned.note("no partner", "Matches none before it, so the pose from here is a guess", breaks)
    doubtful = {link.second for link in links if link.is_ambiguous} | contradicted
    aligned.note("ambiguous", "Fits those before it in more than one pose", doubtful)

    lattice = common.grid.at_most(SECTION_NODES**2).padded(2)
    shifts, variance = _distortions(links, poses, lattice)

    def recipe(row: int) -> partial[Mapping]:
        targets = apply_matrix(poses[row], lattice.points() + shifts[row])
        own = variance + np.median([link.variance for link in own_links[row]])
        return partial(_mapping, lattice, targets, float(own))

    aligned.finish(work, rows, recipe)
    return aligned


def _poses(links: list[Link], sections: Results) -> tuple[dict[int, Floats], list[int]]:
    """Each section's rigid map from the common space, and the sections that follow a break.

    The maps are chained along the maximum spanning tree of the links (Kruskal, 1956). Across a
    break there is no link, so the pose is a guess, which is upright if most sections are.
    """
    rows = sorted({row for link in links for row in (link.first, link.second)})
    pieces, tree = DisjointSet(rows), {row: dict[int, Floats]() for row in rows}
    for link in sorted(links, key=lambda link: (link.is_ambiguous, -link.agreement)):
        if pieces.merge(link.first, link.second):
            step = _rigid(link, sections[link.first]["tissue"])
            tree[link.first][link.second], tree[link.second][link.first] = step, np.linalg.inv(step)
    poses, breaks = dict[int, Floats](), []
    upright = bool(np.mean([is_turned(each.matrix[:2, :2], np.eye(2)) for each in links]) < 1 / 2)
    for place, root in enumerate(rows):
        if root in poses:
            continue
        poses[root], waiting = np.eye(3), [root]
        if place > 0:
            previous = rows[place - 1]
            images = pair_of(sections[previous], sections[root]).whole
            poses[root] = images.physical(best_rigid_map(images, upright)).matrix @ poses[previous]
            breaks.append(root)
        for row in waiting:
            for other in tree[row].keys() - poses.keys():
                poses[other] = tree[row][other] @ poses[row]
                waiting.append(other)
    if len(_flipped(poses)) > len(poses) / 2:
        poses = {row: pose @ np.diag([-1.0, 1, 1]) for row, pose in poses.items()}
    return poses, breaks


def _flipped(poses: dict[int, Floats]) -> list[int]:
    return [row for row, pose in poses.items() if np.linalg.det(pose) < 0]


def _torn(sections: Results) -> list[int]:
    areas = sections.column("area")
    small = areas[1:-1] < DAMAGED * np.minimum(areas[:-2], areas[2:])
    return [sections.rows[n + 1] for n in np.flatnonzero(small)]


def _rigid(link: Link, points: Floats) -> Floats:
    """The rigid map, or its mirror image, that is nearest to a link at these points."""
    mirror = np.diag([np.sign(np.linalg.det(link.matrix)), 1, 1])
    rigid = least_squares(apply_matrix(mirror, points), link(points), "rigid", link.weights)
    return np.asarray(rigid @ mirror)


def _consistent(
    links: list[Link], poses: dict[int, Floats], sections: Results
) -> tuple[list[Link], set[int]]:
    """The links that agree with the poses, and the later section of each of the others."""
    kept, contradicted = [], set()
    for link in links:
        points = sections[link.first]["tissue"]
        change = _rigid(link, points) - poses[link.second] @ np.linalg.inv(poses[link.first])
        gap = np.median(np.linalg.norm(apply_matrix(change, points), axis=1))
        if gap < APART * np.ptp(points, axis=0).mean():
            kept.append(link)
        else:
            contradicted.add(link.second)
    return kept, contradicted


def _distortions(
    links: list[Link], poses: dict[int, Floats], lattice: Grid
) -> tuple[dict[int, Floats], float]:
    """Each section's displacements at the nodes, before its pose, and their error's variance.

    A link measures the difference between two sections' displacements. Weighted least squares
    gives the displacements, and `distortions` takes each section's own part out of them.
    """
    index = {row: place for place, row in enumerate(sorted(poses))}
    ends = np.array([[index[link.first], index[link.second]] for link in links])
    weights = np.array([link.agreement for link in links]) ** 2
    at = np.repeat(np.arange(len(links)), 2), ends.ravel()
    differences = sparse.csr_array((np.tile([-1.0, 1], len(links)), at), (len(links), len(index)))
    weighted = differences.T @ sparse.diags_array(weights / weights.mean())
    solver = splu(sparse.csc_array(weighted @ differences + 1e-9 * sparse.eye_array(len(index))))
    nodes, pieces = lattice.points(), connected_components(weighted @ differences)[1]
    shifts, variances = np.zeros((len(index), *nodes.shape)), np.zeros(len(index))
    for _ in range(_ROUNDS):
        steps = np.empty((len(links), nodes.size))
        for step, link, first in zip(steps, links, ends[:, 0], strict=True):
            here = nodes + shifts[first]
            there = link(apply_matrix(poses[link.first], here))
            step[:] = (apply_matrix(np.linalg.inv(poses[link.second]), there) - here).ravel()
        places = solver.solve(weighted @ steps).reshape(-1, *lattice.size[::-1], 2)
        for label in np.unique(pieces):
            piece = np.flatnonzero(pieces == label)
            own, variances[piece] = distortions(places[piece])
            shifts[piece] = own.reshape(len(piece), -1, 2)
    return dict(zip(index, shifts, strict=True)), float(variances.mean())


def _mapping(lattice: Grid, targets: Floats, variance: float, _: Image) -> Mapping:
    inner = lattice.padded(-2)
    spline = without_folds(spline_through(lattice, targets))
    return dense_mapping(spline, inner, np.full(inner.size[::-1], variance))
