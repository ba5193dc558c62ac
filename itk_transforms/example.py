"""The example that ships with gpwarp: two brains and their landmarks. NOTICE.md describes them."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

# The wheel holds the folder inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"
