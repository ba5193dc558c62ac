"""What Register found. The scene holds it in a text node, which is written once.

The text is one line of JSON, with `digest` and `grids`, and then the library's mapping file.
"""

import json
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from GPWarpLib.registration.parameters import registrations
from GPWarpLib.scene import frames, models, nodes, volumes
from itk_transforms import Affine, Mapping
from itk_transforms.points.editing import accepted_matches, without_clicks
from itk_transforms.points.linear import least_squares

_VERTICES = 32  # So many of a model's vertices are stored, to tell how it has moved.
_ROUNDING = 1e-4  # Saving a model may move its vertices by this share of its size.


@dataclass(frozen=True, eq=False)
class AutomaticResult:
    """What Register found from the images or models.

    Attributes:
        result: The library's mapping, with the user's pairs of that time and the matches.
        digest: The digest of those pairs and the settings. While it holds, `result` is the answer.
        grids: For each image, its size, the matrix from its voxel indices to the frame of the
            fit, and whether a parent transform bends it. For a model, its number of vertices
            and where a few of them lie in that frame.
    """

    result: Mapping
    digest: str
    grids: list

    @classmethod
    def from_text(cls, text):
        head, _, mapping = text.partition("\n")
        return cls(Mapping.from_json(mapping), **json.loads(head))

    @cached_property
    def text(self):
        head = json.dumps({"digest": self.digest, "grids": self.grids})
        return f"{head}\n{self.result.to_json()}"

    @cached_property
    def base(self):
        """The deformable mapping of the images alone, for pairs to correct."""
        return without_clicks(self.result)

    def base_on(self, grids):
        """`base`, with the images where they are now."""
        moves = self.moves(grids)
        return moves[1] @ self.base @ moves[0].inverted() if moves else self.base

    def matches_on(self, grids):
        """The accepted matches, with the images where they are now."""
        matches, moves = accepted_matches(self.result), self.moves(grids)
        if not moves:
            return matches
        return replace(matches, fixed=moves[0](matches.fixed), moving=moves[1](matches.moving))

    def moves(self, grids):
        """How the two images have moved since, or None if they have not."""
        matrices = [_move(then, now) for then, now in zip(self.grids, grids, strict=True)]
        return None if np.allclose(matrices, np.eye(4), atol=1e-6) else list(map(Affine, matrices))


def _move(then, now):
    """The matrix by which an image or a model has moved, between two of its `grids`."""
    if not (then and now):
        return np.eye(4)
    if "vertices" in then or "vertices" in now:
        return _model_move(then, now)
    matrix = now["matrix"] @ np.linalg.inv(then["matrix"])
    if then["bent"] or now["bent"]:
        if then["bent"] == now["bent"] and np.allclose(matrix, np.eye(4), atol=1e-4):
            return np.eye(4)
        raise ValueError(
            "An image's own warp has changed. Press Discard result, and register again."
        )
    return matrix if then["size"] == now["size"] else np.eye(4)  # Cropping moves no anatomy.


def _model_move(then, now):
    if then["size"] != now["size"]:
        return np.eye(4)  # Decimating or clipping moves no anatomy.
    before, after = np.array(then["vertices"]), np.array(now["vertices"])
    for matrix in np.eye(4), least_squares(before, after, "affine"):
        if np.abs(Affine(matrix)(before) - after).max() <= _ROUNDING * np.ptp(after, axis=0).max():
            return matrix
    raise ValueError("A model's shape has changed. Press Discard result, and register again.")


def grids_of(session):
    """`AutomaticResult.grids` as they are now. None stands for an image that is gone."""

    def of_volume(volume):
        grid = volumes.grid_of(volume, session.frame)
        bent = frames.matrix_of(session.frame.placement(volume)) is None
        return {
            "size": list(grid.size),
            "matrix": volumes.index_to_lps(grid).tolist(),
            "bent": bent,
        }

    def of_model(model):
        vertices = models.vertices_of(model, session.frame, _VERTICES)
        return {"size": [models.count(model)], "vertices": vertices.tolist()}

    grids = []
    for volume, model in zip(session.volumes, session.models, strict=True):
        if volume:
            grids.append(of_volume(volume))
        else:
            grids.append(of_model(model) if model else None)
    return grids


class ResultStore:
    """Keeps the result in a text node, and parses that only when it is a different node."""

    def __init__(self, scene, parameters):
        self._scene, self._parameters = scene, parameters
        self._node = self._automatic = None

    def get(self):
        node = self._parameters.automatic
        if node is not self._node:
            try:
                self._automatic = AutomaticResult.from_text(node.GetText()) if node else None
                self._node = node
            except (TypeError, ValueError):
                raise ValueError(
                    f"{node.GetName()} is damaged. Press Discard result, and register again."
                ) from None
        return self._automatic

    def set(self, automatic):
        """Keep a result, or none."""
        old, node, scene = self._parameters.automatic, None, self._scene
        if automatic:
            name = scene.GetUniqueNameByString("GPWarp automatic result")
            node = scene.AddNewNodeByClass("vtkMRMLTextNode", name)
            node.SetText(automatic.text)
        self._parameters.automatic = self._node = node
        self._automatic = automatic
        if all(each.automatic is not old for each in registrations(scene)):
            nodes.remove(old)
