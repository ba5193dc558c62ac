"""The library's diagnoses, with the options that put each one right."""

from itk_transforms.images.diagnosis import Diagnosis, Reading

OVERRIDE = "If that is as it should be, add --no-check"


def refusal(diagnosis: Diagnosis) -> ValueError:
    """The error for landmarks that do not belong to their images."""
    return ValueError(f"{diagnosis.worded(_cure)} {OVERRIDE}")


def refusal_of_initial(diagnosis: Diagnosis) -> ValueError:
    """The error for a transform to start from that is the wrong way round."""
    advice = " Give it as [FILE,1] for its inverse." * diagnosis.readings[0].exchanged
    return ValueError(f"--initial: {diagnosis.text}{advice} {OVERRIDE}")


def _cure(reading: Reading) -> str:
    if reading.indices:
        return f"{reading.text}: give --space index"
    if reading.exchanged:
        return f"{reading.text}: swap the two lists, or the two images"
    options = " and ".join(f"--{side}-space" for side in reading.flipped)
    return f"{reading.text}: give {options} as ras if they were read as lps, or the reverse"
