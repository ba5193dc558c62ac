"""`gpwarp apply`: carry images and points across with a saved transform."""

import csv
from pathlib import Path
from typing import Any

import click

from itk_transforms.cli import options
from itk_transforms.cli.console import progress_bar, say
from itk_transforms.cli.options import INPUT, OUTPUT
from itk_transforms.wording import abridged_list, count_with_noun

_FOR_SUMS = (  # The options that apply with --sum.
    *("output", "reference", "to", "reference_series"),
    *("interpolator", "keep_spacing", "check", "overwrite"),
)


@click.command(short_help="Carry images, tables, outlines and meshes through a transform.")
@click.argument("transform", type=options.transform)
@click.argument("sources", metavar="INPUTS...", type=options.source, nargs=-1, required=True)
@click.option("-o", "--output", type=OUTPUT, required=True, help="A file, or a folder for several.")
@click.option(
    "--then",
    type=options.transform,
    metavar="TRANSFORM",
    multiple=True,
    help="The next transform on the way from the fixed image to the moving one. May be repeated.",
)
@click.option(
    "--to",
    type=options.choice("fixed", "moving"),
    default="fixed",
    help="The side that the inputs are carried to.  [default: fixed]",
)
@click.option(
    "--reference",
    type=INPUT,
    help="An image on that side, whose grid the results get.  [default: the registered one's]",
)
@click.option(
    "--source",
    "source_image",
    type=INPUT,
    help="The image that the points belong to.  [default: the registered one]",
)
@click.option(
    "--sum",
    "add_up",
    is_flag=True,
    help="Add up RT Doses on the reference. Each goes through the last transform before it; one "
    "that comes before any lies there already.",
)
@options.space
@click.option("--columns", metavar="X,Y[,Z]", help="A table's coordinates, if not found by name.")
@click.option("--series", help="Which image, where an input or the source holds several.")
@click.option("--reference-series", metavar="SERIES", help="The same for the reference.")
@options.warping
@click.option(
    "--thumbnails",
    type=INPUT,
    nargs=2,
    metavar="FIXED MOVING",
    help="The whole, smaller copies that were registered, if the mapping has no grids.",
)
@options.same
@options.no_check("Go on although points lie outside their image, or an input looks misplaced.")
@click.option("--scheduler", metavar="ADDRESS", help="For a large image: a Dask scheduler to use.")
@options.overwrite
@options.threads
def apply(transform: str, add_up: bool, **arguments: Any) -> None:
    """Carry images, tables, markups, GeoJSON, meshes, tracts and RT objects through a TRANSFORM.

    TRANSFORM is a mapping.json, or what ITK, ANTs, Slicer, elastix or plastimatch wrote;
    [TRANSFORM,1] is its inverse. All inputs travel the same way: from the moving side to the fixed
    one, or back with --to moving. OME-Zarr and slide-sized TIFF are warped block by block,
    into OME-Zarr or OME-TIFF.

    \b
    Examples:
      gpwarp apply result/mapping.json labels.nii.gz -o labels_on_fixed.nii.gz
      gpwarp apply result/mapping.json pet/ t2.nrrd --reference ct/ -o more
      gpwarp apply result/mapping.json targets.mrk.json --to moving -o in_moving.mrk.json
      gpwarp apply result/mapping.json cells.csv --columns col,row --space index -o moved.csv
      gpwarp apply 1Warp.nii.gz --then 0GenericAffine.mat lh.pial.gii tracts.tck -o on_fixed
      gpwarp apply result/mapping.json ihc.svs --reference he.svs --same area -o ihc.ome.zarr
      gpwarp apply --sum plan/RD.dcm week3/mapping.json week3/RD.dcm --reference plan/ -o sum.dcm
    """
    if add_up:
        _add_up(transform, **arguments)
    else:
        _carry(transform, **arguments)


def _add_up(first: str, sources: tuple[Path, ...], **arguments: Any) -> None:
    from itk_transforms.workflows.dose_sum import doses_with_transforms, sum_doses

    settings = {name: arguments.pop(name) for name in _FOR_SUMS}
    if unused := [name for name, value in arguments.items() if value not in (None, ())]:
        raise ValueError(f"`{unused[0]}` does not apply to a sum of doses")
    if settings["reference"] is None:
        raise ValueError("give `reference`, the DICOM image on which the doses are added up")
    doses = doses_with_transforms([first, *map(str, sources)])
    with progress_bar("Adding up") as progress:
        sentences = sum_doses(doses, progress=progress, **settings)
    for (chain, dose), sentence in zip(doses, sentences, strict=True):
        say(f"{dose}, {'through ' + abridged_list(chain) if chain else 'as it lies'}: {sentence}")
    say(f"Wrote {settings['output']} (the sum of {count_with_noun(len(doses), 'dose')})")


def _carry(transform: str, then: tuple[str, ...], columns: str | None, **arguments: Any) -> None:
    from itk_transforms.workflows.apply import ApplyJob

    names = next(csv.reader([columns or ""], skipinitialspace=True))
    job = ApplyJob(transform=(transform, *then), columns=names, **arguments)
    with progress_bar("Carrying") as progress:
        results = job.write(progress)
    way = "moving to fixed" if job.to == "fixed" else "fixed to moving"
    for result in results:
        how = f", {result.interpolator} interpolation" if result.interpolator else ""
        say(f"Wrote {result.path} ({way}{how})")
