"""Reading part of a compressed TIFF, from only the tiles or strips that hold it.

tifffile reads parts only through Zarr, which is slower, and is an optional extra.
"""

import itertools
from typing import Any

import numpy as np
import tifffile

from itk_transforms.points.threads import in_parallel
from itk_transforms.voxels.grid import overlaps


def has_plain_pages(image: Any) -> bool:
    """Whether a series' last axes are those of its pages."""
    shape = image.keyframe.shape
    return bool(image.shape[-len(shape) :] == shape)


def read_part(image: Any, where: tuple[slice, ...]) -> np.ndarray:
    """These slices of a series for which `has_plain_pages` holds."""
    keyframe, files = image.keyframe, tifffile.FileCache()
    outer = where[: -keyframe.ndim]
    inner = dict(zip(keyframe.axes, where[-keyframe.ndim :], strict=True))
    # A page's five axes are its separate samples, z, y, x and its interleaved samples.
    names = "SZYX." if keyframe.shaped[0] > 1 else ".ZYXS"
    box = [inner.get(name, slice(0, 1)) for name in names]
    if keyframe.is_tiled:
        tile = 1, keyframe.tiledepth, keyframe.tilelength, keyframe.tilewidth
    else:
        tile = 1, 1, keyframe.rowsperstrip, keyframe.imagewidth
    counts = -(-np.array(keyframe.shaped[:4]) // tile)  # The number of tiles, rounded up.
    out = np.empty([span.stop - span.start for span in (*outer, *box)], image.dtype)

    def decode(job: tuple[Any, ...]) -> None:
        page, number, data, part, place = job
        tables = {"jpegtables": page.jpegtables, "jpegheader": keyframe.jpegheader}
        segment = keyframe.decode(data or None, number, **tables)[0]
        out[place] = keyframe.nodata if segment is None else segment[None][*part, box[-1]]

    jobs = []
    for index in np.ndindex(out.shape[: len(outer)]):
        at = [span.start + n for span, n in zip(outer, index, strict=True)]
        page = image[int(np.ravel_multi_index(at, image.shape[: len(outer)])) if at else 0]
        for each in itertools.product(*map(overlaps, box, tile)):
            start, part, place = zip(*each, strict=True)
            number = int(np.ravel_multi_index(np.floor_divide(start, tile), counts))
            stored = page.dataoffsets[number], page.databytecounts[number]
            data = files.read(page.parent.filehandle, *stored) if all(stored) else b""
            jobs.append((page, number, data, part, (*index, *place)))
    files.clear()
    list(in_parallel(decode, jobs))
    return out.reshape([span.stop - span.start for span in where])
