"""The files that the user takes away."""

import dataclasses

import numpy as np
import slicer

from GPWarpLib.registration import matching
from GPWarpLib.registration.background import in_background
from GPWarpLib.registration.fitting import FitInput
from GPWarpLib.registration.pairs import SIDES
from GPWarpLib.registration.results import output_node
from GPWarpLib.scene import drawings, frames, sampling, volumes
from itk_transforms import Grid, Landmarks, Mapping, evaluate, write_report
from itk_transforms.atomic import atomic
from itk_transforms.images.evaluation.surface import evaluate_on
from itk_transforms.inputs.surfaces import read_surfaces
from itk_transforms.report.page import write_surface_report
from itk_transforms.surfaces.gaps import Gaps

_NOT_IN_FILES = (
    "An image was under a transform in Slicer, so the coordinates on this page are not those of "
    "its file. Place any further pairs in Slicer."
)


def save_transform(session, path):
    """Write the transform node as Slicer's Save does, for ITK and SimpleITK."""
    transform = output_node(session)
    storage = slicer.vtkMRMLTransformStorageNode()
    with atomic(path) as scratch:
        storage.SetFileName(str(scratch))
        if not storage.WriteData(transform):
            raise OSError(f"Slicer could not write {path}. Choose a name that ends in .h5 or .tfm.")


def export_mapping(session, path):
    """Write the mapping between the two images' or models' files, without parent transforms."""
    output_node(session)
    frame, (fixed, moving) = session.frame, session.parameters.subjects
    axes = 2 if all(volume and volumes.is_picture(volume) for volume in session.volumes) else 3

    def in_file(node, points):
        return (frames.flip(frame.to_node(node, points)) if node else points)[:, :axes]

    def between_files(points):
        points = np.pad(points, [(0, 0), (0, 3 - axes)])
        points = frame.from_node(fixed, frames.flip(points)) if fixed else points
        return in_file(moving, session.mapping(points))

    if axes == 3 and _is_in_files(session):
        mapping = session.mapping
    elif not (session.base or session.parameters.automatic):
        given = session.input
        sides = {"fixed": in_file(fixed, given.fixed), "moving": in_file(moving, given.moving)}
        mapping = dataclasses.replace(given, **sides).fit()
    else:
        if session.volumes[0]:
            grid = volumes.own_grid(fixed)
        else:
            region = session.region
            grid = Grid.around(in_file(fixed, region.corners), region.spacing.min())
        mapping, error = sampling.sampled(between_files, grid.flattened() if axes == 2 else grid)
        if error > sampling.NOTICEABLE:
            raise ValueError("The warp is too fine to be moved to the files. Use Save transform.")
    mapping.save(path)


def report_steps(session, path):
    """Write the library's report, in which the check points are the held-out landmarks."""
    output_node(session)
    mapping = session.mapping
    checks = [pair for pair in session.pairs if pair.is_check]
    held_out = FitInput.of(checks, session.parameters, session.frame)
    sides = (held_out.fixed, held_out.moving) if checks else ()
    points = [Landmarks(side, tuple(held_out.labels)) for side in sides]
    notes = [] if _is_in_files(session) else [_NOT_IN_FILES]

    on_models = all(session.models) and isinstance(mapping, Mapping)
    write = (_surface_report if on_models else _image_report)(session, mapping, points, notes)

    def work(progress):
        with atomic(path) as scratch:
            write(scratch, progress)
            progress(1.0)  # The last chance to cancel.

    return in_background(work)


def _image_report(session, mapping, points, notes):
    """A function that writes the report to a path, and leaves the scene alone."""
    readers = {"mask": drawings.mask_reader(session.parameters.mask, session.frame)}
    if matching.can_compare(session):
        readers |= zip(SIDES, matching.readers(session), strict=True)
        readers |= matching.structure_readers(session, with_hidden=True)

    def write(path, progress):
        found = evaluate(mapping, *points, **{name: read() for name, read in readers.items()})
        progress(0.5)
        write_report(found, path, notes=notes)

    return write


def _surface_report(session, mapping, points, notes):
    """The same for two models."""
    readers = dict(zip(SIDES, matching.model_readers(session), strict=True))

    def write(path, progress):
        meshes = {side: read() for side, read in readers.items()}
        surfaces, *_ = read_surfaces(meshes, dict.fromkeys(SIDES))
        found = evaluate_on(surfaces["fixed"], mapping, *points)
        gaps = Gaps.of(mapping, *(surfaces[side].samples for side in SIDES))
        progress(0.5)
        write_surface_report(found, surfaces, gaps, path, "", notes)

    return write


def _is_in_files(session):
    """Whether the frame of the fit is that of the two files."""
    placements = (session.frame.placement(each) for each in session.parameters.subjects if each)
    return all(np.array_equal(frames.matrix_of(each), np.eye(4)) for each in placements)
