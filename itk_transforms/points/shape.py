"""What the arrangement of some landmarks can show, and what it leaves open.

Across a spine or a sheet of landmarks, a stretch or a mirror looks just like a change of its bow.
The bend is then the safer reading, since it leaves the rest of the image as it is.
"""

import itertools

import numpy as np

from itk_transforms.points.arrays import Floats

SLENDER = 1 / 3  # A cloud that is thinner than this share of its length can be a bowed line.
FLAT = 1 / 20  # In one that is thinner than this, the thickness can be the clicks' noise.


def principal_axes(points: Floats) -> tuple[Floats, Floats]:
    """The standard deviation along each principal axis, longest first, and the axes as columns."""
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    return np.sqrt(np.maximum(variances[::-1], 0)), axes[:, ::-1]


def straightened(fixed: Floats, moving: Floats) -> tuple[Floats, Floats]:
    """Both clouds about their centres, less whatever a bend of a slender one would explain.

    A bend is a quadratic or cubic in the long axes. It gets at most half of the freedom that the
    points have, and a linear map between the two clouds is left as it was.
    """
    x, y = fixed - fixed.mean(axis=0), moving - moving.mean(axis=0)
    spreads, axes = principal_axes(fixed)
    long = spreads > SLENDER * spreads[0]
    terms = (len(x) - 1 - long.sum()) // 2
    if long.all() or not long.any() or terms < 1:
        return x, y
    along = (x @ axes[:, long] / spreads[long]).T
    powers = [itertools.combinations_with_replacement(along, degree) for degree in (2, 3)]
    bends = [np.prod(factors, axis=0) for factors in itertools.chain(*powers)][:terms]
    basis, triangle = np.linalg.qr(np.transpose([np.ones(len(x)), *along, *bends]))
    independent = np.abs(triangle.diagonal()) > 1e-6
    independent[: 1 + len(along)] = False
    basis = basis[:, independent]
    return x - basis @ (basis.T @ x), y - basis @ (basis.T @ y)


def measured_axes(fixed: Floats) -> Floats:
    """The directions, as columns, in which these points can show a stretch."""
    spreads, axes = principal_axes(straightened(fixed, fixed)[0])
    return axes[:, spreads > FLAT * spreads[0]]
