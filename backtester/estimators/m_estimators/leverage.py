"""Tyler's, the Cauchy and the Student-t estimators as one problem in the rows' log-weights.

Each is a multiple of S = I + Σ wᵢ (xᵢ − μ)(xᵢ − μ)ᵀ, with or without the I, where μ is zero or
the weighted mean. With w = exp(u), the weights minimize

    log det S + β log Σ w − κᵀu,

where the middle term goes with an estimated μ. This is convex unless β < 1. At the minimum each
row's leverage wᵢ (xᵢ − μ)ᵀ S⁻¹ (xᵢ − μ) + β wᵢ / Σ w equals its κᵢ.
"""

import numpy as np

from backtester.errors import NumericalError
from backtester.estimators.m_estimators.iteration import SINGULAR, Convergence
from backtester.linalg import Array

MAX_STEPS = 200


def solve_row_weights(
    rows: Array,
    kappa: Array,
    start: Array,
    remedy: str,
    *,
    ridge: bool,
    beta: float | None = None,
    gram: Array | None = None,
) -> tuple[Array, Convergence]:
    """The weights that give each row the leverage κ, from a first guess at them.

    ``ridge`` says whether S has the I, and ``beta`` is None for a known mean. Given a ridge and
    ``gram``, which is rows @ rows.T, the work is done on n × n matrices.
    """
    from backtester.estimators.m_estimators.newton import CHOLESKY, QR, ROW_SPACE, minimize

    with_mean, excess = beta is not None, 0.0 if beta is None else beta - 1.0

    def solve(route: int, given: Array) -> tuple[Array, Convergence]:
        matrix, ridged = np.ascontiguousarray(given), ridge * given.shape[0]
        if with_mean and route != ROW_SPACE:
            matrix = np.concatenate([matrix, np.ones((1, len(kappa)))])
        problem = route, matrix, ridged, with_mean, excess, kappa
        try:
            weights, steps, residual = minimize(problem, start, MAX_STEPS)
        except np.linalg.LinAlgError:
            raise NumericalError(f"{SINGULAR} {remedy}") from None
        return weights, Convergence(steps, residual).verified(MAX_STEPS, remedy)

    try:
        return solve(ROW_SPACE, gram) if ridge and gram is not None else solve(CHOLESKY, rows.T)
    except NumericalError:
        # Share classes and cash leave rows so near a subspace that their products lose the gap.
        wide = len(rows) < rows.shape[1]
        return solve(QR, np.asarray(np.linalg.qr(rows.T, mode="r")) if wide else rows.T)
