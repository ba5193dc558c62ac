"""The covariance function: equation 6 of Yu et al., with any number of Gaussian terms."""

from dataclasses import dataclass

from itk_transforms.points.arrays import Floats
from itk_transforms.points.function.gaussians import bells, chunks, squared_offsets


@dataclass(frozen=True, eq=False)
class Kernel:
    """c(p, q) = sum of variances[r] exp(-|(p - q) / widths[r]|^2 / 2) + bias + linear p.q

    p and q are measured from `centre`. The paper has one rung, with v0 for its variance and
    alpha = 1 / widths^2; a0 is `bias`, a1 is `linear` and v1 is `noise`.
    """

    centre: Floats
    widths: Floats
    variances: Floats
    bias: float
    linear: float
    noise: float

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """The covariances, noise apart, of points (..., n, D) with points (..., m, D)."""
        a, b = a - self.centre, b - self.centre
        covariance = self.bias + self.linear * (a @ b.mT)
        for part in chunks(len(a), covariance[:1].size * (len(self.widths) + a.shape[-1])):
            heights = bells(squared_offsets(a[part], b[part] if b.ndim > 2 else b), self.widths)
            total = self.variances @ heights.reshape(len(heights), -1)
            covariance[part] += total.reshape(heights.shape[1:])
        return covariance

    def diagonal(self, points: Floats) -> Floats:
        """c(p, p): the paper's kappa, noise apart."""
        squares: Floats = ((points - self.centre) ** 2).sum(axis=-1)
        return float(self.variances.sum()) + self.bias + self.linear * squares
