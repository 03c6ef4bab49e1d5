"""Every pair of strategies tested, with allowance for how many pairs there are."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.blocks import LEVEL, NEGLIGIBLE, Differences, log_volatility, mean_sharpe
from backtester.analysis.metrics import Array
from backtester.analysis.paths import Paths
from backtester.engine.record import Record

ALL_SETTINGS = "all settings"


def comparisons(record: Record) -> pd.DataFrame:
    """A row for each pair of strategies that survived, the less volatile one named first.

    With a sweep, the rows for the mean over all settings come first. Those for each setting
    follow, corrected for the number of settings too.
    """
    paths = Paths.of(record)
    pooled = compare(paths.pooled, paths.strategies, paths)
    if not paths.settings:
        return pooled
    each = [compare(part, paths.strategies, paths, len(paths.settings)) for part in paths.values]
    table = pd.concat([pooled, *each], keys=[ALL_SETTINGS, *paths.settings], names=["setting"])
    return table.reset_index(level="setting").reset_index(drop=True)


def ranking(returns: Array) -> list[int]:
    """The candidates that were ruined on no path, from the least volatile to the most."""
    survived = metrics.ruined(returns).sum(axis=0) == 0
    # Rounded, so that the first of two identical candidates leads whatever the noise.
    order = np.argsort(log_volatility(returns).round(9), kind="stable")
    return order[survived[order]].tolist()


def compare(returns: Array, labels: Sequence[str], paths: Paths, families: int = 1) -> pd.DataFrame:
    """Test paths by candidates by dates, as one of so many families of tests.

    Bonferroni's correction covers all pairs at once, so it also covers the pairs of whichever
    candidate turns out best, and an interval leaves out 1 just when its p-value is below 5%.
    """
    pairs = np.array(list(combinations(ranking(returns), 2)), dtype=int).reshape(-1, 2)
    risk = Differences.of(log_volatility, returns, pairs)
    excess = (returns - paths.risk_free)[..., ~np.isnan(paths.risk_free)]
    sharpe = Differences.of(mean_sharpe, excess, pairs)
    gaps = [risk.whole, *np.nan_to_num([risk.standard_error, sharpe.whole])]
    identical = np.abs(gaps).max(axis=0) <= NEGLIGIBLE
    tests = families * max(np.sum(~identical), 1)
    low, high = risk.interval(LEVEL / tests)
    names = np.array(labels, dtype=object)[pairs]
    return pd.DataFrame(
        {
            "strategy": names[:, 0],
            "versus": names[:, 1],
            "volatility_ratio": np.exp(risk.whole),
            "ratio_low": np.exp(low),
            # Two or three blocks can give a margin that overflows.
            "ratio_high": np.exp(np.minimum(high, 700)),
            "p_value": risk.p_value(),
            "corrected_p_value": np.minimum(tests * risk.p_value(), 1),
            "sharpe_difference": sharpe.whole * np.sqrt(paths.periods_per_year),
            "sharpe_p_value": sharpe.p_value(),
            "sharpe_corrected_p_value": np.minimum(tests * sharpe.p_value(), 1),
            "identical": identical,
        }
    )
