"""Libraries that only some users need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Wrap the import of optional libraries, so that an error names the extra to install."""
    try:
        yield
    except ImportError as error:
        library = str(error.name).partition(".")[0]
        raise ImportError(f"this needs {library}: install gpwarp with its extra [{name}]") from None
