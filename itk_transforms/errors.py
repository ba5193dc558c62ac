"""The failures that a caller may want to tell from bad input. All are `ValueError`s.

A message names an option in backticks, as in `reference` or `same="area"`, so that the command can
print its own spelling.
"""


class CheckError(ValueError):
    """The inputs look mistaken: exchanged, flipped, or made for another image.

    `cause` says why. With `check=False` the work goes on regardless.
    """

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.cause} If that is as it should be, add `check=False`"


class MatchError(ValueError):
    """The images are valid, but show too little in common to be registered without clicks."""
