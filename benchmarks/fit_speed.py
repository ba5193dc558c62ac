"""Fitting, beside scikit-learn's Gaussian process and scikit-image's RANSAC."""

import warnings

import numpy as np
from skimage.measure import ransac
from skimage.transform import AffineTransform, SimilarityTransform
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel

import itk_transforms as gpw
from itk_transforms.points.arrays import rms_radius
from itk_transforms.points.process.ard import BOUNDS, STARTS
from measure import best_time, report
from protocol import cases, spoil


def scikit_learn(fixed, moving):
    """Equation 6 on each axis, in the same units and within the same bounds as ours."""
    x, y = ((points - points.mean(axis=0)) / rms_radius(points) for points in (fixed, moving))
    v0, a0, a1, v1, alpha = map(tuple, BOUNDS)
    kernel = (
        ConstantKernel(0.01, v0) * RBF(np.ones(x.shape[1]), (alpha[1] ** -0.5, alpha[0] ** -0.5))
        + ConstantKernel(0.01, a0)
        + ConstantKernel(0.3, a1) * DotProduct(0, "fixed")
        + WhiteKernel(1e-4, v1)
    )
    settings = {"alpha": 0, "n_restarts_optimizer": STARTS - 1, "random_state": 0}
    return [GaussianProcessRegressor(kernel, **settings).fit(x, column) for column in y.T]


def our_evidence(mapping, peers):
    """Our hyperparameters, scored by scikit-learn."""
    size, scale, total = rms_radius(mapping.fixed), rms_radius(mapping.moving) ** 2, 0
    for k, peer in zip(mapping.prior.kernels, peers, strict=True):
        rest = np.array([k.bias, k.linear[0, 0] * size**2, k.noise_variance]) / scale
        total += peer.log_marginal_likelihood(
            np.log([*k.variances / scale, *k.widths[0] / size, *rest])
        )
    return total


def fits(fixed, moving):
    peers = []
    peer = best_time(
        lambda: peers.append(scikit_learn(fixed, moving)), 3 if len(fixed) < 200 else 1
    )
    default = best_time(lambda: gpw.fit(fixed, moving))
    ard = best_time(lambda: gpw.fit(fixed, moving, kernel="ard"))
    gain = our_evidence(gpw.fit(fixed, moving, kernel="ard", outliers="none"), peers[0])
    gain -= sum(one.log_marginal_likelihood_value_ for one in peers[0])
    name = f"{len(fixed)} pairs"
    print(f"default fit, {name}, which is another model: {default:.4f} s")
    detail = f"{ard:.2f} s, {peer:.1f} s"
    report(f"ard fit, {name}: times scikit-learn's speed", peer / ard, ">=", 5, detail)
    report(f"ard fit, {name}: log evidence above scikit-learn's", round(gain, 3), ">=", 0)


def rejection(size, share):
    """The mean over the ten lungs."""
    rng, ratios = np.random.default_rng(0), []
    for fixed, moving, _ in cases("dirlab_copd"):
        rows = rng.permutation(len(fixed))[:size]
        x, y = fixed[rows], spoil(fixed[rows], moving[rows], share, "swapped", rng)[0]
        plain = best_time(lambda x=x, y=y: gpw.fit(x, y, outliers="none"))
        ratios.append(best_time(lambda x=x, y=y: gpw.fit(x, y)) / plain)
    report(
        f"{size} pairs, {share:.0%} swapped: time with rejection / without",
        np.mean(ratios),
        "<=",
        4,
    )


def estimators(count, dimension, model, share):
    """With the same threshold and confidence, over ten sets of points."""
    rng, ours, theirs = np.random.default_rng(0), 0, 0
    kind = SimilarityTransform if model == "similarity" else AffineTransform
    settings = {"max_trials": 20_000, "stop_probability": 0.999, "rng": 0}
    for _ in range(10):
        x = rng.uniform(0, 512, (count, dimension))
        y = 0.9 * x + 20 + rng.normal(0, 0.5, x.shape)
        y[: round(share * count)] = rng.uniform(0, 512, (round(share * count), dimension))
        size = dimension + (model == "affine")
        ours += best_time(lambda x=x, y=y: gpw.ransac(x, y, model, threshold=2))
        theirs += best_time(lambda x=x, y=y, m=size: ransac((x, y), kind, m, 2, **settings))
    what = f"ransac, {dimension}D {model}, {count} pairs, {share:.0%} wrong: times scikit-image's"
    report(what, theirs / ours, ">=", 5, f"{100 * ours:.2f} ms, {100 * theirs:.1f} ms")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    for case in (
        (35, 2, "similarity", 0.5),
        (200, 2, "affine", 0.5),
        (200, 3, "similarity", 0.5),
        (1000, 2, "similarity", 0.8),
    ):
        estimators(*case)
    for size in 35, 100, 300:
        for share in 0, 0.3:
            rejection(size, share)
    fixed, moving, _ = cases("dirlab_copd")[0]
    for size in 35, 100, 300:
        rows = np.random.default_rng(0).permutation(len(fixed))[:size]
        fits(fixed[rows], moving[rows])
