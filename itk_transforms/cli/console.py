"""What the commands print. Results go to stdout; progress and trouble to stderr."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from itk_transforms.workflows.job import Progress

_BAR = 30  # characters
_LOG_EVERY = 10  # seconds


def say(text: str, err: bool = False) -> None:
    """Print one line. A label or file name in it can neither end it nor steer the terminal."""
    click.echo("".join(c if c.isprintable() else " " for c in text), err=err)


def warn(text: object) -> None:
    say(f"Warning: {text}", err=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show progress as a bar on a terminal, and in a log as a line now and then."""
    terminal, last = sys.stderr.isatty(), time.monotonic()

    def draw(line: str) -> None:
        click.echo(f"\r{line:{_BAR + 30}}\r", nl=False, err=True)

    def show(stage: str, fraction: float) -> None:
        nonlocal last
        if terminal:
            draw(f"{stage:10} [{'#' * round(fraction * _BAR):-<{_BAR}}] {fraction:4.0%}")
        elif time.monotonic() - last > _LOG_EVERY:
            last = time.monotonic()
            say(f"{stage}: {fraction:.0%}", err=True)

    try:
        yield show
    finally:
        if terminal:
            draw("")
