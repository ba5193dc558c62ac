"""Inputs under parent transforms, the output transform included."""

import numpy as np
import pytest
import SimpleITK as sitk

from GPWarpLib.registration import exports, results
from itk_transforms.images.resample import resample
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform
from tests.slicer import scenes
from tests.slicer.scenes import LPS, positions, register, world_values

RIGID = scenes.placed((0.3, -0.2, 0.4), shift=(40, 10, -25))
SHEARED = RIGID @ np.array([[1.1, 0.2, 0, 5], [0, 0.9, 0.1, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def add_bend(*children):
    corners = scenes.spread(8, seed=5) * 2
    spline = scenes.thin_plate(corners, corners + scenes.spread(8, seed=6) / 12 + 9)
    scenes.add_warp("bend", spline, *children)


def sides(nodes, *names):
    return [node for role, node in nodes.items() if role.startswith(names)]


PARENTS = {
    "moving rigid": lambda nodes: scenes.add_transform(RIGID, *sides(nodes, "moving")),
    "moving sheared": lambda nodes: scenes.add_transform(SHEARED, *sides(nodes, "moving")),
    "fixed sheared": lambda nodes: scenes.add_transform(SHEARED, *sides(nodes, "fixed")),
    "both under one": lambda nodes: scenes.add_transform(RIGID, *nodes.values()),
    "moving bent": lambda nodes: add_bend(*sides(nodes, "moving")),
    "fixed bent": lambda nodes: add_bend(*sides(nodes, "fixed")),
}


@pytest.fixture
def nodes(session):
    return scenes.add_images() | scenes.add_pairs(30)


@pytest.mark.parametrize("parents", PARENTS)
def test_the_images_line_up_in_the_world(session, nodes, parents):
    PARENTS[parents](nodes)
    register(session, **nodes)
    points = positions(nodes["fixed_points"])
    expected = world_values(nodes["fixed_volume"], points)
    resampled = results.resample_volume(session, nodes["moving_volume"])
    results.apply_transform(session, nodes["moving_volume"])
    np.testing.assert_allclose(positions(nodes["fixed_points"]), points, atol=1e-6)
    for volume in (resampled, nodes["moving_volume"]):
        assert np.corrcoef(world_values(volume, points), expected)[0, 1] > 0.97


@pytest.mark.parametrize("parents", ["moving sheared", "both under one"])
def test_the_exported_mapping_suits_the_files(session, nodes, parents, tmp_path):
    PARENTS[parents](nodes)
    register(session, **nodes)
    exports.export_mapping(session, tmp_path / "mapping.json")
    fixed, moving = (scenes.as_file(volume, tmp_path) for volume in session.volumes)
    warped = resample(moving, Mapping.load(tmp_path / "mapping.json"), fixed)
    middles = [sitk.GetArrayFromImage(i)[8:-8, 8:-8, 8:-8].ravel() for i in (warped, fixed)]
    assert np.corrcoef(middles)[0, 1] > 0.97


@pytest.mark.parametrize("parents", ["moving sheared", "both under one"])
@pytest.mark.parametrize("start", [False, True])
def test_the_exported_mapping_of_models_suits_their_files(session, parents, start, tmp_path):
    nodes = {f"{side}_volume": scenes.add_sphere(side, 30) for side in ("fixed", "moving")}
    PARENTS[parents](nodes := nodes | scenes.add_pairs(30))
    register(session, **nodes, start=scenes.add_transform(np.eye(4)) if start else None)
    exports.export_mapping(session, tmp_path / "mapping.json")
    mapping, points = Transform.load(tmp_path / "mapping.json"), scenes.spread(30)
    np.testing.assert_allclose(mapping(points * LPS) * LPS, scenes.truth(points), atol=1)


def test_the_exported_mapping_of_pictures_is_2d(session, tmp_path):
    pictures = [scenes.add_volume(name, scenes.tissue, (60, 60, 1)) for name in "FM"]
    points = scenes.spread(8) * (1, 1, 0)
    lists = [scenes.add_points("p", points + shift) for shift in (0, np.array([3, 4, 0]))]
    roles = ("fixed_volume", "moving_volume", "fixed_points", "moving_points")
    register(session, **dict(zip(roles, pictures + lists, strict=True)))
    exports.export_mapping(session, tmp_path / "mapping.json")
    mapping = Mapping.load(tmp_path / "mapping.json")
    np.testing.assert_allclose(mapping([[1.0, 1.0]]), [[-2, -3]], atol=1e-3)


def test_points_under_the_output_are_fitted_as_they_were(session, nodes):
    parent = scenes.add_transform(RIGID, *sides(nodes, "moving"))
    transform = register(session, **nodes)
    mapping = session.mapping
    parent.SetAndObserveTransformNodeID(transform.GetID())
    session.update()
    assert session.mapping is mapping
    expected = scenes.through(RIGID, scenes.truth(scenes.spread(30))) * LPS
    np.testing.assert_allclose(mapping.moving, expected, atol=1e-9)


def test_a_fixed_input_under_the_output_is_refused(session, nodes):
    transform = register(session, **nodes)
    with pytest.raises(ValueError, match="F is fixed"):
        results.apply_transform(session, nodes["fixed_volume"])
    nodes["fixed_points"].SetAndObserveTransformNodeID(transform.GetID())
    with pytest.raises(ValueError, match="Take it out"):
        session.update()


def test_hardening_the_moving_points_leaves_the_transform_for_other_data(session, nodes):
    transform = register(session, **nodes)
    probes = scenes.spread(5, seed=9)
    before = scenes.to_moving(transform, probes)
    results.apply_transform(session, nodes["moving_points"])
    nodes["moving_points"].HardenTransform()
    session.update()
    np.testing.assert_allclose(scenes.to_moving(transform, probes), before, atol=0.05)
    assert session.parameters.transform is not transform
    assert "hardened" in session.notice
    assert not session.history.can_undo


def test_a_hardened_moving_image_is_not_warped_twice(session, nodes):
    register(session, **nodes)
    results.apply_transform(session, nodes["moving_volume"])
    nodes["moving_volume"].HardenTransform()
    session.update()
    assert session.volumes[1] is None
    assert "M was hardened" in session.notice


def test_a_hardened_moving_model_is_not_warped_twice(session):
    models = {f"{side}_volume": scenes.add_sphere(side, 30) for side in ("fixed", "moving")}
    register(session, **models, **scenes.add_pairs())
    results.apply_transform(session, models["moving_volume"])
    models["moving_volume"].SetAndObserveTransformNodeID(None)  # That alone is no hardening.
    results.apply_transform(session, models["moving_volume"])
    assert session.models[1] is models["moving_volume"]
    models["moving_volume"].HardenTransform()
    session.update()
    assert session.models[1] is None
    assert "moving was hardened" in session.notice


def test_the_next_case_does_not_change_a_transform_in_use(session, nodes):
    transform = register(session, **nodes)
    results.apply_transform(session, nodes["moving_volume"])
    warp = transform.GetTransformFromParent()
    assert register(session, **scenes.add_pairs(5)) is not transform
    assert transform.GetTransformFromParent() is warp


def test_an_inverted_transform_is_not_overwritten(session, nodes):
    transform = register(session, **nodes)
    transform.Inverse()
    session.update()
    points = scenes.spread(5)
    np.testing.assert_allclose(
        scenes.to_moving(transform, scenes.library(session, points)), points, atol=0.1
    )
    assert "edited" in session.notice
