"""Errors that name the file at fault."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

_MALFORMED = (LookupError, TypeError, AttributeError, OverflowError, RecursionError, struct.error)


@contextmanager
def naming(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    """Turn whatever a file of this kind does wrong into a ValueError that names it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except _MALFORMED as error:
        raise ValueError(f"{path}: not {kind}, or a damaged one ({error!r})") from None
