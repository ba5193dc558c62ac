"""Make the example in data/. Needs the nilearn package and Debian's mricron-data.

The pairs owe nothing to gpwarp: they are corners of the fixed brain, carried into the moving one by
ITK's demons registration.
"""

import json
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

MNI152 = "nilearn/datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
COLIN27 = "/usr/share/mricron/templates/ch2bet.nii.gz"
FOLDER = Path(__file__).parents[1] / "data"
SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/"
    "Schema/markups-schema-v1.0.3.json#"
)
PAIRS = 35
APART = 30  # mm between landmarks, at least
POSE = sitk.Euler3DTransform((0, 18, 10), *np.radians([12, -7, 15]), (9, -12, 7))


def demons(fixed: sitk.Image, moving: sitk.Image) -> sitk.Transform:
    """The dense correspondence from fixed to moving, found coarse to fine."""
    moving = sitk.HistogramMatching(sitk.Resample(moving, fixed), fixed)
    registration = sitk.FastSymmetricForcesDemonsRegistrationFilter()
    registration.SetStandardDeviations(1.5)
    field = sitk.Image(fixed.GetSize(), sitk.sitkVectorFloat64)
    field.CopyInformation(fixed)
    for shrink, iterations in ((4, 100), (2, 60), (1, 10)):
        pair = [sitk.BinShrink(image, [shrink] * 3) for image in (fixed, moving)]
        registration.SetNumberOfIterations(iterations)
        field = registration.Execute(*pair, sitk.Resample(field, pair[0]))
    return sitk.DisplacementFieldTransform(field)


def corners(fixed: sitk.Image, aligned: sitk.Image) -> np.ndarray:
    """Well-spread points where the fixed image varies along every axis and the two images agree."""
    a, b = sitk.GetArrayFromImage(fixed), sitk.GetArrayFromImage(aligned)

    def local(values: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(values, 3)

    inside = ndimage.binary_erosion(a > 0, iterations=5)
    gradient = np.gradient(a)
    tensor = np.array([[local(u * v)[inside] for u in gradient] for v in gradient]).T
    aa, ab, bb = ((local(u * v) - local(u) * local(v))[inside] for u, v in ((a, a), (a, b), (b, b)))
    score = np.linalg.eigvalsh(tensor)[:, 0] * (ab > 0.85 * np.sqrt(np.abs(aa * bb)))
    candidates, chosen = np.argwhere(inside), []
    while len(chosen) < PAIRS and score.max() > 0:
        chosen.append(candidates[score.argmax()])
        score[np.linalg.norm(candidates - chosen[-1], axis=1) < APART] = 0
    return np.array([fixed.TransformIndexToPhysicalPoint(i[::-1].tolist()) for i in chosen])


def save(name: str, image: sitk.Image, points: np.ndarray) -> None:
    """Write the brain, cropped and in 100 grey levels to keep it small, and its landmarks."""
    voxels = sitk.GetArrayFromImage(image)
    levels = np.round(voxels * 100 / np.percentile(voxels, 99.9)).clip(0, 100).astype(np.uint8)
    small = sitk.GetImageFromArray(levels)
    small.CopyInformation(image)
    box = ndimage.find_objects(ndimage.maximum_filter(levels, 17).clip(0, 1))[0]
    sitk.WriteImage(small[box[::-1]], FOLDER / f"{name}.nii.gz", True, 9)
    placed = [
        {"label": f"P{number}", "position": point.round(2).tolist()}
        for number, point in enumerate(points, 1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": placed}
    text = json.dumps({"@schema": SCHEMA, "markups": [markup]}, indent=1)
    (FOLDER / f"{name}.mrk.json").write_text(text + "\n")


def main() -> None:
    fixed = sitk.ReadImage(str(distribution("nilearn").locate_file(MNI152)), sitk.sitkFloat32)
    colin = sitk.ReadImage(COLIN27, sitk.sitkFloat32)
    colin *= sitk.Cast(sitk.BinaryMorphologicalOpening(colin > 0, [2] * 3), sitk.sitkFloat32)
    dense = demons(fixed, colin)
    points = corners(fixed, sitk.Resample(colin, fixed, dense))
    matches = np.array([POSE.TransformPoint(dense.TransformPoint(point)) for point in points])
    room = sitk.ConstantPad(colin, [20] * 3, [20] * 3)
    save("fixed", fixed, points)
    save("moving", sitk.Resample(colin, room, POSE.GetInverse()), matches)


if __name__ == "__main__":
    main()
