"""A cohort's table, in which the cases that need a look come first."""

import statistics
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path

from itk_transforms.wording import abridged_list
from itk_transforms.workflows.batch.case import Outcome
from itk_transforms.workflows.record import read_record

_UNUSUAL = 2  # times the cohort's median error, or uncertainty
_STATUSES = ("ok", "doubtful", "failed")
_COLUMNS = (
    *("name", "status", "why", "pairs", "rejected"),
    *("median_error", "worst_error", "unit", "folding", "warnings", "matches", "uncertainty"),
    *("clicks_met", "largest_move"),
)


def table(outcomes: dict[str, Outcome]) -> list[list[object]]:
    """The header and a row for each case.

    Failures come first, then cases with serious findings, and then those with other doubts. Ties
    go by the share of rejected pairs, and then by the error.
    """
    medians, ranked = _cohort_medians(outcomes), []
    for name, outcome in outcomes.items():
        measure, size = _measure(outcome)
        median = medians.get((measure, outcome.unit))
        relative = size / median if size and median else 0.0
        doubts = [text.removesuffix(".") for text in outcome.serious]
        if relative > _UNUSUAL:
            doubts.append(f"its {measure} is {relative:.1f} times the cohort's")
        if size is None:
            doubts.append("too few pairs to estimate its error")
        rejected = len(outcome.rejected) / max(outcome.pairs, 1)
        rank = bool(outcome.error), bool(outcome.serious), len(doubts), rejected, relative
        ranked.append((rank, _row(name, outcome, doubts)))
    ranked.sort(key=lambda entry: entry[0], reverse=True)
    return [list(_COLUMNS), *([row.get(column) for column in _COLUMNS] for _, row in ranked)]


def _row(name: str, outcome: Outcome, doubts: list[str]) -> dict[str, object]:
    if outcome.error:
        return {"name": name, "status": "failed", "why": outcome.error}
    if outcome.rejected:
        doubts = [*doubts, f"rejected {abridged_list(outcome.rejected, 5)}"]
    row = asdict(outcome)
    for length in "median_error", "worst_error", "uncertainty", "largest_move":
        if row[length] is not None:
            row[length] = round(row[length], 3)
    return row | {
        "name": name,
        "status": "doubtful" if doubts else "ok",
        "why": "; ".join(doubts),
        "rejected": len(outcome.rejected),
        "folding": round(outcome.folding, 6),
        "warnings": " ".join(outcome.warnings),
    }


def closing_lines(outcomes: dict[str, Outcome]) -> list[str]:
    """The serious findings, with the cases that have each, and then the count of each status."""
    lines = [
        f"{abridged_list(names)}: {text}" for text, names in _cases_by_problem(outcomes).items()
    ]
    numbers = counts(outcomes)
    last = f"Cases: {', '.join(f'{numbers[status]} {status}' for status in _STATUSES)}."
    if numbers["already_done"]:
        last += f" Already done: {numbers['already_done']}."
    return [*lines, last]


def counts(outcomes: dict[str, Outcome]) -> dict[str, int]:
    """How many cases have each status, and how many an earlier run did."""
    statuses = [row[1] for row in table(outcomes)[1:]]
    earlier = sum(outcome.earlier for outcome in outcomes.values())
    return {status: statuses.count(status) for status in _STATUSES} | {"already_done": earlier}


def findings(outcomes: dict[str, Outcome], folder: Path) -> list[dict[str, object]]:
    """The serious findings, each with its number of cases, for the cohort's run.json.

    They are taken from the cases' own records, in which names are already withheld.
    """
    records = [read_record(folder / name) for name, each in outcomes.items() if each.serious]
    every = [finding for record in records if record for finding in record["findings"]]
    cases = Counter((each["kind"], each["text"]) for each in every if each["serious"])
    return [
        {"kind": kind, "serious": True, "text": text, "cases": count}
        for (kind, text), count in cases.items()
    ]


def _cases_by_problem(outcomes: dict[str, Outcome]) -> dict[str, list[str]]:
    cases = defaultdict(list)
    for name, outcome in outcomes.items():
        for text in outcome.serious:
            cases[text].append(name)
    return cases


def _measure(outcome: Outcome) -> tuple[str, float | None]:
    """The name and the value of the measure by which a case is compared with the cohort.

    Automatic matches and corrections measure no error, so their uncertainty stands in for it.
    """
    is_correction = outcome.clicks_met is not None
    if outcome.median_error is None and (is_correction or not outcome.pairs):
        return "uncertainty", outcome.uncertainty
    return "error", outcome.median_error


def _cohort_medians(outcomes: dict[str, Outcome]) -> dict[tuple[str, str], float]:
    """The cohort's median for each measure and unit."""
    sizes = defaultdict(list)
    for outcome in outcomes.values():
        measure, size = _measure(outcome)
        if size is not None:
            sizes[measure, outcome.unit].append(size)
    return {key: statistics.median_low(each) for key, each in sizes.items()}
