"""Zarr arrays that notice a chunk or a shard that ends early.

Zarr takes an empty shard for one that was never written, and Blosc reads on past a chunk's end.
"""

import lzma
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.files.errors import as_damage
from itk_transforms.files.extras import extra

_BLOSC_HEADER = 16  # bytes, of which the last four are the chunk's length
_UNWRITTEN = 2**64 - 1  # A chunk's offset and length in a shard's index.


@contextmanager
def opened(path: Path, mode: str) -> Iterator[Any]:
    with extra("scale"):
        import zarr

    array = zarr.open_array(path, mode=mode)
    if mode != "r":
        yield array
        return
    with as_damage(path, "Zarr", lzma.LZMAError, SystemError):  # The last is from Blosc.
        store = _checking_store()(array.store)
        store.array = array
        yield zarr.open_array(store, mode=mode)


def _declared_length(array: Any, stored: np.ndarray) -> int:
    """The least length, in bytes, that the start of a chunk's or a shard's file implies."""
    if array.shards:
        if array.metadata.codecs[0].index_location.value == "end":  # Its checksum shows a cut.
            return 1
        # The index has 16 bytes for each chunk.
        length = 16 * math.prod(array.shards) // math.prod(array.chunks)
        if len(stored) < length:
            return length
        index = stored[:length].view("<u8").reshape(-1, 2)
        return int(index[index[:, 0] != _UNWRITTEN].sum(axis=1).max(initial=1))
    if "blosc" in str(array.compressors[-1:]).lower():
        return max(_BLOSC_HEADER, int.from_bytes(stored[12:_BLOSC_HEADER].tobytes(), "little"))
    return 1


@cache
def _checking_store() -> type:
    with extra("scale"):
        import zarr.storage

    class Checking(zarr.storage.WrapperStore):  # type: ignore[misc]
        array: Any

        async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
            stored = await super().get(key, prototype, byte_range)
            if stored is None or key in ("zarr.json", ".zarray", ".zattrs"):
                return stored
            if byte_range is None:
                needed = _declared_length(self.array, stored.as_numpy_array())
            else:
                needed = byte_range.end - byte_range.start if hasattr(byte_range, "end") else 1
            if len(stored) < needed:
                raise EOFError(f"chunk {key} ends early")
            return stored

    return Checking
