"""Whether two objects are of one patient, and what may pass from one patient to another."""

import copy
import re
import warnings
from typing import Literal

from pydicom import Dataset
from pydicom.uid import generate_uid

# Attributes that cannot identify a person, at any depth: numbers, defined terms and codes.
_SAFE = {
    *("DoseUnits", "DoseType", "DoseSummationType", "TissueHeterogeneityCorrection"),
    *("ReferencedRTPlanSequence", "ReferencedTreatmentRecordSequence", "ReferencedSOPClassUID"),
    *("ReferencedFractionGroupSequence", "ReferencedFractionGroupNumber"),
    *("ReferencedBeamSequence", "ReferencedBeamNumber", "ReferencedControlPointSequence"),
    *("ReferencedStartControlPointIndex", "ReferencedStopControlPointIndex"),
    *("ReferencedBrachyApplicationSetupSequence", "ReferencedBrachyApplicationSetupNumber"),
    *("ROINumber", "ROIGenerationAlgorithm", "ReferencedROINumber", "ObservationNumber"),
    *("RTROIInterpretedType", "RTROIIdentificationCodeSequence"),
    *("RTRelatedROISequence", "RTROIRelationship", "ROIPhysicalPropertiesSequence"),
    *("ROIPhysicalProperty", "ROIPhysicalPropertyValue", "ROIElementalCompositionSequence"),
    *("ROIElementalCompositionAtomicNumber", "ROIElementalCompositionAtomicMassFraction"),
    *("SegmentNumber", "SegmentAlgorithmType"),
    *("RecommendedDisplayCIELabValue", "RecommendedDisplayGrayscaleValue"),
    *("SegmentedPropertyCategoryCodeSequence", "SegmentedPropertyTypeCodeSequence"),
    *("SegmentedPropertyTypeModifierCodeSequence", "AnatomicRegionSequence"),
    *("AnatomicRegionModifierSequence", "PrimaryAnatomicStructureSequence"),
    *("PrimaryAnatomicStructureModifierSequence", "CodingSchemeDesignator"),
}
# Text without which a structure is of no use. The patient's name and numbers are taken out of it.
_NEEDED_TEXT = {"ROIName", "SegmentLabel", "CodeMeaning", "CodeValue", "LongCodeValue"}
_IDENTIFIERS = (
    *("PatientName", "OtherPatientNames", "PatientBirthName", "PatientID", "OtherPatientIDs"),
    *("PatientBirthDate", "AccessionNumber"),
)
# Shorter numbers are kept, so that "GTV-1" survives a patient whose ID is 1.
_SHORTEST_NUMBER = 4
# The start or end of a run of letters, or a boundary between words in CamelCase.
_WORD_EDGE = r"(?:(?<![A-Za-z])|(?![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]))"


def compare_patients(first: Dataset, second: Dataset) -> Literal["same", "different", "unproven"]:
    """What two headers show about their patients.

    The patients are different if the headers disagree in anything that both state. They are the
    same if they share a study, or an ID together with a name or a date of birth. Values that an
    anonymiser gives to everyone prove nothing.
    """
    agreed = set()
    for keyword in ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate"):
        one, other = (_words(header.get(keyword)) for header in (first, second))
        if one and other:
            shorter = min(len(one), len(other)) if keyword == "PatientName" else None
            if one[:shorter] != other[:shorter]:  # A middle name may be left out.
                return "different"
            agreed.add(keyword)
    if {str(first.get("PatientSex")), str(second.get("PatientSex"))} == {"F", "M"}:
        return "different"
    study = first.get("StudyInstanceUID")
    if study and study == second.get("StudyInstanceUID"):
        return "same"
    number = str(first.get("PatientID"))
    is_anonymous = re.search(r"(?<![a-z])anon", f"{number} {first.get('PatientName')}".casefold())
    shares_real_id = "PatientID" in agreed and re.search("[1-9]", number) and not is_anonymous
    shares_name_or_birth = "PatientName" in agreed or "PatientBirthDate" in agreed
    return "same" if shares_real_id and shares_name_or_birth else "unproven"


def is_one_patient(first: Dataset, second: Dataset, subjects: str, consequence: str) -> bool:
    """Whether the headers prove one patient. If not, warn, without saying who they are."""
    comparison = compare_patients(first, second)
    if comparison == "same":
        return True
    verb = "are" if comparison == "different" else "may be"
    warnings.warn(f"{subjects} {verb} of different patients. {consequence}", stacklevel=2)
    return False


class Transfer:
    """Copies attributes from `source` to a new object for the patient of `reference`.

    Unless both are proven to be of one patient, only attributes that identify nobody are copied.
    """

    def __init__(self, source: Dataset, reference: Dataset | None, what: str) -> None:
        self.source, self.reference = source, reference
        consequence = "Its descriptions, comments and references were left out."
        if source.get("Modality") != "RTDOSE":
            consequence += (
                " The structures keep their names, with X for the patient's own name or number:"
                " check them for other personal details."
            )
        self.same_patient = reference is None or is_one_patient(
            source, reference, f"The {what} and the reference", consequence
        )

    def text(self, keyword: str) -> str:
        """Free text of the source, such as a description. Another patient gets none."""
        return str(self.source.get(keyword) or "") if self.same_patient else ""

    def copy(self, dataset: Dataset, keywords: tuple[str, ...] | None = None) -> Dataset:
        """A copy of these attributes, or of all, of a part of the source, if they are allowed."""
        kept = Dataset()
        for tag in dataset.keys() if keywords is None else keywords:
            if tag not in dataset or (element := dataset[tag]).is_private:
                continue
            if self.same_patient or element.keyword in _SAFE:
                if element.VR == "SQ":
                    kept.add_new(element.tag, "SQ", [self.copy(item) for item in element.value])
                else:
                    kept.add(copy.deepcopy(element))
            elif (
                value := self._replacement(element.keyword, str(element.value or ""))
            ) is not None:
                setattr(kept, element.keyword, value)
        return kept

    def _replacement(self, keyword: str, value: str) -> str | None:
        """What another patient's object gets for an attribute that it cannot do without."""
        if keyword in _NEEDED_TEXT:
            return _without_identifiers(value, self.source)
        if keyword == "ReferencedSOPInstanceUID" and self.reference:
            # A dose must refer to a plan. Doses of one plan get the same UID, which no plan has.
            return generate_uid(entropy_srcs=[value, str(self.reference.get("StudyInstanceUID"))])
        return "Unspecified" if keyword == "SegmentAlgorithmName" else None


def _words(value: object) -> list[str]:
    return re.findall(r"[^\W_]+", str(value or "").casefold())


def _without_identifiers(text: str, patient: Dataset) -> str:
    """The text with X for the patient's names and numbers.

    >>> patient = Dataset()
    >>> patient.PatientName, patient.PatientID = "Doe^Jane", "1"
    >>> _without_identifiers("PTV1_JaneDoe does", patient)
    'PTV1_X does'
    """
    words = set()
    for keyword in _IDENTIFIERS:
        for word in re.findall(r"[\w-]+", str(patient.get(keyword) or "")):
            if not re.search(r"\d", word):
                words |= {part for part in re.split("[-_]", word) if len(part) > 1}
            elif len(word) >= _SHORTEST_NUMBER:
                words.add(word)
    if not words:
        return text
    any_word = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.sub(f"{_WORD_EDGE}(?i:{any_word})+{_WORD_EDGE}", "X", text)
