"""`gpwarp series`, `stack`, `template` and `label`: the jobs on many images."""

from pathlib import Path
from typing import Any

import click

from itk_transforms.cli import options
from itk_transforms.cli.console import conclude, progress_bar

_images = click.argument("images", metavar="IMAGE...", type=options.INPUT, nargs=-1, required=True)
_format = click.option(
    "--format",
    metavar="FORMAT",
    help="Such as nrrd or ome.zarr.  [default: nii.gz, for pictures ome.tif, over 1 GiB ome.zarr]",
)
_spacing = click.option(
    "--spacing", metavar="SIZE", help="The size of the pictures' pixels, such as 0.5 (µm) or 0.2mm."
)


@click.command(short_help="Correct the motion in a series of frames.")
@_images
@options.output
@click.option(
    "--model",
    type=options.choice("rigid", "similarity", "affine", "deformable"),
    default="rigid",
    help="Deformable is for breathing and the heart.  [default: rigid]",
)
@click.option("--series", metavar="NAME", help="The number or description of a DICOM series.")
@_spacing
@_format
@options.many
def series(**arguments: Any) -> None:
    """Move every frame onto the first.

    IMAGE is a 4D image, a time-lapse, a folder of DICOM phases or of frames, or each frame in turn.
    Writes the corrected series, each frame's mapping, motion.tsv and report.html.

    \b
    Examples:
      gpwarp series bold.nii.gz -o corrected
      gpwarp series phases/ --model deformable -o breathing
    """
    _run("series", arguments)


@click.command(short_help="Build a volume from serial sections.")
@_images
@options.output
@click.option(
    "--thickness",
    metavar="SIZE",
    help="From one section to the next, such as 20 (µm) or 0.5mm.",
)
@_spacing
@_format
@options.many
def stack(**arguments: Any) -> None:
    """Align serial sections, and remove each one's own distortion.

    IMAGE is each section in turn, their folder, or one stack of them. A gap in the files' numbers
    stays a blank plane. Writes the volume, each section's mapping and report.html.

    \b
    Examples:
      gpwarp stack sections/ --spacing 0.5 --thickness 20 -o block
      gpwarp stack slice_*.tif --format ome.zarr --workers 8 -o block
    """
    _run("stack", arguments)


@click.command(short_help="Build the mean shape and image of a cohort.")
@_images
@options.output
@_spacing
@_format
@options.many
def template(**arguments: Any) -> None:
    """Build an unbiased template from subjects of one modality.

    Writes the template, the mapping from it to each subject, and report.html.

    \b
    Examples:
      gpwarp template sub-*/anat/*_T1w.nii.gz -o cohort
    """
    _run("template", arguments)


@click.command(short_help="Label an image from several atlases.")
@click.argument("image", type=options.INPUT)
@click.option(
    "--atlas",
    "atlases",
    type=(options.INPUT, options.INPUT),
    multiple=True,
    required=True,
    metavar="IMAGE LABELS",
    help="An image and its label map. Repeatable.",
)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT,
    required=True,
    metavar="OUT",
    help="A folder, or the label map's file. The other results then begin with its name.",
)
@options.many
def label(image: Path, atlases: tuple[tuple[Path, Path], ...], **arguments: Any) -> None:
    """Carry the atlases' labels onto IMAGE, and fuse them by how well each agrees locally.

    Writes the labels, a map of confidence, the mapping to each atlas, and report.html.

    \b
    Examples:
      gpwarp label t1.nii.gz --atlas a.nii.gz a_labels.nii.gz --atlas b.nii.gz b_labels.nii.gz \\
          -o labelled
    """
    _run("label", {"images": (image,), "atlases": atlases, **arguments})


def _run(command: str, arguments: dict[str, Any]) -> None:
    from itk_transforms.workflows.groups.jobs import GroupJob, run

    with progress_bar("Registering") as progress:
        conclusion = run(GroupJob(command, **arguments), progress)
    conclude(*conclusion)
