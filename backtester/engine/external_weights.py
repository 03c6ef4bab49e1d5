"""Weights that were decided elsewhere, as a backtest's rebalances."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.config.study import Universe
from backtester.data.calendar import DAY, Days, as_days, period_ends, period_starts
from backtester.data.periods import History
from backtester.data.tickers import as_spelled_in
from backtester.engine.backtest import Rebalance
from backtester.engine.universe import Eligibility
from backtester.errors import InputError
from backtester.settings import some, suggest


class ExternalWeights(NamedTuple):
    by_row: dict[int, pd.Series]
    """By the source's row, in order: the non-zero weights by the asset's column."""
    fixed: bool
    """Whether they are restored at each of the study's rebalances, having no dates of their own."""

    def rebalances(
        self, scheduled: list[Rebalance], eligibility: Eligibility, universe: Universe, end: int
    ) -> list[Rebalance]:
        """Dated weights start with the study, and then trade on their own dates before ``end``."""
        rows = [each.row for each in scheduled]
        if not self.fixed:
            live = [row for row in rows[-1:] if row == len(eligibility.history.days) - 1]
            rows = sorted({rows[0], *(row for row in self.by_row if rows[0] < row < end), *live})
        rebalances = []
        for row in rows:
            weights = self.by_row[max(each for each in self.by_row if each <= row)]
            assets = np.union1d(eligibility.at(row, universe), weights.index).astype(np.intp)
            aligned = weights.reindex(assets, fill_value=0.0).to_numpy()
            rebalances.append(Rebalance(row, assets, 0.0, aligned))
        return rebalances


def fixed_weights(weights: Mapping[str, float], history: History) -> ExternalWeights:
    """They can be held from the first row on which all their assets are quoted."""
    known = history.assets.tolist()
    held = {t: w for t, w in weights.items() if w and (t.casefold() != "cash" or t in known)}
    columns = _columns(list(held), history)
    by_column = pd.Series(list(held.values()), columns, dtype=float).groupby(level=0).sum()
    first = history.quoted[:, columns].argmax(axis=0).max(initial=0)
    return ExternalWeights({int(first): by_column}, fixed=True)


def dated_weights(table: pd.DataFrame, history: History) -> ExternalWeights:
    """A table's weights by row. Where several dates trade at one close, the latest counts."""
    days = _closes_traded_at(as_days(pd.DatetimeIndex(table["date"])), history)
    rows = np.searchsorted(history.days, days, side="right") - 1
    table = table.assign(row=rows.clip(0))[np.busday_count(history.days[-1] + DAY, days + DAY) <= 0]
    if table.empty:
        raise InputError(f"it has no weights up to {history.dates[-1]:%Y-%m-%d}. Check its dates.")
    table = table[table["date"] == table.groupby("row")["date"].transform("max")]
    held = table[table["weight"] != 0]
    tickers = held["asset"].unique().tolist()
    columns = held["asset"].map(dict(zip(tickers, _columns(tickers, history), strict=True)))
    totals = held.groupby(["row", columns])["weight"].sum()
    by_row = {row: weights.droplevel(0) for row, weights in totals.groupby(level=0)}
    in_cash = pd.Series(index=pd.Index([], dtype=int), dtype=float)
    return ExternalWeights(
        {r: by_row.get(r, in_cash) for r in sorted(set(table["row"]))}, fixed=False
    )


def _closes_traded_at(days: Days, history: History) -> Days:
    """On weekly or monthly data, weights of a period's first weekday are held through that period.

    Later ones wait for its close, since the close before would let them see ahead. So do weights
    that bear the very date of one of the data's rows.
    """
    if history.frequency == "daily":
        return days
    starts = period_starts(days, history.frequency)
    new_year = np.busday_offset(days.astype("datetime64[Y]"), 0, "forward", "1111110")
    opens = np.busday_count(starts, days, holidays=new_year) == 0
    opens &= ~np.isin(days, as_days(history.dates))
    return np.where(opens, starts - DAY, period_ends(days, history.frequency))


def _columns(tickers: list[str], history: History) -> np.ndarray:
    known = history.assets.tolist()
    columns = pd.Index(known).get_indexer(as_spelled_in(known, tickers))
    if unknown := [ticker for ticker, column in zip(tickers, columns, strict=True) if column < 0]:
        raise InputError(f"the data lack {some(unknown)}. {suggest(unknown[0], known)}")
    return columns
