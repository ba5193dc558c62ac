"""The page of a series, a stack, a template or a fusion of atlases. It names images by number."""

import os
from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.comparing import as_floats
from itk_transforms.images.groups.fusion import Fused
from itk_transforms.images.groups.group import Aligned
from itk_transforms.images.groups.motion import Motion
from itk_transforms.points.arrays import Floats
from itk_transforms.report.markup import Content, Html, section, tag
from itk_transforms.report.page import write_page
from itk_transforms.report.paint import data_url
from itk_transforms.report.plots import plot
from itk_transforms.report.thumbnails import LARGE, SMALL, grey_on, middle_planes, overlay, shaded
from itk_transforms.voxels.arrays import image_of
from itk_transforms.voxels.content import has_bright_background
from itk_transforms.voxels.grid import Grid

_WORST = 12
_LINES = 2**10  # The most frames or sections in a cut across them.
_AGREEMENT = "The agreement is how well an image matches the rest, as a multiple of the median."


def write_group_report(
    aligned: Aligned,
    path: str | os.PathLike[str],
    title: str,
    motion: Motion | None = None,
    fused: Fused | None = None,
) -> None:
    bright = has_bright_background(_warped(aligned, aligned.results.rows[0]))
    parts: list[Content] = [_headline(aligned), _worst(aligned, bright)]
    if motion:
        parts.append(_motion(motion))
    if aligned.is_joined:
        remark = "through the middle, with the first at the top; edges should run smoothly"
        parts.append(
            section(f"Across the {aligned.noun}s", remark, tag("div.cuts", _cuts(aligned, bright)))
        )
    elif fused:
        remark = "and the winner's share of the vote, from black for half to white for all"
        parts.append(section("Labels", remark, tag("div.cuts", _labels(fused, bright))))
    else:
        planes, image = middle_planes(aligned.common.grid, LARGE), aligned.common.voxels
        views = [
            _figure(data_url(shaded(grey_on(n, image), bright)), name) for name, n in planes.items()
        ]
        parts.append(section("Template", "", tag("div.cuts", views)))
    parts.append(section("Agreement", f"by {aligned.noun}", plot({"agreement": aligned.agreement})))
    write_page(parts, path, title, f" {_AGREEMENT} summary.csv names each image's file.")


def _headline(aligned: Aligned) -> Content:
    text = f"Registered {len(aligned.results.rows)} of {len(aligned.members)} images"
    if not (findings := aligned.findings):
        return tag("h1", f"{text}: look at the pictures")
    items = [tag("li.bad" if each.serious else "li", each.text) for each in findings]
    style = "bad" if any(each.serious for each in findings) else "check"
    return tag(f"h1.{style}", f"{text}, with something to check"), tag("section", tag("ul", items))


def _worst(aligned: Aligned, bright: bool) -> Html:
    rows, agreement, doubts = aligned.results.rows, aligned.agreement, aligned.doubts
    plane = next(iter(middle_planes(aligned.common.grid, 2 * SMALL).values()))
    common, figures = grey_on(plane, aligned.common.compared()), []
    for row in sorted(rows, key=lambda n: (n not in doubts, agreement[n]))[:_WORST]:
        if aligned.noun == "section":
            place = rows.index(row)
            neighbour = rows[place - 1] if place else rows[1]  # The first has none before it.
            common = grey_on(plane, _warped(aligned, neighbour))
        picture = overlay(common, grey_on(plane, _warped(aligned, row)), bright)
        remark = "; ".join([f"agreement {agreement[row]:.2f}", *doubts.get(row, [])])
        figures.append(
            _figure(picture, f"{aligned.noun.capitalize()} {row}", remark, row in doubts)
        )
    other = {"frame": "first frame", "section": "section before", "subject": "template"}
    remark = f"green, on the {other.get(aligned.noun, 'image')} in magenta; grey where they agree"
    return section("The worst first", remark, tag("div.gallery", figures))


def _motion(motion: Motion) -> Html:
    shifts, angles, steps = np.split(motion.values.T, [3, 6])
    plots = [
        plot(dict(zip("xyz", shifts, strict=True)), f"translation, {motion.unit}"),
        plot(dict(zip("xyz", np.degrees(angles), strict=True)), "rotation, degrees"),
        plot({"": steps[0]}, f"framewise displacement, {motion.unit}"),
    ]
    return section("Motion", "by frame", plots)


def _cuts(aligned: Aligned, bright: bool) -> Iterator[Html]:
    """The middle row and the middle column of every warped image, one below the other."""
    rows, columns = list[np.ndarray](), list[np.ndarray]()
    for row in range(0, len(aligned.members), len(aligned.members) // _LINES + 1):
        voxels = aligned.voxels(row)[0, ..., :3]
        depth, height, width, _ = voxels.shape
        middle_row = voxels[depth // 2, height // 2]
        middle_column = voxels[depth // 2, :, width // 2]
        for lines, line in (rows, middle_row), (columns, middle_column):
            lines.append(as_floats(line[:: len(line) // _LINES + 1]).mean(axis=-1))
    for name, lines in ("Along x", rows), ("Along y", columns):
        grey = shaded(np.array(lines, np.float32), bright)
        taller = np.repeat(grey, max(1, round(0.6 * LARGE / len(grey))), axis=0)
        enlarged = np.repeat(taller, max(1, round(LARGE / grey.shape[1])), axis=1)
        yield _figure(data_url(enlarged), name)


def _labels(fused: Fused, bright: bool) -> Iterator[Html]:
    common = fused.atlases.common
    labels, confidence = (
        common.grid.place(sitk.Image(n)) for n in (fused.labels, fused.confidence)
    )
    planes = middle_planes(common.grid, LARGE, _centre(labels))
    for name, plane in planes.items():
        grey = sitk.GetImageFromArray(shaded(grey_on(plane, common.compared()), bright))
        names = np.nan_to_num(grey_on(plane, labels, sitk.sitkNearestNeighbor)).astype(np.uint32)
        coloured = sitk.LabelOverlay(grey, sitk.GetImageFromArray(names), 0.35)
        yield _figure(data_url(sitk.GetArrayFromImage(coloured)), name)
    for name, plane in planes.items():
        shares = np.nan_to_num(grey_on(plane, confidence), nan=1)
        shades = (2 * 255 * (shares - 0.5).clip(0, 0.5)).astype(np.uint8)  # Half the vote is black.
        yield _figure(data_url(shades), name, "confidence")


def _centre(labels: sitk.Image) -> Floats | None:
    inside = np.flatnonzero(sitk.GetArrayViewFromImage(labels))
    some = inside[:: len(inside) // 2**12 + 1]
    return np.median(Grid.of(labels).points(some), axis=0) if len(some) else None


def _warped(aligned: Aligned, row: int) -> sitk.Image:
    return image_of(aligned.voxels(row), aligned.common.grid)


def _figure(url: str, caption: str, remark: str = "", is_bad: bool = False) -> Html:
    text = tag("figcaption.bad" if is_bad else "figcaption", caption, tag("small", remark))
    return tag("figure", tag("img", src=url, alt=caption), text)
