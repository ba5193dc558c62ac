"""The migration from format version 1, which held one sum of Gaussians."""

from typing import Any

import numpy as np

_KINDS = {
    "The moving points are a mirror": "mirrored",
    "No linear map": "no consensus",
    "Not refined": "not refined",
}


def upgraded(old: dict[str, Any]) -> dict[str, Any]:
    """The same mapping in the keys of version 2."""
    identity = np.eye(len(old["matrix"]) - 1)
    kernels = [kernel | {"linear": float(kernel["linear"]) * identity} for kernel in old["kernels"]]
    warp = {name: old[name] for name in ("matrix", "widths", "weights")}
    return old | {
        "kind": "mapping",
        "findings": [{"kind": _kind(note), "text": note, "rows": []} for note in old["notes"]],
        "model": "deformable",
        "reach": None,
        "images": {side: {"frame": ""} | image for side, image in old.get("images", {}).items()},
        "prior": {"trend": "similarity" if old["similarity"] else "constant", "kernels": kernels},
        "pooling": None,
        "initial": None,
        "steps": [{"kind": "gaussians", "centres": [old["fixed"][r] for r in old["rows"]], **warp}],
    }


def _kind(note: str) -> str:
    return next((kind for start, kind in _KINDS.items() if note.startswith(start)), "note")
