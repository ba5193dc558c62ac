"""Carrying a table from or into a gzip file."""

import gzip
import shutil
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory

from itk_transforms.files.landmarks.compressed import is_compressed, opened
from itk_transforms.workflows.carry.context import Carrier, CarryContext


def unpacking(carrier: Carrier) -> Carrier:
    """Give a carrier of plain tables unpacked copies, on the result's disk."""

    @wraps(carrier)
    def carry(path: Path, output: Path, context: CarryContext) -> None:
        with TemporaryDirectory(dir=output.parent) as folder:
            plain, result = path, output
            if is_compressed(path):
                plain = Path(folder, path.stem)
                with opened(path) as packed, plain.open("wb") as file:
                    shutil.copyfileobj(packed, file)
            if is_compressed(output):
                result = Path(folder, "new." + output.stem)
            try:
                carrier(plain, result, context)
            except ValueError as error:
                raise ValueError(str(error).replace(str(plain), str(path))) from None
            if is_compressed(output):
                with result.open("rb") as new, gzip.GzipFile(output, "wb", 1, mtime=0) as packed:
                    shutil.copyfileobj(new, packed)

    return carry
