"""The covariance function: equation 6 of Yu et al., with any number of Gaussian terms."""

from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.gaussians import chunks, rbf, squared_offsets


@dataclass(frozen=True, eq=False)
class Kernel:
    """c(p, q) = sum of variances[r] exp(-|(p - q) / widths[r]|^2 / 2) + bias + p' linear q

    p and q are measured from `centre`. The paper has one scale, with v0 for its variance and
    alpha = 1 / widths^2; a0 is `bias`, a1 times the identity is `linear`, and v1 is
    `noise_variance`.
    """

    centre: Floats
    widths: Floats
    variances: Floats
    bias: float
    linear: Floats
    noise_variance: float

    @classmethod
    def local(cls, widths: Floats, variances: Floats, noise_variance: float) -> "Kernel":
        """Gaussians alone, so that nothing moves far from the pairs."""
        zeros = np.zeros((widths.shape[1],) * 2)
        return cls(zeros[0], widths, variances, 0.0, zeros, noise_variance)

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """The covariances, noise apart, of points (..., n, D) with points (..., m, D)."""
        a, b = a - self.centre, b - self.centre
        covariance = self.bias + a @ self.linear @ b.mT
        for part in chunks(len(a), covariance[:1].size * (len(self.widths) + a.shape[-1])):
            heights = rbf(squared_offsets(a[part], b[part] if b.ndim > 2 else b), self.widths)
            total = self.variances @ heights.reshape(len(heights), -1)
            covariance[part] += total.reshape(heights.shape[1:])
        return covariance

    def diagonal(self, points: Floats) -> Floats:
        """c(p, p): the paper's kappa, noise apart."""
        centred = points - self.centre
        linear: Floats = (centred @ self.linear * centred).sum(axis=-1)
        return float(self.variances.sum()) + self.bias + linear
