"""What the commands print. Results go to stdout; progress and trouble to stderr."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from itk_transforms.progress import Progress

_BAR = 30  # characters
_LOG_EVERY = 10  # seconds
_OPTION = re.compile(r'`(?P<name>\w+)(?:=(?:True|False|"(?P<value>[\w.]+)"))?`')
_FLAGS: dict[str, str] = {}


def say(text: str, err: bool = False) -> None:
    """Print one line. A label or file name in it can neither end it nor steer the terminal."""
    click.echo("".join(c if c.isprintable() else " " for c in _with_flags(text)), err=err)


def warn(text: object) -> None:
    say(f"Warning: {text}", err=True)


def conclude(output: Path, summary: list[str], names: list[str]) -> None:
    """Print a job's summary, and the names of the files that it wrote."""
    for line in summary:
        say(line)
    say(f"Wrote {', '.join(names)} in {output}")
    if "report.html" in names:
        say(f"Open {output / 'report.html'} to judge the result.")


def learn_flags(group: click.Group) -> None:
    """From now on, print the library's names of these commands' options as their flags."""
    options = [each for command in group.commands.values() for each in command.params]
    _FLAGS.update({str(o.name): o.opts[-1] for o in options if isinstance(o, click.Option)})


def _with_flags(text: str) -> str:
    """The text with options spelled as flags.

    So `same="area"` becomes --same area, and `check=False` becomes --no-check.
    """

    def flag(found: re.Match[str]) -> str:
        if found["name"] not in _FLAGS:
            return found[0]
        return " ".join(filter(None, [_FLAGS[found["name"]], found["value"]]))

    return _OPTION.sub(flag, text)


@contextmanager
def progress_bar(task: str) -> Iterator[Progress]:
    """Show progress as a bar on a terminal, and in a log as a line now and then."""
    terminal, logged_at = sys.stderr.isatty(), time.monotonic()

    def draw(line: str) -> None:
        click.echo(f"\r{line:{_BAR + 30}}\r", nl=False, err=True)

    def show(fraction: float) -> None:
        nonlocal logged_at
        if terminal:
            bar = ("#" * round(fraction * _BAR)).ljust(_BAR, "-")
            draw(f"{task} [{bar}] {fraction:4.0%}")
        elif time.monotonic() - logged_at > _LOG_EVERY:
            logged_at = time.monotonic()
            say(f"{task}: {fraction:.0%}", err=True)

    try:
        yield show
    finally:
        if terminal:
            draw("")
