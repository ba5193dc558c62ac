"""Image formats that gpwarp knows by name, but does not read."""

from pathlib import Path

_UNREAD = {  # The formats' names by suffix, grouped by the format to convert them to.
    "OME-TIFF": {
        **{".czi": "Zeiss CZI", ".lsm": "Zeiss LSM", ".lif": "Leica LIF", ".nd2": "Nikon ND2"},
        **{".vsi": "Olympus VSI", ".oir": "Olympus OIR", ".oib": "Olympus OIB", ".ims": "Imaris"},
        **{".mrxs": "MIRAX", ".bif": "Ventana BIF", ".vms": "Hamamatsu VMS", ".mrc": "MRC"},
    },
    "NIfTI": {
        **dict.fromkeys([".par", ".rec"], "Philips PAR/REC"),
        **dict.fromkeys([".head", ".brik", ".brik.gz"], "AFNI"),
        **{".v": "ECAT", ".mif": "MRtrix"},
    },
    "PNG": {".bmp": "BMP", ".gif": "GIF", ".webp": "WebP", ".heic": "HEIC", ".jp2": "JPEG 2000"},
}


def refuse_unread(path: Path) -> None:
    """Say what the file is, if it is an image in a format that gpwarp does not read."""
    for other, names in _UNREAD.items():
        for suffix, name in names.items():
            if path.name.lower().endswith(suffix):
                raise ValueError(
                    f"{path} is {name}, which gpwarp does not read: save it as {other}"
                )
