import numpy as np
import pytest

from backtester.errors import NumericalError
from backtester.estimators.m_estimators.iteration import converge, extrapolated


def test_extrapolation_damps_an_update_that_overshoots():
    slopes = np.array([-1.02, 0.5, 0.9])

    def update(point):
        return slopes * point, point @ point, point

    solution, convergence = converge(extrapolated(update, np.array([1.0, 0.01, 0.01])), 50, "")
    np.testing.assert_allclose(solution, 0, atol=1e-8)
    assert convergence.iterations < 20


@pytest.mark.parametrize(
    ("residuals", "tolerance"), [([1, 1e-5, 0], 1e-4), ([1, 1e-10, 0], 1e-9), ([1, 1e-7], 1e-9)]
)
def test_it_stops_within_the_tolerance_or_when_stuck_at_rounding_error(residuals, tolerance):
    assert converge(enumerate(residuals), 2, "", tolerance) == (1, (1, residuals[1]))


@pytest.mark.parametrize("residuals", [[1, 1e-5], [1, 1e-7, 1e-7, 0]])
def test_it_refuses_to_be_stuck_far_off_or_to_run_out_of_steps(residuals):
    with pytest.raises(NumericalError, match="did not converge"):
        converge(enumerate(residuals), 2, "")
