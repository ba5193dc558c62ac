"""`register` from two images and nothing else, beside greedy, ANTs, elastix and ConvexAdam.

Name the parts to run, or none for all. The peers take many minutes, so they run only if named:

    python no_clicks.py liver stains --peers greedy elastix

A refusal counts as a failure: an infinite distance, or a Dice of 0.
"""

import argparse
import contextlib
import itertools
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.stats import gmean, special_ortho_group

import itk_transforms as gpw
from image_sets import SETS, Case, cases, kidney
from itk_transforms.voxels.grid import Grid
from measure import datasets, peak_memory, report
from peers import PEERS

# The templates and the kidney must do as well as refinement did from a few clicks.
DISTANCES = {"lung": 0.95, "liver": 1.6, "stains": 7.0, "turned": 7.0, "glioma": 1.55}
DISTANCES |= {"templates": 1.21, "kidney": 3.95}
DISTANCES |= {"head_ct_mr": 2.2, "flair_t1": 1.5, "cephalogram": 9.5, "ct_mr_slices": 1.8}
DISTANCES |= {"pet_mr_slices": 3, "harmonic": 2, "em_sections": 4.5, "ultrasound": 1.3}
OVERLAPS = {"abdomen_mr": 0.8, "neck": 0.56, "abdomen_ct_mr": 0.75, "heart": 0.78}
OVERLAPS |= {"hippocampus": 0.79, "chest_xray": 0.96, "ct_other_mr": 0.75}
ANATOMIES = (  # Pictures, and volumes. A head holds a hippocampus, so those two are never paired.
    ("brain_slices", "chest_xray", "em_sections", "harmonic", "retina", "stains"),
    ("abdomen_mr", "head_ct_mr", "heart", "hippocampus"),
)
RELATED = {"head_ct_mr", "hippocampus"}
MULTIMODAL = (  # greedy is given mutual information for these. The other peers always use it.
    *("abdomen_ct_mr", "ct_other_mr", "head_ct_mr", "flair_t1", "ultrasound"),
    *("ct_mr_slices", "pet_mr_slices", "harmonic", "retina"),
)
SMALL = 300_000  # Voxels or pixels.
NEAR = 7  # Pixels, for a retina.


@dataclass(frozen=True)
class Result:
    """`mapping` is None after a refusal."""

    case: Case
    mapping: gpw.Mapping | None
    seconds: float
    score: float

    @property
    def is_flagged(self):
        return self.mapping is None or any(finding.serious for finding in self.mapping.findings)


def registered(case):
    start = time.perf_counter()
    try:
        mapping = gpw.register(case.fixed, case.moving)
    except ValueError:
        return Result(case, None, np.inf, 0 if case.unit == "Dice" else np.inf)
    return Result(case, mapping, time.perf_counter() - start, case.score(mapping))


def turned(case, seed):
    """The moving picture, turned at random on a white page."""
    turn = special_ortho_group.rvs(2, random_state=seed)
    page = Grid.around(Grid.of(case.moving).corners @ turn.T, 1)
    moving = replace(page, origin=page.origin @ turn, direction=turn.T).sample(
        case.moving, fill=255
    )
    return replace(case, moving=page.place(moving), moving_points=case.moving_points @ turn.T)


def peer_figures(peer, name, chosen):
    """The mean seconds, and each case's score. A peer that raises an error has failed."""
    seconds, scores = [], []
    options = {"metric": "NMI"} if peer == "greedy" and name in MULTIMODAL else {}
    for case in chosen:
        try:
            took, function = PEERS[peer](case.fixed, case.moving, **options)
        except RuntimeError:
            scores.append(0 if case.unit == "Dice" else np.inf)
        else:
            seconds.append(took)
            scores.append(case.score(function))
    return np.mean(seconds or np.nan), np.array(scores)


def accuracy(name, results, peers):
    scores, unit = np.array([result.score for result in results]), results[0].case.unit
    seconds = np.mean([result.seconds for result in results if result.mapping] or np.inf)
    refused = sum(not result.mapping for result in results)
    summary = (lambda values: (values <= NEAR).sum()) if name == "retina" else np.mean
    detail = f"{seconds:.1f} s, {refused} refused, "
    detail += f"{sum(r.is_flagged for r in results) - refused} with a serious finding; "
    detail += " ".join(f"{score:.3g}" for score in scores)
    detail += "".join(f"; {peer} {summary(s):.3g} in {t:.1f} s" for peer, (t, s) in peers.items())
    if name == "retina":
        report(f"retina: cases within {NEAR} px", summary(scores), ">=", 11, detail)
        wrong = (np.isfinite(scores) & (scores > NEAR)).sum()
        report("retina: cases farther off, and not refused", wrong, "<=", 0)
    elif name in OVERLAPS:
        report(f"{name}: Dice", scores.mean(), ">=", OVERLAPS[name], detail)
    elif unit != "Dice":
        report(f"{name}: mean distance, {unit}", scores.mean(), "<=", DISTANCES[name], detail)
    elif "greedy" in peers:
        report(f"{name}: Dice", scores.mean(), ">=", round(peers["greedy"][1].mean(), 3), detail)
    else:
        print(f"{name}: Dice {scores.mean():.3f}, {detail}; its target needs --peers greedy")


def honesty(sets):
    """Folds, and whether the uncertainty holds the landmarks and ranks their errors."""
    accepted = {name: [result for result in sets[name] if result.mapping] for name in sets}
    folded, inside, ratios = 0, [], {}
    for name, results in accepted.items():
        for result in results:
            volumes = sitk.GetArrayFromImage(gpw.jacobian_image(result.mapping, result.case.fixed))
            folded += (volumes <= 0).sum()
        if not results or results[0].case.unit == "Dice":
            continue
        errors = np.concatenate([r.case.errors(r.mapping) for r in results])
        radii = np.concatenate([r.mapping.uncertainty(r.case.fixed_points) for r in results])
        inside.extend(errors <= radii)
        report(f"{name}: landmarks inside the 95% radius", np.mean(errors <= radii), ">=", 0.8)
        fifths = np.array_split(errors[np.argsort(radii)], 5)
        ratios[name] = fifths[-1].mean() / fifths[0].mean()
    report("folded voxels", folded, "<=", 0)
    silent = [
        result.case.name
        for name in sets.keys() & DISTANCES
        for result in sets[name]
        if result.score > 3 * DISTANCES[name] and not result.is_flagged
    ]
    report("cases over three times the target, in silence", len(silent), "<=", 0, " ".join(silent))
    if ratios:
        for comparison, target in (">=", 0.9), ("<=", 0.98):
            report("all: landmarks inside the 95% radius", np.mean(inside), comparison, target)
        detail = ", ".join(f"{name} {ratio:.1f}" for name, ratio in ratios.items())
        what = "error in the most uncertain fifth / the least"
        report(f"{what}, by set", gmean(list(ratios.values())), ">=", 2, detail)


def unrelated():
    """Other people's eyes, noise, and 50 pairs of different anatomy, drawn across the sets."""
    rng, eyes = np.random.default_rng(0), cases("retina")
    # Two cases apart, since some neighbours in the set show the same eye.
    alike = [(eyes[n].fixed, eyes[n - 2].moving) for n in range(len(eyes))]
    alike.append(tuple(map(sitk.GetImageFromArray, rng.random((2, 300, 300)))))
    different, cases_of = [], cache(cases)
    for names in ANATOMIES * 25:
        choices = [two for two in itertools.permutations(names, 2) if set(two) != RELATED]
        first, second = map(cases_of, rng.choice(choices).tolist())
        different.append((rng.choice(first).fixed, rng.choice(second).moving))
    for name, pairs in ("eyes and noise", alike), ("different anatomy", different):
        found = []
        for pair in pairs:
            with contextlib.suppress(gpw.MatchError):
                found.append(gpw.register(*pair))
        silent = sum(not any(finding.serious for finding in each.findings) for each in found)
        detail = f"{len(pairs) - len(found)} refused"
        report(f"{name}: accepted in silence, of {len(pairs)}", silent, "<=", 0, detail)


def enlarged(image, size):
    grid = Grid.of(image)
    return replace(grid, size=size, spacing=grid.spacing * grid.size / size).sample(image)


def large_chests():
    """A bent copy of a chest CT of 512 x 512 x 400, and the CT itself."""
    chest = enlarged(gpw.read_image(datasets() / "dicom" / "rt_lung"), (512, 512, 400))
    rng, grid = np.random.default_rng(0), Grid.of(chest)
    x = grid.to_physical(rng.random((30, 3)) * grid.size)
    return gpw.resample(chest, gpw.fit(x, x + rng.normal(0, 4, x.shape), noise=0), chest), chest


def large():
    """A chest CT against a bent copy, and the kidney's two stains, both enlarged."""
    bent, chest = large_chests()
    slides = [enlarged(image, (2000, 2000)) for image in (kidney().fixed, kidney().moving)]
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder) / f"{side}.mha") for side in ("fixed", "moving")]
        for name, images, most in (
            ("2,000² slide", slides, 5),
            ("512 x 512 x 400", (bent, chest), 30),
        ):
            start = time.perf_counter()
            gpw.register(*images)
            report(f"{name}: seconds", time.perf_counter() - start, "<=", most)
        for image, file in zip((bent, chest), files, strict=True):
            sitk.WriteImage(image, file)
        code = f"import itk_transforms as gpw\ngpw.register(*map(gpw.read_image, {files}))"
        report("512 x 512 x 400: peak memory, MB", peak_memory(code), "<=", 3000)


def main():
    others = {part.__name__: part for part in (unrelated, large)}
    names = [*SETS, "turned", *others]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(names))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=[])
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(names):
        parser.error(f"no such part: {', '.join(unknown)}")
    sets, speeds = {}, {}
    for name in arguments.parts or names:
        if name in others:
            others[name]()
            continue
        chosen = cases("stains" if name == "turned" else name)
        if name == "turned":
            chosen = [turned(case, seed) for seed, case in enumerate(chosen * 3)]
        sets[name] = [registered(case) for case in chosen]
        peers = {peer: peer_figures(peer, name, chosen) for peer in arguments.peers}
        accuracy(name, sets[name], peers)
        if (
            chosen[0].fixed.GetDimension() == 3
            and "greedy" in peers
            and np.all(np.isfinite(s := peers["greedy"][1]) & (s > 0))
        ):
            speeds[name] = peers["greedy"][0] / np.mean([result.seconds for result in sets[name]])
    if sets:
        honesty(sets)
    results = [result for results in sets.values() for result in results if result.mapping]
    if small := [r.seconds for r in results if r.case.fixed.GetNumberOfPixels() < SMALL]:
        detail = f"{len(small)} pairs, from {min(small):.1f} to {max(small):.1f}"
        report("a small pair: median seconds", np.median(small), "<=", 1, detail)
    if speeds:
        detail = ", ".join(f"{name} {speed:.1f}" for name, speed in speeds.items())
        report(
            "times faster than greedy, geometric mean", gmean([*speeds.values()]), ">=", 6, detail
        )
        report("times faster than greedy, at the least", min(speeds.values()), ">=", 1)


if __name__ == "__main__":
    main()
