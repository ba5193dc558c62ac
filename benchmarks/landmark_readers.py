"""Each landmark reader's time grows linearly: ten times the points, about ten times the time."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pydicom

from itk_transforms.files.dicom.objects import item, save
from itk_transforms.files.landmarks.read import load
from itk_transforms.points.landmarks import Landmarks, pair
from itk_transforms.voxels.grid import Grid
from measure import best_time, report

USUAL = 2000
GRID = Grid((512, 512, 512), np.zeros(3), np.ones(3), np.eye(3))
TEXTS = {  # header, row, ending
    "slicer.fcsv": (
        "# Markups fiducial file version = 5.0\n# CoordinateSystem = LPS\n",
        "{n},{},{},{},0,0,0,1,1,1,0,P{n},,,2,0\n",
        "",
    ),
    "slicer.csv": ("label,l,p,s,defined\n", "P{n},{},{},{},1\n", ""),
    "spreadsheet.csv": ("Title;;;\r\nLabel;X;Y;Z\r\n", "P{n};{};{};{}\r\n;;;\r\n", ""),
    "imagej.csv": (" ,X,Y,Slice\n", "{n},{},{},{n}\n", ""),
    "ants.csv": ("x,y,z,t\n", "{},{},{},0\n", ""),
    "bigwarp.csv": ("", '"P{n}","true","{0}","{1}","{2}","{0}","{1}","{2}"\n', ""),
    "elastix.txt": ("point\n{count}\n", "{} {} {}\n", ""),
    "mni.tag": ("MNI Tag Point File\nVolumes = 1;\nPoints =\n", ' {} {} {} "P{n}"\n', ";"),
    "bare.txt": ("", "{} {} {}\n", ""),
}


def write(path: Path, points: list[list[float]]) -> None:
    if path.name in TEXTS:
        header, row, ending = TEXTS[path.name]
        rows = "".join(row.format(*point, n=n) for n, point in enumerate(points, 1))
        path.write_text(header.format(count=len(points)) + rows + ending)
    elif path.suffix == ".json":
        controls = [{"label": f"P{n}", "position": point} for n, point in enumerate(points)]
        path.write_text(json.dumps({"markups": [{"type": "Fiducial", "controlPoints": controls}]}))
    else:
        fiducials = [
            item(FiducialIdentifier=f"P{n}", ShapeType="POINT", ContourData=point)
            for n, point in enumerate(points)
        ]
        document = item(
            SOPClassUID=pydicom.uid.SpatialFiducialsStorage,
            SOPInstanceUID=pydicom.uid.generate_uid(),
            FiducialSetSequence=[item(FiducialSequence=fiducials)],
        )
        save(document, path)


def points(count: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0, 500, (count, 3)).round(4)


def reading(path: Path, count: int) -> float:
    write(path, points(count).tolist())
    return best_time(lambda: [listing.place(GRID, None) for listing in load(path)])


def pairing(count: int) -> float:
    fixed = Landmarks(points(count), tuple(f"{n}th" for n in range(count)))
    moving = Landmarks(fixed.points[::-1], fixed.labels[::-1])
    return best_time(lambda: pair(fixed, moving))


def growth(what: str, seconds: Callable[[int], float]) -> None:
    small, large = seconds(USUAL), seconds(10 * USUAL)
    detail = f"{1e3 * small:.0f} ms for {USUAL:,} points, {1e3 * large:.0f} ms for {10 * USUAL:,}"
    report(f"{what}: time for 10x the points", large / small, "<=", 15, detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in [*TEXTS, "slicer.mrk.json", "fiducials.dcm"]:
            growth(name, lambda count, name=name: reading(Path(folder, name), count))
    growth("pairing by label", pairing)
