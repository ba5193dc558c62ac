"""The covariance of very many points times a vector, without the matrix."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Floats
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.gaussians import rbf
from itk_transforms.points.transforms.lattice import along_axes, basis

_Blur: TypeAlias = tuple[list[Floats], Floats]

_STEPS_PER_WIDTH = 1.6  # Narrower scales do not go on the lattice.
_REACH = 5.0  # Widths beyond which a narrow scale is cut off.
_MOST_NODES = 2**23
_MOST_ENTRIES = 2**25
_NODE_COST = 16  # A node is as much work as this many entries of the sparse matrix.


class CovarianceProduct:
    """The narrow scales are a sparse matrix, and the wide ones are applied on a lattice.

    The vector is spread onto the lattice by B-splines, blurred there one axis at a time, and read
    back. This is structured kernel interpolation (Wilson and Nickisch, 2015).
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
        self._scales = list(_nested_blurs(nodes, kernel.widths[wide], kernel.variances[wide], step))

    def __call__(self, vectors: Floats) -> Floats:
        def column(vector: Floats) -> Floats:
            spread = (self._read.T @ vector).reshape(*self._shape, 1)
            wide = self._read @ _blur(spread, self._scales).ravel()
            total: Floats = wide + self._narrow @ vector + self._narrow.T @ vector
            return total

        product = np.transpose(list(in_parallel(column, list(vectors.T.copy()))))
        product += self._noise * vectors
        product += self._points @ (self._kernel.linear @ (self._points.T @ vectors))
        product += self._kernel.bias * vectors.sum(axis=0)
        return product


def _lattice_step(kernel: Kernel, points: Floats) -> float:
    """The step that makes the lattice and the sparse matrix least work together."""
    tree, sample = KDTree(points), points[:: len(points) // 200]
    step = float(np.ptp(points, axis=0).max()) / 16
    costs: dict[float, float] = {}
    while True:
        cells = [np.unique(along // step) for along in points.T]
        nodes = np.prod([np.diff(along).clip(max=4).sum() + 4 for along in cells])
        if nodes > _MOST_NODES or _NODE_COST * nodes > min(costs.values(), default=np.inf):
            break
        ample = step < kernel.widths.min() / 8
        if nodes >= 2 * len(points) or ample:  # Fewer would save little and cost precision.
            narrow = kernel.widths[kernel.widths.min(axis=1) < _STEPS_PER_WIDTH * step]
            reach = _REACH * narrow.max(initial=0)
            neighbours = tree.query_ball_point(sample, reach, return_length=True).mean()
            entries = neighbours * len(points) / 2
            if entries <= _MOST_ENTRIES:
                costs[step] = _NODE_COST * nodes + entries
        if ample:
            break
        step /= 2**0.25
    if not costs:
        raise ValueError("the points are too tightly clustered to fit so many: thin them")
    return min(costs, key=costs.__getitem__)


def _sparse_covariance(points: Floats, widths: Floats, variances: Floats) -> sparse.csr_array:
    """The upper triangle, with half of the diagonal, of the covariance from these scales."""
    count = len(points)
    if not len(widths):
        return sparse.csr_array((count, count))
    tree = KDTree(points / widths.max(axis=0))
    first, second = tree.query_pairs(_REACH, output_type="ndarray").astype(np.int32).T
    values = np.empty(len(first))
    for start in range(0, len(first), 2**15):
        some = slice(start, start + 2**15)
        values[some] = variances @ rbf((points[first[some]] - points[second[some]]).T ** 2, widths)
    upper = sparse.csr_array((values, (first, second)), shape=(count, count))
    return upper + sparse.eye_array(count) * variances.sum() / 2


def _nested_blurs(
    nodes: list[Floats], widths: Floats, variances: Floats, step: float
) -> Iterator[_Blur]:
    """Each scale's eigenvectors along each axis, and its eigenvalues.

    A wider Gaussian needs fewer vectors, which are expressed in those of the scale before.
    """
    bases = [np.eye(len(along)) for along in nodes]
    for width, variance in zip(widths, variances, strict=True):
        narrower = np.sqrt(width**2 - 2 * step**2 / 3)  # Spreading and reading blur too.
        vectors, gains = [], np.array(variance * (width / narrower).prod())
        for along, base, w in zip(nodes, bases, narrower, strict=True):
            gaussian = rbf((along[None, :, None] - along) ** 2, np.array([[w]]))[0]
            values, all_vectors = np.linalg.eigh(base.T @ gaussian @ base)
            kept = values > 1e-14 * values[-1]
            vectors.append(all_vectors[:, kept])
            gains = gains[..., None] * values[kept]
        bases = [base @ some for base, some in zip(bases, vectors, strict=True)]
        yield vectors, gains[..., None]


def _blur(values: Floats, scales: list[_Blur]) -> Floats:
    if not scales:
        return np.zeros_like(values)
    (vectors, gains), *wider = scales
    spectrum = along_axes([some.T for some in vectors], values)
    return along_axes(vectors, gains * spectrum + _blur(spectrum, wider))
