"""A table's prices: adjusted by the factors beside them, and as last traded."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.errors import InputError
from backtester.io.fields import Fields
from backtester.io.header import Column
from backtester.io.vendors.labels import (
    ADJUSTED,
    CURRENCY_MARK,
    INDICES,
    LACKS_DIVIDENDS,
    ROLES,
    TRADED,
    fold,
)

Values = NDArray[np.float64]

NEVER = -(10**9)
POWERS = {"split_divisor": -1, "price_factor": 1, "dividend_factor": 1}


def adjust(prices: Values, column: Column, fields: Fields) -> list[Column]:
    """Apply the factors beside a price, in place, and give their columns."""
    if column.role in ADJUSTED:
        return []
    factors = [each for role in POWERS if (each := fields.beside(column.asset, role))]
    is_raw = column.role == "unadjusted_price"
    if not (is_raw and factors and factors[0].role != "dividend_factor"):
        split = fields.beside(column.asset, "split", "split_divisor", "price_factor")
        if is_raw or (split and (((ratios := fields.read(split)) > 0) & (ratios != 1)).any()):
            raise InputError(
                f"{fields.table.name}: '{column.label}' is not adjusted for splits, so a split "
                "would count as a loss. Export adjusted prices or the vendor's own factors with "
                "it, or name total returns under data.returns."
            )
        return []
    np.abs(prices, out=prices, where=column.unit == "signed")
    assets = np.zeros(len(prices)) if fields.tickers is None else fields.tickers.codes
    order = np.lexsort((fields.days, assets))
    for each in factors:
        factor, by = pd.Series(fields.read(each)[order]), assets[order]
        factor = factor.where(factor > 0) ** POWERS[each.role]
        if each.role == "dividend_factor":  # A blank one has not changed.
            factor = factor.groupby(by).ffill().groupby(by).bfill().fillna(1)
        elif _adds_jumps(prices[order], factor.to_numpy(), by):
            raise InputError(
                f"{fields.table.name}: applying '{each.label}' to '{column.label}' would add "
                "jumps, not remove them. Delete it if the prices are adjusted, or else invert it."
            )
        prices[order] *= factor.to_numpy()
    return factors


def _adds_jumps(prices: Values, factors: Values, assets: NDArray) -> bool:
    """Whether most splits are more of a jump with the factors than without."""
    with np.errstate(all="ignore"):
        moves, steps = np.diff(np.log([prices, factors]))
        splits = (np.abs(steps) > 0.3) & (np.diff(assets) == 0) & np.isfinite(moves)
        return 2 * np.count_nonzero(splits & (np.abs(moves + steps) > np.abs(moves))) > splits.sum()


def dividend_doubts(used: list[Column]) -> list[str]:
    """What the report must say of the prices in these columns, unless they have the dividends."""
    if any(each.role in ("dividend_factor", "price_factor") for each in used):
        return []
    plain = {each.label: each.role for each in used if each.role not in (*ADJUSTED, *POWERS)}
    return [
        f"{label} usually leaves out dividends, which understates returns."
        if role in LACKS_DIVIDENDS
        else f"The data do not say whether {label} is adjusted for splits and dividends."
        for label, role in plain.items()
    ]


def last_trades(values: Values, fields: Fields) -> Iterator[tuple[str, np.datetime64, float, str]]:
    """Each asset's last date by ``data.end``, with the price of one share and its currency.

    The price is NaN for an index, and 0 where the quotes themselves are that price.
    """
    table, dates = fields.table, fields.body.date_column
    units = next((row for row in table.head if ROLES.get(fold(row[dates])) == "currency"), None)
    for column, assets, rows in _last_rows(values, fields):
        prices = [np.nan if column.role in INDICES else 0.0] * len(rows)
        traded = fields.beside(column.asset, *TRADED) if fields.content == "prices" else None
        if traded and (traded is not column or column.role == "unadjusted_price"):
            prices = np.abs(fields.numbers.cells(traded.number, rows)).tolist()
        stated = fields.beside(column.asset, "currency")
        for asset, row, price in zip(assets, rows, prices, strict=True):
            is_bare = fields.numbers.all_bare and not stated
            currency = "" if is_bare else table.cell(row, (stated or column).number)
            if not stated:
                mark = CURRENCY_MARK.search(f"{asset} ({currency})")
                currency = units[column.number] if units else mark[0] if mark else ""
            yield asset, fields.days[row], price, "GBp" if currency in ("GBX", "GBx") else currency


def _last_rows(values: Values, fields: Fields) -> Iterator[tuple[Column, list[str], list[int]]]:
    """For each chosen column: its assets, and the row of each one's last quote by ``data.end``."""
    end = np.datetime64(getattr(fields.reading, "end", None) or date.max)
    days = np.where(fields.days <= end, fields.days.view(np.int64), NEVER)
    if fields.tickers is None:
        order, quoted = np.argsort(days)[::-1], ~np.isnan(values) & (days > NEVER)[:, None]
        lasts = order[quoted[order].argmax(axis=0)] if len(days) else []
        for place in np.flatnonzero(quoted.any(axis=0)):
            yield fields.chosen[place], [fields.chosen[place].asset], [lasts[place]]
        return
    days, codes = np.where(np.isnan(values[:, 0]), NEVER, days), fields.tickers.codes
    latest = np.full(len(fields.tickers.categories), NEVER + 1)
    np.maximum.at(latest, codes, days)
    rows = np.flatnonzero(days == latest[codes])
    yield fields.chosen[0], list(fields.tickers[rows]), rows.tolist()
