from pathlib import Path

import pytest
import SimpleITK as sitk

from tests.files import scanner

APPLY = "apply out/mapping.json --overwrite --reference fixed.nii.gz "


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def inputs(registered):
    sitk.WriteImage(sitk.ReadImage("moving.nrrd"), "scan.mhd")
    Path("study").mkdir()
    scanner.scan(Path("study/ct.dicom"), scanner.stack(range(4)))


@pytest.mark.parametrize(
    "line", ["scan.mhd -o scan.nhdr", "study -o study/ct.dicom", "study/ct.dicom -o study"]
)
def test_the_files_behind_an_input_are_not_replaced(gpwarp, line):
    before = contents()
    assert gpwarp(APPLY + line).refused("is an input")
    assert contents() == before


def test_results_inside_a_dicom_folder_do_not_spoil_the_next_run(gpwarp):
    for _ in range(2):
        assert gpwarp(APPLY + "study -o study/results/warped.dicom").status == 0
    assert gpwarp(APPLY + "study -o a.nrrd").status == 0
    assert gpwarp(APPLY + "study/ct.dicom -o b.nrrd").status == 0
    assert Path("a.nrrd").read_bytes() == Path("b.nrrd").read_bytes()
