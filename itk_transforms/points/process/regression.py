"""Exact Gaussian process regression: equations 4 and 7 of Yu et al.

The Cholesky solution and the closed form of leave-one-out follow Rasmussen and Williams (2006).
"""

import numpy as np
from scipy.linalg import cho_solve, lapack

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Floats
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.gaussians import chunks

EXACT_UP_TO = 2000  # More points than this go to `NearbyRegression`.
_BAND = 64  # Rows of a triangular matrix in one product. scipy's own would hold the GIL.


def cholesky(covariance: Floats) -> Floats:
    """The lower triangular L with L L' = C."""
    factor: Floats
    factor, failed = lapack.dpotrf(covariance.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the landmarks' covariance is not positive definite")
    return factor


def log_evidence(factor: Floats, targets: Floats, coefficients: Floats) -> float:
    """Equation 4: L = -log det C / 2 - t' C^-1 t / 2 - N log(2 pi) / 2."""
    log_determinant, quadratic = 2 * np.log(factor.diagonal()).sum(), targets @ coefficients
    return float(-(log_determinant + quadratic + len(targets) * np.log(2 * np.pi)) / 2)


def log_evidence_of_spectra(
    log_determinant: Floats, quadratic: Floats, observations: int, amplitude: Floats | None = None
) -> tuple[Floats, Floats]:
    """Equation 4, up to a constant, for the covariance a C; and the amplitude a.

    It takes log det C and t' C^-1 t. If a is not given, the likeliest is taken, which ranks the
    covariances as integrating it out would.
    """
    amplitude = quadratic / observations if amplitude is None else amplitude
    deviance = log_determinant + observations * np.log(amplitude) + quadratic / amplitude
    return -deviance / 2, amplitude


class Regression:
    """A Gaussian process observed at `points`, with these variances of noise.

    Targets are (N, columns): regressions that share a covariance share its factorisation.
    """

    def __init__(self, kernel: Kernel, points: Floats, noise: Floats) -> None:
        self.kernel, self.points = kernel, points
        covariance = kernel(points, points)
        covariance.flat[:: len(points) + 1] += noise
        self._factor = cholesky(covariance)

    def coefficients(self, targets: Floats) -> Floats:
        """C^-1 t. The mean of equation 7 is k' times this."""
        coefficients: Floats = cho_solve((self._factor, True), targets, check_finite=False)
        return coefficients

    def predict(self, points: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Equation 7: the mean k' C^-1 t and the variance kappa - k' C^-1 k, noise apart."""
        coefficients = self.coefficients(targets)
        mean, variance = np.empty((len(points), targets.shape[1])), self.kernel.diagonal(points)
        inverse = self._inverse_factor

        def fill(rows: slice) -> None:
            k = self.kernel(points[rows], self.points)
            mean[rows] = k @ coefficients
            for first in range(0, len(inverse), _BAND):  # The upper triangle is 0, and is skipped.
                whitened = k[:, : first + _BAND] @ inverse[first : first + _BAND, : first + _BAND].T
                variance[rows] -= np.einsum("mn,mn->m", whitened, whitened)

        list(in_parallel(fill, list(chunks(len(points), len(self.points) // 4))))
        return mean, np.maximum(variance, 0)

    def leave_one_out(self, targets: Floats) -> tuple[Floats, Floats]:
        """Each target minus its prediction from the others, and the variance of that."""
        variance = 1 / np.einsum("kn,kn->n", self._inverse_factor, self._inverse_factor)
        return self.coefficients(targets) * variance[:, None], variance

    @cached_property
    def _inverse_factor(self) -> Floats:
        inverse: Floats = lapack.dtrtri(self._factor, lower=True)[0]
        return inverse
