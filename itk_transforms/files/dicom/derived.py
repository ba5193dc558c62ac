"""A warped image as a DICOM series."""

import copy
import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, dcmread, uid
from pydicom.datadict import keyword_for_tag

from itk_transforms import __version__
from itk_transforms.atomic import atomic
from itk_transforms.files.dicom.damage import decoding
from itk_transforms.files.dicom.dose import write_dose
from itk_transforms.files.dicom.frames import Frame, attributes
from itk_transforms.files.dicom.objects import (
    as_volume,
    decimals,
    image_layout,
    item,
    new_series,
    save,
    warped_description,
)
from itk_transforms.files.dicom.patients import is_one_patient
from itk_transforms.files.dicom.scaling import (
    RESCALE,
    has_modality_table,
    is_grey,
    real_world_mapping,
)
from itk_transforms.voxels.grid import Grid

_CT, _MR, _PET = uid.CTImageStorage, uid.MRImageStorage, uid.PositronEmissionTomographyImageStorage
_OTHER = uid.SecondaryCaptureImageStorage
_REQUIRED = {  # The attributes that each SOP class requires, and that enhanced files lack.
    _CT: {"KVP": "", "AcquisitionNumber": ""},
    _MR: {"ScanningSequence": "RM", "SequenceVariant": "NONE"}
    | dict.fromkeys(["ScanOptions", "MRAcquisitionType", "EchoTrainLength"], "")
    | dict.fromkeys(["EchoTime", "RepetitionTime"], ""),
    _PET: {},
    _OTHER: {"ConversionType": "WSD", "PatientOrientation": ""},
}
# What stays true of the warped image: the patient, and how and when the values were acquired.
_KEPT_GROUPS = (0x0010, 0x0012, 0x0018, 0x0054)
_KEPT = {
    *("Modality", "Manufacturer", "ManufacturerModelName", "SeriesDate", "SeriesTime"),
    *("AcquisitionDate", "AcquisitionTime", "AcquisitionNumber", "CorrectedImage"),
    *("BurnedInAnnotation", "LossyImageCompression"),
}
# These describe the source's geometry, so they are dropped although their groups are kept.
_OLD_GEOMETRY = {
    *("GantryDetectorTilt", "SpacingBetweenSlices", "ImagerPixelSpacing", "TableHeight"),
    *("ReconstructionDiameter", "ReconstructionTargetCenterPatient", "DataCollectionCenterPatient"),
    *("AcquisitionMatrix", "InPlanePhaseEncodingDirection", "DiffusionGradientOrientation"),
    *("SequenceOfUltrasoundRegions", "ShutterShape", "NominalScannedPixelSpacing"),
    *("DetectorInformationSequence", "SliceVector", "TimeSlotVector", "RRIntervalVector"),
}


def write_series(
    image: sitk.Image,
    folder: str | os.PathLike[str],
    moving: list[Frame],
    fixed: list[Frame] | None = None,
) -> None:
    """Write the warped image as a derived series, one file a slice.

    It belongs to the moving image's patient and study, and to the fixed image's frame of reference
    (a new one if that is not DICOM). Private attributes are dropped. A dose is one file: see
    `write_dose`.
    """
    with decoding(moving[0].path), atomic(folder) as scratch:
        scratch.mkdir()
        if moving[0].header.get("Modality") == "RTDOSE":
            write_dose(image, scratch / "dose.dcm", moving, fixed)
        else:
            _write_slices(image, scratch, moving, fixed)


def _write_slices(
    image: sitk.Image, folder: Path, moving: list[Frame], fixed: list[Frame] | None
) -> None:
    image = as_volume(image)
    grid, values = Grid.of(image), sitk.GetArrayViewFromImage(image)
    file = _inherited(moving[0])
    file.update(new_series(moving[0].header, fixed[0].header if fixed else None))
    consequence = "The warped series names the moving image's patient, not the fixed image's."
    if fixed and not is_one_patient(moving[0].header, fixed[0].header, "The images", consequence):
        file.PositionReferenceIndicator = ""
    dtype, slope, intercept = _encoding(values, moving)
    file.update(image_layout(grid, dtype))
    if not is_grey(source := moving[0].header):
        file.SamplesPerPixel, file.PlanarConfiguration = 3, 0
        file.PhotometricInterpretation = "RGB"
    elif source.get("PhotometricInterpretation") == "MONOCHROME1":
        file.PhotometricInterpretation = "MONOCHROME1"
    if (slope, intercept) != (1, 0) or file.SOPClassUID in (_CT, _PET):
        file.RescaleSlope, file.RescaleIntercept = f"{slope:.9g}", f"{intercept:.9g}"
        if file.SOPClassUID != _PET:
            unit = "HU" if file.SOPClassUID == _CT else "US"
            file.RescaleType = moving[0].attribute(RESCALE, "RescaleType") or unit
    if mapping := _real_world_mapping(moving[0]):
        file.RealWorldValueMappingSequence = [_rescaled_mapping(mapping, dtype, slope, intercept)]
    file.SOPInstanceUID = uid.generate_uid()
    save(file, folder / "00001.dcm")
    # Reading it back keeps the shared attributes in encoded form, so each slice saves faster.
    file = dcmread(folder / "00001.dcm")
    for z, plane in enumerate(values):
        file.SOPInstanceUID = file.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid()
        file.InstanceNumber = z + 1
        if file.SOPClassUID == _PET:
            file.NumberOfSlices, file.ImageIndex = len(values), z + 1
        file.ImagePositionPatient = decimals(grid.to_physical([0, 0, z]))
        stored = _quantised(plane, dtype, slope, intercept)
        file.add_new("PixelData", "OW" if dtype.itemsize > 1 else "OB", stored.tobytes())
        file.save_as(folder / f"{z + 1:05}.dcm")


def _real_world_mapping(frame: Frame) -> Dataset | None:
    return real_world_mapping(frame.header, attributes(frame.header, frame.index))


def _rescaled_mapping(mapping: Dataset, dtype: np.dtype, slope: float, intercept: float) -> Dataset:
    """A Real World Value Mapping to the same quantity, from the new stored values."""
    restated = item(RealWorldValueSlope=float(slope), RealWorldValueIntercept=float(intercept))
    representation = "SS" if dtype.kind == "i" else "US"
    restated.add_new("RealWorldValueFirstValueMapped", representation, np.iinfo(dtype).min)
    restated.add_new("RealWorldValueLastValueMapped", representation, np.iinfo(dtype).max)
    for keyword in ("LUTExplanation", "LUTLabel", "MeasurementUnitsCodeSequence"):
        if keyword in mapping:
            restated.add(copy.deepcopy(mapping[keyword]))
    restated.remove_private_tags()  # This also decodes the text in sequences.
    return restated


def _quantised(plane: np.ndarray, dtype: np.dtype, slope: float, intercept: float) -> np.ndarray:
    if plane.dtype.kind != "f" and slope == 1 and intercept % 1 == 0:
        return (plane.astype(np.int32) - int(intercept)).astype(dtype)
    return np.asarray(np.rint((plane - float(intercept)) / slope), dtype)


def _inherited(frame: Frame) -> Dataset:
    """The attributes that the series takes from its source, as a single-frame class."""
    source = frame.header
    if source.get("SOPClassUID") == _PET:
        kind = _PET
    elif is_grey(source):
        kind = {"CT": _CT, "MR": _MR}.get(source.get("Modality"), _OTHER)
    else:
        kind = _OTHER
    file = item(SOPClassUID=kind, Modality="OT", Manufacturer="", **_REQUIRED[kind])
    for tag in source.keys():  # noqa: SIM118 (iterating over a data set reads its pixels)
        keyword = keyword_for_tag(tag)
        if keyword in _KEPT or (tag.group in _KEPT_GROUPS and keyword not in {"", *_OLD_GEOMETRY}):
            file.add(copy.deepcopy(source[tag]))
    file.remove_private_tags()  # This also decodes the text in sequences.
    if file.Modality == "SEG":  # That modality is only for Segmentation objects.
        file.Modality = "OT"
    file.ImageType = ["DERIVED", "PRIMARY"] if kind == _PET else ["DERIVED", "SECONDARY", "AXIAL"]
    file.DerivationDescription = f"Deformed to another image's anatomy by gpwarp {__version__}"
    file.SeriesDescription = warped_description(source.get("SeriesDescription"))
    is_angiogram_table = has_modality_table(source) and file.Modality in ("XA", "RF")
    if is_angiogram_table or _real_world_mapping(frame):
        return file  # Their windows are for the stored values.
    for keyword in ("WindowCenter", "WindowWidth", "VOILUTFunction"):
        if (value := frame.attribute("FrameVOILUTSequence", keyword)) is not None:
            setattr(file, keyword, value)
    return file


def _encoding(values: np.ndarray, moving: list[Frame]) -> tuple[np.dtype, float, float]:
    """The stored type, slope and intercept.

    The rescale is the first of these that fits every value into 16 bits: the source's own, none
    (for integers), and one that fills the range.
    """
    if values.ndim == 4:  # Colours are stored as they are.
        return values.dtype, 1, 0
    ends = np.array([values.min(), values.max()], float)
    own = {(frame.slope, frame.intercept) for frame in moving if frame.slope}
    rescales = []
    if len(own) == 1 and "PixelData" in moving[0].header:
        rescales.append(own.pop())
    if values.dtype.kind != "f":
        rescales.append((1, 0))
    largest_stored = 32767 if ends[0] < 0 else 65535
    rescales.append((abs(ends).max() / largest_stored or 1, 0))

    def fits(dtype: str, slope: float, intercept: float) -> bool:
        stored, limits = np.rint((ends - intercept) / slope), np.iinfo(dtype)
        return bool(limits.min <= stored.min() and stored.max() <= limits.max)

    is_signed = moving[0].header.get("PixelRepresentation")
    return next(
        (np.dtype(dtype), slope, intercept)
        for slope, intercept in rescales
        for dtype in (("<i2", "<u2") if is_signed else ("<u2", "<i2"))
        if fits(dtype, slope, intercept)
    )
