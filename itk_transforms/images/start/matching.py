"""Looking for patches of one image everywhere in another, in one pose at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from itk_transforms.images.reduction import Voxels
from itk_transforms.images.start.descriptors import RADIUS, Descriptors, principal_axes, unit
from itk_transforms.images.start.features import Content, Kind
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.linear import Model
from itk_transforms.points.robust.consensus import NoConsensusError
from itk_transforms.points.robust.ransac import ransac
from itk_transforms.points.threads import serial_blas
from itk_transforms.voxels.grid import Grid, wide

_NODES = {2: 60, 3: 22}  # Across the smaller content,
_MOST_NODES = {2: 2**14, 3: 2**15}  # unless the larger would then have more than this in all.
_PROBES = 160  # Patches that are looked for.
_TOLERANCE = 2.0  # Nodes: a match so near a map agrees with it.
_LEEWAY = 3.0  # The same for the matches that are kept, with room for deformation.
_POSE_ERROR = 0.2  # How far the nearest pose tried may be from the truth, per unit of length.
_MOST_STRAIN = 0.4  # The log of the factor by which a map may stretch beyond its scale.
_MODELS: tuple[Model, ...] = "similarity", "affine", "affine"


@dataclass(frozen=True, eq=False)
class Candidate:
    """Each probe's best place among the target's nodes, in one pose, and which `agree`.

    `support`, from 0 to 1, is about their share. It counts only agreement between patches that
    lie apart, because those that overlap find the same place whether it is right or not.
    `likeness` is their mean correlation, which tells apart the poses in which a shell fits itself.
    """

    matcher: Matcher
    linear: Floats
    found: Floats
    agree: Bools
    support: float
    likeness: float

    @property
    def merit(self) -> float:
        return self.support * self.likeness

    @property
    def pairs(self) -> tuple[Floats, Floats]:
        """The physical fixed and moving points of the matches that agree."""
        source, target = self._points
        return (target, source) if self.matcher.backward else (source, target)

    @property
    def pose(self) -> Floats:
        """The linear map from the fixed image's nodes to the moving image's."""
        return np.linalg.inv(self.linear).astype(float) if self.matcher.backward else self.linear

    def mapped(self, grid: Grid) -> Grid:
        """Where the affine map takes a grid that lies along the source's axes."""
        source, target = (points.mean(axis=0) for points in self._points)
        matcher, frame = self.matcher, self.matcher.target.outline.frame
        scale, turned = matcher.spacings[1] / matcher.spacings[0], matcher.target.axes @ self.linear
        origin = target + scale * turned @ np.linalg.pinv(matcher.source.axes) @ (
            grid.origin - source
        )
        direction = np.empty_like(frame.direction)
        direction[:, wide(grid)] = turned[:, ::-1]
        direction[:, ~wide(grid)] = frame.direction[:, ~wide(frame)]
        return Grid(grid.size, origin, grid.spacing * scale, direction)

    @property
    def _points(self) -> tuple[Floats, Floats]:
        matcher = self.matcher
        places = matcher.source_nodes.places[matcher.probes[self.agree]]
        found = self.found[self.agree]
        return matcher.source_nodes.to_physical(places), matcher.target_nodes.to_physical(found)


class Matcher:
    """Two images at one relative `scale`: the moving length of a unit of fixed length.

    The probes come from the smaller, the source, so that most have a partner in the target. If
    that is the moving image, the matcher works `backward`.
    """

    @serial_blas
    def __init__(self, fixed: Content, moving: Content, scale: float, kind: Kind) -> None:
        self.kind, self.backward = kind, moving.outline.width < fixed.outline.width * scale
        self.source, self.target = (moving, fixed) if self.backward else (fixed, moving)
        scale, dimension = 1 / scale if self.backward else scale, fixed.outline.dimension
        spacing = max(
            self.source.outline.width / _NODES[dimension],
            self.target.outline.width / scale / _MOST_NODES[dimension] ** (1 / dimension),
        )
        self.spacings = spacing, spacing * scale
        self.source_nodes = self.source.features(self.source.outline.box(spacing), kind)
        self.target_nodes = self.target.features(self.target.outline.box(spacing * scale), kind)
        shows = self.source_nodes.field.any() and self.target_nodes.field.any()
        self.probes = _spread(len(self.source_nodes.places) if shows else 0)
        if len(self.probes):
            self._descriptors = Descriptors(self.source_nodes)
            everywhere = Descriptors(self.target_nodes).upright()
            self._axes = principal_axes(everywhere)
            self._everywhere = unit(everywhere @ self._axes)
            self._places = self.source_nodes.places[self.probes]
            self._distances = cdist(self._places, self._places)
            self._apart = self._distances > RADIUS[dimension]

    def match(self, pose: Floats) -> Candidate:
        """The matches if the moving image is the fixed one turned by about `pose`.

        They agree if they are compatible with the match that most others are compatible with.
        """
        linear = pose.T if self.backward else pose
        found, scores = self._best_places(linear)
        shifts = found - self._places @ linear.T
        compatible = cdist(shifts, shifts) <= _TOLERANCE + _POSE_ERROR * self._distances
        agree = compatible[(compatible & self._apart).sum(axis=1).argmax()]
        return self._candidate(linear, found, scores, compatible, agree)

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
        x = self._places @ candidate.linear.T  # A similarity could not mirror them.
        y, rows = candidate.found, candidate.agree
        if rows.sum() <= 2 * x.shape[1]:
            return None
        try:
            consensus = ransac(x[rows], y[rows], model, threshold=_LEEWAY)
        except NoConsensusError:
            return None
        linear = consensus.matrix[:-1, :-1] @ candidate.linear
        stretches = np.linalg.svd(linear, compute_uv=False)
        if np.linalg.det(consensus.matrix) <= 0 or np.abs(np.log(stretches)).max() > _MOST_STRAIN:
            return None
        found, scores = self._best_places(linear)
        agree = np.linalg.norm(consensus(x) - found, axis=1) <= _LEEWAY
        if agree.sum() <= 2 * x.shape[1]:
            return None
        return self._candidate(linear, found, scores, self._apart, agree)

    @serial_blas
    def _best_places(self, linear: Floats) -> tuple[Floats, Voxels]:
        probes = unit(self._descriptors.through(linear, self.probes) @ self._axes)
        scores = probes @ self._everywhere.T
        if self.kind == "shades":  # What is light in one image may be dark in the other.
            np.abs(scores, out=scores)
        return self.target_nodes.peaks(scores)

    def _candidate(
        self, linear: Floats, found: Floats, scores: Voxels, compatible: Bools, agree: Bools
    ) -> Candidate:
        pairs = (compatible & self._apart)[agree][:, agree].sum()
        support = float(np.sqrt(pairs / max(self._apart.sum(), 1)))
        return Candidate(self, linear, found, agree, support, float(scores[agree].mean()))


def _spread(count: int) -> Ints:
    """Rows of an image's nodes, one from each run, shifted by the golden ratio to avoid stripes."""
    steps = np.arange(_PROBES * bool(count))
    return np.unique(((steps + steps * (5**0.5 - 1) / 2 % 1) / _PROBES * count).astype(np.intp))
