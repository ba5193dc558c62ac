"""Thousands of pairs, beside SciPy's thin-plate spline."""

from pathlib import Path

import numpy as np

import itk_transforms as gpw
from itk_transforms.points.process.unfolding import unfolded_warps
from measure import best_time, datasets, peak_memory, report
from protocol import cases, error, spline
from synthetic import pairs


def accuracy(name):
    """Mean error on the manual pairs: ours, and the spline's at each smoothing."""
    paths = sorted((datasets() / "pairs" / name).glob("*.csv"))
    manual, errors = cases("dirlab_copd"), []
    for path, (fixed, moving, _) in zip(paths, cases(name), strict=True):
        truth = manual[int(path.stem[-2:]) - 1][:2]
        warps = [gpw.fit(fixed, moving), *(spline(fixed, moving, s) for s in (0, 1, 3, 10, 30))]
        errors.append([error(warp, *truth) for warp in warps])
    ours, *peers = np.mean(errors, axis=0)
    detail = f"{ours:.3f} mm; smoothing 0, 1, 3, 10, 30: {np.round(peers, 3)}"
    report(f"{name}: error / the best spline's", ours / min(peers), "<=", 1, detail)


def speed():
    some, many = pairs(10_000, wrong=0.05), pairs(100_000, wrong=0.05)
    ours, peer = best_time(lambda: gpw.fit(*some)), best_time(lambda: spline(*some))
    report(
        "fit of 10,000 pairs: times SciPy's speed",
        peer / ours,
        ">=",
        2,
        f"{ours:.2f} s, {peer:.1f} s",
    )
    large = best_time(lambda: gpw.fit(*many))
    report("100,000 pairs: times the time of 10,000", large / ours, "<=", 15, f"{large:.1f} s")
    memory = peak_memory(
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
        "import synthetic, itk_transforms as gpw\n"
        "gpw.fit(*synthetic.pairs(100_000, wrong=0.05))"
    )
    report("100,000 pairs: peak GB", memory / 1000, "<", 4)


def unfolding():
    """A lung's 7,116 automatic matches, whose plain posterior mean folds."""
    posterior = gpw.fit(*cases("copd_vxmpp")[0][:2]).posterior
    seconds = best_time(lambda: unfolded_warps(posterior))
    report(f"unfolding {len(posterior.fixed):,} matches: seconds", seconds, "<=", 2)


def mapping_points():
    points = np.random.default_rng(1).uniform(0, 256, (1_000_000, 3))
    fresh, peer = [gpw.fit(*pairs(1000)) for _ in range(3)], spline(*pairs(1000))
    ours, theirs = best_time(lambda: fresh.pop()(points)), best_time(lambda: peer(points))
    detail = f"{ours:.2f} s, {theirs:.1f} s"
    report("a million points, 1,000 pairs: times SciPy's speed", theirs / ours, ">=", 5, detail)


if __name__ == "__main__":
    accuracy("copd_corrfield")
    accuracy("copd_vxmpp")
    speed()
    unfolding()
    mapping_points()
