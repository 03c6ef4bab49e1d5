"""A portfolio's weights through time."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from backtester.errors import InputError
from backtester.io.folders import read_quotes
from backtester.io.lists import TOTAL
from backtester.io.numbers import says_percent
from backtester.io.quotes import Quotes
from backtester.io.settings import Reading, for_another_file

LARGEST_GROSS_IN_DECIMALS = 20
LARGEST_SUM = 3


def read_weights(source: Path | str | pd.DataFrame, reading: Reading | None = None) -> pd.DataFrame:
    """Read a strategy's dated weights.

    Parameters
    ----------
    source : path or DataFrame
        Rows of date, asset and weight, or dates by assets. Weights are decimals or percent.
    reading : DataSettings, optional
        Gives the encoding and the order of day and month.

    Returns
    -------
    DataFrame
        Columns ``date``, ``asset`` and ``weight`` (a decimal), sorted by date. Blanks are left out.

    Examples
    --------
    >>> import pandas as pd
    >>> read_weights(pd.DataFrame({"date": ["2024-01-31"], "A": [60], "B": [40]}))
            date asset  weight
    0 2024-01-31     A     0.6
    1 2024-01-31     B     0.4
    """
    quotes = dated_weights(source, for_another_file(reading))
    for notice in quotes.notices:
        logging.getLogger("backtester").warning(notice)
    frame = quotes.frame
    rows, columns = np.nonzero(frame.notna().to_numpy())
    weights = frame.to_numpy()[rows, columns]
    return pd.DataFrame(
        {"date": frame.index[rows], "asset": frame.columns[columns], "weight": weights}
    )


def dated_weights(source: Path | str | pd.DataFrame, reading: Reading) -> Quotes:
    """Dates by assets, in decimals. What a date's weights add up to tells their unit."""
    quotes = read_quotes(source, "weights", reading)
    if quotes.faults:
        raise InputError(quotes.faults[0].message)
    frame = _without_total(quotes.frame.dropna(how="all"))
    if frame.empty or np.isinf(frame).any(axis=None):
        raise InputError(
            f"{quotes.source} has no finite weights. Give rows of date, asset, weight."
        )
    net, gross = frame.sum(axis=1), frame.abs().sum(axis=1)
    look_so = are_percent(net.median(), gross.median(), any(map(says_percent, quotes.fields)))
    in_percent = reading.unit == "percent" if reading.unit else look_so
    if in_percent and not quotes.signed:
        frame, net = frame / 100, net / 100
    odd = (net.abs() > LARGEST_SUM) | ((gross > 0) & (gross < gross.max() / 50) & in_percent)
    if odd.any():
        raise InputError(
            f"{quotes.source}: the weights of {odd.idxmax():%Y-%m-%d} add up to "
            f"{net[odd].iloc[0]:.0%}. Write 5% alike on every date, as 0.05, 5 or 5%."
        )
    quotes.frame = frame
    return quotes


def are_percent(net: float, gross: float, says_so: bool) -> bool:
    """From the sum of a portfolio's weights, the sum of their sizes, and their column's name."""
    return gross > (1.5 if says_so else LARGEST_GROSS_IN_DECIMALS) and abs(net - 1) > 0.01


def _without_total(frame: pd.DataFrame) -> pd.DataFrame:
    """An asset may be called Total, but then it does not hold as much as a whole portfolio."""
    for name in filter(TOTAL.match, frame.columns):
        others = frame.drop(columns=name)
        is_whole = np.isclose(frame[name].median(), [1, 100], rtol=0.1).any()
        if is_whole and np.allclose(frame[name], others.sum(axis=1), rtol=0.01):
            return others
    return frame
