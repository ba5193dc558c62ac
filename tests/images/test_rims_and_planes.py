"""Where a field ends, and where a section is exactly axial."""

import numpy as np
import pytest
import SimpleITK as sitk

import itk_transforms as gpw


@pytest.mark.parametrize("shape", [(12, 9), (40, 9, 12)])
def test_a_constant_field_keeps_volumes_up_to_its_rim(shape):
    field = sitk.GetImageFromArray(np.full((*shape, len(shape)), 3.0), isVector=True)
    grid = gpw.Grid.of(field)
    volumes = gpw.jacobian_image(sitk.DisplacementFieldTransform(field), grid)
    np.testing.assert_allclose(sitk.GetArrayFromImage(volumes), 1, atol=1e-3)


def test_an_axial_section_does_not_lose_its_height_in_silence():
    flat = np.random.default_rng(0).uniform(0, 15, (6, 2))
    raised = np.c_[flat, np.full(6, 7)]
    with pytest.warns(UserWarning, match="z = 7"):
        mapping = gpw.fit(gpw.Landmarks(flat), gpw.Landmarks(raised))
    volume, section = sitk.Image([16] * 3, sitk.sitkUInt8), sitk.Image([16] * 2, sitk.sitkUInt8)
    with pytest.raises(ValueError, match="2D, but the moving image is a volume"):
        gpw.resample(volume, mapping, section)
    np.testing.assert_allclose(gpw.fit(flat, raised)(flat), raised, atol=1e-4)
