"""Timing, peak memory and the one line that each benchmark prints per target."""

import operator
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt}


def datasets() -> Path:
    """The folder of public data sets."""
    if "GPWARP_DATASETS" not in os.environ:
        sys.exit("Set GPWARP_DATASETS to the folder of public data sets (docs/benchmarks.md).")
    return Path(os.environ["GPWARP_DATASETS"])


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_memory(code: str) -> float:
    """The peak resident memory, in MB, of a fresh Python process that runs `code` (Linux)."""
    script = f"{code}\nprint(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", script], text=True)
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[-1]) * 1024 / 1e6


def report(what: str, value: float, comparison: str, target: float, detail: str = "") -> None:
    """Print a figure beside its target. `detail` holds the figures that a ratio came from."""
    verdict = "met" if _COMPARISONS[comparison](value, target) else "MISSED"
    print(f"{what:58} {value:8.4g}  {comparison:2} {target:<6g} {verdict:6}  {detail}", flush=True)
