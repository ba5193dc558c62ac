"""What OpenCV and libvips are given: the mapping at every 64th pixel, which they enlarge."""

import numpy as np
import pyvips

STRIDE = 64


def coarse_positions(mapping, edge):
    """Where the centres of cells of a square picture go, with one more cell on each side."""
    along = (np.arange(-1, -(-edge // STRIDE) + 1) + 0.5) * STRIDE - 0.5
    centres = np.stack(np.meshgrid(along, along), axis=-1)
    return mapping(centres.reshape(-1, 2)).reshape(centres.shape).astype(np.float32)


def libvips(image, coarse):
    """A pyvips image, which is computed when it is read or saved."""
    pyvips.cache_set_max(0)
    shift = (STRIDE - 1) / 2 - STRIDE
    positions = pyvips.Image.new_from_array(coarse).affine(
        [STRIDE, 0, 0, STRIDE], odx=shift, ody=shift, oarea=[0, 0, image.width, image.height]
    )
    return image.mapim(positions)
