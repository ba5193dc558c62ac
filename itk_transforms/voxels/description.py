"""What a file says of an image's values besides their kind. Nothing here may name a patient.

Like the kind, it is a metadata key that readers set, `resample` passes on and writers record.
"""

import json
import re
from dataclasses import asdict, dataclass, field

import SimpleITK as sitk

from itk_transforms.voxels.arrays import image_of, period_of, voxels_of
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import declare, declared

_KEY = "gpwarp_description"
# The names of DNA dyes, and of the iridium that marks DNA in mass cytometry. Proteins such as
# "DNAJB1" and "nucleolin" must not match.
_NUCLEAR = re.compile(
    r"dapi|hoechst|draq\W?[57]|syto|to.?pro.?3|(?<![a-z])(dna|nucle(i|us|ar))(?![a-z])"
    r"|ir\W?19[13]|19[13]\W?ir",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Description:
    channels: list[str] = field(default_factory=list)  # Their names; "" for one without.
    colours: list[str] = field(default_factory=list)  # Each channel's, as RRGGBB.
    windows: list[list[float]] = field(default_factory=list)  # Each channel's black and white.
    rgb: bool = False  # Whether the channels are red, green, blue and perhaps opacity.
    inverted: bool = False  # Whether 0 is shown as white.
    palette: list[list[int]] = field(default_factory=list)  # RGB or RGBA, 0 to 255, by value.
    segments: dict[str, str] = field(default_factory=dict)  # The fields of Slicer's .seg.nrrd.
    labels: dict[str, object] = field(default_factory=dict)  # OME-Zarr's "image-label".
    intent: list[float] = field(default_factory=list)  # NIfTI's code and three parameters.
    time_unit: str = ""  # Of the fourth axis, such as "s" or "ms".


def describe(image: sitk.Image, description: Description) -> sitk.Image:
    """Attach the description to the image, and return the image."""
    if entries := {name: value for name, value in asdict(description).items() if value}:
        image.SetMetaData(_KEY, json.dumps(entries))
    else:
        image.EraseMetaData(_KEY)
    return image


def described(image: sitk.Image) -> Description:
    if not image.HasMetaDataKey(_KEY):
        return Description()
    return Description(**json.loads(image.GetMetaData(_KEY)))


def inherit(image: sitk.Image, source: sitk.Image) -> sitk.Image:
    """Give an image the kind and description of the one it was made from, and return it."""
    return describe(declare(image, declared(source)), described(source))


def channel_of(image: sitk.Image, which: str | int) -> sitk.Image:
    """One channel, by its name or by its number from 1."""
    index = channel_index(described(image), image.GetNumberOfComponentsPerPixel(), which)
    return image_of(voxels_of(image)[..., index, None], Grid.of(image), period_of(image))


def channel_index(description: Description, count: int, which: str | int) -> int:
    """The index, among `count` channels, of the one with this name or this number from 1."""
    names = ["red", "green", "blue"] if description.rgb else description.channels
    names = [*names, *[""] * count][:count]
    wanted = str(which).strip().lower()
    found = [n for n, name in enumerate(names) if name and name.lower() == wanted]
    found = found or [n for n in range(count) if str(n + 1) == wanted]
    if len(found) != 1:
        listed = "; ".join(f"{n} {name}".strip() for n, name in enumerate(names, 1))
        raise ValueError(f"{which!r} does not name one of the image's channels: {listed}")
    return found[0]


def nuclear_channel(description: Description) -> str | int | None:
    """The first of several channels that is named for a nuclear dye, as `channel_of` takes it.

    >>> nuclear_channel(Description(channels=["CD3", "PCNA", "DAPI (cycle 2)"]))
    'DAPI (cycle 2)'
    """
    names = description.channels
    if len(names) < 2:
        return None
    for number, name in enumerate(names, 1):
        if _NUCLEAR.search(name):
            return name if names.count(name) == 1 else number
    return None
