"""What a command is asked to do. The fields have the names of its options."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

if TYPE_CHECKING:
    from itk_transforms.files.sources import Source

_PATHS = (
    *("output", "fixed", "moving", "fixed_points", "moving_points", "points", "mask"),
    *("moving_mask", "check_points", "fixed_labels", "moving_labels"),
)
_TRANSFORMS = ("initial", "transforms", "backward")
_LISTS = (*_TRANSFORMS, "check_points", "structure", "map", "trust", "field", "guide")
_CHOICES = {"map": ("jacobian", "uncertainty"), "field": ("nifti", "nrrd")}
_SPACINGS = ("fixed_spacing", "moving_spacing")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What `register`, `fit` and `check` have in common: images, landmarks and a report."""

    output: Path
    fixed: Path | None = None
    moving: Path | None = None
    fixed_points: Path | None = None
    moving_points: Path | None = None
    points: Path | None = None
    space: str | None = None
    fixed_space: str | None = None
    moving_space: str | None = None
    unordered: bool = False
    fixed_series: str | None = None
    moving_series: str | None = None
    fixed_spacing: str | None = None
    moving_spacing: str | None = None
    fixed_channel: str | None = None
    moving_channel: str | None = None
    fixed_labels: Path | None = None
    moving_labels: Path | None = None
    mask: Path | None = None
    structure: tuple[str, ...] = ()
    map: tuple[str, ...] = ()
    title: str = ""
    same: Literal["area", "pixels"] | None = None
    overwrite: bool = False

    @classmethod
    def of(cls, **options: Any) -> Self:
        return cls(**cls.arguments(**options))

    @classmethod
    def arguments(cls, **options: Any) -> dict[str, Any]:
        """A script's options, converted to the types of the fields.

        A script may give a path as text, and a single value for an option that can be repeated.
        """
        if unknown := options.keys() - {each.name for each in fields(cls)}:
            raise TypeError(f"there is no option {unknown.pop()!r}")
        given = {name: value for name, value in options.items() if value is not None}
        return {name: _as_field(name, value) for name, value in given.items()}

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if unknown := set(getattr(self, name, ())).difference(choices):
                raise ValueError(f"`{name}` takes {' or '.join(choices)}, not {unknown.pop()!r}")
        if self.same not in (None, "area", "pixels"):
            raise ValueError(f'`same` must be "area" or "pixels", not {self.same!r}')
        if (self.fixed_labels is None) != (self.moving_labels is None):
            raise ValueError("give both `fixed_labels` and `moving_labels`, or neither")
        if self.structure and not self.mask:
            raise ValueError("`structure` needs `mask`: the structure set or the segmentation")
        if self.points and (self.fixed_points or self.moving_points):
            raise ValueError(
                "give the landmarks either as `fixed_points` and `moving_points`, or as `points` "
                "if one file holds both sides"
            )

    @property
    def landmark_files(self) -> list[Path]:
        """No file, one with both sides, or the fixed and the moving one."""
        return [path for path in (self.points, self.fixed_points, self.moving_points) if path]

    @property
    def inputs(self) -> list[Path]:
        return [path for path, _ in self.sources]

    @property
    def sources(self) -> list[Source]:
        """Each input, and the series that is read from it."""
        return [source for sources in self.sources_by_option.values() for source in sources]

    @property
    def sources_by_option(self) -> dict[str, list[Source]]:
        """The same, under the name of each option that takes files."""
        return sources_among(vars(self))


@dataclass(frozen=True, kw_only=True)
class Job(Request):
    """The arguments of `gpwarp register`, or with no images those of `gpwarp fit`."""

    check: bool = True
    model: Literal["deformable", "rigid", "similarity", "affine"] = "deformable"
    initial: tuple[str, ...] = ()
    reach: float | None = None
    kernel: Literal["multiscale", "ard"] = "multiscale"
    outliers: Literal["auto", "ransac", "mean-shift", "none"] = "auto"
    noise: float | None = None
    trust: tuple[str, ...] = ()
    refine: bool = False
    guide: tuple[str, ...] = ()
    interpolator: str = "auto"
    moving_mask: Path | None = None
    fill: float | None = None
    keep_spacing: bool = False
    format: str | None = None
    field: tuple[str, ...] = ()
    registration_object: bool = False
    check_points: tuple[Path, ...] = ()
    report: bool = True
    warped: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "noise", "trust", "reach", "unordered":
            if not self.landmark_files and getattr(self, name) != getattr(Job, name):
                raise ValueError(f"`{name}` applies to landmarks, and none are given")
        if self.same and not (self.mask or self.moving_mask or self.fixed_labels or self.initial):
            raise ValueError("`same` places a `mask`, labels or an `initial`, and there is none")
        if self.reach and not self.initial:
            raise ValueError("`reach` confines the correction of a transform: give `initial`")
        if len(self.check_points) > 2:
            raise ValueError(
                "give `check_points` once for both sides, or twice: fixed, then moving"
            )


@dataclass(frozen=True, kw_only=True)
class CheckJob(Request):
    """The arguments of `gpwarp check`."""

    transforms: tuple[str, ...]
    backward: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mask and not self.fixed:
            raise ValueError("`mask` needs `fixed`, the image that it belongs to")


def check_side(to: str) -> None:
    if to not in ("fixed", "moving"):
        raise ValueError(f'`to` must be "fixed" or "moving", not {to!r}')


def sources_among(options: Mapping[str, Any]) -> dict[str, list[Source]]:
    """For each option that takes input files: each file, and the series that is read from it."""
    sources = {}
    for name, value in options.items():
        if name in (*_PATHS, *_TRANSFORMS) and name != "output":
            given = value if name in _LISTS else [value]
            paths = transform_files(given) if name in _TRANSFORMS else filter(None, given)
            sources[name] = [(path, options.get(f"{name}_series")) for path in paths]
    return sources


def transform_files(transforms: object) -> list[Path]:
    """The files that a transform or a chain of them names. One in memory names none."""
    links = transforms if isinstance(transforms, list | tuple) else [transforms]
    names = [link for link in links if isinstance(link, str | os.PathLike)]
    if not names:
        return []
    from itk_transforms.files.registrations.read import (
        path_and_inverse_flag,  # --help must not load numpy.
    )

    return [path_and_inverse_flag(name)[0] for name in names]


def _as_field(name: str, value: Any) -> Any:
    values = value if name in _LISTS and isinstance(value, list | tuple) else [value]
    if name in (*_PATHS, *_TRANSFORMS):
        if others := [each for each in values if not isinstance(each, str | os.PathLike)]:
            raise ValueError(
                f"expected `{name}` as a path, not {type(others[0]).__name__}: save it first, or "
                "use the functions register and evaluate"
            )
        values = [Path(each) if name in _PATHS else os.fspath(each) for each in values]
    elif name in _LISTS:
        values = list(map(str, values))
    elif name in _SPACINGS and isinstance(value, list | tuple):
        values = [",".join(map(str, value))]
    return tuple(values) if name in _LISTS else values[0]
