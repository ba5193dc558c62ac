"""The geometry of an image, without its pixels.

A mapping holds grids, and needs no SimpleITK. So only the methods that make an image import it.
"""

from __future__ import annotations

import hashlib
import itertools
import json
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.transforms.lattice import Axis
from itk_transforms.points.units import Calibration

if TYPE_CHECKING:
    import SimpleITK as sitk

CALIBRATION_KEY, _CODE_KEY = "gpwarp_calibration", "gpwarp_sform_code"


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel centres at `origin + direction @ (spacing * index)`, in LPS.

    Sizes and indices are ordered x, y, z and count from 0; arrays of voxels are ordered z, y, x.

    >>> grid = Grid((4, 4), origin=np.array([10, 0]), spacing=np.array([2, 2]), direction=np.eye(2))
    >>> grid.to_physical([1, 3]).tolist()
    [12.0, 6.0]
    """

    size: tuple[int, ...]
    origin: Floats
    spacing: Floats
    direction: Floats
    calibration: Calibration | None = None  # None where the physical space is in millimetres.
    sform_code: int = 0  # NIfTI's name for the space, such as 4 for MNI; 0 for none.

    @classmethod
    def of(cls, image: sitk.Image | Grid) -> Grid:
        """The spatial grid of an image; of a 4D image, the grid of one frame."""
        if isinstance(image, Grid):
            return image
        if not hasattr(image, "GetPixelID"):
            raise ValueError(
                f"expected a SimpleITK image, not {type(image).__name__}: read_image converts it"
            )
        axes = image.GetDimension()
        return cls(
            image.GetSize()[:3],
            np.array(image.GetOrigin()[:3]),
            np.array(image.GetSpacing()[:3]),
            np.reshape(image.GetDirection(), (axes, axes))[:3, :3],
            _calibration(image),
            int(image.GetMetaData(_CODE_KEY)) if image.HasMetaDataKey(_CODE_KEY) else 0,
        )

    @classmethod
    def around(cls, points: Floats, spacing: float) -> Grid:
        """The smallest axis-aligned grid of this spacing that holds the points."""
        dimension = points.shape[1]
        size = tuple(int(n) + 1 for n in np.ceil(np.ptp(points, axis=0) / spacing))
        return cls(size, points.min(axis=0), np.full(dimension, float(spacing)), np.eye(dimension))

    @property
    def dimension(self) -> int:
        return len(self.size)

    @property
    def axes(self) -> list[Axis]:
        """The coordinates along the grid's own directions, ordered as arrays are: z, y, x."""
        starts = np.linalg.solve(self.direction, self.origin)
        return [Axis(*axis) for axis in zip(starts, self.spacing, self.size, strict=True)][::-1]

    @property
    def corners(self) -> Floats:
        """The centres of the corner voxels."""
        return self.to_physical(list(itertools.product(*[(0, n - 1) for n in self.size])))

    @property
    def pixel_size(self) -> Floats:
        """A voxel's edges in `units`, as Fiji, BigWarp and QuPath have them."""
        return self.spacing * (self.calibration.scale if self.calibration else 1)

    @property
    def units(self) -> tuple[str, ...]:
        """Each axis's unit, such as "mm", "µm" or "px"."""
        return self.calibration.units if self.calibration else ("mm",) * self.dimension

    def calibrated(self, size: ArrayLike, units: tuple[str, ...], measured: bool = True) -> Grid:
        """The same grid, with voxels that are said to have this size in these units."""
        scale = tuple(np.divide(size, self.spacing).tolist())
        return replace(self, calibration=Calibration(scale, units, measured))

    def to_physical(self, index: ArrayLike) -> Floats:
        """Continuous indices, (..., D), as physical points."""
        points: Floats = self.origin + (np.asarray(index) * self.spacing) @ self.direction.T
        return points

    def to_index(self, points: ArrayLike) -> Floats:
        """Physical points, (..., D), as continuous indices."""
        index: Floats = (np.asarray(points) - self.origin) @ np.linalg.inv(self.direction).T
        return index / self.spacing

    def contains(self, points: ArrayLike) -> Bools:
        """Whether each point lies within the outermost voxel centres."""
        index = self.to_index(points)
        inside: Bools = ((index > -1e-6) & (index < np.array(self.size) - 1 + 1e-6)).all(axis=-1)
        return inside

    def points(self, flat: Ints | None = None) -> Floats:
        """The voxel centres, (voxels, D), at these places in a flattened array, or at all."""
        if flat is None:
            return self.to_physical(np.indices(self.size[::-1]).reshape(self.dimension, -1)[::-1].T)
        return self.to_physical(np.transpose(np.unravel_index(flat, self.size[::-1])[::-1]))

    def block(self, start: ArrayLike, size: ArrayLike) -> Grid:
        """The part of the grid that begins at index `start`. It may reach beyond the grid."""
        return replace(self, size=tuple(np.asarray(size).tolist()), origin=self.to_physical(start))

    def padded(self, voxels: int | Ints) -> Grid:
        """The grid with so many more voxels at each end of each axis."""
        margin = np.broadcast_to(voxels, self.dimension)
        return self.block(-margin, self.size + 2 * margin)

    def raised(self, thickness: float | None = None) -> Grid:
        """A 2D grid as one axial slice at z = 0, by default as thick as a pixel is wide."""
        if self.dimension > 2:
            return self
        direction, calibration = np.eye(3), self.calibration
        direction[:2, :2] = self.direction
        spacing = np.append(self.spacing, thickness or self.spacing.min())
        if calibration:
            scale, units = (*calibration.scale, float(1 / spacing[2])), (*calibration.units, "px")
            calibration = replace(calibration, scale=scale, units=units)
        origin = np.append(self.origin, 0)
        return Grid((*self.size, 1), origin, spacing, direction, calibration, self.sform_code)

    def flattened(self) -> Grid:
        """The 2D grid of x and y."""
        calibration = self.calibration
        if calibration:
            scale, units, origin = calibration.scale, calibration.units, calibration.origin
            calibration = replace(calibration, scale=scale[:2], units=units[:2], origin=origin[:2])
        geometry = self.origin[:2], self.spacing[:2], self.direction[:2, :2]
        return Grid(self.size[:2], *geometry, calibration, self.sform_code)

    def tiles(self, size: ArrayLike) -> list[tuple[Ints, Grid]]:
        """The grid cut into blocks of at most this size, each with the index where it begins."""
        size = np.broadcast_to(size, self.dimension)
        ranges = [range(0, n, step) for n, step in zip(self.size, size, strict=True)]
        starts = np.array(list(itertools.product(*ranges[::-1])))[:, ::-1]
        return [(start, self.block(start, np.minimum(size, self.size - start))) for start in starts]

    def coarsened(self, stride: Floats | int) -> Grid:
        """Every `stride`-th voxel along each axis, reaching at least to the last."""
        size = np.ceil((np.array(self.size) - 1) / stride).astype(int) + 1
        return replace(self, size=tuple(size.tolist()), spacing=self.spacing * stride)

    def at_most(self, voxels: int) -> Grid:
        """The grid, or a coarser one between the same corners that has about so many voxels."""
        size, step = np.array(self.size), self.spacing.min()
        extent = (size - 1) * self.spacing
        while np.prod(size, dtype=float) > voxels:
            step *= 1.05
            size = np.minimum(size, np.ceil(extent / step).astype(int) + 1)
        spacing = np.where(size > 1, extent / np.maximum(size - 1, 1), self.spacing)
        return replace(self, size=tuple(size.tolist()), spacing=spacing)

    def place(self, image: sitk.Image) -> sitk.Image:
        """Give `image`, or each frame of it, this grid's geometry and units, and return it."""
        if self.dimension == 2 and image.GetDimension() > 2:
            return self.raised(image.GetSpacing()[2]).place(image)
        n, direction = self.dimension, np.eye(image.GetDimension())
        direction[:n, :n] = self.direction
        image.SetOrigin([*self.origin.tolist(), *image.GetOrigin()[n:]])
        image.SetSpacing([*self.spacing.tolist(), *image.GetSpacing()[n:]])
        image.SetDirection(direction.ravel().tolist())
        image.EraseMetaData(CALIBRATION_KEY)
        image.EraseMetaData(_CODE_KEY)
        if self.calibration:  # A pixel's size stays true if someone sets the spacing.
            entries = asdict(self.calibration) | {"size": self.pixel_size.tolist()}
            del entries["scale"]
            image.SetMetaData(CALIBRATION_KEY, json.dumps(entries))
        if self.sform_code:
            image.SetMetaData(_CODE_KEY, str(self.sform_code))
        return image

    def sample(
        self,
        image: sitk.Image,
        method: int | None = None,
        fill: float = 0,
        pixel_type: int | None = None,
    ) -> sitk.Image:
        """An image's values at this grid's voxels, unwarped; by default interpolated linearly."""
        import SimpleITK as sitk

        method = sitk.sitkLinear if method is None else method
        pixel_type = image.GetPixelID() if pixel_type is None else pixel_type
        geometry = self.origin.tolist(), self.spacing.tolist(), self.direction.ravel().tolist()
        return sitk.Resample(
            image, self.size, sitk.Transform(), method, *geometry, fill, pixel_type
        )

    def blank(self, pixel_type: int, components: int) -> sitk.Image:
        """An image of zeros on this grid."""
        import SimpleITK as sitk

        return self.place(sitk.Image(self.size, pixel_type, components))

    def image(self, voxels: np.ndarray) -> sitk.Image:
        """An image on this grid, from voxels ordered [z, y, x] or [z, y, x, component]."""
        import SimpleITK as sitk

        return self.place(sitk.GetImageFromArray(voxels, isVector=voxels.ndim > self.dimension))


@dataclass(frozen=True)
class Canvas:
    """An image's grid, and what people measure it in: a picture's mm are only its DPI tag's."""

    grid: Grid
    unit: str  # "mm" or "px"
    frame: str = ""  # a digest of its DICOM frame of reference, whose UID may trace a patient

    @property
    def scale(self) -> float:
        """The physical length of one `unit`."""
        return float(self.grid.spacing[0]) if self.unit == "px" else 1.0

    @property
    def coordinate_unit(self) -> str:
        """The unit of the coordinates that `shown` gives. OME-Zarr's space need not be in mm."""
        calibration = self.grid.calibration
        if self.unit == "px" or calibration is None or np.isclose(calibration.scale_in("mm")[0], 1):
            return self.unit
        return calibration.units[0] if calibration.measured else "units"

    @property
    def distances(self) -> tuple[str, float]:
        """The unit in which distances are reported, the image's own, and its physical length."""
        calibration = self.grid.calibration
        if calibration is None:
            return self.unit, self.scale
        if calibration.measured:
            return calibration.units[0], 1 / calibration.scale[0]
        return "px", float(self.grid.spacing[0])

    def spelled(self, point: Floats) -> list[str]:
        """A physical point's coordinates as text, with enough decimals to tell voxels apart."""
        decimals = max(0, int(0.999 - np.log10(self.grid.spacing.min() / self._coordinate_scale)))
        return [f"{x:z.{decimals}f}" for x in self.shown(point)]

    def shown(self, points: Floats) -> Floats:
        """Physical points in `coordinate_unit`. In a picture they are pixel indices."""
        return self.grid.to_index(points) if self.unit == "px" else points / self._coordinate_scale

    @property
    def _coordinate_scale(self) -> float:
        """The physical length of one `coordinate_unit`."""
        is_calibrated = self.coordinate_unit not in ("px", "mm", "units")
        return self.distances[1] if is_calibrated else self.scale


def frame_digest(uid: str | None) -> str:
    """What stands for a DICOM frame of reference in a `Canvas`."""
    return hashlib.sha256(str(uid).encode()).hexdigest()[:16] if uid else ""


def _calibration(image: sitk.Image) -> Calibration | None:
    if not image.HasMetaDataKey(CALIBRATION_KEY):
        return None
    entries = json.loads(image.GetMetaData(CALIBRATION_KEY))
    if len(entries["size"]) != len(spacing := image.GetSpacing()[:3]):
        return None  # It was copied from an image of other axes.
    scale = tuple(np.divide(entries["size"], spacing).tolist())
    return Calibration(scale, tuple(entries["units"]), entries["measured"], (*entries["origin"],))
