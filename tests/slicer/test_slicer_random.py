"""Seeded random work at the panel, beside a plain record of what the user has made."""

import numpy as np
import pytest
import slicer

import itk_transforms as gpw
from GPWarpLib.registration import parameters
from tests.slicer import scenes
from tests.slicer.looking import choose
from tests.slicer.scenes import LPS, library, positions, truth

STEPS = 30


class Work:
    def __init__(self, user, seed, folder):
        self.user, self.random, self.folder = user, np.random.default_rng(seed), folder
        self.session, self.desktop = user.session, user.desktop
        choose(user, **scenes.add_images(oblique=False), **scenes.add_pairs(8))
        self.desktop.save(folder / "first.mrb")
        scenes.add_points("spare", scenes.spread(5, 3))
        scenes.add_volume("X", scenes.tissue, (12, 12, 12))

    @property
    def pairs(self):
        return [
            (p.label, p.mark, np.round([p[0].position, p[1].position], 4).tolist())
            for p in self.session.pairs
        ]

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def select(self):
        self.user.select(row := self.random.integers(len(self.user.rows)))
        return row

    # These change the pairs, and say by how many.

    def place(self):
        point = self.random.uniform(-28, 28, 3)
        self.user.press("place")
        self.user.click("Fixed", point)
        self.user.click("Moving", truth(point))
        self.user.press("place")
        return 1

    def drag(self):
        start = positions(self.session.points.nodes[1])[self.session.pairs[self.select()][1].index]
        self.user.drag("Moving", start, start + np.append(self.random.uniform(-3, 3, 2), 0))
        return 0

    def mark(self):
        self.select()
        self.user.press(
            self.one_of("pin", "exclude", "check") if len(self.session.fitted) > 5 else "pin"
        )
        return 0

    def delete(self):
        if len(self.session.fitted) <= 5:
            return self.place()
        self.select()
        self.user.press("delete")
        return -1

    # These leave them as they are.

    def undo_and_redo(self):
        if self.user.can_press("undo"):
            self.user.press("undo")
            self.user.press("redo")

    def register(self):
        self.user.press("discard" if self.user.can_press("discard") else "register")

    def model(self):
        self.user.pick("model", self.one_of("Rigid", "Affine", "Deformable", "Deformable"))

    def result(self):
        self.user.press(self.one_of("apply", "apply", "resample", "next_doubt"))

    def look(self):
        self.user.press(self.one_of("two_colours", "show_uncertainty", "show_grid", "turn_view"))

    def wheel(self):
        """The mouse wheel turns a selector to a neighbour, and back."""
        role, name = self.one_of(
            ("moving_points", "spare"), ("fixed_volume", "X"), ("moving_volume", "X")
        )
        before = getattr(self.session.parameters, role)
        self.user.pick(role, name)
        self.user.control(role).setCurrentNode(before)

    def eye(self):
        self.desktop.click_eye(self.desktop.scene.GetFirstNodeByName(self.one_of("F", "M", "X")))

    def invert(self):
        self.session.parameters.transform.Inverse()

    def reopen(self):
        self.desktop.save(self.folder / "scene.mrb")
        self.desktop.scene.Clear()
        self.user.wait()
        assert (self.user.rows, parameters.registrations(self.desktop.scene)) == ([], [])
        self.one_of(self.desktop.load, self.desktop.add)(self.folder / "scene.mrb")

    def add_scene(self):
        self.desktop.add(self.folder / "first.mrb")

    def check(self):
        """The mapping is the library's for these pairs, and the views show that mapping."""
        session, user = self.session, self.user
        fixed, moving = session.volumes
        if not session.parameters.automatic:
            sides = [
                np.array([pair[side].position for pair in session.fitted]) * LPS for side in (0, 1)
            ]
            trusted = [pair.mark == "pinned" for pair in session.fitted]
            expected = gpw.fit(*sides, model=session.parameters.model, trusted=trusted)
            np.testing.assert_allclose(
                session.mapping(sides[0] + 5), expected(sides[0] + 5), atol=1e-3
            )
        points = scenes.spread(20, seed=1)
        for view, layer, volume, where in (
            ("Fixed", 0, fixed, points),
            ("Moving", 0, moving, points),
            ("Result", 1, moving, library(session, points)),
        ):
            node = user.view(view).layers[layer]
            if node is session.resampled[0]:
                drawn = scenes.world_values(node, points)
                assert np.corrcoef(drawn, scenes.tissue(where))[0, 1] > 0.97
                continue
            assert (
                slicer.util.arrayFromVolume(node).shape == slicer.util.arrayFromVolume(volume).shape
            )
            parent = node.GetParentTransformNode()
            np.testing.assert_allclose(
                scenes.to_moving(parent, points) if parent else points, where, atol=0.2
            )


ACTIONS = [
    *("place", "drag", "mark", "delete", "undo_and_redo", "register", "model", "result", "look"),
    *("wheel", "eye", "invert", "reopen", "add_scene"),
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_random_work_loses_nothing_and_shows_the_mapping(user, tmp_path, seed):
    work = Work(user, seed, tmp_path)
    for name in work.random.choice(ACTIONS, STEPS):
        print(name)
        before = work.pairs
        added = getattr(work, name)()
        user.wait()
        if added is None:
            assert work.pairs == before
        else:
            assert len(work.pairs) == len(before) + added
            assert sum(pair not in work.pairs for pair in before) <= 1
        work.check()
