"""run.json: what a pipeline needs to audit a folder of results. Nothing in it names a patient.

So an input appears as its digest, never its path, and text that could come from a header or hold a
name appears only as "withheld".
"""

import hashlib
import json
import math
import os
import re
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from itk_transforms import __version__
from itk_transforms.files.sources import Source, files_read

RECORD = "run.json"
WITHHELD = "withheld"
_FORMAT, _VERSION = "gpwarp run", 1
_FREE_TEXT = ("title", "structure", "guide", "trust", "scheduler", "columns", "series", "channel")
_PLAIN_CHOICE = re.compile(r"\d{1,4}(\.\d{1,4})?|[qs]form")  # Of a series or a channel.


class RunRecord:
    """One run of a command, from its start."""

    def __init__(
        self, command: str, options: Mapping[str, Any], inputs: Mapping[str, Sequence[Source]]
    ) -> None:
        self._command, self._inputs, self._started = command, inputs, time.perf_counter()
        self._options = {
            name: without_names(name, options[name]) for name in options if name not in inputs
        }

    def write(
        self,
        scratch: Path,
        folder: Path,
        findings: Iterable[Mapping[str, Any]],
        figures: Mapping[str, Any],
    ) -> None:
        """Write the record into `scratch`. Those of other runs into `folder` stay, as `earlier`."""
        last = read_record(folder) or {}
        earlier = last.pop("earlier", [])
        if last:
            earlier.append(last)
        if self._options.get("overwrite") or self._command == "batch":
            earlier = [each for each in earlier if each.get("command") != self._command]
        record = {
            "format": _FORMAT,
            "format_version": _VERSION,
            "version": __version__,
            "command": self._command,
            "options": self._options,
            "inputs": {
                name: [digest(*source) for source in sources]
                for name, sources in self._inputs.items()
                if sources
            },
            "findings": list(findings),
            "figures": figures,
            "seconds": round(time.perf_counter() - self._started, 3),
            "earlier": earlier,
        }
        text = json.dumps(record, indent=1, allow_nan=False, default=lambda array: array.tolist())
        (scratch / RECORD).write_text(text, encoding="utf-8")


def options_of(job: Any) -> dict[str, Any]:
    """A job's fields, but for the place of its results."""
    return {each.name: getattr(job, each.name) for each in fields(job) if each.name != "output"}


def read_record(folder: Path) -> dict[str, Any] | None:
    """The folder's record, if it has one that gpwarp wrote."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        return None
    is_ours = isinstance(record, dict) and record.get("format") == _FORMAT
    return record if is_ours and isinstance(record.get("earlier"), list) else None


def digest(path: Path, series: str | int | None = None) -> str:
    """A file's SHA-256. For several files, that of their sorted digests, a line each."""
    with warnings.catch_warnings(action="ignore"):  # Reading it gave these warnings already.
        files = [file for part in files_read(path, series) for file in _within(part)]
    digests = sorted(map(_sha256, files))
    if len(digests) == 1:
        return digests[0]
    lines = "".join(f"{each}\n" for each in digests)
    return hashlib.sha256(lines.encode()).hexdigest()


def _within(path: Path) -> list[Path]:
    return [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def without_names(name: str, value: Any) -> Any:
    """An option's value as a result may state it."""
    if name.endswith(_FREE_TEXT) and value:
        if name.endswith(("series", "channel")) and _PLAIN_CHOICE.fullmatch(str(value)):
            return value
        return WITHHELD
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no number for a fill of NaN.
    return WITHHELD if isinstance(value, os.PathLike) else value
