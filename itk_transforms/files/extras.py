"""Libraries that only some users need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports of libraries that come with one of gpwarp's extras."""
    try:
        yield
    except ImportError as error:
        library = str(error.name).partition(".")[0]
        raise ImportError(f"this needs {library}: install gpwarp with its extra [{name}]") from None
