import numpy as np

from backtester.estimators.m_estimators.iteration import converge, extrapolated


def test_extrapolation_damps_an_update_that_overshoots():
    slopes = np.array([-1.02, 0.5, 0.9])

    def update(point):
        return slopes * point, point @ point, point

    solution, convergence = converge(extrapolated(update, np.array([1.0, 0.01, 0.01])), 50, "")
    np.testing.assert_allclose(solution, 0, atol=1e-8)
    assert convergence.iterations < 20
