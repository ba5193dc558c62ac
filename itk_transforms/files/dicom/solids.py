"""The solid that a stack of planar contours describes, and its outlines on other planes.

Each plane becomes a signed distance map, and the maps are interpolated between planes. This is the
shape-based interpolation of Raya and Udupa (1990), "Shape-based interpolation of multidimensional
objects", IEEE Trans. Med. Imaging 9(1).

That alone erodes thin parts, so the interpolated maps are raised or lowered until each part has the
volume that its contours enclose. A part that ends reaches half a slice further, as planning systems
count it.
"""

from collections.abc import Iterator
from itertools import pairwise

import contourpy
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from itk_transforms.files.limits import check_size
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.threads import in_parallel

# A "sample" is a node of the distance maps, and a "pixel" is one of the image.
_ACROSS = 256  # The samples wanted across a structure's extent.
_THROUGH = 6  # The samples wanted across its mean width, if that is a pixel or more.
_FINEST = 4  # `_ACROSS` asks for no more samples per pixel than this.
_MOST = 2**25  # `_THROUGH` asks for no more samples on all planes than this.
_BAND = 2  # Distances are exact within so many samples of a contour, and rounded beyond.
_DENSITY = 10  # A contour is represented by so many points per sample of its length.
_SAME_PLANE = 0.1  # Contours whose heights differ by fewer pixels are on one plane.
_TIE = 0.01  # A bias, in pixels, that assigns a height halfway between two slices to just one.
_SKIPPED = 1.5  # A gap of more than so many usual gaps has empty slices in it.
_SHARES = (0.25, 0.499)  # The weight of the next plane in each interpolated map.
_LAYERS = 2 * len(_SHARES) + 1  # The maps of a plane: those below it, its own, and those above it.
_PASSES = 8  # Passes of simplification. They leave at least one vertex in 256.
_STRAIGHT = 0.02  # A vertex within so many samples of the line between its neighbours is dropped.


class Solid:
    """Closed contours, each (M, 3) in mm, on parallel planes. One inside another is a hole.

    `pixel` is the resolution that matters, and `gap` the usual distance between slices, in mm.

    >>> square = np.array([[0.0, 0, 5], [8, 0, 5], [8, 8, 5], [0, 8, 5]])
    >>> (Solid([square], pixel=1, gap=2).depth(np.array([[1, 4, 5.9], [1, 4, 6.1]])) > 0).tolist()
    [True, False]
    """

    def __init__(self, contours: list[Floats], pixel: float, gap: float) -> None:
        self._axes, self._heights, planes = planes_of(contours, pixel)
        self._reach = half_thicknesses(self._heights, gap)
        self._tie = _TIE * pixel
        flat = np.concatenate(contours) @ self._axes[:, :2]
        check_size("A structure", (*np.ptp(flat, axis=0) // pixel + 1, len(planes)), 4 * _LAYERS)
        self.step = _sample_spacing(planes, np.ptp(flat, axis=0), pixel)
        self._origin = flat.min(axis=0) - (_BAND + 0.5) * self.step
        shape = (np.ptp(flat, axis=0) / self.step).astype(int)[::-1] + 2 * _BAND + 3
        # Unlimited distances would let the wide outside of one slice eat a thin part of the next.
        limit = max(_BAND, gap / 2 / self.step)

        def distances(plane: list[Floats]) -> np.ndarray:
            rings = [(ring - self._origin) / self.step for ring in plane]
            vertices = np.concatenate(rings)
            low = np.maximum(vertices.min(axis=0) - limit, 0).astype(int)
            high = np.minimum(vertices.max(axis=0) + limit + 2, shape[::-1]).astype(int)
            own = np.full(shape, -limit, np.float32)
            around = _signed_distances([ring - low for ring in rings], (high - low)[::-1])
            own[low[1] : high[1], low[0] : high[0]] = around.clip(-limit, limit)
            return own

        self._maps = np.empty((len(planes), _LAYERS, *shape), np.float32)
        for number, own in enumerate(in_parallel(distances, planes)):
            self._maps[number] = own

        def join(number: int) -> None:
            below, above = self._maps[number : number + 2]
            on = len(_SHARES)
            for layer, pair in enumerate(_interpolated_maps(below[on], above[on]), 1):
                below[on + layer], above[on - layer] = pair

        slack = np.diff(self._heights) - self._reach[:-1, 1] - self._reach[1:, 0]
        list(in_parallel(join, np.flatnonzero(slack < self._tie).tolist()))
        # 1 or -1 where all of a plane's maps are well inside or outside, and need no interpolation.
        self._sides = (self._maps.min(axis=1) >= _BAND).astype(np.int8)
        self._sides -= self._maps.max(axis=1) <= -_BAND

    @property
    def thickness(self) -> Floats:
        """The vector from a plane to the furthest that the solid may reach beyond it."""
        return np.asarray(self._axes[:, 2] * self._reach.max())

    def depth(self, points: Floats) -> Floats:
        """The approximate signed distance of each point, (..., 3), in samples; positive inside."""
        x, y, height = self._axes.T @ points.reshape(-1, 3).T
        plane = np.searchsorted(self._heights[:-1] + self._reach[:-1, 1] + self._tie, height)
        offset = height - self._heights[plane]
        reach = self._reach.take(2 * plane + (offset >= 0))
        row, column = (y - self._origin[1]) / self.step, (x - self._origin[0]) / self.step
        nearest = plane, (row + 0.5).astype(np.intp), (column + 0.5).astype(np.intp)
        sides = self._sides.take(np.ravel_multi_index(nearest, self._sides.shape, "clip"))
        sides[abs(offset - self._tie) > reach] = -1
        depth: Floats = sides * float(_BAND)
        near = np.flatnonzero(sides == 0)
        towards_neighbour = (offset[near] / reach[near]).clip(-1, 1)
        layer = _LAYERS * plane[near] + len(_SHARES) * (1 + towards_neighbour)
        maps = self._maps.reshape(-1, *self._maps.shape[2:])
        index = [layer, row[near], column[near]]
        depth[near] = ndimage.map_coordinates(maps, index, order=1, mode="nearest")
        return depth.reshape(points.shape[:-1])


def _sample_spacing(planes: list[list[Floats]], extent: Floats, pixel: float) -> float:
    """The distance between a map's samples. Coarser ones would cut the corners of thin parts."""
    area, perimeter = 0.0, 0.0
    for plane in planes:
        corner = np.concatenate(plane).min(axis=0) - pixel / 2
        starts, ends = _edges([(ring - corner) / pixel for ring in plane])
        area += _inside(starts, ends, starts.max(axis=0).astype(int)[::-1] + 2).sum()
        perimeter += np.linalg.norm(ends - starts, axis=1).sum()
    width = 2 * pixel * area / max(perimeter, 1)
    affordable = np.sqrt(extent.prod() * len(planes) / _MOST)
    by_width = max(max(width, pixel) / _THROUGH, affordable)
    by_extent = max(extent.max() / _ACROSS, pixel / _FINEST)
    return float(min(by_width, by_extent, pixel))


def planes_of(contours: list[Floats], pixel: float) -> tuple[Floats, Floats, list[list[Floats]]]:
    """The planes' axes (as columns, the normal last), their heights, and their 2D contours."""
    centred = np.concatenate([contour - contour.mean(axis=0) for contour in contours])
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    if abs(centred @ normal).max() > pixel:
        raise ValueError("its contours do not lie on parallel planes")
    normal *= np.sign(normal[abs(normal).argmax()])
    across = np.cross(np.eye(3)[abs(normal).argmin()], normal)
    across /= np.linalg.norm(across)
    axes = np.column_stack([across, np.cross(normal, across), normal])
    heights = np.array([contour.mean(axis=0) @ normal for contour in contours])
    order = np.argsort(heights)
    groups = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_PLANE * pixel) + 1)
    planes = [[contours[i] @ axes[:, :2] for i in group] for group in groups]
    return axes, np.array([heights[group].mean() for group in groups]), planes


def half_thicknesses(heights: Floats, usual: float) -> Floats:
    """How far each plane's slab reaches below and above it, (N, 2): halfway to the next slice.

    Only planes with something on them are listed, so a wide gap is taken for empty slices, unless
    it is repeated, as it is where a scan's slices grow thicker.

    >>> half_thicknesses(np.array([0.0, 2, 30, 35, 40]), usual=2).tolist()
    [[1.0, 1.0], [1.0, 1.0], [2.5, 2.5], [2.5, 2.5], [2.5, 2.5]]
    """
    gaps = np.r_[np.nan, np.diff(heights), np.nan]
    repeated = np.isclose(gaps[1:], gaps[:-1], rtol=0.02)
    gaps[(gaps > _SKIPPED * usual) & ~np.r_[False, repeated] & ~np.r_[repeated, False]] = np.nan
    sides = np.column_stack([gaps[:-1], gaps[1:]])
    sides = np.where(np.isnan(sides), sides[:, ::-1], sides)
    return np.where(np.isnan(sides), usual / 2, sides / 2)


def outlines(depth: Floats) -> list[Floats]:
    """The outlines, (M, 2) in x and y, of where a map [y, x] is positive.

    A hole is joined to the outline around it by a channel of no width (PS3.3 C.8.8.6.3), which
    reads the same whether a program adds nested contours or subtracts them.
    """
    found = []
    filled = contourpy.contour_generator(z=depth, fill_type="OuterOffset").filled(0, np.inf)
    for points, starts in zip(*filled, strict=True):
        outline, *holes = (_simplified(points[a : b - 1]) for a, b in pairwise(starts))
        for hole in holes:
            distances, nearest = KDTree(outline).query(hole)
            here, there = nearest[distances.argmin()], distances.argmin()
            outline = np.r_[outline[: here + 1], hole[there:], hole[: there + 1], outline[here:]]
        found.append(outline)
    return found


def _simplified(ring: Floats) -> Floats:
    """The ring without nearly collinear vertices. Each pass drops at most every other one."""
    for turn in range(_PASSES):
        before, after = np.roll(ring, 1, axis=0) - ring, np.roll(ring, -1, axis=0) - ring
        area = abs(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0])
        drop = area < _STRAIGHT * np.linalg.norm(after - before, axis=1)
        drop[turn % 2 :: 2], drop[-1] = False, False
        ring = ring[~drop] if (~drop).sum() >= 3 else ring
    return ring


def _signed_distances(rings: list[Floats], shape: Ints) -> np.ndarray:
    """The distance from each sample [y, x] to the rings, positive inside an odd number of them."""
    starts, ends = _edges(rings)
    edges = ends - starts

    edge, number = _enumerated(np.ceil(np.linalg.norm(edges, axis=1) * _DENSITY) + 1)
    dense = starts[edge] + edges[edge] * (number / np.bincount(edge)[edge])[:, None]
    far = np.ones(shape, bool)
    far[*dense.round().astype(int).T[::-1]] = False
    distances = ndimage.distance_transform_edt(far)
    near = distances <= _BAND
    distances[near] = KDTree(dense, balanced_tree=False).query(np.argwhere(near)[:, ::-1])[0]

    inside = _inside(starts, ends, shape)
    # A distance inside is never 0, or the channel of a keyhole contour would cut the solid.
    signed: np.ndarray = np.where(inside, np.maximum(distances, 1e-6), -distances)
    return signed


def _edges(rings: list[Floats]) -> tuple[Floats, Floats]:
    """Where each edge of the rings starts and ends."""
    return np.concatenate(rings), np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])


def _inside(starts: Floats, ends: Floats, shape: Ints) -> Bools:
    """The even-odd rule: whether an odd number of edges lie to the left of each sample [y, x]."""
    edges = ends - starts
    rows = np.ceil(np.sort([starts[:, 1], ends[:, 1]], axis=0))
    edge, number = _enumerated(rows[1] - rows[0])  # each crossing of an edge and a row
    y = rows[0, edge] + number
    x = starts[edge, 0] + (y - starts[edge, 1]) * edges[edge, 0] / edges[edge, 1]
    crossings = np.zeros(shape, bool)
    np.logical_xor.at(crossings, (y.astype(int), np.ceil(x).astype(int)), True)
    return np.logical_xor.accumulate(crossings, axis=1)


def _enumerated(counts: Floats) -> tuple[Ints, Ints]:
    """For counts [2, 3], the owners [0, 0, 1, 1, 1] and their numbers [0, 1, 0, 1, 2]."""
    owners = np.repeat(np.arange(len(counts)), counts.astype(int))
    return owners, np.arange(len(owners)) - np.searchsorted(owners, owners)


def _interpolated_maps(below: np.ndarray, above: np.ndarray) -> Iterator[np.ndarray]:
    """For each share, the two maps that lie that far from either plane towards the other.

    Around each outline, the two together enclose as much area as the planes' own maps do. An island
    or a hole that the other plane lacks keeps its size.
    """
    planes = np.stack([below, above])
    islands, holes = (
        np.stack([_unmatched_parts(one, other), _unmatched_parts(other, one)])
        for one, other in (planes > 0, planes < 0)
    )
    is_band = (planes.min(axis=0) < _BAND) & (planes.max(axis=0) > -_BAND)
    bands = np.tile(ndimage.label(is_band)[0][is_band] - 1, 2)
    areas = np.bincount(bands, planes[:, is_band].ravel() > 0).astype(int)
    for share in _SHARES:
        maps = planes + share * (planes[::-1] - planes)
        np.maximum(maps, planes, out=maps, where=islands)
        np.minimum(maps, planes, out=maps, where=holes)
        values = maps[:, is_band].ravel()
        maps[:, is_band] = (values - _thresholds(values, bands, areas)[bands]).reshape(2, -1)
        yield maps


def _thresholds(values: np.ndarray, groups: Ints, counts: Ints) -> Floats:
    """For each group, the level nearest to 0 that so many of its values exceed.

    >>> _thresholds(np.array([-1.0, -3, -4, 2, -2]), np.array([0, 0, 0, 1, 1]), np.array([1, 1]))
    array([-1.001,  0.   ])
    """
    falling = np.append(values[np.lexsort((-values, groups))], 0)
    sizes = np.bincount(groups)
    first_outside = sizes.cumsum() - sizes + counts
    highest = np.where(counts > 0, falling[first_outside - 1] - 1e-3, np.inf)
    lowest = np.where(counts < sizes, falling[first_outside], -np.inf)
    return np.asarray(np.maximum(np.minimum(highest, 0), lowest))


def _unmatched_parts(own: Bools, other: Bools) -> Bools:
    """The connected parts of one mask that the other does not touch, and their rims."""
    parts, count = ndimage.label(own)
    apart = np.ones(count + 1, bool)
    apart[0] = apart[parts[other]] = False
    return ndimage.maximum_filter(apart[parts], 3) if apart.any() else np.zeros_like(own)
