"""The transform node, judged by what Slicer itself does with it."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from GPWarpLib.registration import exports, results
from tests.slicer import scenes
from tests.slicer.scenes import LPS, library, positions, register, spread, to_moving

TENTH = 0.1 * 2  # of the smallest voxel


def ramp(axis):
    """Voxels that hold one of their own coordinates, so that a warped value is a position."""
    return lambda points: points[..., axis].astype(np.float32)


def well_inside(volume, points):
    index = scenes.through(np.linalg.inv(scenes.ijk_to_ras(volume)), points)
    return ((index > 1) & (index < np.array(volume.GetImageData().GetDimensions()) - 2)).all(-1)


@pytest.fixture(params=["fresh", "reloaded"])
def transform(request, desktop, session, tmp_path):
    """With "reloaded", the node as read from the file: the session has not touched it since."""
    register(session, **scenes.add_images(), **scenes.add_pairs())
    if request.param == "reloaded":
        desktop.save(tmp_path / "scene.mrb")
        desktop.load(tmp_path / "scene.mrb")
    return session.parameters.transform


def test_the_node_is_the_mapping_in_both_directions(session, transform):
    fixed = scenes.voxel_centres(session.volumes[0])[::5, ::5, ::5].reshape(-1, 3)
    moving = library(session, fixed)
    assert np.linalg.norm(to_moving(transform, fixed) - moving, axis=1).max() < TENTH
    back = [transform.GetTransformToParent().TransformDoublePoint(point) for point in moving]
    assert np.linalg.norm(back - fixed, axis=1).max() < TENTH
    inside = spread(50, seed=3)
    assert np.linalg.norm(to_moving(transform, inside) - scenes.truth(inside), axis=1).mean() < 1


@pytest.mark.parametrize("inverse", [False, True])
def test_hardening_a_volume_agrees_with_the_library(session, transform, inverse):
    """The whole of each volume lands right, also where it sticks out of the other."""
    geometry = scenes.FIXED_GRID if inverse else scenes.MOVING_GRID
    if inverse:
        transform.Inverse()
    ramps = [scenes.add_volume("ramp", ramp(axis), *geometry) for axis in range(3)]
    for volume in ramps:
        volume.SetAndObserveTransformNodeID(transform.GetID())
        volume.HardenTransform()
    sampled = np.stack([slicer.util.arrayFromVolume(v)[::3, ::3, ::3] for v in ramps], axis=-1)
    centres = scenes.voxel_centres(ramps[0])[::3, ::3, ::3].reshape(-1, 3)
    through = session.mapping.inverse if inverse else session.mapping
    expected = through(centres * LPS) * LPS
    inside = well_inside(session.volumes[0 if inverse else 1], expected)
    assert inside.sum() > 1000
    assert np.linalg.norm(sampled.reshape(-1, 3) - expected, axis=1)[inside].max() < TENTH


def test_resampling_agrees_with_slicers_own(session, transform):
    fixed, moving = session.volumes
    slicer.util.updateVolumeFromArray(moving, ramp(0)(scenes.voxel_centres(moving)))
    session.update()
    ours = results.resample_volume(session, moving)
    results.apply_transform(session, moving)
    theirs = slicer.vtkSlicerVolumesLogic.ResampleVolumeToReferenceVolume(moving, fixed)
    np.testing.assert_allclose(scenes.ijk_to_ras(ours), scenes.ijk_to_ras(fixed), atol=1e-9)
    expected = library(session, scenes.voxel_centres(fixed))
    inside = well_inside(moving, expected)
    for volume in (ours, theirs):
        assert np.abs(slicer.util.arrayFromVolume(volume) - expected[..., 0])[inside].max() < TENTH


@pytest.mark.parametrize("suffix", [".h5", ".tfm"])
def test_simpleitk_reads_the_saved_transform(session, transform, tmp_path, suffix):
    exports.save_transform(session, tmp_path / f"warp{suffix}")
    read, points = sitk.ReadTransform(str(tmp_path / f"warp{suffix}")), spread(40) * 1.3
    moved = np.array([read.TransformPoint(point) for point in points])
    assert np.linalg.norm(moved - session.mapping(points), axis=1).max() < TENTH


def test_a_model_far_from_the_landmarks_is_warped_with_no_volumes(session):
    register(session, **scenes.add_pairs())
    model = scenes.add_sphere("far", 120)
    before = slicer.util.arrayFromModelPoints(model).copy()
    results.apply_transform(session, model)
    model.HardenTransform()
    after = slicer.util.arrayFromModelPoints(model).astype(float)
    assert np.linalg.norm(library(session, after) - before, axis=1).max() < TENTH


def test_a_segmentation_and_a_label_map_land_on_the_fixed_image(desktop, session):
    register(session, **scenes.add_images(), **scenes.add_pairs())
    labels = scenes.add_ball("L", scenes.truth([10, -5, 0]), 14, (0.3, 0, 0.2), label=7)
    warped = results.resample_volume(session, labels)
    assert warped.IsA("vtkMRMLLabelMapVolumeNode")
    assert set(np.unique(slicer.util.arrayFromVolume(warped))) == {0, 7}

    logic = slicer.vtkSlicerSegmentationsModuleLogic
    segmentation = scenes.add_segmentation("S", labels)
    results.apply_transform(session, segmentation)
    segmentation.HardenTransform()
    hardened = desktop.scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    logic.ExportAllSegmentsToLabelmapNode(segmentation, hardened)
    for volume in (warped, hardened):
        centre = scenes.voxel_centres(volume)[slicer.util.arrayFromVolume(volume) > 0].mean(axis=0)
        assert np.linalg.norm(centre - (10, -5, 0)) < 0.7


@pytest.mark.parametrize("turn", [(0, 0, 0), (0.5, 0.9, 0.2)], ids=["axial", "oblique"])
def test_colour_pictures_are_registered_in_their_plane(session, turn):
    plane = scenes.placed(turn)

    def bend(points):
        flat = scenes.through(plane.T, points)
        return scenes.through(plane, scenes.truth(flat) * (1, 1, 0))

    def colours(points):
        return np.clip(128 + 2 * points, 0, 255).astype(np.uint8)

    fixed = scenes.add_volume("F", colours, (70, 60, 1), turn, (1, 1, 1), "Vector")
    moving = scenes.add_volume("M", colours, (110, 110, 1), turn, (1, 1, 1), "Vector")
    points = scenes.through(plane, spread(20) * (1, 1, 0))
    transform = register(
        session,
        fixed_volume=fixed,
        moving_volume=moving,
        fixed_points=scenes.add_points("f", points),
        moving_points=scenes.add_points("m", bend(points)),
    )
    centres = scenes.voxel_centres(fixed)
    expected = library(session, centres)
    some = centres[0, ::7, ::7].reshape(-1, 3)
    assert np.abs(to_moving(transform, some) - library(session, some)).max() < 0.1
    session.output.write_draft(session.mapping)
    assert np.abs(to_moving(transform, some) - library(session, some)).max() < 0.1
    assert np.abs(expected - bend(centres)).mean() < 0.2
    warped = slicer.util.arrayFromVolume(results.resample_volume(session, moving))
    assert warped.dtype == np.uint8
    # A bare ramp of whole numbers may be labels: the nearest pixel is up to 0.71 away, at slope 2.
    assert np.abs(warped - (128 + 2 * expected)).max() < 1 + 2 * 0.71


def test_the_moving_points_land_on_the_fixed_ones_when_the_fit_is_exact(session):
    session.parameters.exact = True
    nodes = scenes.add_pairs()
    register(session, **nodes)
    results.apply_transform(session, nodes["moving_points"])
    gaps = positions(nodes["moving_points"]) - positions(nodes["fixed_points"])
    assert np.abs(gaps).max() < 0.05
