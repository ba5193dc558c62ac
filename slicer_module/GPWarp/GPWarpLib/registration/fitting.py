"""Everything that a fit depends on, taken from the scene."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np

from GPWarpLib.registration.pairs import PINNED
from itk_transforms.points.fit import fit


@dataclass(frozen=True, eq=False)
class FitInput:
    """Points in LPS, and the other arguments of `fit`."""

    fixed: np.ndarray
    moving: np.ndarray
    options: dict

    @classmethod
    def of(cls, pairs, parameters, frame):
        """From usable pairs, the user's before the matches."""
        lists = {
            False: (parameters.fixed_points, parameters.moving_points),
            True: (parameters.fixed_matches, parameters.moving_matches),
        }
        sides = [[], []]
        for automatic, nodes in lists.items():
            if chosen := [pair for pair in pairs if pair.automatic == automatic]:
                for side, node in enumerate(nodes):
                    sides[side].append(frame.from_node(node, [p[side].position for p in chosen]))
        options = {
            "kernel": parameters.kernel,
            "outliers": parameters.outliers,
            "noise": 0 if parameters.exact else None,
            "labels": [pair.label for pair in pairs],
            "trusted": [pair.mark == PINNED for pair in pairs],
            "automatic": [pair.automatic for pair in pairs],
        }
        return cls(*map(np.concatenate, sides), options)

    @property
    def digest(self):
        """Equal for equal input, also after the rounding of a saved point list."""
        points = np.rint(np.array([self.fixed, self.moving]) * 1e6).astype("<i8")
        return hashlib.sha256(points.tobytes() + json.dumps(self.options).encode()).hexdigest()

    def fit(self):
        return fit(self.fixed, self.moving, **self.options)
