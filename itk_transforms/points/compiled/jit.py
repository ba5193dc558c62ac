"""How the loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def loop(function: _Function) -> _Function:
    """Compile at the first call, and keep the result beside the package or in the user's cache."""
    try:
        return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither can be written to.
        return cast(_Function, numba.njit(**_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """A part of a loop. It must be in the loop's own file, the only one that the cache watches."""
    return cast(_Function, numba.njit(inline="always", **_OPTIONS)(function))


def given(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A contiguous, read-only view: each other kind of array would be compiled for anew."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
