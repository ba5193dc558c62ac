"""The page of a batch: its cases, the worst first, each with a picture and a link to its report."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import quote

from itk_transforms.report.markup import Content, section, table, tag
from itk_transforms.report.page import write_page

_PICTURES = 60
_COLUMNS = "status", "why", "median_error", "worst_error", "uncertainty", "unit"
_STYLES = {"failed": "bad", "doubtful": "check", "ok": ""}


def write_cohort_report(
    summary: Sequence[Sequence[object]],
    pictures: Mapping[str, str],
    reported: Collection[str],
    path: str | os.PathLike[str],
) -> None:
    """`summary` is the table, with its header. The `reported` cases have a report of their own."""
    columns = list(map(str, summary[0]))
    cases = [
        {name: "" if cell is None else str(cell) for name, cell in zip(columns, row, strict=True)}
        for row in summary[1:]
    ]
    for case in cases:
        if case["status"] == "failed":  # The reason may name a file, and so a patient.
            case["why"] = "see summary.csv"

    def link(case: dict[str, str]) -> Content:
        name = case["name"]
        return tag("a", name, href=f"{quote(name)}/report.html") if name in reported else name

    counts = Counter(case["status"] for case in cases)
    worst = next((style for status, style in _STYLES.items() if counts[status]), "")
    pictured = [case for case in cases if pictures[case["name"]]]
    figures = [
        tag(
            "figure",
            tag("img", src=pictures[case["name"]], alt=f"The middle of case {case['name']}"),
            tag(f"figcaption.{_STYLES[case['status']]}", link(case), tag("small", case["why"])),
        )
        for case in pictured[:_PICTURES]
    ]
    header = tag(
        "tr", [tag("th", name.replace("_", " ").capitalize()) for name in ("name", *_COLUMNS)]
    )
    rows = [
        tag("tr", tag("td", link(case)), [tag("td", case[n]) for n in _COLUMNS]) for case in cases
    ]
    remark = "the worst first; fixed in magenta, warped in green, and grey where they agree"
    tally = ", ".join(f"{counts[status]} {status}" for status in _STYLES)
    parts = [
        tag(f"h1.{worst}", f"Cases: {tally}"),
        section("Pictures", remark, tag("div.gallery", figures)) if figures else None,
        section("Cases", "the worst first", table(rows, head=header)),
    ]
    write_page(parts, path, "")
