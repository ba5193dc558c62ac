"""Fit the weights of the dense stage's uncertainty, and score them on sets that were left out.

The radius is to hold 95% of the errors, so the fit is a quantile regression (Koenker and Bassett
1978) on their logarithms. Each set counts the same. Copy the weights into `images/constants.py`.
"""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize

import itk_transforms as gpw
from image_sets import SETS, cases
from itk_transforms.images.dense import uncertainty
from itk_transforms.points.interpolation import interpolate
from known_warps import bent_brain, in_other_contrast
from measure import report

LEVEL = 0.95


@dataclass(frozen=True)
class Landmarks:
    """Their errors; and of their squared radii, each term's part at a weight of 1, and the rest."""

    errors: np.ndarray
    terms: np.ndarray
    rest: np.ndarray

    def radii(self, weights):
        return np.sqrt(self.terms @ weights + self.rest)

    def loss(self, weights):
        excess = np.log((self.errors + 1e-6) / self.radii(weights))
        return np.maximum(LEVEL * excess, (LEVEL - 1) * excess).mean()


def measured(case):
    """None if the case is refused or has a serious finding, which sets the radius instead."""
    with patch.object(uncertainty, "terms", wraps=uncertainty.terms) as spy:
        try:
            mapping = gpw.register(case.fixed, case.moving)
        except gpw.MatchError:
            return None
    if any(finding.serious for finding in mapping.findings):
        return None
    points, dense, maps = case.fixed_points, mapping.initial, uncertainty.terms(*spy.call_args.args)
    squares = dense.uncertainty(points, LEVEL) ** 2
    per_variance = squares / dense.std(points)[:, 0] ** 2
    terms = [
        interpolate(dense.grid, maps[name].astype(float), points) for name in uncertainty.WEIGHTS
    ]
    terms = np.transpose(terms * per_variance)
    return case.errors(mapping), terms, (squares - terms @ [*uncertainty.WEIGHTS.values()]).clip(0)


def fitted(sets):
    def loss(logarithms):
        return sum(each.loss(np.exp(logarithms)) for each in sets)

    first = np.log([*uncertainty.WEIGHTS.values()])
    return np.exp(minimize(loss, first, method="Nelder-Mead").x)


def main():
    groups = {name: [case for case in cases(name) if case.unit != "Dice"] for name in SETS}
    groups["known warps"] = [bent_brain(10, 2), in_other_contrast(bent_brain(11, 2))]
    sets = {}
    for name, group in groups.items():
        if found := [each for each in map(measured, group) if each]:
            sets[name] = Landmarks(*map(np.concatenate, zip(*found, strict=True)))
    shares = []
    for name, own in sets.items():
        radii = own.radii(fitted([other for other in sets.values() if other is not own]))
        shares.append(np.mean(own.errors <= radii))
        detail = f"median radius / median error {np.median(radii) / np.median(own.errors):.1f}"
        report(f"{name}, left out: inside the radius", shares[-1], ">=", 0.8, detail)
    for comparison, target in (">=", 0.9), ("<=", 0.98):
        report("the mean over the sets", np.mean(shares), comparison, target)
    weights = zip(uncertainty.WEIGHTS, fitted(sets.values()), strict=True)
    print({name: float(f"{weight:.2g}") for name, weight in weights})


if __name__ == "__main__":
    main()
