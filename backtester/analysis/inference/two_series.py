"""Whether two series of returns differ in variance, or in Sharpe ratio."""

from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from backtester.analysis import metrics
from backtester.analysis.inference import ledoit_wolf
from backtester.analysis.inference.difference import LEVEL, Difference
from backtester.errors import InputError
from backtester.linalg import Array

Method: TypeAlias = Literal["bootstrap", "hac"]


def variance_test(
    first: ArrayLike, second: ArrayLike, *, method: Method = "bootstrap", seed: int = 0
) -> Difference:
    """Test two series of returns for equal variance.

    Parameters
    ----------
    first, second : array_like of shape (dates,)
        Returns on the same dates, in any one unit.
    method : {"bootstrap", "hac"}
        One of Ledoit and Wolf's (2011) two tests.
    seed : int
        The seed of the bootstrap.

    Returns
    -------
    estimate, low, high, p_value : float
        The first's volatility over the second's, its 95% interval, and the two-sided p-value.

    Examples
    --------
    >>> import numpy as np
    >>> market, noise = np.random.default_rng(0).normal(0, 0.04, (2, 240))
    >>> variance_test(0.8 * market + 0.2 * noise, market).high < 1
    True
    """
    pair = _pair(first, second, method)
    log = ledoit_wolf.compare(ledoit_wolf.log_volatility_ratio, pair, method, LEVEL, seed)
    return Difference._make(map(float, [*np.exp(log[:3]), log.p_value]))


def sharpe_test(
    first: ArrayLike,
    second: ArrayLike,
    *,
    periods_per_year: float = 1,
    method: Method = "bootstrap",
    seed: int = 0,
) -> Difference:
    """Test two series of excess returns for equal Sharpe ratios.

    Parameters
    ----------
    first, second : array_like of shape (dates,)
        Returns less the risk-free rate, on the same dates.
    periods_per_year : float
        Makes the difference annual. By default it is per period.
    method, seed
        As for ``variance_test``. These tests are Ledoit and Wolf's of 2008.

    Returns
    -------
    estimate, low, high, p_value : float
        The first's Sharpe ratio less the second's, its 95% interval, and the two-sided p-value.

    Examples
    --------
    >>> import numpy as np
    >>> market, noise = np.random.default_rng(0).normal(0, 0.04, (2, 240))
    >>> sharpe_test(market + 0.2 * noise + 0.01, market, periods_per_year=12).low > 0
    True
    """
    contrast = partial(ledoit_wolf.sharpe_difference, per_year=periods_per_year)
    found = ledoit_wolf.compare(contrast, _pair(first, second, method), method, LEVEL, seed)
    return Difference._make(map(float, found))


def _pair(first: ArrayLike, second: ArrayLike, method: Method) -> Array:
    if method not in get_args(Method):
        raise InputError(f"There is no method {method!r}. Use bootstrap or hac.")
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
    fewest = ledoit_wolf.FEWEST_RETURNS
    if pair.shape[1] < fewest:
        raise InputError(f"The test needs {fewest} returns and has {pair.shape[1]}. Pass more.")
    if not metrics.deviation(pair).all():
        raise InputError("One of the series is constant. Pass two series of risky returns.")
    return pair[:, None]
