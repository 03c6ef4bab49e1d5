"""A fund's holdings, valued and set beside the data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from backtester.data.periods import History
from backtester.errors import InputError
from backtester.io import Holdings
from backtester.settings import some

SAME_PRICE = 0.25
"""The data's prices are a share's if they are typically within this log ratio of the broker's."""


@dataclass(frozen=True, eq=False)
class Account:
    weights: pd.Series
    """By ticker: every asset of the data in its order, then those that the data lack."""
    wealth: float
    """In money, or NaN if the holdings are weights."""
    prices: pd.Series
    """Of one share, or NaN where that is not known."""
    shares: pd.Series

    @classmethod
    def of(cls, holdings: Holdings, history: History) -> Self:
        amounts = holdings.amounts[holdings.amounts != 0]
        tickers = pd.Index([*history.assets.tolist(), *amounts.index.difference(history.assets)])
        if len(amounts) and len(tickers) == len(history.assets) + len(amounts):
            raise InputError(
                f"The data have none of the holdings ({some(amounts.index, 4)}). Spell the tickers "
                f"as the data do ({some(history.assets, 4)})."
            )
        prices = holdings.prices.combine_first(_last_prices(holdings, history)).reindex(tickers)
        values = amounts.reindex(tickers, fill_value=0.0)
        if holdings.unit == "shares":
            if unpriced := [ticker for ticker in amounts.index if np.isnan(prices[ticker])]:
                raise InputError(
                    f"The holdings give shares of {some(unpriced)}, and the data have no price of "
                    "a share for them. Add a column of prices or values to the holdings."
                )
            values = (values * prices).fillna(0.0)
        wealth = values.sum() + holdings.cash
        if not wealth > 0:
            raise InputError(
                f"The holdings are worth {wealth:g} in all. Check their cash and signs."
            )
        shares = holdings.shares.reindex(tickers)
        if holdings.unit == "weight":
            return cls(values, np.nan, prices, shares)
        return cls(values / wealth, wealth, prices, shares.fillna((values / prices).round()))

    @property
    def cash(self) -> float:
        return float(1 - self.weights.sum())

    def whole_shares(self, target: pd.Series, trade_rate: float) -> pd.Series:
        """To trade, rounded down so that cash pays for them and their cost. NaN without a price."""
        money = (target - self.weights) * self.wealth
        if (bought := money.clip(lower=0).sum()) > 0:
            money[money > 0] *= max(1 - trade_rate * money.abs().sum() / bought, 0)
        shares = np.floor((money / self.prices).round(6))
        shares = shares.mask((target >= 0) & (shares < -self.shares), -np.floor(self.shares))
        return shares.mask(target == 0, -self.shares) + 0.0


def _last_prices(holdings: Holdings, history: History) -> pd.Series:
    """The data's, unless they are returns, or the broker's show that they are only indices."""
    prices = pd.Series(history.levels[-2], history.assets)[history.alive[-2]]
    gap = np.abs(np.log(holdings.prices / prices)).dropna()
    usable = history.from_prices and (gap.empty or gap.median() < SAME_PRICE)
    return prices if usable else prices[:0]
