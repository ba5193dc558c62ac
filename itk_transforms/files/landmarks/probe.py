"""Import these from `images.probe`."""

from itk_transforms.images.probe import grey_at as grey_at
from itk_transforms.images.probe import in_tissue as in_tissue
from itk_transforms.images.probe import inside as inside
