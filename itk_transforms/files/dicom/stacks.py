"""Sorting the frames of one series into volumes."""

from collections import defaultdict
from typing import Any

import numpy as np

from itk_transforms.files.dicom.frames import Frame, attributes, frame_count

SAME_PLANE = 1e-3  # mm
_SAME_LAYOUT = 5e-4  # The tolerance on a direction cosine, and on the relative spacing.

# What tells apart the frames of one plane, with the functional group of each. The contrast comes
# first and the numbering last, since echoes may share their numbers or count them in any order.
_DIMENSIONS = (
    ("MRImageFrameTypeSequence", "FrameType"),
    ("MRImageFrameTypeSequence", "ComplexImageComponent"),
    ("MREchoSequence", "EffectiveEchoTime"),
    *(("", keyword) for keyword in ("ImageType", "EchoTime", "InversionTime")),
    ("MRDiffusionSequence", "DiffusionBValue"),
    ("", "DiffusionGradientOrientation"),
    ("FrameContentSequence", "TemporalPositionIndex"),
    *(("", keyword) for keyword in ("TemporalPositionIdentifier", "TriggerTime")),
    *(("", keyword) for keyword in ("AcquisitionNumber", "InstanceNumber", "AcquisitionTime")),
)


def volumes_of(frames: list[Frame]) -> list[list[Frame]]:
    """The volumes in a series, in order of acquisition, each ordered along its normal."""
    by_owner = defaultdict(list)
    for frame in sorted(frames, key=_instance_order):
        echo = str(frame.header.get("EchoNumbers"))
        by_owner[frame.path if _stands_alone(frame) else echo].append(frame)
    stacks = [stack for owned in by_owner.values() for stack in _parallel_stacks(owned)]
    volumes = [volume for stack in stacks for volume in _split_repeats(stack)]
    return sorted(
        volumes, key=lambda volume: (min(map(_instance_order, volume)), _dimensions(volume[0]))
    )


def _stands_alone(frame: Frame) -> bool:
    """Whether the frame's file is a whole volume, whatever else its series holds."""
    modality = frame.header.get("Modality")
    is_dose = modality == "RTDOSE" and frame_count(frame.header) > 1
    return bool(frame.tile) or modality == "SEG" or is_dose


def _instance_order(frame: Frame) -> tuple[int, int]:
    return frame.header.get("InstanceNumber") or 0, frame.index


def _parallel_stacks(frames: list[Frame]) -> list[list[Frame]]:
    """Split a series into parallel frames of one size: it may also hold its localizer."""
    stacks = [[frame] for frame in frames if frame.position is None]
    placed = [frame for frame in frames if frame.position is not None]
    layouts = np.array([[*f.size, *np.log(f.spacing), *f.orientation.flat] for f in placed])
    left = np.arange(len(placed))
    while len(left):
        alike = np.abs(layouts[left] - layouts[left[0]]).max(axis=1) < _SAME_LAYOUT
        stacks.append([placed[i] for i in left[alike]])
        left = left[~alike]
    return stacks


def _split_repeats(stack: list[Frame]) -> list[list[Frame]]:
    """Order a stack along its normal, and split it if each plane recurs: echoes, time points.

    A stack that cannot be split for certain stays whole, and is refused if it is chosen.
    """
    if len(stack) == 1:
        return [stack]
    heights = np.array([frame.position for frame in stack]) @ stack[0].normal
    order = np.argsort(heights, kind="stable")
    planes = np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_PLANE) + 1)
    whole = [[stack[i] for i in order]]
    if len(planes) == len(stack) or stack[0].header.get("Modality") == "SEG":
        return whole
    keyed = [{(*_dimensions(stack[i]), stack[i].index): stack[i] for i in p} for p in planes]
    if any(len(plane) * len(planes) != len(stack) for plane in keyed):
        return whole
    ordered = [[plane[key] for key in sorted(plane)] for plane in keyed]
    return [list(volume) for volume in zip(*ordered, strict=True)]


def _dimensions(frame: Frame) -> tuple[Any, ...]:
    """The frame's `_DIMENSIONS` as a sort key, which is valid even if some are absent."""
    attribute = attributes(frame.header, frame.index)
    values = (attribute(group, keyword, ()) for group, keyword in _DIMENSIONS)
    return tuple(tuple(np.ravel(value).tolist()) for value in values)
