"""Whether two objects are of one patient, and what may pass from one patient to another."""

import copy
import re
import warnings

from pydicom import Dataset
from pydicom.uid import generate_uid

# What is known to say nothing of a person, at any depth: numbers, defined terms and codes.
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
_SHORTEST_NUMBER = 4  # characters: the 1 of "GTV-1" is not the patient whose ID is 1
_WORD_EDGE = r"(?:(?<![A-Za-z])|(?![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]))"


def difference(first: Dataset, second: Dataset) -> str | None:
    """None if the headers prove one patient; otherwise "are" or "may be" of different ones.

    Nothing that both state may disagree. The proof is then a study that they share, or an ID
    together with a name or a date of birth. What an anonymiser gives everyone proves nothing.
    """
    agreed = set()
    for keyword in ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate"):
        one, other = (_words(header.get(keyword)) for header in (first, second))
        if one and other:
            shorter = min(len(one), len(other)) if keyword == "PatientName" else None
            if one[:shorter] != other[:shorter]:  # A middle name may be left out.
                return "are"
            agreed.add(keyword)
    if {str(first.get("PatientSex")), str(second.get("PatientSex"))} == {"F", "M"}:
        return "are"
    study = first.get("StudyInstanceUID")
    if study and study == second.get("StudyInstanceUID"):
        return None
    number = str(first.get("PatientID"))
    is_anonymous = re.search(r"(?<![a-z])anon", f"{number} {first.get('PatientName')}".casefold())
    is_personal = "PatientID" in agreed and re.search("[1-9]", number) and not is_anonymous
    return None if is_personal and agreed & {"PatientName", "PatientBirthDate"} else "may be"


def is_one_patient(first: Dataset, second: Dataset, subjects: str, consequence: str) -> bool:
    """Whether the headers prove one patient. If not, warn, without saying who they are."""
    if verb := difference(first, second):
        message = f"{subjects} {verb} of different patients. {consequence}"
        warnings.warn(message, stacklevel=2)
    return verb is None


class Transfer:
    """What an object of the `source`'s may hand to a new one for the `reference`'s patient."""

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
        """These attributes, or all, of a part of the source, as far as they may pass."""
        kept = Dataset()
        for tag in dataset.keys() if keywords is None else keywords:
            if tag not in dataset or (element := dataset[tag]).is_private:
                continue
            if self.same_patient or element.keyword in _SAFE:
                if element.VR == "SQ":
                    kept.add_new(element.tag, "SQ", [self.copy(item) for item in element.value])
                else:
                    kept.add(copy.deepcopy(element))
            elif (value := self._stand_in(element.keyword, str(element.value or ""))) is not None:
                setattr(kept, element.keyword, value)
        return kept

    def _stand_in(self, keyword: str, value: str) -> str | None:
        """What another patient's object gets for an attribute that it cannot do without."""
        if keyword in _NEEDED_TEXT:
            return _without_identifiers(value, self.source)
        if keyword == "ReferencedSOPInstanceUID" and self.reference:
            # A dose must name a plan. The doses of one plan name the same one, which is nowhere.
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
