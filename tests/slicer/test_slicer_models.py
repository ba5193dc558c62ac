"""Register for two models."""

import numpy as np
import pytest
import slicer

from tests.slicer import scenes
from tests.slicer.looking import choose, shown

TURN = scenes.placed((1.2, -0.8, 2.0), shift=(40, -25, 10))


def truth(points):
    return scenes.through(TURN, points + 1.5 * np.sin(points[:, [1, 2, 0]] / 25))


@pytest.fixture
def models(user):
    fixed, moving = scenes.add_lump("F"), scenes.add_lump("M", truth, resolution=50)
    return choose(user, fixed_volume=fixed, moving_volume=moving)


def camera_of(user, name):
    cameras = user.desktop.scene.GetNodesByClass("vtkMRMLCameraNode")
    return next(each for each in cameras if each.GetLayoutName() == f"GPWarp{name}3D")


def error(user, models, then=lambda points: points):
    vertices = slicer.util.arrayFromModelPoints(models["fixed_volume"])[::9].astype(float)
    return np.linalg.norm(shown(user, vertices) - then(truth(vertices)), axis=1).mean()


def test_models_register_and_the_result_follows_them(user, models, tmp_path):
    user.press("register")
    assert error(user, models) < 1 and not user.reads("warning")
    assert "surface matches" in user.reads("summary")
    user.press("next_doubt")
    cross = scenes.positions(user.desktop.scene.GetFirstNodeByName("GPWarp doubtful place"))
    vertices = slicer.util.arrayFromModelPoints(models["fixed_volume"])
    assert np.linalg.norm(vertices - cross, axis=1).min() < 1e-3
    for name, place in ("Fixed", cross[0]), ("Moving", truth(cross)[0]):
        camera = camera_of(user, name)
        ways = np.subtract([camera.GetPosition(), place], camera.GetFocalPoint())
        assert ways[0] @ ways[1] > 0.99 * np.linalg.norm(ways, axis=1).prod()
    user.save("save_report", tmp_path / "report.html")
    assert "the surfaces coincide" in (tmp_path / "report.html").read_text("utf-8")

    move = scenes.placed((0, 0.5, 0), shift=(9, 0, -20))
    scenes.add_transform(move, models["moving_volume"])
    user.wait()
    assert error(user, models, lambda points: scenes.through(move, points)) < 1
    models["moving_volume"].HardenTransform()
    user.desktop.save(tmp_path / "scene.mrb")
    user.desktop.load(tmp_path / "scene.mrb")
    user.wait()
    models = dict(zip(models, user.session.models, strict=True))
    assert error(user, models, lambda points: scenes.through(move, points)) < 1

    slicer.util.arrayFromModelPoints(models["moving_volume"])[:500] += 5
    slicer.util.arrayFromModelPointsModified(models["moving_volume"])
    user.wait()
    assert "shape has changed" in user.reads("instruction")


def test_a_pair_corrects_the_result(user, models):
    user.pick("model", "Deformable")
    user.press("register")
    here = slicer.util.arrayFromModelPoints(models["fixed_volume"])[700:701].astype(float)
    there = np.add(shown(user, here), (2, 0, 0))
    choose(
        user, fixed_points=scenes.add_points("f", here), moving_points=scenes.add_points("m", there)
    )
    np.testing.assert_allclose(shown(user, here), there, atol=0.2)
    assert error(user, models) < 1


def test_what_is_for_images_is_refused(user, models):
    choose(user, mask=scenes.add_ball("ball", (0, 0, 0), 9))
    user.press("register")
    assert "no start, mask or structures" in user.told("register")
    choose(user, moving_volume=scenes.add_volume("image", scenes.tissue, (9, 9, 9)))
    user.press("register")
    assert user.told("register") == "Choose two models, or two images."


def test_the_result_view_turns_with_the_fixed_one_and_the_moving_view_does_not(user, models):
    fixed, moving, result = (camera_of(user, name) for name in ("Fixed", "Moving", "Result"))
    before = moving.GetPosition()
    fixed.GetCamera().Azimuth(40)
    assert result.GetPosition() == fixed.GetPosition() and moving.GetPosition() == before
    user.press("link_views")
    fixed.GetCamera().Azimuth(40)
    assert result.GetPosition() != fixed.GetPosition()
