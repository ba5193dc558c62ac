"""The GPWarp module's code. The mathematics is in itk_transforms.

scene/          MRML nodes as the library's points, images and transforms, and back
registration/   the pairs, the fit and its results; needs no window
interface/      the panel and the views
"""
