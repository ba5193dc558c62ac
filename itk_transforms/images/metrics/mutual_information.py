"""Mutual information between two images of any modality, in any number of channels.

Each image's values are clustered into soft classes, which take the place of a histogram's bins.
That serves colour too, and undoes a colour map. The joint histogram at every shift at once comes
from Fourier transforms, as in Öfverstedt, Lindblad and Sladoje (2022).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.cluster.vq import vq
from scipy.spatial.distance import cdist

from itk_transforms.images.constants import CLASSES, RAREST
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.pyramid import Level

_ITERATIONS = 10  # Of k-means.
_SQUARES = 6  # Along each side of the chequerboard that holds half of the voxels out.
_SAMPLE = 2048  # Values that the classes are learned from.


@dataclass(frozen=True, eq=False)
class Classes:
    """Gaussian classes of values: their `centres`, (class, channel), and their `widths`."""

    centres: Array
    widths: Array

    @classmethod
    def of(cls, level: Level, count: int = CLASSES[0]) -> Classes:
        """By k-means on a level's known values. Each class reaches halfway to its nearest one."""
        sample = level.sample(_SAMPLE)[1].T.astype(float)
        sample = sample if len(sample) else np.zeros((1, len(level.values)))
        centres, distances = sample[:1], np.full(len(sample), np.inf)
        for _ in range(count - 1):  # Each new centre is the value that is farthest from all others.
            distances = np.minimum(distances, cdist(centres[-1:], sample)[0])
            if distances.max() < 1e-4:
                break
            centres = np.vstack([centres, sample[distances.argmax()]])
        for _ in range(_ITERATIONS):
            members = vq(sample, centres, False)[0] == np.arange(len(centres))[:, None]
            members = members[members.any(axis=1)]
            centres = members @ sample / members.sum(axis=1, keepdims=True)
        gaps = (cdist(centres, centres) + np.eye(len(centres))).min(axis=1)
        return cls(centres.astype(np.float32), (gaps / 2).astype(np.float32))

    def shares(self, values: Array) -> Array:
        """How far each of the values, (channel, N), belongs to each class, (class, N)."""
        squares = sum(
            (own - centres[:, None]) ** 2
            for own, centres in zip(values, self.centres.T, strict=True)
        )
        logits = squares * (-0.5 / self.widths[:, None] ** 2)
        shares: Array = np.exp((logits - logits.max(axis=0)).clip(-12))
        shares /= shares.sum(axis=0)
        return shares

    def maps(self, level: Level) -> Array:
        """Each class's share of each voxel, [class, z, y, x], as far as that is known."""
        shares = self.shares(level.values.reshape(len(level.values), -1))
        return np.asarray(shares.reshape(-1, *level.known.shape) * level.known)

    def slopes(self, values: Array, shares: Array, gains: Array) -> Array:
        """The derivative of sum(gains * shares) by the values, (channel, N)."""
        pulls = shares * (gains - (gains * shares).sum(axis=0)) / self.widths[:, None] ** 2
        slopes: Array = self.centres.T @ pulls - values * pulls.sum(axis=0)
        return slopes


def information(first: Array, second: Array) -> tuple[float, Array]:
    """The mutual information of two images' class shares at the same places, in nats.

    Also the pointwise information of each pair of classes, log p(a, b) / (p(a) p(b)).
    """
    joint = (first @ second.T).astype(float) + 1e-6
    joint /= joint.sum()
    pointwise = np.log(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)))
    return float((joint * pointwise).sum()), pointwise.astype(np.float32)


def information_between(first: Level, second: Level) -> float:
    """The mutual information of two levels on one grid, where both are known, in nats."""
    maps = (Classes.of(level).maps(level) for level in (first, second))
    return information(*(each.reshape(len(each), -1) for each in maps))[0]


def pointwise_features(first: Level, second: Level) -> tuple[Array, Array]:
    """Fields [feature, z, y, x] whose dot product is the pointwise information of two voxels.

    The levels share a grid, and their joint histogram is taken as they lie on it. It would fit
    any images a little, so each half of a chequerboard is scored by the other half's histogram.
    """
    own, other = (Classes.of(level).maps(level) for level in (first, second))
    shape = first.known.shape
    squares = np.ix_(*(np.arange(n) * _SQUARES // n for n in shape))
    black, features = sum(squares) % 2 == 0, np.empty((len(other), *shape), np.float32)
    for half in black, ~black:
        pointwise = information(own[:, ~half], other[:, ~half])[1]
        features[:, half] = pointwise.clip(RAREST).T @ own[:, half]
    return features, other


class AtEveryShift:
    """The information that one image's class maps, [class, z, y, x], share with others'."""

    def __init__(self, maps: Array, other_shape: tuple[int, ...]) -> None:
        # Shifts that would wrap around leave less than half of the smaller image in the other.
        lengths = (
            np.maximum(maps.shape[1:], other_shape) + np.minimum(maps.shape[1:], other_shape) // 2
        )
        self.shape = tuple(fft.next_fast_len(int(n), real=True) for n in lengths)
        self._spectra = fft.rfftn(maps, self.shape).conj()

    def __call__(self, maps: Array) -> Array:
        """The information summed over the overlap, at each shift of these maps, modulo `shape`."""
        products = self._spectra[:, None] * fft.rfftn(maps, self.shape)
        joint = np.maximum(fft.irfftn(products, self.shape, overwrite_x=True), np.float32(1e-4))
        first, second = joint.sum(axis=1), joint.sum(axis=0)

        def total(counts: Array) -> Array:
            flat = counts.reshape(-1, *self.shape)
            return np.asarray(np.einsum("c...,c...->...", flat, np.log(flat)))

        return total(joint) + total(first.sum(axis=0)) - total(first) - total(second)
