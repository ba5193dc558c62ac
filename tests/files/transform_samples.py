"""A small, valid file of each format of transform, written into the working folder."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms import fit, read_transform

POINTS = np.random.default_rng(0).uniform(1, 4, (12, 3))
SHIFTS = np.random.default_rng(1).normal(0, 0.2, 192)
ELASTIX_COMMON = {
    "InitialTransformParameterFileName": "NoInitialTransform",
    "HowToCombineTransforms": "Compose",
    "FixedImageDimension": 3,
    "Direction": [1, 0, 0, 0, 1, 0, 0, 0, 1],
}
ELASTIX_EULER = {
    "Transform": "EulerTransform",
    "NumberOfParameters": 6,
    "TransformParameters": [0.1, 0.2, 0.3, 1.5, 2.5, 3.5],
    **ELASTIX_COMMON,
    "ComputeZYX": True,
    "CenterOfRotationPoint": [1.25, 2.25, 3.125],
}
ELASTIX_BSPLINE = {
    "Transform": "BSplineTransform",
    "NumberOfParameters": 192,
    "TransformParameters": SHIFTS.tolist(),
    **ELASTIX_COMMON,
    "GridSize": [4, 4, 4],
    "GridIndex": [0, 0, 0],
    "GridSpacing": [5, 5, 5],
    "GridOrigin": [-5, -5, -5],
    "GridDirection": [1, 0, 0, 0, 1, 0, 0, 0, 1],
}


def affine():
    matrix = np.eye(3) + SHIFTS[:9].reshape(3, 3)
    return sitk.AffineTransform(matrix.ravel(), [1, 2, 3], [1.25, 2.25, 3.125])


def bspline():
    spline = sitk.BSplineTransformInitializer(sitk.Image(6, 6, 6, sitk.sitkUInt8), [1, 1, 1])
    spline.SetParameters(SHIFTS)
    return spline


def field():
    image = sitk.GetImageFromArray(SHIFTS.reshape(4, 4, 4, 3), isVector=True)
    image.SetSpacing([2, 2, 2])
    return image


def composite():
    return sitk.CompositeTransform([affine(), bspline(), sitk.DisplacementFieldTransform(field())])


def write_elastix(name, entries):
    def spelled(value, is_toml):
        if isinstance(value, list):
            return str(value) if is_toml else " ".join(map(str, value))
        if isinstance(value, bool):
            return str(value).lower() if is_toml else f'"{value}"'.lower()
        return f'"{value}"' if isinstance(value, str) else str(value)

    is_toml = str(name).endswith(".toml")
    line = "{} = {}\n" if is_toml else "({} {})\n"
    Path(name).write_text("".join(line.format(k, spelled(v, is_toml)) for k, v in entries.items()))
    return name


def write_binary_elastix(name):
    SHIFTS.tofile(numbers := Path(name).with_suffix(".dat"))
    entries = {"UseBinaryFormatForTransformationParameters": True, **ELASTIX_BSPLINE}
    write_elastix(name, entries | {"TransformParameters": str(numbers)})


def write_plastimatch(name):
    Path(name).write_text(
        "MGH_GPUIT_BSP <experimental>\nimg_origin = 0.0 0.0 0.0\nimg_spacing = 1.0 1.0 1.0\n"
        "img_dim = 5 5 5\nroi_offset = 0 0 0\nroi_dim = 5 5 5\nvox_per_rgn = 5 5 5\n"
        "direction_cosines = 1 0 0 0 1 0 0 0 1\n" + "".join(f"{x:.20f}\n" for x in SHIFTS)
    )


def write_mapping(name):
    sitk.WriteTransform(composite(), "initial.h5")
    fit(POINTS, POINTS + SHIFTS[:36].reshape(-1, 3), initial=read_transform("initial.h5")).save(
        name
    )


SAMPLES = {
    **dict.fromkeys(
        ["affine.tfm", "affine.txt", "affine.mat", "affine.h5"],
        lambda name: sitk.WriteTransform(affine(), name),
    ),
    **dict.fromkeys(
        ["bspline.tfm", "bspline.mat"], lambda name: sitk.WriteTransform(bspline(), name)
    ),
    **dict.fromkeys(
        ["composite.tfm", "composite.h5"], lambda name: sitk.WriteTransform(composite(), name)
    ),
    **dict.fromkeys(
        ["field.nii", "field.nii.gz", "field.nrrd", "field.nhdr", "field.mha", "field.mhd"],
        lambda name: sitk.WriteImage(field(), name),
    ),
    **dict.fromkeys(
        ["packed.nrrd", "packed.mha"], lambda name: sitk.WriteImage(field(), name, True)
    ),
    **dict.fromkeys(["euler.txt", "euler.toml"], lambda name: write_elastix(name, ELASTIX_EULER)),
    "elastix.txt": lambda name: write_elastix(name, ELASTIX_BSPLINE),
    "binary.txt": write_binary_elastix,
    "plastimatch.txt": write_plastimatch,
    "mapping.json": write_mapping,
}
