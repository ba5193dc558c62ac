"""Describing a place by the features in a ball around it, in any pose of the image."""

import itertools
from functools import cache

import numpy as np
from scipy.linalg import polar

from itk_transforms.images.constants import PATCH_RADIUS
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.metrics.structure import tensor_basis
from itk_transforms.images.start.features import Features
from itk_transforms.points.arrays import Floats, Ints

_MOST_STRETCH = 2  # Of a patch, beyond which its samples are clipped.
_COMPONENTS = 80  # Principal components that stand for a descriptor.
_SAMPLE = 1000  # Descriptors that those are learned from.


class Descriptors:
    """The patches of a field, as unit vectors."""

    def __init__(self, features: Features) -> None:
        self.dimension = features.known.ndim
        margin = _MOST_STRETCH * PATCH_RADIUS[self.dimension] + 1
        field = np.ascontiguousarray(np.moveaxis(features.field, 0, -1))
        padded = np.pad(field, [(margin, margin)] * self.dimension + [(0, 0)])
        self._strides = np.array(padded.strides[:-1]) // padded.strides[-2]
        self._values = padded.reshape(-1, padded.shape[-1])
        self._centres = (features.places + margin) @ self._strides

    def upright(self) -> Array:
        """The descriptor of every known node, (N, samples * components)."""
        return unit(self._around(self._centres, _samples(self.dimension)))

    def through(self, linear: Floats, rows: Ints) -> Array:
        """The descriptors that some of the known nodes have once `linear` maps the image."""
        limit = _MOST_STRETCH * PATCH_RADIUS[self.dimension]
        offsets = np.clip(_samples(self.dimension) @ np.linalg.inv(linear).T, -limit, limit)
        whole, fraction = np.divmod(offsets, 1)
        components = self._values.shape[1]
        values = np.zeros((len(rows), len(offsets) * components), np.float32)
        for corner in itertools.product((0, 1), repeat=self.dimension):  # Linear interpolation.
            weights = np.where(corner, fraction, 1 - fraction).prod(axis=1, dtype=np.float32)
            neighbours = self._around(self._centres[rows], (whole + corner).astype(np.intp))
            values += weights.repeat(components) * neighbours
        if components > 1:  # Orientations turn with the image.
            turn, tensors = polar(linear)[0], tensor_basis(self.dimension)
            turned = np.tensordot(turn @ tensors @ turn.T, tensors, ([1, 2], [1, 2]))
            values = values.reshape(-1, components) @ turned.astype(np.float32)
        return unit(values.reshape(len(rows), -1))

    def _around(self, centres: Ints, offsets: Ints) -> Array:
        flat = centres[:, None] + offsets @ self._strides
        values: Array = self._values.take(flat, axis=0)
        return values.reshape(len(centres), -1)


def principal_components(descriptors: Array) -> Array:
    """The directions, as columns, that hold most of these descriptors."""
    sample = descriptors[:: len(descriptors) // _SAMPLE + 1]
    axes: Array = np.linalg.eigh(sample.T @ sample)[1][:, -_COMPONENTS:]
    return np.ascontiguousarray(axes)


def unit(rows: Array) -> Array:
    """The rows, scaled in place to a length of 1. A blank one stays 0."""
    rows /= np.sqrt(np.einsum("nk,nk->n", rows, rows))[:, None] + np.float32(1e-12)
    return rows


@cache
def _samples(dimension: int) -> Ints:
    """Every other node of a ball, as offsets from its centre."""
    half = PATCH_RADIUS[dimension] // 2
    offsets = 2 * (np.indices([2 * half + 1] * dimension).reshape(dimension, -1).T - half)
    ball: Ints = offsets[np.linalg.norm(offsets, axis=1) <= PATCH_RADIUS[dimension]]
    return ball
