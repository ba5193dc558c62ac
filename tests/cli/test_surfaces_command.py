"""Two meshes through `register`, `apply` and `batch`."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.files.meshes.read import read_mesh
from tests.surfaces.shapes import faces, lumpy, specimen, write_obj


def test_a_broken_specimen_in_micrometres(gpwarp):
    whole, triangles, landmarks = lumpy(3000, 1), faces(3000, 1), lumpy(100, 2)
    kept = triangles[whole[triangles, 1].min(axis=1) > -84]
    write_obj(Path("template.obj"), lumpy(3000, 0), faces(3000, 0))
    write_obj(Path("Smith.obj"), 1000 * specimen(whole), kept[:, ::-1])
    gpw.write_landmarks("template.mrk.json", landmarks)

    done = gpwarp("register template.obj Smith.obj -o out")
    assert done.status == 0 and "of the fixed surface has no partner" in done.out
    assert gpwarp("apply out/mapping.json template.mrk.json --to moving -o a.mrk.json").status == 0
    carried, mapping = gpw.read_landmarks("a.mrk.json").points, gpw.Mapping.load("out/mapping.json")
    errors = np.linalg.norm(carried - 1000 * specimen(landmarks), axis=1)
    assert errors[landmarks[:, 1] > -84].mean() < 700  # A smooth shape can slide a little.
    assert np.mean(errors < mapping.uncertainty(landmarks)) > 0.85
    back = np.linalg.norm(read_mesh("out/warped.obj").vertices - whole, axis=1)
    assert back[kept].mean() < 0.7
    by_itk = map(sitk.ReadTransform("out/transform.h5").TransformPoint, landmarks.tolist())
    assert np.abs(list(by_itk) - carried).max() < 20

    page, record = Path("out/report.html").read_text(), Path("out/run.json").read_text()
    assert page.count("data:image/png") == 12 and "Smith" not in page + record
    assert not any(finding["serious"] for finding in json.loads(record)["findings"])
    assert gpwarp("apply out/mapping.json template.mrk.json -o b.mrk.json").refused("--to")
    assert gpwarp("register template.obj Smith.obj --fill 0 -o new").refused("--fill applies to")
    assert not Path("new").exists()


def test_a_cohort_of_clouds(gpwarp):
    """The clouds are RAS and do not say so, and the landmarks say that they are LPS."""
    for name, points in ("a", lumpy(800, 0)), ("b", specimen(lumpy(800, 1))):
        np.savetxt(f"{name}.csv", points * [-1, -1, 1], delimiter=",", header="x,y,z", comments="")
    gpw.write_landmarks("a.fcsv", lumpy(4, 2)), gpw.write_landmarks("b.fcsv", specimen(lumpy(4, 2)))
    columns = "name,fixed,moving,fixed_points,moving_points,space"
    Path("cohort.csv").write_text(f"{columns}\none,a.csv,b.csv,a.fcsv,b.fcsv,ras\n")
    assert gpwarp("batch cohort.csv --model similarity --no-report -o out").status == 0
    assert Path("out/summary.csv").read_text().splitlines()[1].startswith("one,ok")
    warped = gpw.read_landmarks("out/one/warped.csv", space="ras").points
    assert np.linalg.norm(warped - lumpy(800, 1), axis=1).mean() < 1.5  # A similarity cannot bend.
    assert gpw.read_pairs("out/one/landmarks.csv")[0].points[:4] == pytest.approx(lumpy(4, 2), 1e-5)
