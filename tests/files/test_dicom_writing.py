import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation

from itk_transforms import carry, read_landmarks, read_transform, write_landmarks
from itk_transforms.files.dicom.derived import write_series
from itk_transforms.files.dicom.objects import decimals, item, save
from itk_transforms.files.dicom.registration import read_registration
from itk_transforms.files.images import read_image, read_with_frames
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.voxels.grid import Grid
from itk_transforms.workflows.registration_object import write_registration
from tests.files.scanner import AXIAL, CORONAL, SAMPLES, faults, scan, scan_enhanced, stack
from tests.files.warps import bent, inside

EVEN = stack(np.arange(12) * 2)
SOURCES = {
    "ct": lambda path: scan(path, EVEN),
    "slopes": lambda path: scan(path, EVEN, slopes=[0.1, 0.25] * 6),
    "enhanced": lambda path: scan_enhanced(path, EVEN),
    "GE ct": lambda path: shutil.copy(SAMPLES / "CT_small.dcm", path),
    "mr": lambda path: shutil.copy(SAMPLES / "MR_small.dcm", path),
    "colour": lambda path: shutil.copy(SAMPLES / "SC_rgb_rle.dcm", path),
}
needs_dciodvfy = pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")


def scanned(folder, orientation=AXIAL, **values):
    scan(
        folder,
        stack(np.arange(12) * 2, np.cross(orientation[:3], orientation[3:])),
        orientation,
        **values,
    )
    return read_with_frames(folder)


@pytest.fixture(params=SOURCES)
def written(request, tmp_path):
    SOURCES[request.param](tmp_path / "source")
    image, frames = read_with_frames(tmp_path / "source")
    write_series(image, tmp_path / "out", frames)
    return image, tmp_path / "out"


def test_the_values_mean_what_they_meant(written):
    image, folder = written
    values = sitk.GetArrayFromImage(image)
    files = [pydicom.dcmread(path) for path in sorted(folder.iterdir())]
    found = [
        f.pixel_array * float(f.get("RescaleSlope", 1)) + f.get("RescaleIntercept", 0)
        for f in files
    ]
    step = 0 if values.dtype.kind in "iu" else abs(values).max() / 30000
    assert abs(np.array(found, float) - values).max() <= step
    assert np.allclose(Grid.of(read_image(folder)).corners, Grid.of(image).corners)


@needs_dciodvfy
def test_dciodvfy_accepts_the_series(written):
    assert not faults(written[1] / "00001.dcm")


@pytest.mark.parametrize("hand", [1, -1])
def test_itk_and_plastimatch_place_the_series(tmp_path, hand):
    image, frames = scanned(tmp_path / "source")
    image.SetDirection([0.6, 0.8, 0, 0, 0, -hand, -0.8, 0.6, 0])
    write_series(image, tmp_path / "out", frames)
    found = [sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "out")))]
    if shutil.which("plastimatch"):
        command = "plastimatch convert --input out --output-img out.mha"
        subprocess.run(command.split(), cwd=tmp_path, check=True)
        found.append(sitk.ReadImage(tmp_path / "out.mha"))
    for theirs in found:
        back = sitk.Resample(theirs, image, interpolator=sitk.sitkNearestNeighbor)
        assert np.array_equal(sitk.GetArrayFromImage(back), sitk.GetArrayFromImage(image))


def test_the_series_is_new_derived_and_in_the_fixed_frame(tmp_path):
    _, fixed = scanned(tmp_path / "fixed", PatientName="Phantom^Fixed")
    image, moving = scanned(
        tmp_path / "moving",
        SpecificCharacterSet="ISO_IR 100",
        PatientName="Phantom^Öl",
        ProtocolName="Schädel",
        GantryDetectorTilt=10,
    )
    moving[0].header.private_block(0x0009, "vendor", create=True).add_new(1, "LO", "secret")
    with pytest.warns(UserWarning, match="are of different patients"):
        write_series(image, tmp_path / "out", moving, fixed)
    files, source = (
        [pydicom.dcmread(path) for path in (tmp_path / "out").iterdir()],
        moving[0].header,
    )
    old = {frame.header.SOPInstanceUID for frame in moving}
    assert len({file.SOPInstanceUID for file in files} - old) == 12
    assert len({file.SeriesInstanceUID for file in files} - {source.SeriesInstanceUID}) == 1
    for file in files:
        assert file.FrameOfReferenceUID == fixed[0].header.FrameOfReferenceUID
        assert (file.ImageType[0], file.StudyInstanceUID) == ("DERIVED", source.StudyInstanceUID)
        assert (file.PatientName, file.ProtocolName) == ("Phantom^Öl", "Schädel")
        assert (file.RescaleSlope, file.RescaleIntercept, file.RescaleType) == (1, -1024, "HU")
        assert not any(word in str(file) for word in ("secret", "Fixed", "Tilt"))


@needs_dciodvfy
def test_pet_keeps_its_units_and_what_an_uptake_value_needs(tmp_path):
    dose = [item(RadionuclideTotalDose=3.7e8, RadionuclideCodeSequence=[])]
    pet = {"Modality": "PT", "Units": "BQML", "SeriesTime": "120000", "PatientWeight": 70}
    image, frames = scanned(
        tmp_path / "source",
        slopes=[0.1, 0.25] * 6,
        intercept=0,
        SOPClassUID=pydicom.uid.PositronEmissionTomographyImageStorage,
        RadiopharmaceuticalInformationSequence=dose,
        **pet,
    )
    write_series(image, tmp_path / "out", frames)
    file = pydicom.dcmread(tmp_path / "out" / "00003.dcm")
    assert {keyword: file.get(keyword) for keyword in pet} == pet
    assert file.RadiopharmaceuticalInformationSequence[0].RadionuclideTotalDose == 3.7e8
    assert (file.ImageIndex, file.NumberOfSlices, file.RescaleIntercept) == (3, 12, 0)
    assert np.allclose(
        file.pixel_array * file.RescaleSlope, sitk.GetArrayFromImage(image)[2], atol=0.01
    )
    assert faults(tmp_path / "out" / "00003.dcm") <= faults(frames[0].path)


def test_a_fill_beyond_the_stored_range_does_not_wrap(tmp_path):
    image, frames = scanned(tmp_path / "source", PixelRepresentation=0)
    image[0, 0, 0] = -3000
    write_series(image, tmp_path / "out", frames)
    assert read_image(tmp_path / "out")[0, 0, 0] == -3000


def by_the_standard(file, points):
    """PS3.3 C.20.3.1.1: source = Post(Pre(x) + d(x))."""
    (item,) = file.DeformableRegistrationSequence
    (grid,) = item.DeformableRegistrationGridSequence
    pre, post = (
        np.reshape(sequence[0].FrameOfReferenceTransformationMatrix, (4, 4))
        for sequence in (
            item.PreDeformationMatrixRegistrationSequence,
            item.PostDeformationMatrixRegistrationSequence,
        )
    )
    row, column = np.reshape(grid.ImageOrientationPatient, (2, 3))
    along = (points - grid.ImagePositionPatient) @ np.array([row, column, np.cross(row, column)]).T
    vectors = np.frombuffer(grid.VectorGridData, "<f4").reshape(*grid.GridDimensions[::-1], 3)
    nodes = [
        np.arange(n) * d for n, d in zip(grid.GridDimensions, grid.GridResolution, strict=True)
    ]
    shift = RegularGridInterpolator(nodes, vectors.transpose(2, 1, 0, 3).astype(float))(along)
    return (points @ pre[:3, :3].T + pre[:3, 3] + shift) @ post[:3, :3].T + post[:3, 3]


@pytest.mark.parametrize("orientation", [AXIAL, CORONAL, (0.6, 0.8, 0, 0, 0, 1)])
def test_the_registration_maps_the_fixed_frame_to_the_moving_one(tmp_path, orientation):
    image, fixed = scanned(tmp_path / "fixed", orientation)
    _, moving = scanned(tmp_path / "moving")
    grid = Grid.of(image)
    mapping, points = bent(grid), np.r_[inside(grid, 300, 1), grid.corners]
    write_registration(mapping, image, tmp_path / "reg.dcm", fixed, moving)
    file = pydicom.dcmread(tmp_path / "reg.dcm")
    assert np.linalg.norm(by_the_standard(file, points) - mapping(points), axis=1).max() < 0.04
    assert np.allclose(
        read_registration(tmp_path / "reg.dcm")(points), by_the_standard(file, points)
    )
    assert file.FrameOfReferenceUID == fixed[0].header.FrameOfReferenceUID
    source = file.DeformableRegistrationSequence[0].SourceFrameOfReferenceUID
    assert source == moving[0].header.FrameOfReferenceUID


def test_a_transform_without_pairs_is_written_too(tmp_path):
    image, fixed = scanned(tmp_path / "fixed")
    shift = Affine(np.c_[np.eye(4, 3), [3, -2, 1, 1]])
    write_registration(shift, image, tmp_path / "reg.dcm", fixed, scanned(tmp_path / "moving")[1])
    file, points = pydicom.dcmread(tmp_path / "reg.dcm"), Grid.of(image).corners
    assert np.allclose(by_the_standard(file, points), shift(points), atol=1e-3)
    (method,) = file.DeformableRegistrationSequence[0].RegistrationTypeCodeSequence
    assert method.CodeMeaning == "Image Content-based Alignment"


@needs_dciodvfy
@pytest.mark.parametrize("study", ["1.2.3.4", "1.2.3.5"])
def test_dciodvfy_accepts_the_registration(tmp_path, study):
    image, fixed = scanned(tmp_path / "fixed", StudyInstanceUID="1.2.3.4")
    _, moving = scanned(tmp_path / "moving", StudyInstanceUID=study)
    write_registration(bent(Grid.of(image)), image, tmp_path / "reg.dcm", fixed, moving)
    assert not faults(tmp_path / "reg.dcm")


def rigid(seed):
    matrix = np.eye(4)
    matrix[:3] = np.c_[Rotation.random(random_state=seed).as_matrix(), [seed, 5, -7]]
    return matrix


def matrices(*given):
    return [item(FrameOfReferenceTransformationMatrix=decimals(matrix)) for matrix in given]


def registration(path, **values):
    kind = pydicom.uid.SpatialRegistrationStorage
    save(item(SOPClassUID=kind, SOPInstanceUID="1.2.3", Modality="REG", **values), path)
    return path


def test_a_rigid_registration_is_stored_from_moving_to_fixed(tmp_path):
    def images(*products):
        sequences = [[item(MatrixSequence=matrices(*product))] for product in products]
        listed = [item(MatrixRegistrationSequence=sequence) for sequence in sequences]
        return registration(tmp_path / "reg.dcm", RegistrationSequence=listed)

    moving = np.array([3.0, -20, 11, 1])
    fixed = rigid(2) @ rigid(1) @ moving  # PS3.3 C.20.2.1.1
    transform = read_registration(images([np.eye(4)], [rigid(1), rigid(2)]))
    assert np.allclose(transform(fixed[:3]), moving[:3])
    with pytest.raises(ValueError, match="2 images at once"):
        read_registration(images([rigid(1)], [rigid(2)]))
    with pytest.raises(ValueError, match=r"\(RT Plan\) holds no spatial registration"):
        read_registration(SAMPLES / "rtplan.dcm")


def test_an_oblique_deformable_registration_between_two_matrices(tmp_path):
    grid = Grid((5, 6, 7), np.array([3.0, -8, 1]), np.array([2.0, 3, 4]), rigid(3)[:3, :3])
    vectors = np.random.default_rng(0).normal(size=(7, 6, 5, 3)).astype("<f4")
    vectors[0] = np.nan
    field = item(
        ImagePositionPatient=decimals(grid.origin),
        ImageOrientationPatient=decimals(grid.direction.T[:2]),
        GridDimensions=list(grid.size),
        GridResolution=grid.spacing.tolist(),
        VectorGridData=vectors.tobytes(),
    )
    moving = item(
        PreDeformationMatrixRegistrationSequence=matrices(rigid(1)),
        DeformableRegistrationGridSequence=[field],
        PostDeformationMatrixRegistrationSequence=matrices(rigid(2)),
    )
    path = registration(tmp_path / "reg.dcm", DeformableRegistrationSequence=[item(), moving])
    file, points = pydicom.dcmread(path), inside(grid, margin=0.2)
    del file.DeformableRegistrationSequence[0]
    assert np.allclose(read_registration(path)(points), by_the_standard(file, points))
    assert np.isfinite(read_registration(path)(grid.corners)).all()


@pytest.mark.skipif(not shutil.which("plastimatch"), reason="needs plastimatch")
@pytest.mark.parametrize("name", ["rigid.txt", "field.mha"])
def test_plastimatchs_registrations_map_as_its_transforms_do(tmp_path, name):
    image, _ = scanned(tmp_path / "fixed", (0.6, 0.8, 0, 0, 0, 1))
    scanned(tmp_path / "moving")
    grid = Grid.of(image)
    if name == "rigid.txt":
        theirs = sitk.VersorRigid3DTransform((0.6, 0, 0.8), 0.3, (4, -2, 7))
        sitk.WriteTransform(theirs, tmp_path / name)
    else:
        field = grid.image(np.random.default_rng(0).normal(size=(12, 24, 32, 3)))
        sitk.WriteImage(sitk.Cast(field, sitk.sitkVectorFloat32), tmp_path / name)
        theirs = sitk.DisplacementFieldTransform(field)
    command = f"plastimatch xf-convert --input {name} --output-dicom out --output-type none"
    command += " --fixed-rcs fixed --moving-rcs moving"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    (path,) = (tmp_path / "out").rglob("*.dcm")
    points = inside(grid)
    expected = [theirs.TransformPoint(point) for point in points]
    assert np.allclose(read_registration(path)(points), expected, atol=0.008)  # 0.01 voxel


def test_a_registration_and_its_inverse_know_which_image_is_on_which_side(tmp_path):
    (image, fixed), (_, moving) = scanned(tmp_path / "fixed"), scanned(tmp_path / "moving")
    shift = Affine(np.c_[np.eye(4, 3), [3, -2, 1, 1]])
    write_registration(shift, image, tmp_path / "reg.dcm", fixed, moving)
    write_landmarks(points := tmp_path / "a.csv", [[0, 0, 10]])
    stored = read_transform(tmp_path / "reg.dcm")
    for transform, right, wrong in (
        (stored, "fixed", "moving"),
        (stored.inverted(), "moving", "fixed"),
    ):
        carry(points, transform, tmp_path / "b.csv", to=right, reference=tmp_path / "fixed")
        assert np.allclose(read_landmarks(tmp_path / "b.csv"), [-3, 2, 9], atol=1e-3)
        with pytest.raises(ValueError, match="is `to` right"):
            carry(points, transform, tmp_path / "b.csv", to=wrong, reference=tmp_path / "fixed")
