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

from itk_transforms import fit, read_transform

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
        (lambda: text("a.tfm", ITK + "Transform: ThinPlateSplineKernelTransform_3"), "thin-plate"),
        (lambda: text("a.txt", '(Transform "EulerTransform")\n'), "elastix's result"),
        (lambda: text("a.csv", "x,y\n1,2\n"), "expected a mapping.json"),
    ],
)
def test_what_would_be_misread_is_refused_by_name(make, cause):
    with pytest.raises(ValueError, match=cause):
        read_transform(make())
