"""report.html: one page that needs no other file, and holds nothing from headers or file names."""

from itk_transforms.cli.report.page import page

__all__ = ["page"]
