"""A portfolio's weights through time: from a table, or from an index fund's own holdings."""

import logging
import re
from collections.abc import Collection
from pathlib import PurePath

import numpy as np
import pandas as pd

from backtester.errors import InputError
from backtester.io.frames import Quotes
from backtester.io.funds import funds_at
from backtester.io.lists import TOTAL
from backtester.io.numbers import says_percent
from backtester.io.quotes import read_quotes
from backtester.io.settings import Reading, TableLike, for_another_file
from backtester.io.unpack import name_of

LARGEST_GROSS_IN_DECIMALS = 20
LARGEST_SUM = 3
CASH = re.compile(r"(?i)\W*cash([ _(]+[a-z]{3})?\W*")


def read_weights(
    source: TableLike, reading: Reading | None = None, assets: Collection[str] = ()
) -> pd.DataFrame:
    """Read a strategy's dated weights.

    Parameters
    ----------
    source : path or DataFrame
        Rows of date, asset and weight, or dates by assets. Weights are decimals or percent.
    reading : DataSettings, optional
        Gives the encoding and the order of day and month.
    assets : collection of str
        The data's tickers. A row called cash is left out, unless it is one of these.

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
    quotes = dated_weights(source, for_another_file(reading), assets)
    for notice in quotes.notices:
        logging.getLogger("backtester").warning(notice)
    frame = quotes.frame
    rows, columns = np.nonzero(frame.notna().to_numpy())
    weights = frame.to_numpy()[rows, columns]
    return pd.DataFrame(
        {"date": frame.index[rows], "asset": frame.columns[columns], "weight": weights}
    )


def dated_weights(source: TableLike, reading: Reading, assets: Collection[str]) -> Quotes:
    """Dates by assets, in decimals and without cash. A date's sum tells the weights' unit."""
    if funds := funds_at(source, reading):
        lists: dict[pd.Timestamp, pd.Series] = {}
        for day, weights in (each for fund in funds for each in fund.weights()):
            if not lists.setdefault(day, weights).equals(weights):
                raise InputError(f"{name_of(source)} has two lists for {day:%Y-%m-%d}. Keep one.")
        return Quotes(pd.DataFrame(lists).T.sort_index(), PurePath(name_of(source)).name)
    quotes = read_quotes(source, "weight", reading)
    quotes.refuse_faults()
    frame = _without_total(quotes.frame.dropna(how="all"))
    if frame.empty or np.isinf(frame).any(axis=None):
        raise InputError(
            f"{quotes.source} has no finite weights. Give rows of date, asset, weight."
        )
    net, gross = frame.sum(axis=1), frame.abs().sum(axis=1)
    look_so = are_percent(net.median(), gross.median(), any(map(says_percent, quotes.fields)))
    in_percent = reading.unit == "percent" if reading.unit else look_so
    if in_percent and not quotes.with_percent_signs:
        frame, net = frame / 100, net / 100
    odd = (net.abs() > LARGEST_SUM) | ((gross > 0) & (gross < gross.max() / 50) & in_percent)
    if odd.any():
        raise InputError(
            f"{quotes.source}: the weights of {odd.idxmax():%Y-%m-%d} add up to "
            f"{net[odd].iloc[0]:.0%}. Write 5% alike on every date, as 0.05, 5 or 5%."
        )
    cash = [name for name in frame if CASH.fullmatch(name) and name not in assets]
    quotes.frame = frame.drop(columns=cash)
    quotes.frame.loc[quotes.frame.isna().all(axis=1)] = 0.0
    return quotes


def are_percent(net: float, gross: float, says_so: bool) -> bool:
    """Whether weights are percent, from their net and gross sums and their column's name."""
    return gross > (1.5 if says_so else LARGEST_GROSS_IN_DECIMALS) and abs(net - 1) > 0.01


def _without_total(frame: pd.DataFrame) -> pd.DataFrame:
    """An asset may be called Total, but then it does not hold as much as a whole portfolio."""
    for name in filter(TOTAL.match, frame.columns):
        others = frame.drop(columns=name)
        is_whole = np.isclose(frame[name].median(), [1, 100], rtol=0.1).any()
        if is_whole and np.allclose(frame[name], others.sum(axis=1), rtol=0.01):
            return others
    return frame
