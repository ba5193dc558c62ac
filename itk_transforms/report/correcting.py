"""The part of the page that saves the clicked pairs, and shows the command that applies them."""

import json
from dataclasses import asdict, dataclass, field

from itk_transforms.report.markup import Content, Html, section, table, tag

_BLANKS = {"fixed": "Fixed image", "moving": "Moving image"}
_CORRECT = (
    "Press Add pairs. Click a place in the fixed image, and then the same place in the moving "
    "one, where a dashed ring shows its predicted partner. "
)
_START = (
    "Click a place in the fixed image, and then the same place in the moving one. Spread four or "
    "more pairs over the anatomy. "
)
_EDIT = "Drag a point to move it. This browser remembers the pairs."
_PATHS = (
    "This page holds no file names, since they can name a patient. Enter the paths, and the "
    "command is ready to paste."
)


@dataclass(frozen=True)
class Command:
    """What a page may know of the `gpwarp register` that applies its pairs.

    Attributes:
        words: Options that hold nothing private.
        withheld: The flags of options whose values could name a patient, which the page asks for.
        initial: The transform's file, if it lies beside the page.
        transforms: If not, the number of files in its chain.
        with_initial: Further words, which apply only when that transform is corrected.
    """

    words: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    initial: str = ""
    transforms: int = 1
    with_initial: list[str] = field(default_factory=list)


def correcting(command: Command, has_transform: bool) -> Html:
    """The section for the clicked pairs, which correcting.js fills in."""
    blanks = [_blank(name, text) for name, text in _BLANKS.items()]
    blanks += [_blank(flag, flag) for flag in command.withheld]
    if has_transform:
        for n in range(command.transforms):
            name = "Transform" if command.transforms == 1 else f"Transform {n + 1}"
            blanks.append(_blank("initial", name))
    blanks += [_blank("downloads", "Folder of the saved table"), _blank("output", "Results")]
    choices = [_choice("refine", "Match the images as well, starting from the pairs")]
    if has_transform:
        choices.append(_choice("afresh", "Leave the transform out, and start afresh"))
    head = tag("tr", [tag("th", name) for name in ("Pair", "Fixed", "Moving", "")])
    applying = [
        table(head=head),
        tag("p", tag("button", "Save the table", id="save"), " ", tag("span", id="saved")),
        tag("p", _PATHS),
        tag("div.blanks", blanks),
        choices,
        tag("pre", id="command", data_command=json.dumps(asdict(command))),
        tag("p", tag("button", "Copy the command", id="copy"), " ", tag("span", id="copied")),
    ]
    content: Content = [
        tag("p", _CORRECT if has_transform else _START, _EDIT),
        tag("button", "Bring back the deleted pair", id="undo", hidden=""),
        tag("div", applying, id="pairs", hidden=""),
    ]
    return tag(
        "div.live", section("Correct it" if has_transform else "Pairs", "", content), id="fix"
    )


def _choice(name: str, text: str) -> Html:
    return tag("p", tag("label", tag("input", type="checkbox", id=name), text))


def _blank(name: str, text: str) -> Html:
    return tag("label", text, tag("input", name=name, spellcheck="false", autocomplete="off"))
