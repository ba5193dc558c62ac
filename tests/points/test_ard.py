"""The paper's model, against scikit-learn and finite differences."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel

import itk_transforms as gpw
from itk_transforms.points.process.ard import MarginalLikelihood
from tests.made_up import pairs, probes


def equation_6(v0, a0, a1, v1, widths):
    linear = ConstantKernel(a1) * DotProduct(0, "fixed")
    return ConstantKernel(v0) * RBF(widths) + ConstantKernel(a0) + linear + WhiteKernel(v1)


@pytest.mark.parametrize("dimension", [2, 3])
def test_mean_and_variance_equal_scikit_learn(dimension):
    fixed, moving = pairs(30, dimension)
    mapping, points = gpw.fit(fixed, moving, kernel="ard", outliers="none"), probes(dimension)
    for axis, k in enumerate(mapping.prior.kernels):
        kernel = equation_6(k.variances[0], k.bias, k.linear[0, 0], k.noise_variance, k.widths[0])
        peer = GaussianProcessRegressor(kernel, alpha=0, optimizer=None)
        peer.fit(fixed - k.centre, moving[:, axis] - moving[:, axis].mean())
        mean, std = peer.predict(points - k.centre, return_std=True)
        assert np.allclose(mapping(points)[:, axis], mean + moving[:, axis].mean(), atol=1e-6)
        assert np.allclose(mapping.std(points)[:, axis] ** 2 + k.noise_variance, std**2, rtol=1e-5)


@pytest.mark.parametrize("known", [None, np.full(25, 0.01)])
def test_evidence_equals_scikit_learn_and_gradient_finite_differences(known):
    fixed, moving = (side / 50 - 1 for side in pairs(25))
    evidence, parameters = (
        MarginalLikelihood(fixed, moving[:, 0], known),
        [0.1, 0.2, 0.7, 0.01, 1, 2, 3],
    )
    value, gradient = evidence(np.log(parameters))
    kernel = equation_6(*parameters[:4], np.array(parameters[4:]) ** -0.5)
    peer = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(fixed, moving[:, 0])
    assert value == pytest.approx(peer.log_marginal_likelihood_value_)
    differences = approx_fprime(np.log(parameters), lambda theta: evidence(theta)[0], 1e-6)
    assert np.allclose(gradient, differences, atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_maximum_is_no_lower_than_scikit_learns():
    fixed, moving = (side / 50 - 1 for side in pairs(30, 2))
    kernel = equation_6(0.1, 0.1, 1, 0.01, [1, 1])
    peer = GaussianProcessRegressor(kernel, alpha=0, n_restarts_optimizer=11, random_state=0)
    evidence = MarginalLikelihood(fixed, moving[:, 0])
    best = peer.fit(fixed, moving[:, 0]).log_marginal_likelihood_value_
    assert evidence(evidence.maximise())[0] >= best - 1e-4


def test_coplanar_points_do_not_flatten_space():
    fixed, moving = (np.c_[side, np.full(30, 7.0)] for side in pairs(30, 2))
    jacobian = gpw.fit(fixed, moving, kernel="ard").jacobian([50, 50, 7])
    assert jacobian[2, 2] == pytest.approx(1.05, abs=0.1)
