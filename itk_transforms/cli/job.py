"""What a registration is asked to do."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Progress = Callable[[str, float], None]  # A stage's name, and how much of it is done.


@dataclass(frozen=True, kw_only=True)
class Job:
    """The arguments of `gpwarp register`, under the names of its options."""

    fixed: Path
    moving: Path
    output: Path
    fixed_points: Path | None = None
    moving_points: Path | None = None
    points: Path | None = None
    space: str | None = None
    fixed_space: str | None = None
    moving_space: str | None = None
    fixed_series: str | None = None
    moving_series: str | None = None
    fixed_spacing: str | None = None
    moving_spacing: str | None = None
    fixed_channel: str | None = None
    moving_channel: str | None = None
    check: bool = True
    kernel: Literal["multiscale", "ard"] = "multiscale"
    outliers: Literal["auto", "ransac", "mean-shift", "none"] = "auto"
    noise: float | None = None
    trust: tuple[str, ...] = ()
    refine: bool = False
    mask: Path | None = None
    structure: tuple[str, ...] = ()
    interpolator: str = "auto"
    fill: float | None = None
    keep_spacing: bool = False
    format: str | None = None
    field: tuple[str, ...] = ()
    registration_object: bool = False
    report: bool = True
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.structure and not self.mask:
            raise ValueError("--structure needs --mask: the structure set or the segmentation")
        given = (self.points, self.fixed_points, self.moving_points)
        if not any(given) or (self.points and any(given[1:])):
            raise ValueError(
                "give the landmarks either as --fixed-points and --moving-points, or as --points "
                "if one file holds both sides"
            )

    @property
    def inputs(self) -> list[Path]:
        paths = (self.fixed, self.moving, self.points, self.fixed_points, self.moving_points)
        return [path for path in (*paths, self.mask) if path]

    @property
    def sources(self) -> list[tuple[Path, str | None]]:
        """Each input, and the series that is read from it."""
        images = [(self.fixed, self.fixed_series), (self.moving, self.moving_series)]
        return images + [(path, None) for path in self.inputs[2:]]
