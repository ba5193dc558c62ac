"""A planning CT's structures and dose, taken to a second scan and back with the commands."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.files.dicom.derived import write_series
from itk_transforms.files.dicom.dose import write_dose
from itk_transforms.files.dicom.series import find_series

SHIFT = np.array([10.0, -5, 6])  # from the second scan to the planning one
REGISTER = "register second plan --fixed-points f.fcsv --moving-points m.fcsv --no-report -o out"


def centre(image):
    voxels = sitk.GetArrayViewFromImage(image)
    filled = np.nonzero(voxels)
    return gpw.Grid.of(image).to_physical(np.average(filled, axis=1, weights=voxels[filled])[::-1])


@pytest.fixture
def tumour(gpwarp, patient):
    """The centre of the tumour in the planning scan, with the patient's files in this folder."""
    folder, point = patient
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    return point


@pytest.fixture(scope="module")
def patient(datasets, tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("patient")):
        return folder, write_patient(datasets)


def write_patient(datasets):
    """A planning scan with a dose around its tumour, and that part, shifted, as a second scan."""
    shutil.copytree(datasets / "dicom" / "rt_lung", "plan", copy_function=shutil.copyfile)
    Path("plan").chmod(0o755)
    ct, frames = gpw.read_image("plan"), find_series("plan")
    mask = gpw.read_structures("plan", ct)
    dose = sitk.SmoothingRecursiveGaussian(sitk.Cast(mask, sitk.sitkFloat32) * 5, 3)[::3, ::3]
    template = find_series(next((datasets / "dicom" / "rt_phantom").glob("RD*")))
    with pytest.warns(UserWarning, match="different patients"):
        write_dose(dose, Path("plan/RD.1.2.3"), template, frames)
    x, y, _ = ct.TransformPhysicalPointToIndex(centre(mask))
    second = ct[x - 80 : x + 80, y - 80 : y + 80]
    second.SetOrigin(second.GetOrigin() - SHIFT)
    write_series(second, "second", frames)
    points = centre(mask) + np.random.default_rng(0).uniform(-40, 40, (8, 3))
    gpw.write_landmarks("m.fcsv", gpw.Landmarks(points, tuple("abcdefgh")))
    gpw.write_landmarks("f.fcsv", gpw.Landmarks(points - SHIFT, tuple("abcdefgh")))
    return centre(mask)


def test_structures_and_dose_go_across_and_back(gpwarp, tumour):
    assert gpwarp(REGISTER + " --registration-object").status == 0
    line = "apply out/mapping.json plan/DCM_RS_00060.dcm plan/RD.1.2.3 -o there"
    assert gpwarp(line).refused("--reference")
    assert gpwarp(line + " --to moving --reference plan").refused("is --to right?")
    assert gpwarp(line + " --reference second").status == 0
    second = gpw.read_image("second")
    assert np.allclose(centre(gpw.read_structures("there", second)), tumour - SHIFT, atol=0.05)
    assert pydicom.dcmread("there/RD.1.2.3.dcm").Modality == "RTDOSE"
    assert np.allclose(centre(gpw.read_image("there/RD.1.2.3.dcm")), tumour - SHIFT, atol=0.3)

    back = "apply out/registration.dcm there/DCM_RS_00060.dcm --to moving --reference plan"
    assert gpwarp(back + " -o rs.dcm").status == 0
    found = gpw.read_structures("rs.dcm", gpw.read_image("plan"))
    assert np.allclose(centre(found), tumour, atol=0.05)

    assert gpwarp("apply out/mapping.json plan/RD.1.2.3 -o dose.nii.gz").status == 0
    gpw.carry("plan/RD.1.2.3", gpw.read_transform("out/mapping.json"), "rd.dcm", reference="second")
    values = (sitk.GetArrayFromImage(gpw.read_image(name)) for name in ("dose.nii.gz", "rd.dcm"))
    assert np.allclose(*values, atol=1e-4)


def test_a_structure_is_the_mask(gpwarp, tumour):
    line = "register plan second --fixed-points m.fcsv --moving-points f.fcsv --no-report -o out"
    assert gpwarp(line + " --mask plan --structure liver").refused("'GTV-1'")
    assert gpwarp(line + " --structure GTV-1").refused("needs --mask")
    assert gpwarp(REGISTER + " --mask plan").refused("drawn on another image")
    assert gpwarp(line + " --mask plan/DCM_RS_00060.dcm --refine").status == 0
    mapping, mask = (
        gpw.Mapping.load("out/mapping.json"),
        gpw.read_structures("plan", gpw.read_image("plan")),
    )
    assert np.allclose(mapping(tumour), tumour - SHIFT, atol=0.3)
    found = mapping.fixed[mapping.pairs.automatic]
    assert np.mean([mask[mask.TransformPhysicalPointToIndex(point)] for point in found]) > 0.9


def test_a_folder_with_nothing_but_structures_is_a_mask_on_the_second_run_too(gpwarp, tumour):
    Path("contours").mkdir()
    shutil.move("plan/DCM_RS_00060.dcm", "contours")
    line = "register plan second --fixed-points m.fcsv --moving-points f.fcsv --no-report -o out"
    for _ in range(2):
        assert gpwarp(line + " --mask contours --format nrrd --overwrite").status == 0


def test_a_registration_object_and_an_inverse_know_their_sides(gpwarp, tumour):
    assert gpwarp(REGISTER + " --registration-object --format nrrd").status == 0
    for transform, right, wrong in (
        ("out/registration.dcm", "fixed", "moving"),
        ("[out/registration.dcm,1]", "moving", "fixed"),
        ("[out/mapping.json,1]", "moving", "fixed"),
    ):
        line = f"apply {transform} plan/RD.1.2.3 --reference second --keep-spacing --overwrite"
        assert gpwarp(f"{line} -o rd.dcm --to {wrong}").refused("is --to right?")
        assert gpwarp(f"{line} -o rd.dcm --to {right}").status == 0
        dose = gpw.read_image("rd.dcm")
        assert np.allclose(centre(dose), tumour - SHIFT, atol=0.3)
        assert np.allclose(dose.GetSpacing(), gpw.read_image("plan/RD.1.2.3").GetSpacing())
    twice = "apply out/registration.dcm rd.dcm --reference second -o twice.dcm"
    assert gpwarp(twice).refused("fixed image's frame of reference")
    saved = gpw.read_transform("out/registration.dcm")
    with pytest.raises(ValueError, match="is `to` right"):
        gpw.carry("plan/RD.1.2.3", saved, "wrong.dcm", to="moving", reference="second")
    gpw.carry("plan/RD.1.2.3", saved, "right.dcm", reference="second")
    assert np.allclose(centre(gpw.read_image("right.dcm")), tumour - SHIFT, atol=0.3)


def test_another_fraction_does_not_pass_for_the_registered_one(gpwarp, tumour):
    """It lies in the same place, so only its frame of reference tells."""
    write_series(gpw.read_image("second")[::4, ::4, ::4], "third", find_series("second"))
    dose = gpw.read_image("plan/RD.1.2.3")
    write_dose(dose, Path("third.dcm"), find_series("plan/RD.1.2.3"), find_series("third"))
    assert gpwarp(REGISTER + " --model rigid --format nrrd").status == 0
    back = "apply out/mapping.json third.dcm --to moving --reference plan/RD.1.2.3 -o rd.dcm"
    assert gpwarp(back).refused("another scan")
    assert gpwarp(back + " --no-check").status == 0
    mapping = gpw.read_transform("out/mapping.json")
    with pytest.raises(ValueError, match="another scan"):
        gpw.carry("third.dcm", mapping, "wrong.dcm", to="moving", reference="plan/RD.1.2.3")
    with pytest.raises(ValueError, match="another scan"):
        gpw.carry("plan/RD.1.2.3", mapping, "wrong.dcm", reference="third")
    line = "apply out/mapping.json plan/RD.1.2.3 --reference third -o there"
    assert gpwarp(line).refused("another scan")
    assert gpwarp("register third plan --initial out/mapping.json -o again").refused("another scan")
    assert gpwarp("check out/mapping.json --fixed third -o qa").status == 0
    assert "another scan" in json.loads(Path("qa/evaluation.json").read_text())["problems"][0]
