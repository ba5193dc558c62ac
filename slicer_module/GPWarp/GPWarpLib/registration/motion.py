"""Correcting the motion in a sequence: every frame onto the first."""

from typing import NamedTuple

from GPWarpLib.registration.background import in_background
from GPWarpLib.scene import filling, frames, nodes, sequences, transforms, volumes
from itk_transforms import Grid, register_series
from itk_transforms.images.steps import run_to_end
from itk_transforms.wording import abridged_list


class Corrected(NamedTuple):
    """Two sequences that play along with the original, and what is serious about them."""

    images: object
    transforms: object
    warnings: list


def correct(node, model="rigid"):
    """Correct a sequence of volumes, which may be given by the node that shows it."""
    return run_to_end(correct_steps(node, model))


def correct_steps(node, model):
    """`correct` in steps, which yield the fraction done. The last adds the result."""
    original = sequences.sequence_of(node)
    sources = sequences.frames_of(original) if original else []
    if len(sources) < 2 or not all(map(volumes.has_voxels, sources)):
        raise ValueError(f"{node.GetName()} is not a sequence of images. Choose one as the Data.")
    if sources[0].IsA(volumes.TENSORS) or sources[0].IsA(volumes.GRADIENTS):
        raise ValueError("The frames hold diffusion data. Correct a scalar map of it, such as FA.")
    readers = [volumes.reader(source, frames.Frame(None)) for source in sources]

    def work(progress):
        group = register_series([read() for read in readers], model=model, progress=progress)
        images = [group.image[:, :, :, number] for number in range(len(readers))]
        grid = Grid.of(images[0])
        warps = [transforms.exact_parts(each, grid) if each else [] for each in group.mappings]
        return (
            list(map(filling.for_vtk, images)),
            list(map(transforms.joined, warps)),
            group.findings,
        )

    contents, warps, findings = yield from in_background(work)
    if not nodes.in_scene(original) or sequences.frames_of(original) != sources:
        raise ValueError("Correcting stopped, because the sequence changed. Try again.")
    serious = [finding for finding in findings if finding.serious]
    images, motion = _add(original, contents, warps, linear=model != "deformable")
    if serious:
        sequences.browser_of(images).SetSelectedItemNumber(serious[0].rows[0])
    return Corrected(images, motion, [_restated(finding, original) for finding in serious])


def _add(original, contents, warps, linear):
    scene, name, shown = original.GetScene(), original.GetName(), sequences.proxy_of(original)
    volume = filling.add_like(
        scene, original.GetNthDataNode(0), shown, f"{name} corrected", contents[0]
    )
    images = sequences.add_volumes(original, volume, contents)
    transform = scene.AddNewNodeByClass(
        transforms.CLASSES[linear], scene.GetUniqueNameByString(f"{name} motion")
    )
    motion = sequences.add(
        original, transform, warps, transforms.set_transform, sequences.browser_of(images)
    )
    for each in volume, transform:
        frames.put_under(each, shown.GetParentTransformNode() if shown else None)
    return images, motion


def _restated(finding, sequence):
    """A finding that names its frames as the sequence's browser does."""
    values = abridged_list([sequence.GetNthIndexValue(row) for row in finding.rows])
    place = f"{sequence.GetIndexName()} {values} {sequence.GetIndexUnit()}".strip()
    return f"{finding.text.rpartition(':')[0]}: {place}."
