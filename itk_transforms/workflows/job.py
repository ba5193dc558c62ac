"""What a command is asked to do. The fields have the names of its options."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Progress = Callable[[str, float], None]  # A stage's name, and how much of it is done.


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
    mask: Path | None = None
    structure: tuple[str, ...] = ()
    map: tuple[str, ...] = ()
    title: str = ""
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.structure and not self.mask:
            raise ValueError("--structure needs --mask: the structure set or the segmentation")
        if self.points and (self.fixed_points or self.moving_points):
            raise ValueError(
                "give the landmarks either as --fixed-points and --moving-points, or as --points "
                "if one file holds both sides"
            )

    @property
    def landmarks(self) -> list[Path]:
        """No file, one with both sides, or the fixed and the moving one."""
        return [path for path in (self.points, self.fixed_points, self.moving_points) if path]

    @property
    def inputs(self) -> list[Path]:
        return [path for path, _ in self.sources]

    @property
    def sources(self) -> list[tuple[Path, str | None]]:
        """Each input, and the series that is read from it."""
        given = [(self.fixed, self.fixed_series), (self.moving, self.moving_series)]
        given += [(path, None) for path in (*self.landmarks, self.mask, *self._other_inputs())]
        return [(path, series) for path, series in given if path]

    def _other_inputs(self) -> list[Path | None]:
        return []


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
    interpolator: str = "auto"
    fill: float | None = None
    keep_spacing: bool = False
    format: str | None = None
    field: tuple[str, ...] = ()
    registration_object: bool = False
    check_points: tuple[Path, ...] = ()
    report: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "noise", "trust", "reach", "unordered":
            if not self.landmarks and getattr(self, name) != getattr(Job, name):
                raise ValueError(f"--{name} applies to landmarks, and none are given")
        if self.reach and not self.initial:
            raise ValueError("--reach confines the correction of a transform: give --initial")
        if len(self.check_points) > 2:
            raise ValueError(
                "give --check-points once for both sides, or twice: fixed, then moving"
            )

    def _other_inputs(self) -> list[Path | None]:
        return [*self.check_points, *_files(self.initial)]


@dataclass(frozen=True, kw_only=True)
class Check(Request):
    """The arguments of `gpwarp check`."""

    transforms: tuple[str, ...]
    backward: tuple[str, ...] = ()
    fixed_labels: Path | None = None
    moving_labels: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.fixed_labels is None) != (self.moving_labels is None):
            raise ValueError("give both --fixed-labels and --moving-labels, or neither")
        if self.mask and not self.fixed:
            raise ValueError("--mask needs --fixed, the image that it belongs to")

    def _other_inputs(self) -> list[Path | None]:
        return [self.fixed_labels, self.moving_labels, *_files(self.transforms + self.backward)]


def _files(transforms: Sequence[str]) -> list[Path]:
    if not transforms:
        return []
    from itk_transforms.files.registrations.read import flagged  # --help must not load numpy.

    return [flagged(name)[0] for name in transforms]
