"""Series and stacks whose truth is known: public images, moved here."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

import itk_transforms as gpw
from itk_transforms.points.linear import apply_matrix
from itk_transforms.voxels.grid import Grid, covering
from measure import datasets


def files(name):
    return sorted((datasets() / "groups" / name).glob("section_*"))


def rigid(angles, shift, centre):
    """A homogeneous matrix about a centre, from one angle or three, in radians."""
    turn = Rotation.from_rotvec(np.r_[[0, 0], angles][-3:]).as_matrix()[: len(shift), : len(shift)]
    matrix = np.eye(len(shift) + 1)
    matrix[:-1] = np.c_[turn, centre + shift - turn @ centre]
    return matrix


def motions(count, centre, step, rng):
    """Frame 0 to each frame: a random walk, and jerks of 20 steps. A turn moves the edge as far."""
    steps = rng.normal(0, step, (count, 3 * (len(centre) - 1)))
    steps[rng.random(count) < 0.02] *= 20
    path = np.cumsum(steps, axis=0) - steps[0]
    radius = 0.8 * np.abs(centre).max() if len(centre) == 2 else 80
    return [rigid(p[len(centre) :] / radius, p[: len(centre)], centre) for p in path]


def seen_on(grid, image, function, order=3):
    """The image at the points that a function gives for the grid's."""
    index = Grid.of(image).to_index(function(grid.points())).T[::-1]
    voxels = sitk.GetArrayFromImage(image).astype(np.float32)
    return ndimage.map_coordinates(voxels, index, order=order).reshape(grid.size[::-1])


def moved_frames(image, grid, count, step, noise):
    """Frames on a grid, and their true matrices. `noise` is a share of the image's deviation."""
    rng, deviation = np.random.default_rng(0), sitk.GetArrayFromImage(image).std()
    truths = motions(count, grid.corners.mean(axis=0), step, rng)
    frames = []
    for matrix in truths:
        voxels = seen_on(grid, image, lambda p, m=matrix: apply_matrix(np.linalg.inv(m), p))
        noisy = voxels + rng.normal(0, noise * deviation, voxels.shape)
        frames.append(grid.image(noisy.astype(np.float32)))
    return frames, truths


def head_series(count=200):
    """Colin27 in 64 x 72 x 56 voxels of about 3 mm, with a noise of 5%."""
    head = sitk.Cast(gpw.read_image(datasets() / "brain" / "moving.nii.gz"), sitk.sitkFloat32)
    smooth = sitk.SmoothingRecursiveGaussian(head, 1.5)
    fine = covering(Grid.of(head), (96, 108, 84)).sample(smooth)
    return moved_frames(fine, covering(Grid.of(head), (64, 72, 56)), count, 0.05, 0.05)


def noisy_series(count=1000):
    """An EM section, with as much noise as signal."""
    image = sitk.GetImageFromArray(sitk.GetArrayFromImage(gpw.read_image(files("em_stack")[0])))
    return moved_frames(image, Grid.of(image), count, 0.2, 1)


def displaced_stack(count, distortion, damaged, seed=0):
    """em_stack, each section turned by up to 20° and shifted, and bent by about so many pixels.

    It returns the sections, and for each the function from its points to those of the true stack.
    If it is `damaged`, section 2 is flipped and section 6 is blank.
    """
    rng, sections, truths = np.random.default_rng(seed), [], []
    for row, file in enumerate(files("em_stack")[:count]):
        image = sitk.GetImageFromArray(sitk.GetArrayFromImage(gpw.read_image(file)))
        whole = Grid.of(image)
        grid = Grid((384, 384), np.zeros(2), np.ones(2), np.eye(2))
        matrix = rigid(rng.uniform(-0.35, 0.35, 1), rng.normal(64, 8, 2), np.full(2, 191.5))
        if damaged and row == 2:
            matrix = matrix @ [[-1, 0, 383], [0, 1, 0], [0, 0, 1]]
        nodes = covering(whole, (4, 4)).points() - 64
        bend = gpw.fit(nodes, nodes + rng.normal(0, distortion, nodes.shape), noise=0)
        truths.append(lambda p, m=matrix, b=bend: apply_matrix(m, b(p)))
        voxels = seen_on(grid, image, truths[-1], 1) * (not (damaged and row == 6))
        sections.append(grid.image(voxels.round().astype(np.uint8)))
    return sections, truths
