"""A file of weights as a backtest's rebalances."""

import numpy as np
import pandas as pd

from backtester.config.study import Universe
from backtester.data.calendar import DAY, as_days, period_ends
from backtester.data.periods import History
from backtester.data.tickers import spelling
from backtester.engine.backtest import Rebalance
from backtester.engine.universe import Eligibility
from backtester.errors import InputError
from backtester.settings import some, suggest


def weights_by_row(table: pd.DataFrame, history: History) -> dict[int, pd.Series]:
    """By the source's row, in order: the non-zero weights by the asset's column.

    Weights count from the last close on or before their date. Of several at one close, the latest.
    """
    tickers = history.assets.tolist()
    known = {spelling(t): j for j, t in enumerate(tickers)} | {t: j for j, t in enumerate(tickers)}
    columns = {t: known.get(t, known.get(spelling(t))) for t in table["asset"].unique()}
    days = period_ends(as_days(pd.DatetimeIndex(table["date"])), history.frequency)
    rows = np.searchsorted(history.days, days, side="right") - 1
    table = table.assign(row=rows.clip(0))[np.busday_count(history.days[-1] + DAY, days + DAY) <= 0]
    table = table[table["date"] == table.groupby("row")["date"].transform("max")]
    held = table[table["weight"] != 0]
    if unknown := [ticker for ticker in held["asset"].unique() if columns[ticker] is None]:
        raise InputError(f"the data lack {some(unknown)}. {suggest(unknown[0], tickers)}")
    if table.empty:
        raise InputError(f"it has no weights up to {history.dates[-1]:%Y-%m-%d}. Check its dates.")
    if len(empty := table.loc[~table["row"].isin(held["row"]), "date"]):
        raise InputError(f"every weight of {empty.min():%Y-%m-%d} is 0. Make them sum to 1.")
    totals = held.groupby(["row", held["asset"].map(columns).astype(int)])["weight"].sum()
    return {row: weights.droplevel(0) for row, weights in totals.groupby(level=0)}


def given_rebalances(
    given: dict[int, pd.Series],
    scheduled: list[Rebalance],
    eligibility: Eligibility,
    universe: Universe,
    end: int,
    today: bool,
) -> list[Rebalance]:
    """A file starts with the study, and from then on trades on its own dates."""
    first = scheduled[0].row
    rows = {first, *(row for row in given if first < row < end), *([end - 1] if today else [])}
    rebalances = []
    for row in sorted(rows):
        weights = given[max(each for each in given if each <= row)]
        assets = np.union1d(eligibility.at(row, universe), weights.index)
        rebalances.append(
            Rebalance(row, assets, 0.0, weights.reindex(assets, fill_value=0.0).to_numpy())
        )
    return rebalances
