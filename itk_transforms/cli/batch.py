"""`gpwarp batch`: one registration for each row of a manifest."""

from pathlib import Path
from typing import Any

import click

from itk_transforms.cli import options
from itk_transforms.cli.console import progress_bar, say


@click.command()
@click.argument("manifest", type=options.FILE)
@options.output
@options.cluster
@options.settings
def batch(
    manifest: Path, output: Path, workers: int | None, scheduler: str | None, **settings: Any
) -> None:
    """Register one case for each row of MANIFEST.

    Its columns are name, fixed and moving, and if you like fixed_points and moving_points (or
    points), mask, moving_mask, fixed_labels, moving_labels, initial and check_points, with paths
    relative to it. Each case gets a folder, and summary.csv lists the doubtful ones first. Run it
    again to finish what is missing or changed; --overwrite does every case anew.

    \b
    Examples:
      gpwarp batch cohort.csv -o results
      gpwarp batch cohort.csv -o results --refine --scheduler tcp://127.0.0.1:8786
    """
    from itk_transforms.workflows.batch.cohort import register_cohort
    from itk_transforms.workflows.batch.summary import closing_lines

    if workers and scheduler:
        raise click.UsageError("give --workers or --scheduler, not both")
    with progress_bar("Cases") as progress:
        outcomes = register_cohort(manifest, output, settings, workers, scheduler, progress)
    for line in closing_lines(outcomes):
        say(line)
    say(f"Open {output / 'summary.html'} or summary.csv: the doubtful cases come first.")
    if failed := [(name, outcome) for name, outcome in outcomes.items() if outcome.error]:
        name, outcome = failed[0]
        raise click.ClickException(f"{len(failed)} failed; the first is {name}: {outcome.error}")
