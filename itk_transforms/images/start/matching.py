"""Looking for patches of one image everywhere in another, in one pose at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from itk_transforms.images.constants import NODES, PATCH_RADIUS, TOLERANCE, TURNS
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.pair import Pyramids
from itk_transforms.images.pose import is_strained
from itk_transforms.images.start.descriptors import Descriptors, principal_components, unit
from itk_transforms.images.start.features import FeatureKind, Features
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.linear import Model, least_squares
from itk_transforms.points.robust.consensus import NoConsensusError
from itk_transforms.points.robust.ransac import ransac
from itk_transforms.points.threads import in_parallel, serial_blas

_MOST_NODES = {2: 2**14, 3: 2**15}  # Of the larger image.
_PROBES = 160  # Patches that are looked for.
_LEEWAY = 1.5 * TOLERANCE  # For the matches that are kept, with room for deformation.
_POSE_ERROR = 2 * np.pi / TURNS  # Radians: how far the nearest turn tried may be from the truth.
_MODELS: tuple[Model, ...] = "similarity", "affine", "affine"  # The refits of a pose, in turn.


@dataclass(frozen=True, eq=False)
class Candidate:
    """Each probe's best place among the target's nodes, in one pose.

    `support`, from 0 to 1, is about the share of `inliers`. It counts only agreement between
    patches that lie apart, because those that overlap find the same place even if it is wrong.
    The inliers' `mean_correlation` tells apart the poses in which a shell fits itself.
    """

    matcher: Matcher
    linear: Floats
    found: Floats
    inliers: Bools
    support: float
    mean_correlation: float

    @property
    def merit(self) -> float:
        return self.support * self.mean_correlation

    @property
    def matrix(self) -> Floats:
        """The affine map from the fixed pyramid's space to the moving one's."""
        source, target = self.matcher.source, self.matcher.target
        here, there = self.matcher.places[self.inliers], self.found[self.inliers]
        linear = self.linear[::-1, ::-1] * target.nodes.spacing / source.nodes.spacing
        centre = source.nodes.to_physical(here.mean(axis=0)[::-1])
        matrix = np.eye(len(linear) + 1)
        target_centre = target.nodes.to_physical(there.mean(axis=0)[::-1])
        matrix[:-1] = np.c_[linear, target_centre - linear @ centre]
        return np.linalg.inv(matrix).astype(float) if self.matcher.backward else matrix


class Matcher:
    """Two images at one relative `scale`: the moving length of a unit of fixed length.

    The probes come from the smaller, the source, so that most have a partner in the target. If
    that is the moving image, the matcher works `backward`.
    """

    @serial_blas
    def __init__(self, images: Pyramids, scale: float, kind: FeatureKind) -> None:
        fixed, moving, dimension = images.fixed, images.moving, images.dimension
        self.kind, self.backward = kind, moving.width < fixed.width * scale
        source, target = (moving, fixed) if self.backward else (fixed, moving)
        scale = 1 / scale if self.backward else scale
        spacing = max(
            source.width / NODES[dimension],
            target.width / scale / _MOST_NODES[dimension] ** (1 / dimension),
        )
        sides = (source, spacing), (target, spacing * scale)
        self.source, self.target = in_parallel(lambda side: Features.of(*side, kind), sides)
        has_features = self.source.field.any() and self.target.field.any()
        self.probes = _spread(len(self.source.places)) if has_features else np.zeros(0, np.intp)
        if len(self.probes):
            self._descriptors = Descriptors(self.source)
            everywhere = Descriptors(self.target).upright()
            self._axes = principal_components(everywhere)
            self._everywhere = unit(everywhere @ self._axes)
            self.places = self.source.places[self.probes]
            self._distances = cdist(self.places, self.places)
            self._apart = self._distances > PATCH_RADIUS[dimension]

    def match(self, turn: Floats) -> Candidate:
        """The matches if the moving image is the fixed one under about this `turn`.

        The inliers are those that are compatible with the match that has most compatible ones.
        """
        linear = (turn.T if self.backward else turn)[::-1, ::-1]
        found, scores = self._best_places(linear)
        shifts = found - self.places @ linear.T
        compatible = cdist(shifts, shifts) <= TOLERANCE + _POSE_ERROR * self._distances
        inliers = compatible[(compatible & self._apart).sum(axis=1).argmax()]
        return self._candidate(linear, found, scores, compatible, inliers)

    def polished(self, rough: Candidate) -> Candidate:
        """Let RANSAC fit ever freer maps to the matches, and match again through each."""
        candidate = rough
        for model in _MODELS:
            if (better := self._refitted(candidate, model)) is None:
                break
            candidate = better
        return candidate

    def _refitted(self, candidate: Candidate, model: Model) -> Candidate | None:
        """None if the matches are too few, or fit only a map that strains the image."""
        x = self.places @ candidate.linear.T  # A similarity could not mirror them.
        y, rows = candidate.found, candidate.inliers
        if rows.sum() <= 2 * x.shape[1]:
            return None
        try:
            consensus = ransac(x[rows], y[rows], model, threshold=_LEEWAY)
        except NoConsensusError:
            return None
        linear = consensus.matrix[:-1, :-1] @ candidate.linear
        if np.linalg.det(consensus.matrix) <= 0 or is_strained(linear):
            return None
        found, scores = self._best_places(linear)
        inliers = np.linalg.norm(consensus(x) - found, axis=1) <= _LEEWAY
        if inliers.sum() <= 2 * x.shape[1]:
            return None
        linear = least_squares(x[inliers], found[inliers], model)[:-1, :-1] @ candidate.linear
        return self._candidate(linear, found, scores, self._apart, inliers)

    @serial_blas
    def _best_places(self, linear: Floats) -> tuple[Floats, Array]:
        probes = unit(self._descriptors.through(linear, self.probes) @ self._axes)
        scores = probes @ self._everywhere.T
        if self.kind == "shades":  # What is light in one image may be dark in the other.
            np.abs(scores, out=scores)
        return self.target.peaks(scores)

    def _candidate(
        self, linear: Floats, found: Floats, scores: Array, compatible: Bools, inliers: Bools
    ) -> Candidate:
        pairs = (compatible & self._apart)[inliers][:, inliers].sum()
        support = float(np.sqrt(pairs / max(self._apart.sum(), 1)))
        return Candidate(self, linear, found, inliers, support, float(scores[inliers].mean()))


def _spread(count: int) -> Ints:
    """Rows of an image's nodes, one from each run, shifted by the golden ratio to avoid stripes."""
    if count == 0:
        return np.zeros(0, np.intp)
    steps = np.arange(_PROBES)
    return np.unique(((steps + steps * (5**0.5 - 1) / 2 % 1) / _PROBES * count).astype(np.intp))
