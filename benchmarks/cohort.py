"""`gpwarp batch` on copies of a pair of brains, beside a loop in one process."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from itk_transforms.example import FOLDER
from measure import datasets, report

COLUMNS = ["name", "fixed", "moving", "fixed_points", "moving_points"]
BATCH = "from itk_transforms.cli.main import main; main()"
LOOP = """
from pathlib import Path
from itk_transforms.workflows.batch.manifest import read_manifest
from itk_transforms import register_files
for name, case in read_manifest(Path("cohort.csv")).items():
    register_files(**case, output=Path("results", name))
"""


def seconds(files: list[Path], cases: int, code: str, *options: str, **environment: str) -> float:
    """The time of a fresh process, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        rows = [COLUMNS, *([case, *files] for case in range(cases))]
        Path(folder, "cohort.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
        command = [sys.executable, "-c", code, "batch", "cohort.csv", "-o", "results", *options]
        start = time.perf_counter()
        subprocess.run(
            command, cwd=folder, env=os.environ | environment, check=True, capture_output=True
        )
        return time.perf_counter() - start


def compare(name: str, folder: Path, suffix: str, cases: int) -> None:
    files = [folder / f"{side}{end}" for end in (".nii.gz", suffix) for side in ("fixed", "moving")]
    loop, batch = seconds(files, cases, LOOP), seconds(files, cases, BATCH)
    detail = f"{batch:.1f} s, loop {loop:.1f} s"
    report(f"{name}: batch of {cases} / a loop", batch / loop, "<=", 1, detail)
    one, two = (seconds(files, cases, BATCH, "--workers", n, OMP_NUM_THREADS="1") for n in "12")
    detail = f"{one:.1f} s, {two:.1f} s"
    report(f"{name}: one single-threaded worker / two", one / two, ">=", 1.6, detail)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20)
    cases = parser.parse_args().cases
    compare("the public brains", datasets() / "brain", ".fcsv", cases)
    compare("the shipped example", FOLDER, ".mrk.json", cases)
