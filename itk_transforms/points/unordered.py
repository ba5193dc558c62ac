"""Pairing two lists of points that have no order and no labels.

Triangles of the same shape propose similarities. The best are refined by assigning points and
refitting, and ranked by the a contrario test of Moisan and Stival (2004). A Gaussian process then
follows the deformation.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import gammaln

from itk_transforms.points.arrays import Floats, Ints, as_points, distinct, rank, rms_radius
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.points.linear import apply_matrix, least_squares, residual_freedom
from itk_transforms.points.process.calibration import log_student_t
from itk_transforms.points.process.posterior import Prior, held_out_errors
from itk_transforms.points.threads import serial_blas

MOST_POINTS = 1000
_EVERY_TRIANGLE = 100  # With more points, only the triangles with a corner at the centre are tried.
_BASES = 24  # Triangles of the shorter list. With a third of the partners missing, 7 are whole.
_LIKE_SHAPED = 1000  # Triangles of the longer list that are tried for each of those.
_SCORED = 24  # Points that score a proposal.
_REFINED = 48  # Proposals that are refined.
_SIZE_ERROR = 1.5  # The factor by which two lists of the same thing may differ in RMS radius.
_ROUNDS = 12
_MANY = 30  # From so many pairs on, an affine map is too constrained to fit them by chance.
_NEIGHBOURS = 6  # They measure how crowded the points are around a place.
_FALSE_ALARMS = 1e-3  # How often unrelated lists may be paired.
_RIVAL = 0.7  # Another pairing with this share of the best one's evidence leaves the choice open.
_SAME = 2 / 3  # A pairing is part of another if this share of its pairs are in it.
_MOST_GROWN = 6  # Rival pairings that are followed through the deformation.
_SURE = 0.9  # The probability below which a pair is doubtful, and is left out.
_CERTAIN = 30.0  # The largest log odds. Beside larger ones, float64 loses the chance of no partner.
_MESSAGES = 20  # Rounds of belief propagation.
_TAIL = 4  # The degrees of freedom of a point's Student-t error.
_EXACT = 1e-6  # Of the RMS radius: no error is taken to be smaller.


class _Pairing(NamedTuple):
    """Row numbers, (K, 2), and the log of how often chance gives as good a pairing."""

    log_false_alarms: float
    rows: Ints


class _Grown(NamedTuple):
    """Row numbers, (K, 2), and the log odds of those pairs against stray points, summed."""

    log_odds: float
    rows: Ints


@serial_blas
def match_points(fixed_points: ArrayLike | Landmarks, moving_points: ArrayLike | Landmarks) -> Ints:
    """Pair two unordered lists of points, (N, D) and (M, D), in any rotation and scale.

    The shapes may differ smoothly, and points with no partner or a doubtful one are left out.
    No mirror is tried.

    Returns:
        The row numbers of the pairs, (K, 2): fixed, then moving, in the order of the fixed rows.

    Raises:
        ValueError: If no pairing is better than chance, or if several are about as good.

    >>> fixed = [[0, 0], [9, 0], [7, 3], [1, 5]]
    >>> match_points(fixed, [[-3, 7], [0, 0], [4, 4], [-5, 1], [0, 9]]).tolist()
    [[0, 1], [1, 4], [2, 0], [3, 3]]
    """
    fixed, fixed_rows = _usable(fixed_points, "fixed points", None)
    moving, moving_rows = _usable(moving_points, "moving points", fixed.shape[1])
    counts = len(fixed), len(moving)
    if min(counts) < 3 or max(counts) > MOST_POINTS:
        raise ValueError(
            f"expected 3 to {MOST_POINTS:,} different points in each list, "
            f"but got {counts[0]:,} and {counts[1]:,}"
        )
    x, y = _standardised(fixed), _standardised(moving)
    if len(x) <= len(y):  # The search goes from the shorter list to the longer.
        first, second = _best_pairing(x, y).T
    else:
        second, first = _best_pairing(y, x).T
    pairs: Ints = np.c_[fixed_rows[first], moving_rows[second]]
    return pairs[np.argsort(pairs[:, 0])]


def _usable(given: ArrayLike | Landmarks, name: str, dimension: int | None) -> tuple[Floats, Ints]:
    """The placed points and their rows: sorted and without repeats, so that order is irrelevant."""
    placed = np.flatnonzero(given.placed) if isinstance(given, Landmarks) else None
    points = as_points(given if placed is None else np.asarray(given)[placed], name, dimension)
    rows = distinct(points)[0] if len(points) else np.arange(0)
    return points[rows], rows if placed is None else placed[rows]


def _standardised(points: Floats) -> Floats:
    centred: Floats = points - points.mean(axis=0)
    return centred / rms_radius(points)


def _best_pairing(x: Floats, y: Floats) -> Ints:
    tree, spacing = KDTree(y), _spacing(y)
    matrices = np.concatenate(list(_proposals(x, y)))
    scored = np.random.default_rng(0).permutation(x)[:_SCORED]
    scales = np.linalg.norm(matrices[:, 0, :-1], axis=1, keepdims=True)
    distances = np.sort(tree.query(apply_matrix(matrices, scored))[0] / scales, axis=1)
    costs = distances[:, : max(3, 3 * len(scored) // 4)].sum(axis=1)  # The rest may be missing.
    pairings = [
        _refined(x, tree, spacing, matrix) for matrix in matrices[np.argsort(costs)[:_REFINED]]
    ]
    best = min(pairings, key=lambda pairing: pairing.log_false_alarms, default=None)
    if best is None or best.log_false_alarms > np.log(_FALSE_ALARMS):
        raise ValueError("the two lists of points are no more alike than chance would make them")
    rivals = [p for p in pairings if p.log_false_alarms < _RIVAL * best.log_false_alarms]
    # One similarity fits only a part of a deformed shape, so rivals may be parts of one pairing.
    grown: list[_Grown] = []
    for rival in sorted(rivals, key=lambda pairing: pairing.log_false_alarms):
        if not any(_is_part(rival.rows, whole.rows) for whole in grown):
            grown.append(_deformed(x, y, rival.rows))
            if len(grown) == _MOST_GROWN:
                break
    winner = max(grown, key=lambda whole: whole.log_odds)
    for other in grown:
        if not _is_part(other.rows, winner.rows) and other.log_odds >= _RIVAL * winner.log_odds:
            raise ValueError(
                "the points can be paired in more than one way: add one that breaks the symmetry"
            )
    return winner.rows


def _is_part(rows: Ints, whole: Ints) -> bool:
    """Whether most of these pairs are also in that pairing."""
    return len(set(map(tuple, rows)) & set(map(tuple, whole))) >= _SAME * len(rows)


def _proposals(x: Floats, y: Floats) -> Iterator[Floats]:
    """Similarities, (H, D + 1, D + 1), that take a triangle of x to one like it in y."""
    rng, dimension = np.random.default_rng(0), x.shape[1]
    centred = len(y) > _EVERY_TRIANGLE
    bases = x[rng.random((8 * _BASES, len(x))).argsort(axis=1)[:, :3]]
    if centred:
        bases[:, 0] = 0
    areas = np.linalg.svd(bases[:, 1:] - bases[:, :1], compute_uv=False).prod(axis=1)
    corners = np.zeros((1, dimension)) if centred else y
    spokes, rims = cdist(corners, y).astype(np.float32), cdist(y, y).astype(np.float32)
    # The shorter list may show the whole of the longer one, or only a part of it.
    smallest = (len(x) / len(y)) ** (1 / dimension) / _SIZE_ERROR
    for base in bases[np.unique(-areas.round(9), return_index=True)[1][:_BASES]]:
        ab, ac, bc = np.linalg.norm(base[[0, 0, 1]] - base[[1, 2, 2]], axis=1).tolist()
        a, b = np.nonzero((spokes > smallest * ab) & (spokes < _SIZE_ERROR * ab))
        scales = spokes[a, b, None] / (ab or 1)
        errors = (spokes[a] / scales - ac) ** 2 + (rims[b] / scales - bc) ** 2
        count = min(_LIKE_SHAPED, errors.size - 1)
        edge, c = np.divmod(np.argpartition(errors.ravel(), count)[: count + 1], len(y))
        triangles = np.stack([corners[a[edge]], y[b[edge]], y[c]], axis=1)
        matrices = least_squares(np.broadcast_to(base, triangles.shape), triangles, "similarity")
        yield matrices[np.linalg.norm(matrices[:, 0, :-1], axis=1) > smallest]


def _refined(x: Floats, tree: KDTree, spacing: Floats, matrix: Floats) -> _Pairing:
    """Keep the closest pairs that are least likely to be chance, and refit, until they settle."""
    y, best, dimension = tree.data, _Pairing(np.inf, np.zeros((0, 2), np.intp)), x.shape[1]
    for _ in range(_ROUNDS):
        mapped = apply_matrix(matrix, x)
        distances, nearest = tree.query(mapped)
        order = np.argsort(distances)
        order = order[np.sort(np.unique(nearest[order], return_index=True)[1])]  # One to one.
        if len(order) < 3:
            break
        # The number of false alarms of the k closest pairs is the product of the ways to choose
        # them, the maps that could be tried, and the chance that points lie so near.
        near = np.maximum(distances[order], _EXACT) / spacing[nearest[order]]
        order, near = order[np.argsort(near)], np.sort(near)[2:]
        k = np.arange(3, len(order) + 1)
        freedom = np.array([residual_freedom(count, dimension) for count in k.tolist()])
        log_ways = gammaln(len(x) + 1) - gammaln(k + 1) - gammaln(len(x) - k + 1) + np.log(len(k))
        log_maps = (k - freedom / dimension) * np.log(len(y))
        log_chance = freedom * np.log(near * np.sqrt(k * dimension / freedom))
        alarms = log_ways + log_maps + log_chance
        if alarms.min() >= best.log_false_alarms:
            break
        rows = order[: k[alarms.argmin()]]
        best = _Pairing(float(alarms.min()), np.c_[rows, nearest[rows]])
        rows = order[: max(len(rows), len(order) // 2)]  # Three pairs alone would never grow.
        matrix = least_squares(x[rows], y[nearest[rows]], "similarity")
        if len(rows) >= _MANY and rank(x[rows]) == dimension:
            affine = least_squares(x[rows], y[nearest[rows]], "affine")
            matrix = affine if np.linalg.det(affine) > np.linalg.det(matrix) / 2 else matrix
    return best


def _spacing(points: Floats) -> Floats:
    """Around each point, the radius of a ball that holds one of the others on average."""
    count = min(_NEIGHBOURS, len(points) - 1)
    reach = KDTree(points).query(points, [count + 1])[0][:, 0]
    spacing: Floats = reach / count ** (1 / points.shape[1])
    return spacing


def _deformed(x: Floats, y: Floats, rows: Ints) -> _Grown:
    """Assign each point by where the other pairs put it. In the end, keep the sure pairs."""
    dimension, total, sure = x.shape[1], 0.0, rows
    if len(rows) <= dimension + 1:  # So few pairs show no deformation.
        return _Grown(total, rows)
    log_volumes = np.log((np.pi if dimension == 2 else 4 / 3 * np.pi) * _spacing(y) ** dimension)
    for _ in range(_ROUNDS):
        used = np.isin(np.arange(len(x)), rows[:, 0])
        partners = np.zeros_like(x)
        partners[rows[:, 0]] = y[rows[:, 1]]
        prior = Prior.learn("multiscale", x[used], partners[used], None)
        noise = prior.variances(None, x.shape)
        posterior = prior.given(x[used], partners[used], noise[used])
        errors, variances = held_out_errors(posterior, x, partners, noise, used)
        variance = np.maximum(variances.mean(axis=1, keepdims=True), _EXACT**2)
        squares = cdist(partners - errors, y, "sqeuclidean")
        # The log density of a partner, against that of a stray point among those left over.
        odds = log_student_t(squares, variance, dimension, _TAIL) + log_volumes
        odds += np.log(len(rows) / (len(x) - len(rows) + 1) * len(y) / (len(y) - len(rows) + 1))
        probabilities = _probabilities(odds)
        found, sure = np.argwhere(probabilities > 1 / 2), np.argwhere(probabilities > _SURE)
        total = float(odds[*found.T].sum())
        if len(found) <= dimension + 1 or np.array_equal(found, rows):
            break
        rows = found
    return _Grown(total, sure if len(sure) > dimension + 1 else rows)


def _probabilities(log_odds: Floats) -> Floats:
    """The probability of each pair, if a point has one partner at most.

    It is approximated by loopy belief propagation, as in Williams and Lau (2014).
    """
    odds = np.exp(np.minimum(log_odds, _CERTAIN))
    free = np.ones_like(odds)  # How free each column's point is of the other rows' claims.
    for _ in range(_MESSAGES):
        offers = odds * free
        claims = odds / (1 + offers.sum(axis=1, keepdims=True) - offers)
        free = 1 / (1 + claims.sum(axis=0) - claims)
    offers = odds * free
    probabilities: Floats = offers / (1 + offers.sum(axis=1, keepdims=True))
    return probabilities
