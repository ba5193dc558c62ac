"""The options that commands share. Their names are those of `Job`'s fields."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from itk_transforms.points.threads import at_most

_Command = TypeVar("_Command", bound=Callable[..., Any])

INPUT = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(path_type=Path)


def choice(*words: str) -> "click.Choice[str]":
    return click.Choice(words, case_sensitive=False)


def no_check(text: str) -> Callable[[Any], Any]:
    return click.option("--no-check", "check", flag_value=False, default=True, help=text)


def transform(name: str) -> str:
    """A file that exists, or ANTs' [FILE,1] for its inverse."""
    from itk_transforms.files.registrations.read import path_and_inverse_flag

    FILE(path_and_inverse_flag(name)[0])
    return name


def source(name: str) -> Path:
    """A file or a folder that exists. Among doses it may be a transform's [FILE,1]."""
    from itk_transforms.files.registrations.read import path_and_inverse_flag

    INPUT(name if Path(name).exists() else path_and_inverse_flag(name)[0])
    return Path(name)


def _limit_threads(context: click.Context, _: click.Parameter, count: int | None) -> None:
    if count:
        context.with_resource(at_most(count))


SPACE = choice("lps", "ras", "index", "index1", "scaled", "imagej", "corner", "microns", "upward")

output = click.option(
    "-o", "--output", type=OUTPUT, metavar="DIR", required=True, help="For the results."
)
overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace earlier results. Inputs are never replaced."
)
threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    is_eager=True,  # Some libraries read their limit once, as they are imported.
    expose_value=False,
    callback=_limit_threads,
    help="Use at most so many threads; in a batch, for each case.  [default: one a core]",
)
same = click.option(
    "--same",
    type=choice("area", "pixels"),
    help="What a picture of another size shares with the registered one: the area that it shows, "
    "or its pixels from the top left corner.",
)
space = click.option(
    "--space",
    type=SPACE,
    help="What the coordinates are, where a file does not say: physical LPS or RAS, voxel index "
    "from 0 or from 1, or the units of BigWarp (scaled), Fiji, QuPath or tpsDig (upward).",
)
_FILES = [
    click.option("--fixed-points", type=FILE, help="The landmarks in the fixed image."),
    click.option("--moving-points", type=FILE, help="The landmarks in the moving image."),
    click.option("--points", type=FILE, help="Or one file that holds both sides."),
    output,
]
_LANDMARKS = [
    space,
    click.option("--fixed-space", type=SPACE, metavar="SPACE", help="The same for one side only,"),
    click.option("--moving-space", type=SPACE, metavar="SPACE", help="whatever its file says."),
]
_IMAGES = [
    click.option(
        "--fixed-series",
        metavar="SERIES",
        help="One of the images that the path holds, as the error lists them: a DICOM series, "
        "qform or sform, or an image or level of a TIFF or OME-Zarr.",
    ),
    click.option("--moving-series", metavar="SERIES", help="The same for the moving image."),
    click.option(
        "--fixed-spacing",
        metavar="SIZE",
        help="A picture's pixel size, where its file lacks it: 0.5 or 0.5,0.5,2 in µm, or 0.2mm.",
    ),
    click.option("--moving-spacing", metavar="SIZE", help="The same for the moving image."),
    click.option(
        "--fixed-channel",
        metavar="CHANNEL",
        help="The channel to match on and to show, by name or by number from 1. All are warped.",
    ),
    click.option("--moving-channel", metavar="CHANNEL", help="The same for the moving image."),
]
_FITTING = [
    click.option(
        "--unordered",
        is_flag=True,
        help="Pair the landmarks by their arrangement, whatever their order, labels and number.",
    ),
    click.option(
        "--model",
        type=choice("deformable", "rigid", "similarity", "affine"),
        default="deformable",
        help="The kind of transform.  [default: deformable]",
    ),
    click.option(
        "--initial",
        type=transform,
        multiple=True,
        metavar="TRANSFORM",
        help="Any program's transform, to correct. Repeat it for a chain, from the fixed image on.",
    ),
    click.option(
        "--reach",
        type=click.FloatRange(min=0, min_open=True),
        metavar="DISTANCE",
        help="Leave --initial as it is beyond so many mm (px in a picture) from the landmarks.",
    ),
    click.option(
        "--kernel",
        type=choice("multiscale", "ard"),
        default="multiscale",
        help="The covariance of a deformable warp. ard is that of Yu et al.  [default: multiscale]",
    ),
    click.option(
        "--outliers",
        type=choice("auto", "ransac", "mean-shift", "none"),
        default="auto",
        help="How wrong pairs are found; none keeps them all.  [default: auto]",
    ),
    click.option(
        "--noise",
        type=click.FloatRange(min=0),
        metavar="SD",
        help="A click's standard deviation in mm (px in a picture); 0 passes through every pair.  "
        "[default: learned]",
    ),
    click.option(
        "--trust", multiple=True, metavar="LABEL", help="Never reject this pair. Repeatable."
    ),
]
_MASK = [
    click.option("--mask", type=INPUT, help="The part of the fixed image that matters."),
    click.option(
        "--structure",
        multiple=True,
        metavar="NAME",
        help="Which one, if --mask is an RT Structure Set or a DICOM Segmentation. Repeatable.",
    ),
    same,
]
_WARPING = [
    click.option(
        "--interpolator",
        type=choice("auto", "nearest", "linear", "bspline", "lanczos", "label"),
        default="auto",
        help="auto gives a label map no new values, and is otherwise linear.  [default: auto]",
    ),
    click.option(
        "--fill",
        type=float,
        help="The value beyond the image's edge.  [default: 0, NaN, air or white]",
    ),
    click.option(
        "--keep-spacing",
        is_flag=True,
        help="Give the result the target's frame, but voxels of the size that the input has.",
    ),
    click.option(
        "--format",
        metavar="FORMAT",
        help="Such as nii.gz, nrrd, ome.tif, ome.zarr, png or dicom.  [default: that of the input]",
    ),
]
_EXTRAS = [
    click.option(
        "--no-warped",
        "warped",
        flag_value=False,
        default=True,
        help="Skip the warped image, which is most of the time and the disk that a slide takes.",
    ),
    click.option(
        "--field",
        type=choice("nifti", "nrrd"),
        multiple=True,
        help="Also write the displacement field: nifti for ANTs, nrrd for Slicer. Repeatable.",
    ),
    click.option(
        "--registration-object",
        is_flag=True,
        help="Also write a DICOM Deformable Spatial Registration.",
    ),
]
_LABELS = [
    click.option(
        "--fixed-labels", type=INPUT, help="A label map, RT Structure Set or DICOM Segmentation."
    ),
    click.option("--moving-labels", type=INPUT, help="The same for the moving image."),
]
_MATCHING = [
    *_LABELS,
    click.option(
        "--guide",
        multiple=True,
        metavar="NAME",
        help="A structure or label that is to guide the registration. Repeatable.  [default: all]",
    ),
    click.option("--refine", is_flag=True, help="Given landmarks, use the images as well."),
    click.option("--moving-mask", type=INPUT, help="The part of the moving image to compare."),
    no_check("Go on although points lie outside their image, or look flipped or exchanged."),
]
_MAP = click.option(
    "--map",
    type=choice("jacobian", "uncertainty"),
    multiple=True,
    help="Also write this on the fixed image's grid, as NIfTI. Repeatable.",
)
_CLUSTER = [
    click.option(
        "--workers", type=click.IntRange(min=1), metavar="N", help="Dask workers to start here."
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="A Dask scheduler to use, in place of workers."
    ),
]
_TITLE = click.option("--title", default="", help="A line for the top of the report.")
_REPORT = [
    _TITLE,
    click.option("--no-report", "report", flag_value=False, default=True, help="Skip report.html."),
    overwrite,
    threads,
]


def cluster(command: _Command) -> _Command:
    """Add the options that say where Dask is to run."""
    return _add(_CLUSTER, command)


def many(command: _Command) -> _Command:
    """Add the options that all jobs on many images share."""
    return _add([*_CLUSTER, _TITLE, overwrite, threads], command)


def warping(command: _Command) -> _Command:
    """Add the options that say how an image is resampled and saved."""
    return _add(_WARPING, command)


def settings(command: _Command) -> _Command:
    """Add every option of a registration but its files."""
    groups = _LANDMARKS, _IMAGES, _FITTING, _MATCHING, _MASK, _WARPING, _EXTRAS, [_MAP], _REPORT
    return _add([option for group in groups for option in group], command)


def files(command: _Command) -> _Command:
    """Add the landmark files and the output folder."""
    return _add(_FILES, command)


def fitting(command: _Command) -> _Command:
    """Add the options of a fit with no images."""
    return _add([*_LANDMARKS, *_FITTING, *_REPORT], command)


def checking(command: _Command) -> _Command:
    """Add the options that `check` shares with a registration."""
    return _add(
        [*_LABELS, *_LANDMARKS, *_IMAGES, *_MASK, _MAP, _TITLE, overwrite, threads], command
    )


def _add(options: list[Callable[[Any], Any]], command: _Command) -> _Command:
    for option in reversed(options):
        command = option(command)
    return command
