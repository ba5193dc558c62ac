"""gpwarp: landmark registration with a Gaussian process.

Points are in ITK's physical space (LPS), and a mapping goes from fixed to moving. Names load on
first use, so that the command starts quickly and `fit` needs no SimpleITK.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from itk_transforms.errors import CheckError as CheckError
    from itk_transforms.errors import MatchError as MatchError
    from itk_transforms.files.dicom.regions import read_structures as read_structures
    from itk_transforms.files.images import read_image as read_image
    from itk_transforms.files.images import write_image as write_image
    from itk_transforms.files.landmarks import read_landmarks as read_landmarks
    from itk_transforms.files.landmarks import read_pairs as read_pairs
    from itk_transforms.files.landmarks import write_landmarks as write_landmarks
    from itk_transforms.images.diagnosis import Diagnosis as Diagnosis
    from itk_transforms.images.diagnosis import Reading as Reading
    from itk_transforms.images.diagnosis import diagnose as diagnose
    from itk_transforms.images.evaluation import Evaluation as Evaluation
    from itk_transforms.images.evaluation import evaluate as evaluate
    from itk_transforms.images.evaluation.deformation import Consistency as Consistency
    from itk_transforms.images.evaluation.deformation import Jacobian as Jacobian
    from itk_transforms.images.evaluation.disagreement import Disagreement as Disagreement
    from itk_transforms.images.evaluation.disagreement import Region as Region
    from itk_transforms.images.evaluation.landmarks import LandmarkErrors as LandmarkErrors
    from itk_transforms.images.evaluation.overlap import Agreement as Agreement
    from itk_transforms.images.evaluation.overlap import Overlap as Overlap
    from itk_transforms.images.evaluation.spread import Spread as Spread
    from itk_transforms.images.field import displacement_field as displacement_field
    from itk_transforms.images.groups.fusion import fuse_labels as fuse_labels
    from itk_transforms.images.groups.group import Group as Group
    from itk_transforms.images.groups.series import register_series as register_series
    from itk_transforms.images.groups.stack import register_stack as register_stack
    from itk_transforms.images.groups.template import build_template as build_template
    from itk_transforms.images.refine import refine as refine
    from itk_transforms.images.registration import register as register
    from itk_transforms.images.resample import resample as resample
    from itk_transforms.images.transform import GaussianProcessTransform as GaussianProcessTransform
    from itk_transforms.images.trust import Folding as Folding
    from itk_transforms.images.trust import find_folding as find_folding
    from itk_transforms.images.trust import jacobian_image as jacobian_image
    from itk_transforms.images.trust import suggest_landmarks as suggest_landmarks
    from itk_transforms.images.trust import uncertainty_image as uncertainty_image
    from itk_transforms.inputs.annotation import calibrate as calibrate
    from itk_transforms.inputs.annotation import channel as channel
    from itk_transforms.inputs.annotation import declare as declare
    from itk_transforms.inputs.registered import read_transform as read_transform
    from itk_transforms.points.findings import Finding as Finding
    from itk_transforms.points.fit import fit as fit
    from itk_transforms.points.grid import Canvas as Canvas
    from itk_transforms.points.grid import Grid as Grid
    from itk_transforms.points.landmarks import Landmarks as Landmarks
    from itk_transforms.points.mapping import Mapping as Mapping
    from itk_transforms.points.pairs import Pairs as Pairs
    from itk_transforms.points.robust.consensus import Consensus as Consensus
    from itk_transforms.points.robust.mean_shift import mean_shift as mean_shift
    from itk_transforms.points.robust.ransac import ransac as ransac
    from itk_transforms.points.transforms.affine import Affine as Affine
    from itk_transforms.points.transforms.base import Transform as Transform
    from itk_transforms.points.units import Calibration as Calibration
    from itk_transforms.points.unordered import match_points as match_points
    from itk_transforms.report import write_report as write_report
    from itk_transforms.workflows.apply import apply as apply
    from itk_transforms.workflows.batch.cohort import batch as batch
    from itk_transforms.workflows.carry import carry as carry
    from itk_transforms.workflows.check import check as check
    from itk_transforms.workflows.dicom import write_dicom as write_dicom
    from itk_transforms.workflows.dicom import write_registration as write_registration
    from itk_transforms.workflows.dose_sum import sum_doses as sum_doses
    from itk_transforms.workflows.export import write_field as write_field
    from itk_transforms.workflows.export import write_transform as write_transform
    from itk_transforms.workflows.large.warp import warp_large as warp_large
    from itk_transforms.workflows.register import register_files as register_files

__version__ = "0.3.0"

_HOMES = {
    "CheckError": "errors",
    "MatchError": "errors",
    "read_structures": "files.dicom.regions",
    "read_image": "files.images",
    "write_image": "files.images",
    "read_landmarks": "files.landmarks",
    "read_pairs": "files.landmarks",
    "write_landmarks": "files.landmarks",
    "Diagnosis": "images.diagnosis",
    "Reading": "images.diagnosis",
    "diagnose": "images.diagnosis",
    "Evaluation": "images.evaluation",
    "evaluate": "images.evaluation",
    "Consistency": "images.evaluation.deformation",
    "Jacobian": "images.evaluation.deformation",
    "Disagreement": "images.evaluation.disagreement",
    "Region": "images.evaluation.disagreement",
    "LandmarkErrors": "images.evaluation.landmarks",
    "Agreement": "images.evaluation.overlap",
    "Overlap": "images.evaluation.overlap",
    "Spread": "images.evaluation.spread",
    "displacement_field": "images.field",
    "fuse_labels": "images.groups.fusion",
    "Group": "images.groups.group",
    "register_series": "images.groups.series",
    "register_stack": "images.groups.stack",
    "build_template": "images.groups.template",
    "refine": "images.refine",
    "register": "images.registration",
    "resample": "images.resample",
    "GaussianProcessTransform": "images.transform",
    "Folding": "images.trust",
    "find_folding": "images.trust",
    "jacobian_image": "images.trust",
    "suggest_landmarks": "images.trust",
    "uncertainty_image": "images.trust",
    "calibrate": "inputs.annotation",
    "channel": "inputs.annotation",
    "declare": "inputs.annotation",
    "read_transform": "inputs.registered",
    "Finding": "points.findings",
    "fit": "points.fit",
    "Canvas": "points.grid",
    "Grid": "points.grid",
    "Landmarks": "points.landmarks",
    "Mapping": "points.mapping",
    "Pairs": "points.pairs",
    "Consensus": "points.robust.consensus",
    "mean_shift": "points.robust.mean_shift",
    "ransac": "points.robust.ransac",
    "Affine": "points.transforms.affine",
    "Transform": "points.transforms.base",
    "Calibration": "points.units",
    "match_points": "points.unordered",
    "write_report": "report",
    "apply": "workflows.apply",
    "batch": "workflows.batch.cohort",
    "carry": "workflows.carry",
    "check": "workflows.check",
    "write_dicom": "workflows.dicom",
    "write_registration": "workflows.dicom",
    "sum_doses": "workflows.dose_sum",
    "write_field": "workflows.export",
    "write_transform": "workflows.export",
    "warp_large": "workflows.large.warp",
    "register_files": "workflows.register",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
