"""Each program's transform, on oblique images, sends points where that program does."""

import re
import shutil
import subprocess
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from itk_transforms import Transform, fit, read_transform
from itk_transforms.images.field import displacement_field
from itk_transforms.points.grid import Grid
from itk_transforms.workflows.export import write_transform
from tests.files.transform_samples import ELASTIX_EULER, POINTS, write_elastix

SPACING = np.array([1.5, 2, 2.5])
HUNDREDTH = SPACING.min() / 100  # of a voxel


def oblique(dimension=3):
    texture = gaussian_filter(np.random.default_rng(0).normal(size=(24, 28, 32)[-dimension:]), 2)
    image = sitk.GetImageFromArray((100 + 30 * texture / texture.std()).astype(np.float32))
    image.SetSpacing(SPACING[:dimension])
    image.SetOrigin([20, -35, 50][:dimension])
    turn = sitk.Euler3DTransform([0] * 3, 0.2, -0.3, 0.4), sitk.Euler2DTransform([0] * 2, 0.4)
    image.SetDirection(turn[dimension == 2].GetMatrix())
    return image


def points_in(image):
    size = np.array(image.GetSize())
    indices = np.random.default_rng(1).uniform(1, size - 2, (60, len(size))).tolist()
    return np.array([image.TransformContinuousIndexToPhysicalPoint(i) for i in indices])


def warp_of(image):
    """A turn about the middle, after a B-spline."""
    n = image.GetDimension()
    spline, affine = sitk.BSplineTransformInitializer(image, [2] * n), sitk.AffineTransform(n)
    spline.SetParameters(np.random.default_rng(2).normal(0, 2, spline.GetNumberOfParameters()))
    affine.SetCenter(points_in(image).mean(axis=0))
    affine.Rotate(0, 1, 0.06)
    affine.SetTranslation([2, -1.5, 1][:n])
    return sitk.CompositeTransform([affine, spline])


def field_of(transform, image):
    convert = sitk.TransformToDisplacementFieldFilter()
    convert.SetReferenceImage(image)
    return convert.Execute(transform)


def through(transform, points):
    return np.array([transform.TransformPoint(point) for point in points.tolist()])


def agree(ours, theirs, points):
    assert np.linalg.norm(theirs - points, axis=1).mean() > 0.5  # Or any reading would do.
    assert np.linalg.norm(ours - theirs, axis=1).max() < HUNDREDTH


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved_pair(dimension=3):
    fixed = oblique(dimension)
    sitk.WriteImage(fixed, "fixed.nii.gz")
    sitk.WriteImage(sitk.Resample(fixed, warp_of(fixed), defaultPixelValue=100), "moving.nii.gz")
    return points_in(fixed)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("name", ["a.h5", "a.tfm", "a.txt", "a.mat", "a.nii.gz", "a.nrrd", "a.mha"])
def test_simpleitk(name, dimension):
    image = oblique(dimension)
    theirs, points = warp_of(image), points_in(image)
    if name.endswith((".gz", ".nrrd", ".mha")):
        sitk.WriteImage(field := field_of(theirs, image), name)
        theirs = sitk.DisplacementFieldTransform(field)
    else:
        theirs = theirs.GetNthTransform(0) if name == "a.mat" else theirs
        sitk.WriteTransform(theirs, name)
    agree(read_transform(name)(points), through(theirs, points), points)


def test_our_own_mapping():
    points = points_in(oblique())
    (mapping := fit(points, through(warp_of(oblique()), points))).save("mapping.json")
    np.testing.assert_array_equal(read_transform("mapping.json")(points), mapping(points))


@pytest.mark.peers
def test_ants_in_its_own_order():
    ants, pandas = pytest.importorskip("ants"), pytest.importorskip("pandas")
    points = saved_pair()
    images = [ants.image_read(f"{side}.nii.gz") for side in ("fixed", "moving")]
    steps = {"aff_iterations": (20, 10, 5, 0), "reg_iterations": (10, 5)}
    done = ants.registration(*images, "SyN", outprefix="./", **steps)
    table = pandas.DataFrame(points, columns=list("xyz"))
    theirs = ants.apply_transforms_to_points(3, table, done["fwdtransforms"]).to_numpy()
    agree(read_transform(done["fwdtransforms"])(points), theirs, points)
    affine, warp = done["invtransforms"]
    theirs = ants.apply_transforms_to_points(3, table, [affine, warp], [True, False]).to_numpy()
    agree(read_transform(f"[{affine},1]", warp)(points), theirs, points)


@pytest.mark.parametrize(
    ("dimension", "stages", "how"),
    [
        (3, "translation rigid similarity affine bspline", "Compose"),
        (2, "rigid similarity bspline", "Compose"),
        (3, "rigid affine bspline", "Add"),
    ],
)
@pytest.mark.peers
def test_elastix_after_its_folder_has_moved(dimension, stages, how):
    itk = pytest.importorskip("itk")
    points, settings = saved_pair(dimension), itk.ParameterObject.New()
    for stage in stages.split():
        chosen = settings.GetDefaultParameterMap(stage.replace("similarity", "rigid"), 1, 16.0)
        if stage == "similarity":
            chosen["Transform"] = ["SimilarityTransform"]
        chosen["MaximumNumberOfIterations"], chosen["NumberOfSpatialSamples"] = ["8"], ["300"]
        chosen["HowToCombineTransforms"], chosen["WriteResultImage"] = [how], ["false"]
        settings.AddParameterMap(chosen)
    Path("out").mkdir()
    fixed, moving = (itk.imread(f"{side}.nii.gz", itk.F) for side in ("fixed", "moving"))
    _, result = itk.elastix_registration_method(
        fixed, moving, parameter_object=settings, output_directory=str(Path("out").resolve())
    )
    np.savetxt("points.txt", points, header=f"point\n{len(points)}", comments="")
    itk.transformix_filter(
        moving, result, fixed_point_set_file_name="points.txt", output_directory="."
    )
    found = re.findall(r"OutputPoint = \[(.*?)\]", Path("outputpoints.txt").read_text())
    Path("out").rename("moved")
    *_, last = sorted(Path("moved").glob("TransformParameters.*"))
    agree(read_transform(last)(points), np.loadtxt(found), points)
    Path("moved/TransformParameters.0.txt").unlink()
    with pytest.raises(ValueError, match=r"builds on .*TransformParameters\.0\.txt"):
        read_transform(last)


@pytest.mark.skipif(not shutil.which("plastimatch"), reason="needs plastimatch")
@pytest.mark.parametrize(
    "stage", ["rigid\noptim=versor", "bspline\nimpl=plastimatch\ngrid_spac=15 15 15"]
)
def test_plastimatch(stage):
    saved_pair()
    files = "fixed=fixed.nii.gz\nmoving=moving.nii.gz\nxform_out=xf.txt\nvf_out=vf.mha"
    Path("job.txt").write_text(f"[GLOBAL]\n{files}\n[STAGE]\nxform={stage}\nmax_its=8\nres=2 2 1\n")
    subprocess.run(["plastimatch", "register", "job.txt"], check=True, capture_output=True)
    field, inner = sitk.ReadImage("vf.mha"), np.s_[1:-2, 1:-2, 1:-2]
    voxels = sitk.PhysicalPointSource(
        sitk.sitkVectorFloat64,
        field.GetSize(),
        field.GetOrigin(),
        field.GetSpacing(),
        field.GetDirection(),
    )
    points, shifts = (sitk.GetArrayFromImage(i[inner]).reshape(-1, 3) for i in (voxels, field))
    for name in "xf.txt", "vf.mha":
        agree(read_transform(name)(points), points + shifts, points)


@pytest.mark.parametrize(
    ("kind", "name", "inverted"),
    [
        ("field", "a.nrrd", False),
        ("field", "a.nii.gz", False),
        ("field", "a.nrrd", True),
        ("spline", "a.h5", False),
        ("field", "a.h5", False),
        ("affine", "a.tfm", True),
    ],
)
def test_slicer(kind, name, inverted):
    slicer = pytest.importorskip("slicer")
    image, flip = oblique(), np.array([-1, -1, 1])
    warp, points = warp_of(image), points_in(image[4:-4, 4:-4, 4:-4])
    if kind == "field":
        sitk.WriteTransform(sitk.DisplacementFieldTransform(field_of(warp, image)), "given.h5")
    else:
        sitk.WriteTransform(warp.GetNthTransform(int(kind == "spline")), "given.h5")
    scene = slicer.vtkMRMLScene()
    node, store = slicer.vtkMRMLTransformNode(), slicer.vtkMRMLTransformStorageNode()
    scene.AddNode(node)
    scene.AddNode(store)
    store.SetFileName(str(Path("given.h5").resolve()))
    assert store.ReadData(node)
    if inverted:
        node.Inverse()
    store.SetFileName(str(Path(name).resolve()))
    assert store.WriteData(node)
    theirs = through(node.GetTransformFromParent(), points * flip) * flip
    agree(read_transform(name)(points), theirs, points)


def in_slicer(name, points, saved_as=None):
    """Where Slicer sends the points with this file, which it may save again."""
    slicer = pytest.importorskip("slicer")
    scene, flip = slicer.vtkMRMLScene(), np.array([-1, -1, 1])
    node, store = (scene.AddNewNodeByClass(f"vtkMRMLTransform{n}Node") for n in ("", "Storage"))
    store.SetFileName(str(Path(name).resolve()))
    assert store.ReadData(node)
    if saved_as:
        store.SetFileName(str(Path(saved_as).resolve()))
        assert store.WriteData(node)
    return through(node.GetTransformFromParent(), points * flip) * flip


def points_around(image, margin):
    size = np.array(image.GetSize())
    indices = np.random.default_rng(3).uniform(-margin, size - 1 + margin, (300, len(size)))
    return np.array([image.TransformContinuousIndexToPhysicalPoint(i) for i in indices.tolist()])


@pytest.mark.parametrize("name", ["a.nrrd", "a.nii.gz"])
def test_slicers_field_keeps_its_edge_value_beyond_its_grid(name):
    image = oblique()[4:-4, 4:-4, 4:-4]
    sitk.WriteImage(field_of(warp_of(oblique()), image), "given.nrrd")
    points = points_around(image, 6)
    theirs, ours = in_slicer("given.nrrd", points, saved_as=name), read_transform(name)
    agree(ours(points), theirs, points)
    agree(ours.inverse(theirs), points, theirs)
    np.testing.assert_array_equal(Transform.from_json(ours.to_json())(points), ours(points))

    around = sitk.ConstantPad(image, [3] * 3, [3] * 3)
    voxels = Grid.of(around).points()[::37]
    write_transform(ours, around, "exported.h5")
    agree(through(sitk.ReadTransform("exported.h5"), voxels), in_slicer(name, voxels), voxels)
    shifts = sitk.GetArrayFromImage(displacement_field(ours, around)).reshape(-1, 3)[::37]
    agree(voxels + shifts, in_slicer(name, voxels), voxels)


@pytest.mark.parametrize("name", ["a.h5", "a.nrrd"])
def test_itks_fields_and_bsplines_do_nothing_beyond_their_grids(name):
    theirs, points = warp_of(oblique()), points_around(oblique(), 6)
    if name == "a.h5":
        sitk.WriteTransform(theirs, name)
    else:
        sitk.WriteImage(field := field_of(theirs, oblique()), name)
        theirs = sitk.DisplacementFieldTransform(field)
    agree(read_transform(name)(points), through(theirs, points), points)


@pytest.mark.parametrize("prefix", ["", "Inverse"])
def test_slicers_bspline_with_its_bulk_affine(prefix):
    warp, points = warp_of(oblique()), points_around(oblique(), 30)
    sitk.WriteTransform(warp.GetNthTransform(1), "spline.tfm")
    sitk.WriteTransform(warp.GetNthTransform(0), "bulk.tfm")
    spline = Path("spline.tfm").read_text().replace(": BSpline", f": {prefix}BSplineDeformable")
    text("a.tfm", spline + Path("bulk.tfm").read_text().removeprefix(ITK))
    agree(read_transform("a.tfm")(points), in_slicer("a.tfm", points), points)


def test_a_fields_vectors_are_in_its_measurement_frame():
    sitk.WriteImage(sitk.GetImageFromArray(np.tile([1.0, 2, 3], (6, 6, 6, 1)), True), "a.nrrd")
    frame = b"\nmeasurement frame: (0,1,0) (-1,0,0) (0,0,1)\nencoding:"  # Each is a column.
    Path("a.nrrd").write_bytes(Path("a.nrrd").read_bytes().replace(b"\nencoding:", frame))
    np.testing.assert_allclose(read_transform("a.nrrd")([2, 2, 2]) - 2, [-2, 1, 3])


TURN = Rotation.from_rotvec([0.3, -0.2, 0.5])
MATRIX, SHEARED = TURN.as_matrix(), TURN.as_matrix() + 0.1
ANGLES, CENTRE, OFFSET = TURN.as_euler("ZXY")[[1, 2, 0]], np.array([4.0, -5, 6]), [1.0, 2, 3]
PLANE = Rotation.from_rotvec([0, 0, 0.4]).as_matrix()[:2, :2]


@pytest.mark.parametrize(
    ("kind", "parameters", "matrix"),
    [
        ("Rigid3DTransform", [*MATRIX.flat, *OFFSET], MATRIX),
        ("MatrixOffsetTransformBase", [*SHEARED.flat, *OFFSET], SHEARED),
        ("ScalableAffineTransform", [*SHEARED.flat, *OFFSET], SHEARED),
        ("FixedCenterOfRotationAffineTransform", [*SHEARED.flat, *OFFSET], SHEARED),
        ("FixedCenterOfRotationAffineTransform", [*SHEARED.flat, *OFFSET, 0, 0, 0], SHEARED),
        ("CenteredAffineTransform", [*SHEARED.flat, *CENTRE, *OFFSET], SHEARED),
        ("CenteredEuler3DTransform", [*ANGLES, *CENTRE, *OFFSET], MATRIX),
        ("QuaternionRigidTransform", [*TURN.as_quat(), *OFFSET], MATRIX),
        ("ScaleLogarithmicTransform", np.log([2, 3, 4]), np.diag([2, 3, 4])),
        ("Rigid2DTransform", [0.4, *OFFSET[:2]], PLANE),
        ("CenteredRigid2DTransform", [0.4, *CENTRE[:2], *OFFSET[:2]], PLANE),
        ("CenteredSimilarity2DTransform", [2, 0.4, *CENTRE[:2], *OFFSET[:2]], 2 * PLANE),
    ],
)
def test_itks_linear_classes_that_simpleitk_lacks(kind, parameters, matrix):
    n = len(matrix)
    numbers, centre = (" ".join(map(str, each)) for each in (parameters, CENTRE[:n]))
    entry = f"Transform: {kind}_double_{n}_{n}\nParameters: {numbers}\nFixedParameters: {centre}\n"
    shift = 0 if "Logarithmic" in kind else OFFSET[:n]
    expected = (POINTS[:, :n] - CENTRE[:n]) @ matrix.T + CENTRE[:n] + shift
    np.testing.assert_allclose(read_transform(text("a.tfm", ITK + entry))(POINTS[:, :n]), expected)


def test_simpleitks_linear_classes():
    rng, zyx = np.random.default_rng(4), sitk.Euler3DTransform()
    zyx.SetComputeZYX(True)
    kinds = "Euler2D Similarity2D Euler3D Versor VersorRigid3D Similarity3D ScaleVersor3D"
    kinds += " ScaleSkewVersor3D ComposeScaleSkewVersor3D"
    others = [zyx, sitk.ScaleTransform(3), sitk.TranslationTransform(2), sitk.Transform()]
    for theirs in [getattr(sitk, f"{kind}Transform")() for kind in kinds.split()] + others:
        n = theirs.GetDimension()
        if hasattr(theirs, "SetCenter"):
            theirs.SetCenter(CENTRE[:n])
        theirs.SetParameters([x + rng.normal(0, 0.2) for x in theirs.GetParameters()])
        for name in "a.tfm", "a.h5", "a.mat":
            sitk.WriteTransform(theirs, name)
            found = read_transform(name)(POINTS[:, :n])
            np.testing.assert_allclose(found, through(theirs, POINTS[:, :n]), atol=1e-9)


def elastix_shift(name, shift, initial="NoInitialTransform", **more):
    entries = ELASTIX_EULER | {"TransformParameters": [0, 0, 0, *shift]}
    return write_elastix(name, entries | {"InitialTransformParameterFileName": initial} | more)


def test_elastix_stages_that_were_saved_one_by_one():
    quarter_turn = {"TransformParameters": [0, 0, np.pi / 2, 0, 0, 0]}
    first = elastix_shift("0.txt", [7, 4, 0])
    second = elastix_shift("1.txt", [], "", CenterOfRotationPoint=[0, 0, 0], **quarter_turn)
    np.testing.assert_allclose(read_transform(first, second)([0, 0, 1]), [-4, 7, 1])
    np.testing.assert_allclose(read_transform("[1.txt,1]", "[0.txt,1]")([-5, 8, 1]), [1, 1, 1])
    for names in [second], [second, first], [text("a.tfm", ITK + SHIFT), second]:
        with pytest.raises(ValueError, match="list the files of all stages"):
            read_transform(names)


def test_an_elastix_stage_does_not_act_twice():
    shutil.copy(elastix_shift("0.txt", [7, 4, 0]), "copy.txt")
    for first in "0.txt", "copy.txt":
        with pytest.raises(ValueError, match="would act twice"):
            read_transform(first, elastix_shift("1.txt", OFFSET, "0.txt"))


def test_a_copy_of_elastixs_folder_does_not_build_on_a_later_run():
    Path("out").mkdir()
    first = Path("out/TransformParameters.0.txt").resolve()
    elastix_shift(first, [7, 4, 0])
    elastix_shift("out/TransformParameters.1.txt", OFFSET, str(first))
    shutil.copytree("out", "kept")
    elastix_shift(first, [50, 50, 50])
    found = read_transform("kept/TransformParameters.1.txt")([0, 0, 0])
    np.testing.assert_allclose(found, [8, 6, 3])


def test_elastix_names_a_file_of_itk():
    sitk.WriteTransform(theirs := warp_of(oblique()).GetNthTransform(1), "spline.h5")
    entries = {"Transform": "File", "TransformFileName": "/gone/spline.h5"}
    entries["InitialTransformParameterFileName"] = elastix_shift("0.txt", OFFSET)
    points = points_in(oblique())
    found = read_transform(write_elastix("1.txt", entries))(points)
    agree(found, through(theirs, points + OFFSET), points)


def test_elastix_without_direction_cosines_is_read_for_unturned_images():
    with pytest.warns(UserWarning, match="only if the moving image"):
        shift = read_transform(elastix_shift("a.txt", OFFSET, UseDirectionCosines=False))
    np.testing.assert_allclose(shift([0, 0, 0]), OFFSET)
    turned = [-1, 0, 0, 0, -1, 0, 0, 0, 1]
    with pytest.raises(ValueError, match="not physical"):
        read_transform(elastix_shift("a.txt", OFFSET, UseDirectionCosines=False, Direction=turned))


def test_slicers_class_for_an_inverse():
    spline, points = warp_of(oblique()).GetNthTransform(1), points_in(oblique()[4:-4, 4:-4, 4:-4])
    sitk.WriteTransform(spline, "a.tfm")
    Path("a.tfm").write_text(Path("a.tfm").read_text().replace(": BSpline", ": InverseBSpline"))
    agree(read_transform("a.tfm")(arrived := through(spline, points)), points, arrived)


def nifti(shape, intent, name=""):
    image = nibabel.Nifti1Image(np.ones(shape, np.float32), np.eye(4))
    image.header.set_intent(intent, name=name)
    image.to_filename("a.nii")
    return "a.nii"


def text(name, content):
    Path(name).write_text(content)
    return name


ITK = "#Insight Transform File V1.0\n"
SHIFT = "Transform: TranslationTransform_double_3_3\nParameters: 1 2 3\nFixedParameters:\n"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nifti((4, 4, 4), 0), "not a displacement field"),
        (lambda: nifti((4, 4, 4, 3), 2006), "FSL"),
        (lambda: nifti((4, 4, 4, 1, 3), 1007, "NREG_TRANS"), "NiftyReg"),
        (lambda: text("flirt.mat", "1 0 0 2\n0 1 0 3\n0 0 1 4\n0 0 0 1\n"), "bare matrix"),
        (lambda: text("a.tfm", ITK + SHIFT * 2), "lists 2 transforms"),
        (
            lambda: text("a.tfm", ITK + SHIFT.replace("Translation", "ThinPlateKernel")),
            "thin-plate",
        ),
        (lambda: text("a.tfm", ITK + SHIFT.replace("Translation", "VelocityField")), "not read"),
        (lambda: nifti((4, 4, 4, 1, 3), 0), "no vector intent"),
        (lambda: text("a.txt", '(Transform "EulerTransform")\n'), "elastix's result"),
        (lambda: text("a.csv", "x,y\n1,2\n"), "expected a mapping.json"),
    ],
)
def test_what_would_be_misread_is_refused_by_name(make, cause):
    with pytest.raises(ValueError, match=cause):
        read_transform(make())
