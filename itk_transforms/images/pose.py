"""A linear map between two images, with the evidence for it."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy.linalg import polar

from itk_transforms.caching import cached_property
from itk_transforms.images.constants import APART, CHANCE, CLEARLY, MOST_STRAIN
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair, Pyramids
from itk_transforms.images.polish import polish
from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import apply_matrix
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.affine import Affine


@dataclass(frozen=True, eq=False)
class Pose:
    """An affine map between the pyramids."""

    pair: Pair
    matrix: Floats

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence.of(self.pair.interiors, partial(apply_matrix, self.matrix))

    @cached_property
    def resemblance(self) -> float:
        """The votes on the detail, on the regions, and on the regions with their outline."""
        mapped, pair = partial(apply_matrix, self.matrix), self.pair
        coarse = (Evidence.of(each, mapped, coarse=True) for each in (pair.interiors, pair.whole))
        return sum(vote.total for vote in (self.evidence, *coarse))

    @cached_property
    def mapping(self) -> Affine:
        """The pose between the physical spaces."""
        return self.pair.whole.physical(self.matrix)

    def inverted(self) -> Pose:
        return Pose(self.pair.exchanged, np.linalg.inv(self.matrix))

    def beats(self, other: Pose, factor: float = 1) -> bool:
        """Whether it has this many times the other's evidence, and more by more than chance.

        A PET scan shares no detail with a CT, nor does one person with another until they are
        warped. The vote on the detail is then left to chance, and `resemblance` decides.
        """
        if self.evidence.is_significant or other.evidence.is_significant:
            return self.evidence.beats(other.evidence, factor)
        return self.resemblance > factor * other.resemblance + CHANCE

    def differs(self, other: Pose) -> bool:
        images = self.pair.whole
        points = images.probes
        gaps = np.linalg.norm(
            apply_matrix(self.matrix, points) - apply_matrix(other.matrix, points), axis=1
        )
        return bool(np.median(gaps) > APART * min(images.fixed.width, images.moving.width))

    def rigid(self, images: Pyramids) -> Pose:
        """The best rigid pose near this one, by these pyramids of the pair."""
        matrix, points = self.matrix.copy(), images.probes
        matrix[:-1, :-1] = polar(matrix[:-1, :-1])[0]
        shifts = apply_matrix(self.matrix, points) - apply_matrix(matrix, points)
        matrix[:-1, -1] += shifts.mean(axis=0)
        return Pose(self.pair, polish(images, matrix, "rigid"))

    def polished(self) -> Generator[None, None, Pose]:
        """The best rigid pose near this one, unless this or an affine one is better.

        The outlines may help or mislead, so it is sought with them and without.
        """
        poses = [*in_parallel(self.rigid, [self.pair.whole, self.pair.interiors]), self]
        yield
        list(in_parallel(lambda pose: pose.evidence, poses))
        best = reduce(lambda best, other: other if other.beats(best) else best, poses)
        yield
        freer = Pose(self.pair, polish(self.pair.whole, best.matrix, "affine"))
        yield
        change = np.linalg.solve(best.matrix, freer.matrix)[:-1, :-1]
        is_better = not is_strained(change) and freer.evidence.beats(best.evidence, CLEARLY)
        return freer if is_better else best


def is_strained(linear: Floats) -> bool:
    """Whether a linear map stretches or squeezes more than a pose may, beyond its known scale."""
    return bool(np.abs(np.log(np.linalg.svd(linear, compute_uv=False))).max() > MOST_STRAIN)
