"""How a table spells its coordinates, so that the new ones are spelled alike."""

import math
import re

from itk_transforms.files.landmarks import table
from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.workflows.carry.mapper import PointMapper


def decimals_for(mapper: PointMapper) -> int:
    """Enough decimals for a thousandth of a voxel.

    There are at least six, since a mark before three digits could be taken to group thousands.
    """
    return max(6, 3 - math.floor(math.log10(mapper.voxel)))


def decimal_mark_in(listing: Listing) -> str:
    """The decimal mark of the coordinates. If they are whole, that of the other numbers."""
    cells = [row.cell(column) for row in listing.rows for column in listing.columns]
    if re.search("[.,]", "".join(cells)):
        return table.decimal_mark(listing.rows, listing.columns)
    others = "".join(cell for row in listing.rows for cell in row.cells if table.is_number(cell))
    return "," if listing.rows[0].delimiter == ";" and "." not in others else "."
