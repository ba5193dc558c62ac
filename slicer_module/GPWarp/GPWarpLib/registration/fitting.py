"""Everything that a fit depends on, taken from the scene, and the fit that follows from it."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np

from GPWarpLib.registration.pairs import PINNED
from itk_transforms import Mapping
from itk_transforms.points import editing


@dataclass(frozen=True, eq=False)
class FitInput:
    """The user's pairs in LPS, and the other arguments of `fit`."""

    fixed: np.ndarray
    moving: np.ndarray
    labels: list
    options: dict

    @classmethod
    def of(cls, pairs, parameters, frame):
        sides = [
            frame.from_node(node, [pair[side].position for pair in pairs])
            if pairs
            else np.empty((0, 3))
            for side, node in enumerate((parameters.fixed_points, parameters.moving_points))
        ]
        deformable = parameters.model == "deformable"
        options = {
            "model": parameters.model,
            "kernel": parameters.kernel if deformable else "multiscale",
            "outliers": parameters.outliers,
            "noise": 0 if parameters.exact and deformable and pairs else None,
            "trusted": [pair.mark == PINNED for pair in pairs],
        }
        return cls(*sides, [pair.label for pair in pairs], options)

    @property
    def digest(self):
        """A hash of the input without its labels. A saved list's rounding does not alter it."""
        return _digest([self.fixed, self.moving], json.dumps(self.options))

    def with_matches(self, matches):
        """This input, followed by automatic pairs."""
        automatic = [False] * len(self.fixed) + [True] * len(matches)
        trusted = self.options["trusted"] + [False] * len(matches)
        return FitInput(
            np.r_[self.fixed, matches.fixed],
            np.r_[self.moving, matches.moving],
            [*self.labels, *matches.labels],
            self.options | {"trusted": trusted, "automatic": automatic},
        )

    def fit(self, initial=None):
        """The module pins each correction as it is placed, so the other pairs can be outliers."""
        return editing.fit_marked(
            self.fixed, self.moving, initial, labels=self.labels, **self.options
        )

    def fit_or_recall(self, initial, parameters):
        """The fit that the scene remembers for this input; or a new one, which is then stored."""
        remembered, text = parameters.last_fit
        if remembered == self._digest_from(initial):
            return editing.correction_from_json(text, initial)
        mapping = self.fit(initial)
        self.remember(mapping, parameters)
        return mapping

    def remember(self, mapping, parameters):
        text = editing.correction_to_json(mapping)
        parameters.last_fit = [self._digest_from(mapping.initial), text]

    def _digest_from(self, initial):
        return _digest(initial(self.fixed) if initial else [], self.digest)

    def named(self, mapping):
        """A mapping that begins with these pairs, under their present labels."""
        return editing.relabelled(mapping, self.labels) if isinstance(mapping, Mapping) else mapping


def _digest(numbers, text):
    rounded = np.rint(np.array(numbers) * 1e6).astype("<i8")
    return hashlib.sha256(rounded.tobytes() + text.encode()).hexdigest()
