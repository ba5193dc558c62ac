"""`register` guided by label maps, beside the same without them.

Name the sets to run, or none for the three that have targets. With --left-out, each label in turn
takes no part, and is scored.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
from image_sets import cases
from measure import report

OVERLAPS = {"abdomen_mr": 0.93, "heart": 0.9, "neck": 0.82}


def timed(case, **options):
    start = time.perf_counter()
    return gpw.register(case.fixed, case.moving, **options), time.perf_counter() - start


def guided(case, guide=None):
    return timed(
        case, fixed_labels=case.fixed_labels, moving_labels=case.moving_labels, guide=guide
    )


def left_out(case, plain):
    """Each label's Dice where all others guide, and where none does."""
    maps = case.fixed_labels, case.moving_labels
    labels = [int(n) for n in np.intersect1d(*map(sitk.GetArrayViewFromImage, maps)) if n]
    for label in labels:
        alone = replace(case, fixed_labels=maps[0] == label, moving_labels=maps[1] == label)
        yield alone.dice(guided(case, [n for n in labels if n != label])[0]), alone.dice(plain)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(OVERLAPS))
    parser.add_argument("--left-out", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.sets:
        scores, ratios, folded, serious, held_out = [], [], 0, 0, []
        for case in cases(name):
            (plain, before), (mapping, seconds) = timed(case), guided(case)
            scores.append((case.dice(mapping), case.dice(plain)))
            ratios.append(seconds / before)
            folded += (sitk.GetArrayFromImage(gpw.jacobian_image(mapping, case.fixed)) <= 0).sum()
            serious += any(finding.serious for finding in mapping.findings)
            held_out += left_out(case, plain) if arguments.left_out else []
        dice, unguided = np.mean(scores, axis=0)
        detail = f"unguided {unguided:.3f}; {serious} with a serious finding"
        report(f"{name}: Dice, guided by all labels", dice, ">=", OVERLAPS.get(name, 0), detail)
        report(f"{name}: folded voxels", folded, "<=", 0)
        report(f"{name}: time / that without structures", np.mean(ratios), "<=", 1.5)
        if held_out:
            dice, unguided = np.mean(held_out, axis=0)
            report(f"{name}: Dice of the label that is left out", dice, ">=", round(unguided, 3))


if __name__ == "__main__":
    main()
