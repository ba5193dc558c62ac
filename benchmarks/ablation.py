"""Switch off each rule of registration without clicks in turn, and see which sets get worse.

Name the rules to try, or none for all. A rule that neither a set nor a test needs should go.
The cases are the first of each set of pictures and of small volumes, on one core each.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean

from image_sets import cases
from itk_transforms.images.matching.search import search_steps
from itk_transforms.points.threads import at_most
from no_clicks import registered

SETS = (
    *("brain_slices", "chest_xray", "cephalogram", "ct_mr_slices", "pet_mr_slices", "harmonic"),
    *("em_sections", "retina", "stains", "hippocampus", "heart", "liver"),
    *("head_ct_mr", "flair_t1"),
)
NOTABLE = 1.05  # The factor by which a set's error must change to be named.


def nothing(*_, **__):
    yield 1.0


def no_warp(*arguments):
    return replace((yield from search_steps(*arguments)), warp=None)


RULES = {  # What to replace in `itk_transforms.images`, and by what.
    "edges": ("start.choice.edge_steps", nothing),
    "interior": ("outline.RIM", {2: 0, 3: 0}),
    "headers' prior": ("start.choice.OVERTURNING", 1),
    "vote on regions": ("pose.Pose.resemblance", property(lambda pose: pose.evidence.total)),
    "pose against warp": ("automatic.loses_information", lambda *_: False),
    "cost volume": ("automatic.search_steps", no_warp),
    "mean field's memory": ("matching.coupling.MEMORY", 0),
    "floor of the costs": ("matching.likelihoods.UNEXPLAINED", 1e-3),
    "rarest classes": ("metrics.mutual_information.RAREST", -20),
    "both ways": ("pair.Pair.has_inverse", False),
    "choice by edges": ("dense.likelihood.alignment", lambda first, *_: 0 * first[0] + 1),
    "sliding": ("dense.search.SLIDING", 1),
    "learned regularisation": ("dense.search.strain", lambda warp, _: 0 * warp[0] + 0.17),
    "outliers": ("dense.outliers.OUTLYING", np.inf),
    "sharpness": ("dense.likelihood.Octave._without_blur", lambda _, residual, *__: residual),
    "gradient magnitudes": ("dense.likelihood.Octave._gradients_correlate_better", lambda _: False),
    "chance": ("dense.search.BEYOND_CHANCE", 0),
    "momentum": ("dense.search.MOMENTUM", 0),
    "local sign": ("dense.likelihood.SIGN_EVIDENCE", 0),
    "several channels": ("metrics.canonical_correlation.SHARED", 1),
}


@cache
def first_case(name):
    return cases(name)[0]


def errors(rule):
    """Each set's distance, or 1 - Dice, without this rule."""
    off = (
        patch(f"itk_transforms.images.{RULES[rule][0]}", RULES[rule][1]) if rule else nullcontext()
    )
    with off, at_most(1):
        results = [registered(first_case(name)) for name in SETS]
    return np.array([1 - r.score if r.case.unit == "Dice" else r.score for r in results])


def main():
    rules = sys.argv[1:] or list(RULES)
    with ProcessPoolExecutor() as pool:
        scores = pool.map(errors, [None, *rules])
        plain = next(scores)
        for rule, without in zip(rules, scores, strict=True):
            ratios = without / plain
            notable = np.abs(np.log(ratios)) > np.log(NOTABLE)
            named = ", ".join(f"{SETS[n]} {ratios[n]:.2f}" for n in np.flatnonzero(notable))
            print(
                f"without {rule:22} the errors are {gmean(ratios):.3f} times as large  {named}",
                flush=True,
            )


if __name__ == "__main__":
    main()
