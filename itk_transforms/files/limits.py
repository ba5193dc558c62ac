"""How large an image may be to be read into memory."""

import math
from collections.abc import Sequence

MAX_BYTES = 8 * 2**30


def check_size(name: object, size: Sequence[int], bytes_per_voxel: int) -> None:
    """Refuse an image that is too large, before it is allocated."""
    needed = math.prod(int(n) for n in size) * bytes_per_voxel
    if needed > MAX_BYTES:
        raise ValueError(
            f"{name} is too large to hold in memory: {' x '.join(map(str, size))} voxels take "
            f"{needed / 2**30:.1f} GiB and the limit is {MAX_BYTES / 2**30:.0f} GiB. Register a "
            "smaller copy, then warp the full image block by block, as OME-Zarr or tiled TIFF"
        )
