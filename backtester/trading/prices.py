"""What one share costs in the account's currency, by the data. The broker's prices test it."""

import re

import numpy as np
import pandas as pd

from backtester.data import Market
from backtester.errors import InputError
from backtester.io.holdings import Holdings
from backtester.io.holdings.valuation import HUNDREDTH
from backtester.io.vendors.brokers import LONDON
from backtester.settings import some

SAME_PRICE = 0.04
"""The data's prices are the broker's if they are typically within this log ratio of them."""
PENCE_OR_POUNDS = "pence or pounds"
IN_HUNDREDTHS = {"GBp": "GBP", "ZAc": "ZAR", "ILA": "ILS", PENCE_OR_POUNDS: "GBP"}
EXCHANGES = {
    "": "US N O OQ",
    "EUR": "AS BR DE F HE IR LS MC MI PA VI",
    "CAD": "TO V",
    "JPY": "T JP",
    "AUD": "AX",
    "CHF": "SW",
    "HKD": "HK",
}
"""By currency: the suffixes of tickers, as in SAP.DE."""


def data_prices(holdings: Holdings, market: Market) -> tuple[pd.Series, pd.Series]:
    """By asset: the data's price in the account's currency, and why it has none, if it has none."""
    brokers, quotes = holdings.positions["price"], market.share_prices
    reasons = pd.Series("the data give no price of a share", quotes.index, dtype=object)
    currencies = currencies_of(market)
    prices = quotes.copy()
    for currency, listed in quotes.dropna().groupby(currencies):
        if len(ratios := (brokers / listed).dropna()):
            rate = _confirmed_rate(ratios, currency, holdings)
            reason = "the data's prices are not the broker's"
        else:
            rate = _stated_rate(currency, holdings, is_only=currencies.nunique() == 1)
            reason = (
                f"the data's price is in {currency or 'a currency'}, which may not be the account's"
            )
            if currency == PENCE_OR_POUNDS and currencies.nunique() == 1:
                raise InputError(
                    f"The prices of {some(listed.index, 3)} may be in pence or pounds. Give the "
                    "holdings both shares and values, or the data a column Currency of GBp or GBP."
                )
        prices[listed.index], reasons[listed.index] = rate * listed, reason
    return prices, reasons


def currencies_of(market: Market) -> pd.Series:
    """By asset: its currency as the data or its ticker's suffix give it, or else empty."""
    return pd.Series(
        {each: market.currencies.get(each) or _by_suffix(each) for each in market.assets}
    )


def _by_suffix(ticker: str) -> str:
    if LONDON.search(ticker):
        return PENCE_OR_POUNDS
    suffix = found[1] if (found := re.search(r"\.([A-Z]{2,3}|[FNOTV])$", ticker.upper())) else "US"
    known = (currency for currency, suffixes in EXCHANGES.items() if suffix in suffixes.split())
    return next(known, f"the currency of .{suffix}")


def _confirmed_rate(ratios: pd.Series, currency: str, holdings: Holdings) -> float:
    """The one rate, of those that the holdings show, which turns the data's prices into theirs."""
    rates = np.array([1.0, *holdings.rates.values()])
    rates = np.unique([*rates, *(HUNDREDTH * rates if currency in IN_HUNDREDTHS else [])])
    gaps = np.abs(np.log(ratios.to_numpy()[:, None] / rates))
    agreeing = set(gaps.argmin(axis=1)[gaps.min(axis=1) < SAME_PRICE])
    is_typical = np.median(gaps.min(axis=1)) < SAME_PRICE
    return float(rates[agreeing.pop()]) if is_typical and len(agreeing) == 1 else np.nan


def _stated_rate(currency: str, holdings: Holdings, *, is_only: bool) -> float:
    """Where no holding can confirm it. ``is_only`` says that the data have no other currency."""
    if currency == PENCE_OR_POUNDS:
        return np.nan
    unit, major = (
        HUNDREDTH if currency in IN_HUNDREDTHS else 1.0,
        IN_HUNDREDTHS.get(currency, currency),
    )
    if major in holdings.rates:
        return unit * holdings.rates[major]
    uncontradicted = (
        is_only and not (major and holdings.currencies) and set(holdings.rates.values()) <= {1}
    )
    return unit if uncontradicted or (major or "USD") in holdings.currencies else np.nan
