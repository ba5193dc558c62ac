"""Write landmarks for Slicer and for spreadsheets."""

import csv
import io
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.atomic import atomic
from itk_transforms.files.landmarks import fcsv, markups
from itk_transforms.files.landmarks.table import as_text
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.probe import swap_ras_lps

SUFFIXES = (".mrk.json", ".json", ".fcsv", ".csv")


def write_landmarks(
    path: str | os.PathLike[str],
    landmarks: Landmarks | ArrayLike,
    *,
    pixels_of: Grid | None = None,
    ras: bool = False,
) -> None:
    """Write LPS points as .mrk.json, .fcsv or .csv (Slicer's table), by the name's ending.

    With `pixels_of`, a .csv holds that grid's pixel coordinates instead, and its header says so.
    With `ras`, it holds RAS coordinates.

    >>> from itk_transforms import read_landmarks
    >>> write_landmarks("points.mrk.json", Landmarks([[1, 2, 3]], ("apex",)))
    >>> read_landmarks("points.mrk.json").labels
    ('apex',)
    """
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"{path}: landmarks can be written as .mrk.json, .fcsv or .csv")
    if not isinstance(landmarks, Landmarks):
        landmarks = Landmarks(np.asarray(landmarks))
    if suffix == ".csv":
        text = _table(landmarks, pixels_of, ras)
    else:
        text = (fcsv if suffix == ".fcsv" else markups).write(landmarks)
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def csv_text(table: Iterable[Iterable[object]]) -> str:
    """Rows as CSV, with text escaped so that a spreadsheet will not run it as a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in table:
        writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue()


def _table(landmarks: Landmarks, grid: Grid | None, ras: bool) -> str:
    if grid is not None:
        points, axes = grid.to_index(landmarks.points), ["x_px", "y_px", "z_px"]
    elif ras:
        points, axes = swap_ras_lps(landmarks.points), ["r", "a", "s"]
    else:
        points, axes = landmarks.points, ["l", "p", "s"]
    rows = zip(landmarks.labels, points.tolist(), landmarks.placed, strict=True)
    body = [[label, *(p if placed else [""] * len(p)), int(placed)] for label, p, placed in rows]
    return csv_text([["label", *axes[: points.shape[1]], "defined"], *body])
