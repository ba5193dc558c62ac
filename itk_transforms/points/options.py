"""The choices of a fit."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

KernelName: TypeAlias = Literal["multiscale", "ard"]
Outliers: TypeAlias = Literal["auto", "ransac", "mean-shift", "none"]
ModelName: TypeAlias = Literal["deformable", "rigid", "similarity", "affine"]


@dataclass(frozen=True)
class Options:
    """The arguments of `fit` that apply to all the pairs, and whether their noise was given."""

    model: ModelName = "deformable"
    kernel: KernelName = "multiscale"
    outliers: Outliers = "auto"
    reach: float | None = None
    noise_given: bool = False

    def __post_init__(self) -> None:
        for name, choices in ("model", ModelName), ("kernel", KernelName), ("outliers", Outliers):
            if (value := getattr(self, name)) not in get_args(choices):
                raise ValueError(f"{name} must be one of {get_args(choices)}, not {value!r}")
        if self.reach is not None and not 0 < self.reach < np.inf:
            raise ValueError(f"reach must be a positive distance, not {self.reach}")
        if self.model != "deformable" and (self.kernel == "ard" or self.reach):
            raise ValueError(f"the {self.model} model is the same everywhere: no kernel or reach")
        if self.kernel == "ard" and self.reach:
            raise ValueError("the ard kernel chooses its own length scales, so it takes no reach")
