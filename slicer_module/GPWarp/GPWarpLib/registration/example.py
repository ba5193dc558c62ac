"""Loading the example that ships with the library."""

import SimpleITK as sitk

from GPWarpLib.registration.pairs import SIDES
from GPWarpLib.registration.parameters import DRAWINGS
from GPWarpLib.scene import filling, frames, markups
from itk_transforms import read_landmarks
from itk_transforms.example import FOLDER


def load_example(session):
    session.parameters.check_version()
    scene, chosen = session.scene, {}
    for side in SIDES:
        name = scene.GetUniqueNameByString(f"Example {side}")
        volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
        filling.set_image(volume, sitk.ReadImage(FOLDER / f"{side}.nii.gz"))
        volume.CreateDefaultDisplayNodes()
        landmarks = read_landmarks(FOLDER / f"{side}.mrk.json")
        points = markups.add_list(scene, f"{name} points")
        markups.fill(points, frames.flip(landmarks.points), landmarks.labels)
        chosen |= {f"{side}_volume": volume, f"{side}_points": points}
    session.choose(**chosen, **dict.fromkeys(DRAWINGS), start=None)
    session.update()
