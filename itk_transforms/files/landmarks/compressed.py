"""Tables that gzip has compressed, as Xenium and CosMx save them."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ENDINGS = (".csv.gz", ".tsv.gz", ".txt.gz")


def is_compressed(path: Path) -> bool:
    return path.name.lower().endswith(ENDINGS)


@contextmanager
def opened(path: Path) -> Iterator[gzip.GzipFile]:
    try:
        with gzip.open(path) as file:
            yield file
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"it is not a whole gzip file: {error}") from None
