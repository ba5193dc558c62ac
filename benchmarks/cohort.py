"""`gpwarp batch` on copies of the shipped brains, beside a loop in one process."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from itk_transforms.example import FOLDER
from measure import report

FILES = {
    "fixed": FOLDER / "fixed.nii.gz",
    "moving": FOLDER / "moving.nii.gz",
    "fixed_points": FOLDER / "fixed.mrk.json",
    "moving_points": FOLDER / "moving.mrk.json",
}
BATCH = "from itk_transforms.cli.main import main; main()"
LOOP = """
from pathlib import Path
from itk_transforms.cli.batch.manifest import read_manifest
from itk_transforms.cli.register import Job, register
for name, case in read_manifest(Path("cohort.csv")).items():
    register(Job(**case, output=Path("results", name)))
"""


def seconds(cases: int, code: str, *options: str, **environment: str) -> float:
    """The time of a fresh process, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        rows = [["name", *FILES], *([case, *FILES.values()] for case in range(cases))]
        Path(folder, "cohort.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
        command = [sys.executable, "-c", code, "batch", "cohort.csv", "-o", "results", *options]
        start = time.perf_counter()
        subprocess.run(
            command, cwd=folder, env=os.environ | environment, check=True, capture_output=True
        )
        return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20)
    cases = parser.parse_args().cases
    loop, batch = seconds(cases, LOOP), seconds(cases, BATCH)
    report(f"batch of {cases} / a loop", batch / loop, "<=", 1, f"{batch:.1f} s, loop {loop:.1f} s")
    one, two = (seconds(cases, BATCH, "--workers", n, OMP_NUM_THREADS="1") for n in "12")
    start_up = (cases * seconds(1, BATCH, OMP_NUM_THREADS="1") - one) / (cases - 1)
    detail = f"{one:.1f} s, {two:.1f} s, of which some {start_up:.1f} s start the cluster"
    report("one single-threaded worker / two", one / two, ">=", 1.6, detail)
