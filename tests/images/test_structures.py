"""Registration guided by structures that the images do not show."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import itk_transforms as gpw
from itk_transforms.images.structures.boundary import Boundary

SIDE = 48
POINTS = np.indices([SIDE] * 3)[::-1].reshape(3, -1).T
CENTRE = np.array([24.0, 24, 24])


def image(values, dimension=3):
    volume = sitk.GetImageFromArray(np.reshape(values, [SIDE] * 3))
    return volume if dimension == 3 else volume[:, :, 24]


def ball(radius, centre=CENTRE):
    return (np.linalg.norm(POINTS - centre, axis=1) < radius).astype("u1")


def tube(first, last):
    around = np.linalg.norm(POINTS[:, :2] - [8, 24], axis=1) < 3
    return (around & (POINTS[:, 2] >= first) & (POINTS[:, 2] <= last)).astype("u1")


def scene(dimension=3):
    """A texture with a blank middle."""
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=[SIDE] * 3), 1.5)
    return image((texture.ravel() * (1 - ball(13))).astype("f4") + 1, dimension)


def guided(fixed, moving, *clicks, dimension=3, **options):
    labels = {"fixed_labels": image(fixed, dimension), "moving_labels": image(moving, dimension)}
    return gpw.register(scene(dimension), scene(dimension), *clicks, **labels, **options)


def dice(mapping, fixed, moving):
    """By ITK, which also applies the transform."""
    warped = sitk.Resample(
        moving, fixed, gpw.GaussianProcessTransform(mapping, fixed), sitk.sitkNearestNeighbor
    )
    measures = sitk.LabelOverlapMeasuresImageFilter()
    measures.Execute(fixed, warped)
    return measures.GetDiceCoefficient()


def serious(mapping):
    return [finding.kind for finding in mapping.findings if finding.serious]


def test_a_boundary_has_the_area_and_the_normals_of_its_sphere():
    boundary = Boundary.of(image(ball(12)), scene())
    assert boundary.area == pytest.approx(4 * np.pi * 12**2, rel=0.03)
    assert ((boundary.points - CENTRE) / 12 * boundary.normals).sum(axis=1).min() > 0.9


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_bladder_that_filled_is_followed_and_the_rest_stays(dimension):
    mapping = guided(ball(10), ball(6.5), dimension=dimension)
    assert dice(mapping, image(ball(10), dimension), image(ball(6.5), dimension)) > 0.92
    far = np.array([[5.0, 5, 24], [42, 6, 24], [6, 41, 24]])[:, :dimension]
    assert np.abs(mapping(far) - far).max() < 0.5
    assert sitk.GetArrayFromImage(gpw.jacobian_image(mapping, scene(dimension))).min() > 0
    assert mapping.guides == ("1",)
    assert not serious(mapping)


@pytest.mark.parametrize("ends", [(14, 40), (0, 47)])
def test_a_cord_drawn_to_another_length_stretches_nothing(ends):
    along = np.c_[np.full(9, 8.0), np.full(9, 24), np.linspace(4, 44, 9)]
    mapping = guided(tube(6, 32), tube(*ends))
    assert np.abs(mapping(along) - along).max() < 0.5
    assert not serious(mapping)


def test_a_structure_that_the_edge_cuts_off_stretches_nothing():
    labels = image(ball(9, [24, 24, 36]))
    part = np.s_[:, :, :38]
    mapping = gpw.register(scene()[part], scene(), fixed_labels=labels[part], moving_labels=labels)
    points = np.array([[24.0, 24, 37], [24, 24, 30], [18, 24, 36]])
    assert np.abs(mapping(points) - points).max() < 0.7


def test_only_the_chosen_structures_guide_and_only_the_others_measure_accuracy(tmp_path):
    fixed = {"Bladder": image(ball(10)), "Cord": image(tube(6, 40))}
    moving = {"bladder ": image(ball(7)), "CORD": image(tube(6, 40))}
    labels = {"fixed_labels": fixed, "moving_labels": moving}
    gpw.register(scene(), scene(), **labels, guide="BLADDER").save(tmp_path / "mapping.json")
    found = gpw.evaluate(tmp_path / "mapping.json", **labels)
    assert [each.name for each in found.guided] == ["Bladder"]
    assert [each.name for each in found.held_out] == ["Cord"]
    assert "measures no accuracy" in repr(found)


def test_a_value_that_means_another_organ_on_one_side_is_left_out_and_named():
    others = ball(4, [8, 8, 8]) + 2 * ball(4, [40, 8, 40]) + 3 * ball(4)
    mapping = guided(others + 4 * ball(4, [8, 40, 8]), others + 4 * ball(4, [40, 40, 40]))
    assert mapping.guides == ("1", "2", "3")
    assert serious(mapping) == ["no partner"]
    assert np.abs(mapping([8, 40, 8]) - [8, 40, 8]).max() < 0.5


@pytest.mark.slow
def test_structures_start_the_pose_of_images_that_share_nothing_else():
    def three(centres):
        return image(sum(n * ball(3 + n, each) for n, each in enumerate(centres, 1)).astype("u1"))

    centres = np.array([[12, 12, 14], [34, 14, 30], [20, 35, 20]])
    turned = np.c_[47 - centres[:, 1], centres[:, 0], centres[:, 2]]
    noise = [image(each) for each in np.random.default_rng(0).random((2, SIDE**3))]
    labels = {"fixed_labels": three(centres), "moving_labels": three(turned)}
    assert np.abs(gpw.register(*noise, **labels, model="rigid")(centres) - turned).max() < 1


def test_clicks_have_the_last_word():
    fixed = np.array([[5.0, 5, 5], [42, 5, 9], [6, 42, 40], [41, 40, 6], [40, 8, 42], [34, 24, 24]])
    moving = np.r_[fixed[:-1], [[33.0, 24, 24]]]
    mapping = guided(ball(10), ball(7), fixed, moving, trusted=[5])
    assert np.abs(mapping(fixed[5]) - moving[5]).max() < 0.05
    assert np.abs(mapping([14, 24, 24]) - [17, 24, 24]).max() < 1
    assert mapping.guides == ("1",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guide": 7}, "what both sides have is: '1'"),
        ({"moving_labels": None}, "or neither"),
        ({"moving_labels": image(2 * ball(5))}, "in common"),
        ({"moving_labels": scene()}, "not a label map"),
        ({"moving_labels": {"1": image(ball(5))}}, "two label maps"),
        ({"fixed_labels": None, "moving_labels": None, "guide": 1}, "give those"),
    ],
)
def test_labels_that_cannot_guide_are_refused(options, message):
    labels = {"fixed_labels": image(ball(5)), "moving_labels": image(ball(5))}
    with pytest.raises(ValueError, match=message):
        gpw.register(scene(), scene(), **labels | options)
