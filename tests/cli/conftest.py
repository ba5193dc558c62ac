import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

from itk_transforms.cli.main import main
from itk_transforms.files.landmarks import write_landmarks
from itk_transforms.points.landmarks import Landmarks


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def refused(self, cause):
        """One line, which names the cause, and a status that says so."""
        assert self.status != 0
        assert self.err.startswith("Error: ") and self.err.count("\n") == 1, self.err
        assert cause in self.err
        return True


@pytest.fixture
def gpwarp(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("itk_transforms.cli.console._LOG_EVERY", np.inf)  # for a busy machine

    def run(line, *more):
        with pytest.raises(SystemExit) as stop, warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)  # The command prints gpwarp's own.
            warnings.filterwarnings("always", "The (inverse|warp)", RuntimeWarning)
            main([*line.split(), *map(str, more)])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@dataclass
class Phantom:
    """A textured ball about the origin, and the same under a known transform, with 20 pairs."""

    transform: sitk.Transform
    fixed: np.ndarray
    moving: np.ndarray
    labels: tuple
    line = (
        "register fixed.nii.gz moving.nrrd --fixed-points f.mrk.json --moving-points m.fcsv -o out"
    )

    def save(self, fixed=None, moving=None, labels=None):
        for name, points, usual in (
            ("f.mrk.json", fixed, self.fixed),
            ("m.fcsv", moving, self.moving),
        ):
            write_landmarks(
                name, Landmarks(usual if points is None else points, labels or self.labels)
            )

    def truth(self, points):
        return np.array([self.transform.TransformPoint(point) for point in points.tolist()])


@pytest.fixture
def phantom(gpwarp):
    rng = np.random.default_rng(0)
    texture = gaussian_filter(rng.normal(size=(48,) * 3), 1.5)
    ball = np.linalg.norm(np.indices(texture.shape) - 23.5, axis=0) < 18
    image = sitk.GetImageFromArray((ball * (500 + 100 * texture / texture.std())).astype(np.int16))
    image.SetSpacing([2] * 3)
    image.SetOrigin([-47] * 3)
    transform = sitk.Euler3DTransform([0, 0, 0], 0.15, -0.1, 0.2, [5, -4, 3])
    sitk.WriteImage(image, "fixed.nii.gz")
    sitk.WriteImage(sitk.Resample(image, transform.GetInverse()), Path("moving.nrrd"))
    made = Phantom(transform, rng.uniform(-20, 20, (20, 3)), None, tuple("abcdefghijklmnopqrst"))
    made.moving = made.truth(made.fixed) + rng.normal(0, 0.05, (20, 3))
    made.save()
    return made


@pytest.fixture
def registered(gpwarp, phantom):
    """The phantom, with the results of `register` in out/."""
    assert gpwarp(phantom.line, "--no-report").status == 0
    return phantom
