"""Which RT Doses may be added, and what the header of their sum says (PS3.3 C.8.8.3)."""

import itertools
import warnings
from collections.abc import Sequence
from pathlib import Path

import SimpleITK as sitk
from pydicom import Dataset
from pydicom.uid import RTPlanStorage, generate_uid

from itk_transforms.errors import CheckError
from itk_transforms.files.dicom.dose import dose_object
from itk_transforms.files.dicom.frames import Frame
from itk_transforms.files.dicom.objects import item, reference_to, save
from itk_transforms.files.dicom.patients import Transfer, compare_patients

_PLANS, _RECORDS = "ReferencedRTPlanSequence", "ReferencedTreatmentRecordSequence"
# Codes of the scheme DCM (PS3.16), as a value and its meaning.
_COMPOSED = "121370", "Composed from prior doses"
_SOURCE = "121372", "Source dose for composing current dose"


def check_addable(headers: Sequence[Dataset], check: bool) -> None:
    """Refuse doses whose sum has no meaning and, if `check` is set, those that look mistaken."""
    for (m, first), (n, second) in itertools.combinations(enumerate(headers, 1), 2):
        both = f"Doses {m} and {n}"
        for keyword, what in ("DoseUnits", "units"), ("DoseType", "types"):
            if (one := first.get(keyword)) != (other := second.get(keyword)):
                raise ValueError(f"{both.lower()} have different {what}, {one} and {other}")
        if check and compare_patients(first, second) == "different":
            raise CheckError(f"{both} are of different patients.")
        if check and first.get("DoseUnits") == "RELATIVE" and _plans(first) != _plans(second):
            raise CheckError(f"{both} are relative, each to its own plan's reference dose.")
    for n, header in enumerate(headers, 1):
        if earlier := [m for m in range(1, n) if _overlap(headers[m - 1], header)]:
            message = f"Doses {earlier[0]} and {n} are of the same beams or plan"
            warnings.warn(f"{message}, and both count in full.", stacklevel=2)


def write_sum(
    image: sitk.Image,
    path: Path,
    sources: Sequence[list[Frame]],
    reference: list[Frame],
    is_warped: bool,
) -> None:
    """Write the sum of these doses in the study and frame of the reference."""
    transfers = [Transfer(frames[0].header, reference[0].header, "dose") for frames in sources]
    file = dose_object(image, transfers[0], [frames[0] for frames in sources])
    for keyword in _PLANS, _RECORDS, "TissueHeterogeneityCorrection":
        file.pop(keyword, None)
    file.update(_summation(transfers))
    if corrections := _corrections([transfer.source for transfer in transfers]):
        file.TissueHeterogeneityCorrection = corrections
    file.SeriesDescription = file.DoseComment = f"Sum of {len(sources)} doses"
    file.DerivationCodeSequence = [_code(*_COMPOSED)]
    if own := [reference_to(each.source) for each in transfers if each.same_patient]:
        for source in own:
            source.PurposeOfReferenceCodeSequence = [_code(*_SOURCE)]
        file.ReferencedInstanceSequence = own
    if not is_warped:
        file.SpatialTransformOfDose = "NONE"
        del file.ReferencedSpatialRegistrationSequence
    save(file, path)


def _summation(transfers: Sequence[Transfer]) -> Dataset:
    """The Dose Summation Type, with the references that it requires and no others."""
    kinds = {transfer.source.get("DoseSummationType") for transfer in transfers}
    copies = [transfer.copy(transfer.source, (_PLANS,)) for transfer in transfers]
    named = (plan for each in copies for plan in each.get(_PLANS, []))
    plans = list({plan.get("ReferencedSOPInstanceUID"): plan for plan in named}.values())
    if not plans:  # A dose must refer to a plan, so it gets a new UID that no plan has.
        plans = [item(ReferencedSOPClassUID=RTPlanStorage, ReferencedSOPInstanceUID=generate_uid())]
    beams = sorted(set().union(*(_beams(transfer.source) for transfer in transfers)))
    if len(plans) == 1 and kinds == {"BEAM"} and len({group for group, _ in beams}) == 1:
        numbers = [item(ReferencedBeamNumber=number) for _, number in beams]
        group = item(ReferencedFractionGroupNumber=beams[0][0], ReferencedBeamSequence=numbers)
        plans[0].ReferencedFractionGroupSequence = [group]
        return item(DoseSummationType="BEAM", **{_PLANS: plans})
    for plan in plans:
        plan.pop("ReferencedFractionGroupSequence", None)
    return item(DoseSummationType="MULTI_PLAN" if len(plans) > 1 else "PLAN", **{_PLANS: plans})


def _plans(header: Dataset) -> set[str]:
    return {plan.get("ReferencedSOPInstanceUID") for plan in header.get(_PLANS, [])}


def _beams(header: Dataset) -> set[tuple[int, int]]:
    """The numbers of each fraction group and beam that a dose names."""
    return {
        (int(group.get("ReferencedFractionGroupNumber") or 0), int(beam.ReferencedBeamNumber))
        for plan in header.get(_PLANS, [])
        for group in plan.get("ReferencedFractionGroupSequence", [])
        for beam in group.get("ReferencedBeamSequence", [])
    }


def _overlap(first: Dataset, second: Dataset) -> bool:
    """Whether two doses may count the same radiation twice.

    Doses of single sessions share their plan by design, so they do not count as overlapping.
    """
    if first.get("SOPInstanceUID") == second.get("SOPInstanceUID"):
        return True
    kinds = {first.get("DoseSummationType"), second.get("DoseSummationType")}
    shares_plan = bool(_plans(first) & _plans(second))
    shares_beams = kinds == {"BEAM"} and bool(_beams(first) & _beams(second))
    is_either_a_whole_plan = bool(kinds & {"PLAN", "MULTI_PLAN"})
    return shares_plan and (shares_beams or is_either_a_whole_plan)


def _corrections(headers: Sequence[Dataset]) -> list[str]:
    values = (header.get("TissueHeterogeneityCorrection") or [] for header in headers)
    return sorted({term for each in values for term in ([each] if isinstance(each, str) else each)})


def _code(value: str, meaning: str) -> Dataset:
    return item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)
