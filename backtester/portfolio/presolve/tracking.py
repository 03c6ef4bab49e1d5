"""A cap on tracking error, as a search for its Lagrange multiplier."""

from collections.abc import Callable

import numpy as np

from backtester.errors import InfeasibleError
from backtester.linalg import Array
from backtester.portfolio.lagrangian import Lagrangian
from backtester.portfolio.limits import Limits
from backtester.portfolio.risk import Risk

MAX_ROUNDS = 60
ACCURACY = 1e-10


def within_tracking_error(
    tilted: Callable[[float, Array | None], tuple[Array, str] | None],
    risk: Risk,
    limits: Limits,
    guess: Array | None,
) -> tuple[Array, str] | None:
    """The least tilt from the objective towards tracking error that meets the cap.

    ``tilted`` solves without the cap. Its weights are piecewise linear in the tilt, so the line
    through the last two answers meets the cap at the right tilt once both are on the right piece.
    """
    cap = limits.max_tracking_error**2 / risk.annual_unit
    low, high, tilt = -np.inf, np.inf, 0.0
    if guess is not None:
        tilt = min(1 - 1 / (1 + Lagrangian.at(guess, risk, limits).on_tracking), 0.999)
    # Were there no limits, a full tilt would give the benchmark itself.
    last_tilt, last_active = 1.0, np.zeros(len(limits.assets))
    for _ in range(MAX_ROUNDS):
        if (found := tilted(tilt, guess)) is None:
            return None
        guess = found[0]
        active = limits.active(guess)
        marginal = risk.matrix.times(active)
        excess = active @ marginal - cap
        if excess <= ACCURACY * cap and (tilt == 0 or excess >= -ACCURACY * cap):
            return found
        if excess > 0 and tilt == 1:
            raise InfeasibleError("max_tracking_error is out of reach.")
        low, high = (tilt, high) if excess > 0 else (low, tilt)
        if high - low < 1e-14:
            return None

        path = (active - last_active) / (tilt - last_tilt)
        slope, curvature = path @ marginal, path @ risk.matrix.times(path)
        last_tilt, last_active = tilt, active
        if (root := slope**2 - curvature * excess) > 0 and slope < 0:
            tilt += float(excess / (np.sqrt(root) - slope))
        if not max(low, 0) < tilt < min(high, 1):
            tilt = float(np.clip((low + high) / 2, 0, 1))
    return None
