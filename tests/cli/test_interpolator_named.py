import SimpleITK as sitk


def test_the_commands_say_which_interpolator_they_chose(gpwarp, phantom):
    assert "linear interpolation" in gpwarp(phantom.line, "--no-report").out
    sitk.WriteImage(sitk.ReadImage("moving.nrrd") > 500, "mask.nrrd")
    for line, name in [
        ("mask.nrrd -o a.nrrd", "nearest"),
        ("mask.nrrd -o b.nrrd --interpolator label", "label"),
        ("mask.nrrd -o c.ome.zarr --reference fixed.nii.gz", "nearest"),
    ]:
        assert f"{name} interpolation" in gpwarp(f"apply out/mapping.json {line}").out
