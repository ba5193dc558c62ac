"""Errors that name the file at fault."""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from itk_transforms.errors import CheckError

_MALFORMED = (LookupError, TypeError, AttributeError, OverflowError, RecursionError, struct.error)
_UNDECODED = (ValueError, OSError, EOFError, RuntimeError, SyntaxError, ArithmeticError, zlib.error)


@contextmanager
def naming(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    """Turn whatever a file of this kind does wrong into a ValueError that names it."""
    try:
        yield
    except CheckError as error:
        raise CheckError(f"{path}: {error.cause}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except _MALFORMED as error:
        raise ValueError(f"{path}: not {kind}, or a damaged one ({error!r})") from None


@contextmanager
def as_damage(path: str | os.PathLike[str], kind: str, *others: type[Exception]) -> Iterator[None]:
    """Turn the ways in which a decoder fails, and `others`, into one line that names the file.

    Floating-point overflow counts as such a failure. A ValueError whose message already begins with
    the file's name keeps its message.
    """
    failures: tuple[type[Exception], ...] = (*_UNDECODED, *_MALFORMED, *others)
    try:
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            yield
    except (FileNotFoundError, PermissionError):
        raise
    except failures as error:
        reason = str(error).strip().partition("\n")[0]
        if not (isinstance(error, ValueError) and reason.startswith(str(path))):
            reason = f"{path} is truncated, damaged or not {kind}: {reason}"
        raise ValueError(reason) from None
