"""Series, stacks, templates and atlases, beside ANTs, pystackreg and chained pairs.

Name the parts to run, or none for all.
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
from group_sets import displaced_stack, files, head_series, noisy_series
from itk_transforms.points.linear import apply_matrix, least_squares
from itk_transforms.voxels.grid import Grid
from measure import datasets, peak_memory, report


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def inner(image):
    """Points in the middle three fifths of an image."""
    grid = Grid.of(image)
    index = np.random.default_rng(0).uniform(0.2, 0.8, (500, grid.dimension))
    return grid.to_physical(index * grid.size)


def series_error(functions, truths, points):
    pairs = zip(functions, truths, strict=True)
    return np.mean([np.linalg.norm(f(points) - apply_matrix(m, points), axis=1) for f, m in pairs])


def to_ants(image):
    import ants

    voxels, grid = sitk.GetArrayFromImage(image).T.astype(np.float32), Grid.of(image)
    return ants.from_numpy(voxels, grid.origin.tolist(), grid.spacing.tolist(), grid.direction)


def head():
    """ANTs' `motion_correction` is a loop of these registrations. It gets every tenth frame."""
    import ants

    frames, truths = head_series()
    group, seconds = timed(gpw.register_series, frames)
    points, fixed = inner(frames[0]), to_ants(frames[0])
    found, peer = timed(
        lambda: [ants.registration(fixed, to_ants(each), "BOLDRigid") for each in frames[5::10]]
    )
    theirs = [gpw.read_transform(each["fwdtransforms"][0]) for each in found]
    detail = f"ANTs {series_error(theirs, truths[5::10], points):.3f} mm"
    report("head: error, mm", series_error(group.mappings, truths, points), "<=", 0.03, detail)
    each, peer = seconds / len(frames), peer / len(found)
    report(
        "head: times as fast as ANTs", peer / each, ">=", 20, f"{each:.3f} s a frame, {peer:.2f}"
    )


def noisy():
    """pystackreg registers to the first frame, and warps."""
    from pystackreg import StackReg

    frames, truths = noisy_series()
    group, seconds = timed(gpw.register_series, frames)
    points, peer = inner(frames[0]), StackReg(StackReg.RIGID_BODY)
    voxels = np.array([sitk.GetArrayViewFromImage(frame) for frame in frames])
    matrices, took = timed(peer.register_stack, voxels, reference="first")
    took += timed(peer.transform_stack, voxels)[1]
    theirs = series_error(map(gpw.Affine, matrices), truths, points)
    report("noisy: error, px", series_error(group.mappings, truths, points), "<=", round(theirs, 3))
    report(
        "noisy: times as fast as pystackreg",
        took / seconds,
        ">=",
        2,
        f"{seconds:.0f} s, {took:.0f}",
    )


def stack_errors(functions, truths, points):
    """Each section's mean distance from the truth, after the one rigid map that suits all best."""
    found = np.array([truth(f(points)) for f, truth in zip(functions, truths, strict=True)])
    mirror = [np.sign(np.linalg.det(least_squares(points, found[0], "affine"))), 1]
    every = np.tile(points * mirror, (len(found), 1))
    best = apply_matrix(least_squares(every, found.reshape(-1, 2), "rigid"), points * mirror)
    return np.linalg.norm(found - best, axis=2).mean(axis=1)


def chained(steps):
    """From the first section to each, given the map from each to the next."""
    return list(itertools.accumulate(steps, lambda a, b: lambda p: b(a(p)), initial=lambda p: p))


def em():
    """The peers are spared the damage: they get every section, and none flipped.

    The published alignment is the truth. It jumps by about 20 px before sections 10 and 11, as
    their plain correlation shows, so the first ten are scored by themselves too.
    """
    from pystackreg import StackReg

    for count, (name, distortion) in itertools.product((10, 15), (("distorted", 6), ("rigid", 0))):
        sections, truths = displaced_stack(count, distortion, damaged := distortion > 0)
        group, seconds = timed(gpw.register_stack, sections)
        rows = [row for row, mapping in enumerate(group.mappings) if mapping]
        points = group.mappings[0].inverse(inner(sections[0]))
        own = stack_errors([group.mappings[n] for n in rows], [truths[n] for n in rows], points)

        whole, truths = displaced_stack(count, distortion, False)
        pairs = chained([gpw.register(*two) for two in itertools.pairwise(whole)])
        voxels = np.array([sitk.GetArrayFromImage(each) for each in whole])
        stackreg = map(gpw.Affine, StackReg(StackReg.RIGID_BODY).register_stack(voxels))
        peers = [stack_errors(each, truths, inner(whole[0])).mean() for each in (pairs, stackreg)]
        ends, middle = own[[0, 1, -2, -1]].mean(), own[2:-2].mean()
        detail = f"{seconds:.0f} s; ends {ends:.1f}, middle {middle:.1f}; "
        detail += f"chained pairs {peers[0]:.1f}, pystackreg {peers[1]:.1f}; "
        detail += " ".join(f"{finding.kind} {finding.rows}" for finding in group.findings)
        most = round(min(peers) / 2, 2) if damaged else 3
        report(f"em_stack, {count} sections, {name}: error, px", own.mean(), "<=", most, detail)


def nissl():
    group, seconds = timed(gpw.register_stack, files("nissl_stack"))
    detail = " ".join(f"{finding.kind} {finding.rows}" for finding in group.findings)
    report("nissl_stack: seconds", seconds, "<=", 30, detail)


def large():
    """`gpwarp stack` on sections of 4,000², which are em_stack's enlarged, in turn and back."""
    with tempfile.TemporaryDirectory() as folder:
        for row, file in enumerate(files("em_stack")):
            image = sitk.Expand(gpw.read_image(file)[:500, :500], [8, 8])
            gpw.write_image(sitk.GetArrayFromImage(image), f"{folder}/{row}.tif")
        order = itertools.cycle([*range(14), *range(14, 0, -1)])
        for count in 50, 200:
            names = [f"{folder}/{row}.tif" for row in itertools.islice(order, count)]
            line = ["stack", *names, "--format", "ome.zarr", "-o", f"{folder}/out", "--overwrite"]
            code = (
                f"from itk_transforms.cli.main import gpwarp\ngpwarp({line}, standalone_mode=False)"
            )
            megabytes, seconds = timed(peak_memory, code)
            detail = f"{seconds / count:.2f} s a section"
            report(f"{count} sections of 4,000²: peak memory, MB", megabytes, "<=", 2000, detail)


def hippocampi():
    names = sorted((datasets() / "groups" / "hippocampus").glob("subject_??.nii.gz"))
    labels = [Path(str(name).replace(".nii", "_labels.nii")) for name in names]
    return [*map(gpw.read_image, names)], [*map(gpw.read_image, labels)]


def dice(first, second):
    masks = ((first == n, second == n) for n in (1, 2))
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in masks])


def overlap(maps):
    return np.mean([dice(*two) for two in itertools.combinations(maps, 2)])


def template():
    """ANTs' subjects are then registered to its template, which is not timed."""
    import ants

    images, labels = hippocampi()
    group, seconds = timed(gpw.build_template, images)
    carried = [gpw.resample(a, b, group.image) for a, b in zip(labels, group.mappings, strict=True)]
    theirs = [ants.iMath(to_ants(image), "Normalize") for image in images]
    mean, took = timed(ants.build_template, image_list=theirs)
    warps = [ants.registration(mean, each, "SyN")["fwdtransforms"] for each in theirs]
    peer = overlap(
        ants.apply_transforms(mean, to_ants(a), b, "nearestNeighbor").numpy()
        for a, b in zip(labels, warps, strict=True)
    )
    own = overlap(map(sitk.GetArrayFromImage, carried))
    report("template: Dice between the subjects", own, ">=", round(peer, 3))
    report(
        "template: times as fast as ANTs", took / seconds, ">=", 5, f"{seconds:.0f} s, {took:.0f}"
    )
    points = inner(group.image)
    there = np.array([mapping(points) for mapping in group.mappings])
    back = [apply_matrix(least_squares(each, points, "rigid"), each) for each in there]
    bias = np.linalg.norm(np.mean(back, axis=0) - points, axis=1).mean()
    report("template: mean displacement, voxels", bias / group.image.GetSpacing()[0], "<=", 0.1)


def joint_fusion(image, atlases):
    """ANTs' SyN for each atlas, and its joint label fusion near their labels."""
    import ants

    target = ants.iMath(to_ants(image), "Normalize")
    images, maps = [], []
    for atlas, labels in atlases:
        found = ants.registration(target, ants.iMath(to_ants(atlas), "Normalize"), "SyN")
        images.append(found["warpedmovout"])
        maps.append(
            ants.apply_transforms(target, to_ants(labels), found["fwdtransforms"], "genericLabel")
        )
    mask = ants.iMath(ants.threshold_image(sum(maps[1:], maps[0]), 0.5), "MD", 2)
    fused = ants.joint_label_fusion(target, mask, images, label_list=maps, max_lab_plus_one=True)
    return fused["segmentation"].numpy().T


def label():
    subjects, rows = list(zip(*hippocampi(), strict=True)), []
    for row, (image, truth) in enumerate(subjects):
        atlases, truth = subjects[:row] + subjects[row + 1 :], sitk.GetArrayFromImage(truth)
        (own, seconds), (peer, took) = (
            timed(f, image, atlases) for f in (gpw.fuse_labels, joint_fusion)
        )
        rows.append((dice(sitk.GetArrayFromImage(own), truth), dice(peer, truth), seconds, took))
    own, peer, seconds, took = np.mean(rows, axis=0)
    detail = f"ANTs {peer:.3f}; " + " ".join(f"{row[0]:.2f}" for row in rows)
    report("label: Dice", own, ">=", max(0.85, round(peer, 3)), detail)
    report("label: times as fast as ANTs", took / seconds, ">=", 10, f"{seconds:.0f} s, {took:.0f}")


def main():
    parts = {part.__name__: part for part in (head, noisy, em, nissl, large, template, label)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for name in parser.parse_args().parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
