"""What an interactive editor does to a mapping between one click and the next."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.points.fit import fit_pairs
from itk_transforms.points.mapping import Mapping, Verdicts
from itk_transforms.points.options import KernelName, ModelName, Options, Outliers
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.transforms.base import Transform, TransformLike, as_transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.estimate import DenseEstimate


def fit_marked(
    fixed: ArrayLike,
    moving: ArrayLike,
    initial: TransformLike | None,
    *,
    labels: Sequence[str] | None,
    model: ModelName,
    kernel: KernelName,
    outliers: Outliers,
    noise: ArrayLike | None,
    trusted: ArrayLike | None,
    automatic: ArrayLike | None = None,
) -> Mapping:
    """`fit`, where every correction is marked as `trusted`, so another stray pair is a mistake."""
    pairs = Pairs.of(
        fixed, moving, labels=labels, trusted=trusted, automatic=automatic, noise=noise
    )
    options = Options(model, kernel, outliers, noise_given=noise is not None)
    start = None if initial is None else as_transform(initial)
    return fit_pairs(pairs, options, start, marked=True)


def accepted_matches(mapping: Mapping) -> Pairs:
    """The automatic pairs that it uses, with no learned noise."""
    return replace(mapping.pairs[mapping.automatic & mapping.inliers], noise=None)


def without_clicks(mapping: Mapping) -> Mapping:
    """The deformable mapping of the images alone, out of any result of `register`."""
    matches = mapping.automatic
    if matches.all() and mapping.options.model == "deformable":
        return mapping
    if not isinstance(mapping.initial, DenseEstimate):
        return fit_pairs(accepted_matches(mapping), Options(outliers="none"), mapping.initial)
    verdicts = Verdicts(
        mapping.inliers[matches], mapping.leave_one_out[matches], mapping.verdicts.expected[matches]
    )
    return replace(
        mapping,
        steps=(),
        prior=None,
        pairs=mapping.pairs[matches],
        verdicts=verdicts,
        rows=np.flatnonzero(verdicts.inliers),
        findings=(),
    )


def relabelled(mapping: Mapping, labels: Sequence[str]) -> Mapping:
    """The mapping with new labels for its first pairs."""
    every = (*labels, *mapping.labels[len(labels) :])
    if every == mapping.labels:
        return mapping
    return replace(mapping, pairs=replace(mapping.pairs, labels=every))


def correction_of(mapping: Mapping) -> Transform | None:
    """All that follows the mapping's `initial` transform, if anything does."""
    return chain(*mapping.steps) if mapping.steps else None


def correction_to_json(mapping: Mapping) -> str:
    """The mapping without its `initial` transform, which is large and rarely changes."""
    return replace(mapping, initial=None).to_json()


def correction_from_json(text: str, initial: Transform | None) -> Mapping:
    """The reverse of `correction_to_json`."""
    return replace(Mapping.from_json(text), initial=initial)
