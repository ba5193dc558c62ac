"""All that the viewer's script is given."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.evaluation.overlap import Agreement
from itk_transforms.points.arrays import Floats, rms_radius
from itk_transforms.points.grid import Canvas
from itk_transforms.points.pairs import SIDES
from itk_transforms.report import maps
from itk_transforms.report.indices import index_of, matrix_of, padded_to_3d, point_at
from itk_transforms.report.links import Links
from itk_transforms.report.markup import Html, tag
from itk_transforms.report.overlay import Overlay
from itk_transforms.report.volume import Volume
from itk_transforms.report.warp import SampledWarp, raster
from itk_transforms.voxels.grid import Grid, in_grid_dimension
from itk_transforms.voxels.probe import inside

_OUT_OF_VIEW = 0.5  # A shift of this many of the image's RMS radii is undone in "before".
_SAMPLES = 2**14  # Points of the anatomy, for its histogram.
_FOR_SHIFT = 200  # So many of them give its shift.
_MOST_MATCHES = 1500


@dataclass(frozen=True, eq=False)
class Registration:
    """What there is to show of a transform.

    Attributes:
        centre: The fixed point at which the crosshair starts.
        shift: What "before" adds to bring a distant image into view. A section has no before.
    """

    evaluation: Evaluation
    overlay: Overlay
    maps: dict[str, maps.Map]
    centre: Floats
    shift: Floats | None

    @classmethod
    def of(cls, evaluation: Evaluation, fixed: Volume, moving: Volume) -> Registration:
        samples = evaluation.samples(_SAMPLES)
        return cls(
            evaluation,
            Overlay.of(fixed, moving, SampledWarp.of(evaluation, fixed.grid, moving.grid), samples),
            {
                "cells": maps.cell_sizes(evaluation),
                "doubt": maps.doubt(evaluation),
                "anatomy": maps.anatomy(evaluation),
            },
            in_grid_dimension(_centre(evaluation, samples)[None], fixed.grid)[0],
            _shift_into_view(evaluation, samples[:_FOR_SHIFT]),
        )

    def for_script(self) -> dict[str, Any]:
        found, warp = self.evaluation, self.overlay.warp
        before = None
        if (shift := self.shift) is not None:  # Single slices meet, whatever their heights.
            before = matrix_of(
                lambda i: index_of(warp.moving, point_at(warp.fixed, i)[:, : len(shift)] + shift)
            )
        return {
            "centre": index_of(warp.fixed, self.centre[None])[0],
            "warp": warp.for_script(),
            "before": before,
            "tones": self.overlay.tones,
            "maps": {name: each.for_script(warp.fixed) for name, each in self.maps.items()},
            "labels": [_label(warp.fixed, o.after) for o in found.overlaps],
            "marks": self._unlisted_marks(),
        }

    def _unlisted_marks(self) -> list[dict[str, Any]]:
        """The marks that no table has a row for."""
        mapping, suggestion, points = self.evaluation.mapping, self.evaluation.suggestion, {}
        if mapping:
            matches = mapping.fixed[mapping.automatic & mapping.inliers]
            points["match"] = matches[:: len(matches) // _MOST_MATCHES + 1]
        if suggestion is not None:
            points["suggested"] = suggestion[None]
        return [
            {"kind": kind, "fixed": index}
            for kind, each in points.items()
            for index in index_of(self.overlay.fixed.grid, each).round(2)
        ]


@dataclass(frozen=True, eq=False)
class ViewerData:
    """Two images, by side, with their places as they are `judged` and as they are `stored`."""

    volumes: dict[str, Volume]
    judged: dict[str, Canvas]
    stored: dict[str, Canvas]
    registration: Registration | None = None

    @classmethod
    def of(cls, evaluation: Evaluation) -> ViewerData | None:
        if evaluation.fixed is None or evaluation.moving is None:
            return None
        volumes = {"fixed": Volume.of(evaluation.fixed), "moving": Volume.of(evaluation.moving)}
        registration = Registration.of(evaluation, *volumes.values())
        return cls(volumes, evaluation.images, evaluation.stored, registration)

    @property
    def links(self) -> Links:
        return Links({side: volume.grid for side, volume in self.volumes.items()})

    def element(self) -> Html:
        """The hidden element that holds it all.

        Its `key` identifies these images and this transform. The browser stores clicks under it.
        """
        sheets = {side: volume.sheets() for side, volume in self.volumes.items()}
        data: dict[str, Any] = {
            side: self.volumes[side].for_script(self.judged[side], self.stored[side])
            for side in SIDES
        }
        data["registration"] = self.registration.for_script() if self.registration else None
        text = json.dumps(data, default=lambda array: array.tolist(), separators=(",", ":"))
        key = hashlib.sha256("".join([text, *sheets["fixed"], *sheets["moving"]]).encode())
        pictures = [tag(f"img.{side}", src=url, alt="") for side in SIDES for url in sheets[side]]
        return tag(
            "div",
            pictures,
            id="viewer-data",
            hidden="",
            data_key=key.hexdigest()[:16],
            data_json=text,
        )


def _label(fixed: Grid, agreement: Agreement) -> dict[str, Any]:
    """A label's two masks, the `corners` of the block that holds them, and their widest `gap`."""
    index = index_of(fixed, agreement.box.padded(1).corners)
    corners = np.clip(
        np.rint([index.min(axis=0), index.max(axis=0)]), 0, padded_to_3d(fixed.size, 1) - 1
    )
    return raster(fixed, agreement.box, agreement.masks) | {
        "corners": corners,
        "gap": index_of(fixed, agreement.worst),
    }


def _centre(evaluation: Evaluation, samples: Floats) -> Floats:
    """At the worst fold, or else amid the landmarks or the anatomy."""
    if evaluation.jacobian.folded_fraction:
        return evaluation.jacobian.worst
    mapping = evaluation.mapping
    points = mapping.fixed[mapping.inliers] if mapping and mapping.inliers.any() else samples
    return np.asarray(np.median(points, axis=0))


def _shift_into_view(evaluation: Evaluation, samples: Floats) -> Floats | None:
    transform = evaluation.transform
    if transform.dimension != transform.moving_dimension:
        return None
    shift = np.nanmedian(transform(samples) - samples, axis=0)
    is_distant = np.linalg.norm(shift) > _OUT_OF_VIEW * rms_radius(evaluation.domain.corners)
    moving = evaluation.images["moving"].grid
    is_in_view = inside(in_grid_dimension(samples + shift, moving), moving).any()
    return np.asarray(shift if is_distant and is_in_view else np.zeros_like(shift))
