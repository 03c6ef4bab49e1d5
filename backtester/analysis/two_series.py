"""Whether two series of returns differ in variance, or in Sharpe ratio."""

from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from backtester.analysis import blocks, ledoit_wolf, metrics
from backtester.analysis.ledoit_wolf import Contrast, Outcome
from backtester.analysis.metrics import Array
from backtester.errors import InputError

Method: TypeAlias = Literal["blocks", "hac", "bootstrap"]
FEWEST_FOR_LEDOIT_WOLF = 20


def variance_test(
    first: ArrayLike, second: ArrayLike, *, method: Method = "blocks", seed: int = 0
) -> Outcome:
    """Test for equal variance. The estimate is the first's volatility over the second's.

    The series are returns on the same dates. ``hac`` and ``bootstrap`` are Ledoit and Wolf's
    tests, and only the bootstrap uses the seed.
    """
    pair = _pair(first, second, method)
    log = _test(blocks.log_volatility, ledoit_wolf.log_volatility_ratio, pair, method, seed)
    return Outcome._make(map(float, [*np.exp(log[:3]), log.p_value]))


def sharpe_test(
    first: ArrayLike,
    second: ArrayLike,
    *,
    periods_per_year: float = 1,
    method: Method = "blocks",
    seed: int = 0,
) -> Outcome:
    """Test excess returns for equal Sharpe ratios. The estimate is the first less the second."""
    pair = _pair(first, second, method)
    gap = _test(blocks.mean_sharpe, ledoit_wolf.sharpe_difference, pair, method, seed)
    annual = np.sqrt(periods_per_year) * np.array(gap[:3])
    return Outcome._make(map(float, [*annual, gap.p_value]))


def _test(
    statistic: Callable[[Array], Array], contrast: Contrast, pair: Array, method: Method, seed: int
) -> Outcome:
    if method == "hac":
        return ledoit_wolf.hac(contrast, pair)
    if method == "bootstrap":
        return ledoit_wolf.bootstrap(contrast, pair, seed)
    found = blocks.Differences.of(statistic, pair[None], np.array([[0, 1]]))
    return Outcome(*np.concatenate([found.whole, *found.interval(), found.p_value()]))


def _pair(first: ArrayLike, second: ArrayLike, method: Method) -> Array:
    if method not in get_args(Method):
        raise InputError(f"There is no method {method!r}. Use blocks, hac or bootstrap.")
    labelled = isinstance(first, pd.Series) and isinstance(second, pd.Series)
    if labelled and not pd.Series(first).index.equals(pd.Series(second).index):
        raise InputError("The two series have different dates. Keep only those that they share.")
    if np.ndim(first) != 1 or np.shape(first) != np.shape(second):
        raise InputError(
            f"The returns have shapes {np.shape(first)} and {np.shape(second)}. "
            "Pass two series of the same length."
        )
    pair = np.array([first, second], dtype=float)
    if not np.isfinite(pair).all():
        raise InputError("A return is missing or infinite. Drop that date from both series.")
    fewest = blocks.FEWEST_RETURNS if method == "blocks" else FEWEST_FOR_LEDOIT_WOLF
    if pair.shape[1] < fewest:
        raise InputError(f"The test needs {fewest} returns and has {pair.shape[1]}. Pass more.")
    if not metrics.deviation(pair).all():
        raise InputError("One of the series is constant. Pass two series of risky returns.")
    return pair
