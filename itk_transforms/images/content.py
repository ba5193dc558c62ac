"""What an image's values say about how to resample it: labels or intensities, and background."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.images.grid import Grid

_FEW_VALUES = 32
_SAMPLE = 2**16
_AIR = (-1100, -900)  # Hounsfield units.


def choose_interpolator(image: sitk.Image) -> str:
    """Nearest neighbour for a label map, which must gain no new values, and otherwise linear."""
    return "nearest" if is_label_map(image) else "linear"


def is_label_map(image: sitk.Image) -> bool:
    """Whether the image has only a few values, or is whole numbers in patches with sharp edges."""
    voxels = _voxels(image)
    lines = [_lines(voxels, axis) for axis in range(voxels.ndim - 1)[-3:]]
    values = np.unique(np.concatenate([line.ravel() for line in lines]))
    if len(values) <= _FEW_VALUES:
        return True
    if voxels.dtype.kind not in "iu" and (values != values.round())[np.isfinite(values)].any():
        return False
    changes = lasting = gentle = 0
    for line in lines:
        jumps = np.abs(np.diff(line.astype(np.float64), axis=1)).max(axis=-1)
        changed = jumps > 0
        changes += changed[:, :-1].sum()
        lasting += (changed[:, :-1] & ~changed[:, 1:]).sum()
        gentle += (jumps[:, :-1] == 1).sum()
    # Smooth intensities have plateaus too, but those differ from their neighbours by one.
    return bool(lasting > 0.6 * changes and gentle < 0.8 * changes)


def background(image: sitk.Image) -> float:
    """The value around the subject: air in CT, white on a slide, 0 in most other images."""
    voxels = _voxels(image)[..., :3]
    strides = [slice(None, None, n // 48 + 1) for n in voxels.shape[:-1]]
    faces = [
        voxels[(*strides[:axis], slice(None, None, voxels.shape[axis] - 1), *strides[axis + 1 :])]
        for axis in range(voxels.ndim - 1)[-3:]
        if voxels.shape[axis] > 1
    ]
    border = np.concatenate([face.ravel() for face in faces or [voxels]]).astype(np.float64)
    sample = np.concatenate([voxels[tuple(strides)].ravel(), border])
    border, sample = np.nan_to_num(border), np.nan_to_num(sample)
    low, high = np.quantile(sample, [0.001, 0.999], method="nearest")
    air = sample[(sample >= _AIR[0]) & (sample <= _AIR[1])]
    if len(air) > len(sample) / 50 and np.median(border) != 0:
        return _middle(air)
    if voxels.shape[-1] == 3:  # Stained tissue is never as dark as an unlit background.
        bright = np.mean(border.reshape(-1, 3).max(axis=1) < high / 6) < 0.1
    else:
        bright = np.median(border) > low + 0.6 * (high - low) and len(faces) < 3
    usual = _middle(border)
    plain = np.mean(border == usual) > 0.5
    if plain and not bright and usual <= 0:
        return usual
    if not (bright and high >= 255) and is_label_map(image):
        return 0.0 if (voxels == 0).any() else float(sample.min())
    if plain:
        return usual
    end = high if bright else low
    near = border[np.abs(border - end) <= 0.15 * (high - low)]
    return _middle(near) if len(near) > len(border) / 10 else float(end)


def tissue(image: sitk.Image) -> sitk.Image:
    """A coarse mask of the anatomy: whatever differs clearly from the background, holes filled."""
    grid = Grid.of(image)
    stride = np.array(grid.size) // (64 if min(grid.size[2:], default=1) > 1 else 256) + 1
    voxels = _voxels(image)[(0,) * (image.GetDimension() - grid.dimension)]
    voxels = voxels[tuple(slice(None, None, step) for step in stride[::-1])][..., :3]
    contrast = np.nan_to_num(voxels.astype(np.float32) - background(image)).mean(axis=-1)
    contrast *= np.sign(np.quantile(contrast, 0.99) + np.quantile(contrast, 0.01)) or 1
    mask = contrast > np.quantile(np.maximum(contrast, 0), 0.99) / 8
    mask = ndimage.binary_fill_holes(mask.squeeze()).reshape(mask.shape) | ~mask.any()
    coarse = replace(grid, size=mask.shape[::-1], spacing=grid.spacing * stride)
    return coarse.image(mask.astype(np.uint8))


def _middle(values: np.ndarray) -> float:
    """A median that is one of the values."""
    return float(np.quantile(values, 0.5, method="lower"))


def _voxels(image: sitk.Image) -> np.ndarray:
    """A view of the voxels, with an axis of components last."""
    voxels: np.ndarray = sitk.GetArrayViewFromImage(image)
    return voxels.reshape(*image.GetSize()[::-1], -1)


def _lines(voxels: np.ndarray, axis: int) -> np.ndarray:
    """A sample of the lines of voxels along an axis, (lines, length, components)."""
    lines = np.moveaxis(voxels, axis, -2)
    others, wanted = lines.shape[:-2], _SAMPLE // lines.shape[-2] + 8
    total = int(np.prod(others))
    chosen = np.random.default_rng(0).choice(total, min(wanted, total), replace=False)
    sample: np.ndarray = lines[np.unravel_index(chosen, others)]
    if total > wanted and (sample[:, 1:] != sample[:, :-1]).sum() < 500:  # Little in much space.
        busy = np.flatnonzero((voxels.max(axis=axis) != voxels.min(axis=axis)).any(axis=-1))
        sample = lines[
            np.unravel_index(np.r_[chosen[:1], busy[:: len(busy) // wanted + 1]], others)
        ]
    return sample
