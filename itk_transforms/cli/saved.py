"""mapping.json as the commands keep it: the mapping, and the grids of its two images."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from itk_transforms.cli.scan import Canvas
from itk_transforms.images.grid import Grid
from itk_transforms.points.mapping import Mapping


def save(path: Path, mapping: Mapping, fixed: Canvas, moving: Canvas) -> None:
    images = {"fixed": asdict(fixed), "moving": asdict(moving)}
    document = json.loads(mapping.to_json()) | {"images": images}
    path.write_text(json.dumps(document, default=np.ndarray.tolist), encoding="utf-8")


def load(path: Path) -> tuple[Mapping, dict[str, Canvas]]:
    """The mapping, and each side's canvas. A mapping saved from Python or Slicer has none."""
    mapping, canvases = Mapping.load(path), {}
    try:
        for side, saved in json.loads(path.read_bytes()).get("images", {}).items():
            geometry = (
                np.array(saved["grid"][k], float) for k in ("origin", "spacing", "direction")
            )
            canvases[side] = Canvas(Grid(tuple(saved["grid"]["size"]), *geometry), saved["unit"])
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path}: its images' grids are damaged ({error!r})") from None
    return mapping, canvases
