"""The covariance of very many points times a vector, without the matrix."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Floats
from itk_transforms.points.function.gaussians import bells
from itk_transforms.points.function.lattice import along_axes, basis
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.threads import in_parallel

_STEPS_PER_WIDTH = 1.6  # Narrower rungs do not go on the lattice.
_REACH = 5.0  # Widths beyond which a narrow rung is cut off.
_MOST_NODES = 2**23
_MOST_ENTRIES = 2**25


class CovarianceProduct:
    """Narrow rungs are a sparse matrix. Wide ones are spread onto a lattice by B-splines, blurred
    there one axis at a time, and read back.
    """

    def __init__(self, kernel: Kernel, points: Floats, noise: Floats) -> None:
        self._kernel, self._noise = kernel, noise[:, None]
        self._points = points - kernel.centre
        step = _lattice_step(kernel, self._points)
        wide = kernel.widths.min(axis=1) >= _STEPS_PER_WIDTH * step
        self._narrow = _sparse_covariance(points, kernel.widths[~wide], kernel.variances[~wide])

        index, weights = np.zeros((len(points), 1), np.intp), np.ones((len(points), 1))
        nodes: list[Floats] = []
        for along in self._points.T:
            near, shares = basis(along / step)
            used, near = np.unique(near.ravel(), return_inverse=True)
            nodes.append(step * used.astype(np.float64))
            index = (index[:, :, None] * len(used) + near.reshape(-1, 1, 4)).reshape(len(along), -1)
            weights = (weights[:, :, None] * shares[:, None]).reshape(len(along), -1)
        self._shape = [len(along) for along in nodes]
        self._read = sparse.csr_array(
            (weights.ravel(), index.ravel(), np.arange(0, index.size + 1, index.shape[1])),
            shape=(len(points), np.prod(self._shape)),
        )
        self._rungs = [
            (variance, [_blur_factor(*axis, step) for axis in zip(nodes, width, strict=True)])
            for width, variance in zip(kernel.widths[wide], kernel.variances[wide], strict=True)
        ]

    def __call__(self, vectors: Floats) -> Floats:
        spread = (self._read.T @ vectors).reshape(*self._shape, -1)

        def blur(rung: tuple[float, list[Floats]]) -> Floats:
            variance, factors = rung
            return along_axes(factors, variance * along_axes([f.T for f in factors], spread))

        blurred = np.zeros_like(spread)
        for part in in_parallel(blur, self._rungs):
            blurred += part
        product: Floats = self._read @ blurred.reshape(-1, vectors.shape[1])
        product += self._narrow @ vectors + self._narrow.T @ vectors + self._noise * vectors
        product += self._kernel.linear * self._points @ (self._points.T @ vectors)
        product += self._kernel.bias * vectors.sum(axis=0)
        return product


def _lattice_step(kernel: Kernel, points: Floats) -> float:
    """The step at which the lattice and the sparse matrix are about as much work."""
    tree, sample = KDTree(points), points[:: len(points) // 200]
    step = float(np.ptp(points, axis=0).max()) / 16
    while True:
        narrow = kernel.widths[kernel.widths.min(axis=1) < _STEPS_PER_WIDTH * step]
        found = tree.query_ball_point(sample, _REACH * narrow.max(initial=0), return_length=True)
        entries = found.mean() * len(points) / 2
        cells = [np.unique(along // step) for along in points.T]
        nodes = np.prod([np.diff(along).clip(max=4).sum() + 4 for along in cells])
        if step < kernel.widths.min() / 8:
            return step
        if nodes >= max(entries / 8, min(4 * len(points), _MOST_NODES)):
            return step
        if nodes > _MOST_NODES:
            if entries > _MOST_ENTRIES:
                raise ValueError("the points are too tightly clustered to fit so many: thin them")
            return step
        step /= 2**0.25


def _sparse_covariance(points: Floats, widths: Floats, variances: Floats) -> sparse.csr_array:
    """The upper triangle, with half of the diagonal, of the covariance from these rungs."""
    count = len(points)
    if not len(widths):
        return sparse.csr_array((count, count))
    tree = KDTree(points / widths.max(axis=0))
    first, second = tree.query_pairs(_REACH, output_type="ndarray").astype(np.int32).T
    values = np.empty(len(first))
    for start in range(0, len(first), 2**15):
        some = slice(start, start + 2**15)
        values[some] = variances @ bells(
            (points[first[some]] - points[second[some]]).T ** 2, widths
        )
    upper = sparse.csr_array((values, (first, second)), shape=(count, count))
    return upper + sparse.eye_array(count) * variances.sum() / 2


def _blur_factor(nodes: Floats, width: float, step: float) -> Floats:
    """A thin F whose F F' is the Gaussian between nodes, less the blur of two B-splines."""
    narrower = np.sqrt(width**2 - 2 * step**2 / 3)
    gaussian = bells((nodes[None, :, None] - nodes) ** 2, np.array([[narrower]]))[0]
    values, vectors = np.linalg.eigh(gaussian * width / narrower)
    kept = values > 1e-14 * values[-1]
    factor: Floats = vectors[:, kept] * np.sqrt(values[kept])
    return factor
