"""Rejection of wrong pairs: planted in real landmarks, among feature matches, and real blunders."""

import cv2
import numpy as np

import itk_transforms as gpw
from measure import report
from protocol import cases, error, spline, splits, spoil

SETS = [("dirlab_copd", 50), ("lung250m", 50), ("afids_hcp", 26), ("afids_pd", 26), ("cima", 50)]
FAULTS = [(0.1, "swapped"), (0.3, "swapped"), (0.1, "slipped"), (0.3, "slipped"), (0.5, "swapped")]


def planted(name, size, share, how, count=None):
    """The error, over that of a spline which is told the right pairs."""
    rng, ratios = np.random.default_rng(1), []
    for fixed, moving, *held in splits(name, size, count):
        moving, right = spoil(fixed, moving, share, how, rng)
        told = spline(fixed[right], moving[right])
        ratios.append(error(gpw.fit(fixed, moving), *held) / error(told, *held))
    return np.mean(ratios)


def f1(kept, right):
    return 2 * (kept & right).sum() / (kept.sum() + right.sum())


def feature_matches():
    """F1 on each case: ours, and MAGSAC's with a homography at three thresholds."""
    return np.array(
        [
            [f1(gpw.fit(fixed, moving).inliers, right)]
            + [
                f1(cv2.findHomography(fixed, moving, cv2.USAC_MAGSAC, pixels)[1].ravel() > 0, right)
                for pixels in (3, 10, 20)
            ]
            for fixed, moving, right in cases("feature_matches")
        ]
    )


def blunders():
    """Precision and recall on the raters' blunders, and the share of good pairs dropped."""
    raters = cases("afids_pd_raters")
    dropped = np.concatenate([~gpw.fit(fixed, moving).inliers for fixed, moving, _ in raters])
    right = np.concatenate([labels for *_, labels in raters])
    return (~right[dropped]).mean(), dropped[~right].mean(), dropped[right].mean()


if __name__ == "__main__":
    for name, size in SETS:
        for share, how in FAULTS:
            ratio = planted(name, size, share, how)
            report(
                f"{name}, {size} pairs, {share:.0%} {how}", ratio, "<=", 1.2 if share > 0.3 else 1.1
            )
    ours, *magsac = feature_matches().mean(axis=0)
    report(
        "feature_matches: F1", ours, ">=", 0.97, f"MAGSAC at 3, 10, 20 px: {np.round(magsac, 3)}"
    )
    precision, recall, lost = blunders()
    detail = f"precision {precision:.2f}, recall {recall:.2f}"
    report("afids_pd_raters: good pairs dropped, %", 100 * lost, "<", 2, detail)
