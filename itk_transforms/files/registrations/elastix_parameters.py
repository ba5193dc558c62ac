"""The names and values in a file of elastix, in its own syntax or in TOML."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from itk_transforms.files.registrations.text import finite_numbers, require_count, whole_text
from itk_transforms.points.arrays import Floats

_LINE = re.compile(r'\s*(?:\(\s*(\w+)((?:"[^"]*"|[^")]+)*+)\)\s*)?(?://.*)?')


def is_parameter_file(head: bytes) -> bool:
    return re.search(rb'(?m)^[ \t]*(\([A-Z]\w+[ \t]|[A-Z]\w+ = ["\[\d])', head) is not None


class Parameters:
    """A file's values by name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.values = _from_toml(path) if path.suffix.lower() == ".toml" else _from_text(path)

    def word(self, name: str, default: str = "") -> str:
        return (self.values.get(name) or [default])[0]

    def choice(self, name: str, default: str, other: str) -> str:
        if (word := self.word(name, default).lower()) not in (default, other):
            raise ValueError(f"its {name} must be {default} or {other}, not {self.word(name)!r}")
        return word

    def flag(self, name: str) -> bool:
        return self.choice(name, "false", "true") == "true"

    def numbers(self, name: str, count: int | None = None) -> Floats:
        if name not in self.values:
            raise ValueError(f"{self.path.name} has no {name}: is it elastix's result, and whole?")
        numbers = finite_numbers(self.values[name], name)
        if count is not None:
            require_count(count, numbers, name)
        return numbers

    def find_file(self, name: str, taken: tuple[Path, ...] = ()) -> Path:
        """Find a file that this one names, other than those `taken`.

        The name may be relative to another working folder, or both files may have been moved.
        """
        for candidate in self._candidates(name):
            if candidate.is_file() and candidate.resolve() not in taken:
                return candidate
        raise ValueError(f"it builds on {name}, which is neither there nor beside {self.path.name}")

    def _candidates(self, name: str) -> Iterator[Path]:
        folder, named = self.path.resolve().parent, PureWindowsPath(name)
        # The stages of a run share a folder, so that comes first: if the folder was copied, the
        # stated path may lead to a later run's file.
        stage = re.fullmatch(r"(TransformParameters\.)(\d+)(\.\w+)", self.path.name)
        if stage and named.name == f"{stage[1]}{int(stage[2]) - 1}{stage[3]}":
            yield folder / named.name
        yield folder / name
        for start in range(len(named.parts)):  # The longest ending that fits is the surest.
            ending = named.parts[start:]
            yield from (base.joinpath(*ending) for base in [folder, *folder.parents][: len(ending)])


def _from_toml(path: Path) -> dict[str, list[str]]:
    return {
        name: [str(each) for each in (value if isinstance(value, list) else [value])]
        for name, value in tomllib.loads(whole_text(path)).items()
    }


def _from_text(path: Path) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
        if not (entry := _LINE.fullmatch(line)):
            raise ValueError(
                f"line {number} of {path.name} is not (Name value), but {line[:40]!r}: the file "
                "may be cut short"
            )
        if entry[1] in values:
            raise ValueError(f"{path.name} gives {entry[1]} twice")
        if entry[1]:
            values[entry[1]] = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', entry[2])]
    return values
