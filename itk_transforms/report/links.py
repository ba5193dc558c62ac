"""Links from findings and rows to their places. The viewer draws a mark for each of them."""

import json
from dataclasses import dataclass

import numpy as np

from itk_transforms.images.evaluation.summary import Located
from itk_transforms.points.arrays import Floats
from itk_transforms.report.indices import index_of
from itk_transforms.report.markup import Content, tag
from itk_transforms.voxels.grid import Grid


@dataclass(frozen=True)
class Links:
    """`grids` are those of the viewer's volumes, by side. With no viewer, text stays plain."""

    grids: dict[str, Grid]

    def to(
        self, text: str, kind: str, fixed: Floats, moving: Floats | None = None, **more: float
    ) -> Content:
        """A link to a physical point, which may have a partner. `kind` says how it is marked."""
        points = {"fixed": fixed} if moving is None else {"fixed": fixed, "moving": moving}
        if not self.grids or not all(np.isfinite(point).all() for point in points.values()):
            return text
        places = {
            side: index_of(self.grids[side], point[None])[0].round(3).tolist()
            for side, point in points.items()
        }
        return tag("a", text, href="#viewer", data_mark=json.dumps({"kind": kind} | places | more))

    def sentence(self, text: str) -> Content:
        return self.to(text, "place", text.point) if isinstance(text, Located) else text
