"""The report: one page that needs no other file, and holds nothing from headers or file names.

It needs Pillow beside numpy, scipy and SimpleITK, so Slicer can write it too.
"""

from itk_transforms.report.page import write_report

__all__ = ["write_report"]
