"""A fund's holdings, valued, confirmed and set beside the data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from backtester.data import Market
from backtester.data.calendar import as_days, period_ends
from backtester.errors import InputError
from backtester.io.holdings import SAME_VALUE, Holdings
from backtester.settings import some
from backtester.trading.prices import IN_HUNDREDTHS, currencies_of, data_prices

WEEK = pd.Timedelta(days=7)


@dataclass(frozen=True, eq=False)
class Account:
    """Each Series is by ticker: every asset of the data in its order, then those that it lacks."""

    holdings: Holdings
    weights: pd.Series
    wealth: float
    """The fund's value, or NaN if only the weights are known."""
    prices: pd.Series
    """The price of one share, or NaN."""
    shares: pd.Series
    why_no_price: pd.Series
    """Why there is no price, or empty."""
    broker_over_data: pd.Series
    """The broker's price over the data's, which shows a split that only one of them knows of."""

    @classmethod
    def of(cls, holdings: Holdings, market: Market, value: float | None = None) -> Self:
        """``value`` is the fund's as the broker shows it. It confirms money, or sizes weights."""
        positions = holdings.positions
        sizes = positions[["weight"] if holdings.in_weights else ["value", "shares"]]
        held = positions.index[(sizes.abs() > 0).any(axis=1)]
        if len(held) and not held.isin(market.assets).any():
            raise InputError(
                f"The data have none of the holdings ({some(held, 4)}). Spell the tickers as the "
                f"data do ({some(market.assets, 4)})."
            )
        doubts = [*holdings.doubts, *_staleness(holdings, market), *_foreign_cash(holdings, market)]
        tickers = pd.Index([*market.assets, *held.difference(market.assets)], name="asset")
        quotes, reasons = pd.Series(np.nan, tickers), pd.Series("", tickers)
        if value or not holdings.in_weights:
            quotes, reasons = (each.reindex(tickers) for each in data_prices(holdings, market))
        prices = positions["price"].reindex(tickers).fillna(quotes)
        reasons = reasons.fillna("the data lack it").where(prices.isna(), "")
        positions = positions.loc[held].reindex(tickers, fill_value=0.0)
        if holdings.in_weights:
            wealth, weights = value or np.nan, positions["weight"]
        else:
            values = positions["value"].fillna(positions["shares"] * prices)
            if len(unpriced := tickers[values.isna()]):
                raise InputError(
                    f"{holdings.name} has shares of {some(unpriced)} but no value, and "
                    f"{reasons[unpriced[0]]}. Give each its value in the account's currency, or "
                    "delete it if it is worthless."
                )
            wealth = float(values.sum() + holdings.cash.sum())
            _confirm(holdings.name, doubts, value, wealth)
            weights = values / wealth
        implied = (weights * wealth / prices).round(4)
        implied = implied.mask((implied - implied.round()).abs() < 0.01, implied.round())
        shares = positions["shares"].fillna(implied)
        return cls(holdings, weights, wealth, prices, shares, reasons, prices / quotes)

    @property
    def cash(self) -> float:
        """The cash, as a share of wealth."""
        return float(1 - self.weights.sum())


def _staleness(holdings: Holdings, market: Market) -> list[str]:
    """Refuse holdings that are newer than the data. Older ones may predate the last orders."""
    last = market.dates[-1]
    closed = pd.Timestamp(period_ends(as_days(market.dates[-1:]), market.frequency)[0])
    day = min(holdings.dates, key=lambda each: abs(each - last), default=last)
    if day > closed + WEEK:
        raise InputError(
            f"{holdings.name} is of {day:%Y-%m-%d}, and the data end on {last:%Y-%m-%d}. Bring the "
            "data up to date, with --refresh if they are Yahoo's."
        )
    doubt = f"it is of {day:%Y-%m-%d}, and the data run to {last:%Y-%m-%d}"
    if day < last - WEEK and holdings.in_weights:
        raise InputError(f"{holdings.name}: {doubt}. Give today's weights, or delete the date.")
    return [doubt] if day < last - WEEK else []


def _foreign_cash(holdings: Holdings, market: Market) -> list[str]:
    """A doubt, if only a row of cash names the account's currency and the data suggest another."""
    listed = currencies_of(market).filter(holdings.positions.index)
    others = {IN_HUNDREDTHS.get(each, each) or "USD" for each in listed} - holdings.currencies
    if holdings.currency_is_shown or not (holdings.currencies and others):
        return []
    return [
        f"its cash is in {min(holdings.currencies)}, and its securities may not be (name the "
        "currency in the header, as in 'Value (USD)')"
    ]


def _confirm(name: str, doubts: list[str], value: float | None, total: float) -> None:
    reasons = some(dict.fromkeys(doubts), 3)
    if value is None and doubts:
        raise InputError(
            f"{name} cannot be taken on trust: {reasons}. Give the fund's value as the broker "
            "shows it, cash included, with --value (value= in Python), or mend the file."
        )
    if value is not None and abs(total - value) > SAME_VALUE * value:
        raise InputError(
            f"{name} adds up to {total:,.2f}, not to the fund's value of {value:,.2f}"
            f"{f', and {reasons}' if doubts else ''}. Mend the file, so that it gives each "
            "position and the cash once, in the account's currency."
        )
    if not total > 0:
        raise InputError(f"The holdings are worth {total:g} in all. Check their cash and signs.")
