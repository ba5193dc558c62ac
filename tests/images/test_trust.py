import numpy as np
import pytest
import SimpleITK as sitk

import itk_transforms as gpw
from tests import made_up

both_dimensions = pytest.mark.parametrize("dimension", [2, 3])


@both_dimensions
@pytest.mark.parametrize("kind", ["plain", "left-handed"])
def test_images_equal_the_values_at_points(dimension, kind):
    mapping, grid = gpw.fit(*made_up.pairs(25, dimension)), made_up.grid(dimension, kind)
    points = grid.points()[::37]
    determinants = sitk.GetArrayFromImage(gpw.jacobian_image(mapping, grid)).ravel()[::37]
    assert np.allclose(determinants, np.linalg.det(mapping.jacobian(points)), atol=2e-3)
    radii = sitk.GetArrayFromImage(gpw.uncertainty_image(mapping, grid, 0.9)).ravel()[::37]
    assert np.allclose(radii, mapping.uncertainty(points, 0.9), rtol=0.1)


@both_dimensions
def test_folding_is_traced_to_the_swapped_neighbours(dimension):
    (fixed, moving), grid = made_up.pairs(30, dimension), made_up.grid(dimension)
    assert gpw.find_folding(gpw.fit(fixed, moving), grid).fraction == 0
    assert gpw.find_folding(gpw.fit(fixed, moving[:, ::-1]), grid).fraction == 0  # Only mirrored.
    fixed[:2] = np.outer([45, 52], np.ones(dimension))
    moving[:2] = made_up.bend(fixed[[1, 0]])
    mapping = gpw.fit(fixed, moving, noise=0, outliers="none")
    assert gpw.find_folding(mapping, grid).fraction == 0
    mapping = mapping.moved(fixed, moving)  # The plain mean.
    folding = gpw.find_folding(mapping, grid)
    truth = (np.linalg.det(mapping.jacobian(grid.points())) <= 0).mean()
    assert folding.fraction == pytest.approx(truth, rel=0.3)
    assert set(folding.pairs[:2]) == {0, 1}
    assert np.linalg.det(mapping.jacobian(folding.worst)) < 0


def test_suggestions_go_where_there_are_no_landmarks_within_the_anatomy_or_mask():
    (fixed, moving), grid = made_up.pairs(40, 2), made_up.grid(2)
    mapping, points = gpw.fit(fixed[fixed[:, 0] < 45], moving[fixed[:, 0] < 45]), grid.points()
    disc = (np.linalg.norm(points - 50, axis=1) < 35).reshape(grid.size[::-1])
    for picture in 200 * disc, 255 - 120 * disc:
        suggested = gpw.suggest_landmarks(mapping, grid.image(picture.astype("u1")), count=2)
        assert (suggested[:, 0] > 55).all()
        assert (np.linalg.norm(suggested - 50, axis=1) < 36).all()
        assert np.linalg.norm(suggested[0] - suggested[1]) > 10
    mask = grid.image((points[:, 0] < 20).reshape(disc.shape).astype("u1"))
    assert gpw.suggest_landmarks(mapping, mask, mask)[0, 0] < 20
    with pytest.raises(ValueError, match="mask is empty"):
        gpw.suggest_landmarks(mapping, mask, mask * 0)


def test_what_needs_a_fit_says_so_of_another_transform():
    shift, image = sitk.TranslationTransform(2), sitk.Image(8, 8, sitk.sitkUInt8)
    for function in gpw.uncertainty_image, gpw.suggest_landmarks, gpw.diagnose:
        with pytest.raises(ValueError, match="expected a Mapping"):
            function(shift, image, *[image] * (function is gpw.diagnose))


def test_a_linear_class_that_simpleitk_cannot_downcast_is_taken():
    zoom = sitk.ComposeScaleSkewVersor3DTransform()
    zoom.SetScale([2, 3, 1])
    volume = sitk.Image([4, 4, 4], sitk.sitkUInt8)
    assert gpw.jacobian_image(zoom, volume)[1, 1, 1] == pytest.approx(6)
