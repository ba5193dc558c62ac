"""Libraries that only some users need."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module that comes with one of gpwarp's extras."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {error.name}: install gpwarp with its extra [{extra}]"
        ) from None
