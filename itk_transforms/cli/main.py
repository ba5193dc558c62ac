"""The `gpwarp` command. Each command imports its job when it runs, so that --help is instant."""

import atexit
import gc
import signal
import sys
import warnings
from pathlib import Path
from typing import Any

import click

from itk_transforms import __version__
from itk_transforms.cli import options
from itk_transforms.cli.apply import apply
from itk_transforms.cli.batch import batch
from itk_transforms.cli.console import conclude, learn_flags, progress_bar, say, warn
from itk_transforms.cli.groups import label, series, stack, template
from itk_transforms.cli.options import FILE, INPUT, OUTPUT
from itk_transforms.workflows.job import CheckJob, Job

_GC_THRESHOLD = 20_000  # New objects between garbage collections. Python's 700 slows the imports.


@click.group(
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="gpwarp")
def gpwarp() -> None:
    """Warp one medical image onto another, with landmarks or without.

    \b
    Examples:
      gpwarp demo
      gpwarp register fixed.nii.gz moving.nii.gz -o result
      gpwarp register fixed.nii.gz moving.nii.gz --fixed-points fixed.mrk.json \\
          --moving-points moving.mrk.json -o result
    """
    context = click.get_current_context()
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


@gpwarp.command(short_help="Warp one image or surface onto another.")
@click.argument("fixed", type=INPUT)
@click.argument("moving", type=INPUT)
@options.files
@click.option(
    "--check-points",
    type=FILE,
    multiple=True,
    help="Independent landmarks to measure the error at: one file with both sides, or give this "
    "twice, fixed and then moving.",
)
@options.settings
@options.cluster
def register(workers: int | None, scheduler: str | None, **arguments: Any) -> None:
    """Warp MOVING onto FIXED, each an image file or a DICOM folder; or two surfaces.

    With no landmarks, the images are matched in any pose. Landmarks may come from Slicer, elastix,
    MNI register, BigWarp, ImageJ, ANTs, plastimatch, DICOM or a spreadsheet. With them, FIXED may
    be a section and MOVING a volume. Whole slides and large OME-Zarr are matched tile by tile, and
    the same command goes on where it was stopped.

    Writes the warped image or mesh, transform.h5 and inverse.h5 (for ITK and Slicer), mapping.json
    (for gpwarp apply), landmarks.csv, report.html and run.json.

    \b
    Examples:
      gpwarp register fixed.nii.gz moving.nii.gz -o result
      gpwarp register fixed.nii.gz moving.nii.gz --fixed-points fixed.mrk.json \\
          --moving-points moving.mrk.json -o result
      gpwarp register he.svs ihc.ome.tif --no-warped -o result
      gpwarp register he.tif ihc.tif --points bigwarp.csv --refine -o result
      gpwarp register ct/ mr/ --model rigid --fixed-series 3 --registration-object -o result
      gpwarp register ct/ cbct/ --initial theirs.dcm --points three_clicks.csv -o corrected
      gpwarp register template.ply specimen.ply -o result
    """
    _register(Job(**arguments), workers, scheduler)


@gpwarp.command()
@options.files
@options.fitting
def fit(**arguments: Any) -> None:
    """Fit a mapping to landmarks alone, with no images.

    Writes mapping.json, which gpwarp apply uses on meshes and points, landmarks.csv and
    report.html; and for a linear --model, transform.h5.

    \b
    Example:
      gpwarp fit --fixed-points atlas.mrk.json --moving-points skull.mrk.json -o result
    """
    from itk_transforms.workflows.fit import fit_landmarks

    job = Job(**arguments)
    conclude(job.output, *fit_landmarks(job))


@gpwarp.command(short_help="Judge any program's registration, and write a report.")
@click.argument(
    "transforms", metavar="TRANSFORM...", type=options.transform, nargs=-1, required=True
)
@click.option("--fixed", type=INPUT, help="The fixed image.")
@click.option("--moving", type=INPUT, help="The moving image.")
@options.files
@click.option(
    "--backward",
    type=options.transform,
    multiple=True,
    metavar="TRANSFORM",
    help="The images registered the other way round, for the inverse consistency. Repeat it for "
    "a chain.",
)
@options.checking
def check(**arguments: Any) -> None:
    """Judge a TRANSFORM, or a chain of them from the fixed image on, as AAPM TG-132 asks.

    TRANSFORM is a mapping.json, or what ITK, ANTs, Slicer, elastix, plastimatch or a DICOM system
    wrote; [TRANSFORM,1] is its inverse. Each measure is taken if its inputs are given. The
    landmarks should have had no part in the registration. Writes report.html and evaluation.json.

    \b
    Examples:
      gpwarp check result/mapping.json --points independent.csv -o checked
      gpwarp check 1Warp.nii.gz 0GenericAffine.mat --fixed t1.nii.gz --moving mni.nii.gz -o checked
      gpwarp check reg.dcm --fixed ct/ --moving cbct/ --fixed-labels rs1.dcm \\
          --moving-labels rs2.dcm --title "Case 12, week 3" -o checked
    """
    from itk_transforms.workflows.check import run

    job = CheckJob(**arguments)
    with progress_bar("Checking") as progress:
        _, summary, names = run(job, progress)
    conclude(job.output, summary, names)


@gpwarp.command()
@click.option(
    "-o", "--output", type=OUTPUT, metavar="DIR", default="gpwarp-demo", show_default=True
)
@options.overwrite
@options.threads
def demo(output: Path, overwrite: bool) -> None:
    """Register the two brains that come with gpwarp.

    \b
    Example:
      gpwarp demo -o first-try
    """
    from itk_transforms.example import FOLDER

    say(f"Registering the example in {FOLDER}")
    job = Job(
        fixed=FOLDER / "fixed.nii.gz",
        moving=FOLDER / "moving.nii.gz",
        fixed_points=FOLDER / "fixed.mrk.json",
        moving_points=FOLDER / "moving.mrk.json",
        output=output,
        overwrite=overwrite,
    )
    _register(job)


for command in apply, batch, series, stack, template, label:
    gpwarp.add_command(command)
learn_flags(gpwarp)


def _register(job: Job, workers: int | None = None, scheduler: str | None = None) -> None:
    from itk_transforms.workflows.register import run

    with progress_bar("Registering") as progress:
        result = run(job, progress, workers, scheduler)
    for message in result.warnings:
        if message not in result.summary:
            warn(message)
    conclude(job.output, result.summary, [path.name for path in result.files])


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Whatever stops it is one line on standard error, and a non-zero status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are removed
    if arguments is None:
        # This is the command's own process, so it may tune the garbage collector. Most of its
        # objects are the libraries' code, which is not worth a last search for cycles at exit.
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)
    status, problem = 1, ""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(message)
            status = gpwarp.main(arguments, "gpwarp", standalone_mode=False) or 0
    except click.ClickException as error:
        status, problem = error.exit_code, error.format_message()
    except click.Abort:
        status, problem = 130, "interrupted"
    except MemoryError:
        problem = "there is not enough memory for these images"
    except (ValueError, OSError, ImportError, RuntimeError) as error:  # The last is SimpleITK's.
        problem = str(error)
    if problem:
        say(f"Error: {problem}", err=True)
    sys.exit(status)
