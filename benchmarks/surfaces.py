"""Meshes with no clicks: mouse skulls in any pose, whole and broken, beside coherent point drift;
organs under known warps; unrelated organs; and a mesh of two million vertices.
"""

import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import pycpd
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

import itk_transforms as gpw
from itk_transforms import register  # Now, so that loading it is not timed.
from itk_transforms.files.meshes.read import read_mesh
from itk_transforms.points.linear import apply_matrix, least_squares
from itk_transforms.surfaces.surface import Surface
from measure import datasets, peak_memory, report

SKULLS = datasets() / "groups" / "skulls"
PAIRS = list(itertools.combinations(range(4), 2))
ORGANS = {  # The set and the label.
    "liver": ("abdomen_mr", 1),
    "spleen": ("abdomen_mr", 4),
    "right ventricle": ("heart", 1),
    "mandible": ("neck", 5),
    "hippocampus": ("hippocampus", 1),
}
CPD_POINTS = 2000
RANDOM = np.random.default_rng(0)


def skull(number):
    """Its vertices, triangles and landmarks."""
    path = SKULLS / f"specimen_{number:02}.ply"
    return *read_mesh(path)[:2], np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1)


def registered(fixed, moving):
    """With the moving side turned at random: errors, radii, seconds and whether it is flagged."""
    turn = Rotation.random(random_state=RANDOM).as_matrix()
    start = time.perf_counter()
    mapping = register(fixed[:2], (moving[0] @ turn.T, moving[1]))
    seconds = time.perf_counter() - start
    errors = np.linalg.norm(mapping(fixed[2]) - moving[2] @ turn.T, axis=1)
    flagged = any(finding.serious for finding in mapping.findings)
    return errors, mapping.uncertainty(fixed[2]), seconds, flagged


def summary(results):
    errors, radii = (np.concatenate([each[n] for each in results]) for n in (0, 1))
    flagged = sum(each[3] for each in results)
    text = f"radius {np.median(radii):.2f} holds {np.mean(errors < radii):.0%}"
    return f"{text}; {flagged} of {len(results)} flagged"


def coherent_point_drift(fixed, moving):
    """The mean error and the seconds of pycpd, from the similarity of the true landmarks.

    It has its default settings, and the specimen is scaled to a diagonal of 25.
    """
    pose = least_squares(fixed[2], moving[2], "similarity")
    scale = 25 / np.linalg.norm(np.ptp(moving[0], axis=0))
    source, target = (Surface(*each[:2]).sampled(CPD_POINTS).points for each in (fixed, moving))
    source, landmarks = (scale * apply_matrix(pose, points) for points in (source, fixed[2]))
    start = time.perf_counter()
    drift = pycpd.DeformableRegistration(X=scale * target, Y=source)
    drift.register()
    seconds = time.perf_counter() - start
    landmarks += np.exp(-cdist(landmarks, source, "sqeuclidean") / (2 * drift.beta**2)) @ drift.W
    return np.linalg.norm(landmarks / scale - moving[2], axis=1).mean(), seconds


def whole_skulls():
    results = [registered(skull(a), skull(b)) for a, b in PAIRS]
    errors = [each[0].mean() for each in results]
    report("skulls: mean error, mm", np.mean(errors), "<=", 0.16, summary(results))
    theirs, seconds = np.transpose([coherent_point_drift(skull(0), skull(b)) for b in (1, 2, 3)])
    ours, own = np.mean(errors[:3]), np.mean([each[2] for each in results[:3]])
    detail = f"{ours:.3f} mm; {theirs.mean():.3f} mm"
    report("three of them: error over pycpd's", ours / theirs.mean(), "<", 1, detail)
    detail = f"{own:.2f} s; {seconds.mean():.1f} s on {CPD_POINTS} points"
    report("three of them: times as fast as pycpd", seconds.mean() / own, ">=", 10, detail)


def broken_skulls():
    """A random plane cuts away a third of the area, on each side in turn."""
    there, lost = [], []
    for number, (a, b) in enumerate(PAIRS):
        (vertices, triangles, landmarks), direction = skull(b), RANDOM.normal(size=3)
        level = np.quantile(Surface(vertices, triangles).samples.points @ direction, 2 / 3)
        rest = triangles[vertices[triangles].mean(axis=1) @ direction < level]
        sides = skull(a), (vertices, rest, landmarks)
        errors, radii, *more = registered(*sides[:: 1 - 2 * (number % 2)])
        kept = landmarks @ direction < level
        there.append((errors[kept], radii[kept], *more))
        lost.append((errors[~kept], radii[~kept], *more))
    means = [np.concatenate([each[0] for each in part]).mean() for part in (there, lost)]
    report("a third cut away: mean error on the rest, mm", means[0], "<=", 0.25, summary(there))
    print(f"  on the part that is cut away: {means[1]:.2f} mm; {summary(lost)}")


def organ(name):
    folder, label = ORGANS[name]
    labels = sitk.ReadImage(min((datasets() / "images" / folder).iterdir()) / "fixed_labels.nii.gz")
    inside = np.pad(sitk.GetArrayFromImage(labels) == label, 3).astype(np.float32)
    index, triangles, *_ = marching_cubes(gaussian_filter(inside, 0.7), 0.5)
    return index[:, ::-1] * labels.GetSpacing(), triangles


def organs():
    """Each against itself under a sum of waves, whose strain is about a tenth at three scales."""
    shapes = {name: organ(name) for name in ORGANS}
    for name, (vertices, triangles) in shapes.items():
        size, lengths = np.sqrt(vertices.var(axis=0).sum()), np.repeat([1, 1 / 2, 1 / 4], 4)
        waves = RANDOM.normal(0, 3**-0.5, (3, 12)) / lengths / size
        heights = RANDOM.normal(0, 0.1 / np.sqrt(2), (12, 3)) * lengths[:, None] * size
        warped = vertices + np.sin(vertices @ waves + RANDOM.uniform(0, 2 * np.pi, 12)) @ heights
        result = registered(
            (vertices, triangles, vertices[::10]), (warped, triangles, warped[::10])
        )
        print(f"  {name} under a known warp: {result[0].mean():.2f} mm; {summary([result])}")
    others = itertools.pairwise([*shapes.values(), shapes["liver"]])
    flagged = [any(f.serious for f in register(*each).findings) for each in others]
    report("unrelated organs: share flagged", np.mean(flagged), ">=", 1, f"of {len(flagged)}")


def large_mesh():
    """Each triangle of a skull, cut into 81."""
    (vertices, triangles, landmarks), steps = skull(1), 9
    nodes = [(i, j) for i in range(steps + 1) for j in range(steps + 1 - i)]
    ups = [[(i, j), (i + 1, j), (i, j + 1)] for i, j in nodes if i + j < steps]
    downs = [[(i + 1, j), (i + 1, j + 1), (i, j + 1)] for i, j in nodes if i + j < steps - 1]
    pattern = np.array([list(map(nodes.index, corners)) for corners in ups + downs])
    shares = np.array([(steps - i - j, i, j) for i, j in nodes]) / steps
    points = (shares @ vertices[triangles]).reshape(-1, 3).astype("<f4")
    faces = np.zeros(len(triangles) * len(pattern), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"] = 3
    faces["corners"] = (len(nodes) * np.arange(len(triangles))[:, None, None] + pattern).reshape(
        -1, 3
    )
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    with tempfile.TemporaryDirectory() as name:
        (path := Path(name, "large.ply")).write_bytes(b"".join([header.encode(), points, faces]))
        files = f"{str(SKULLS / 'specimen_00.ply')!r}, {str(path)!r}"
        for call in f"register({files})", f"register_files({files}, {name + '/out'!r})":
            start = time.perf_counter()
            memory = peak_memory(f"import itk_transforms as gpw; gpw.{call}")
            what = f"{len(points):,} vertices, {call.partition('(')[0]}"
            report(f"{what}: seconds", time.perf_counter() - start, "<=", 10)
            report(f"{what}: MB", memory, "<=", 2000)
        errors = gpw.Mapping.load(Path(name, "out/mapping.json"))(skull(0)[2]) - landmarks
        print(f"  its mean error is {np.linalg.norm(errors, axis=1).mean():.3f} mm")


if __name__ == "__main__":
    whole_skulls()
    broken_skulls()
    organs()
    large_mesh()
