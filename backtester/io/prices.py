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
    end = np.datetime64(getattr(fields.reading, "end", None) or date.max)
    order = np.argsort(fields.days, kind="stable")
    order = order[fields.days[order] <= end]
    currency_row = _currency_row(fields)
    for place, column in enumerate(fields.chosen):
        traded = fields.beside(column.asset, *TRADED) if fields.content == "prices" else None
        traded = None if traded is column and column.role != "unadjusted_price" else traded
        rows = order[~np.isnan(values[:, place])[order]]
        if fields.tickers is None:
            assets, rows = [column.asset][: len(rows)], rows[-1:]
        else:
            rows = rows[~pd.Index(fields.tickers.codes[rows]).duplicated("last")]
            assets = list(fields.tickers[rows])
        prices = np.full(len(rows), np.nan if column.role in INDICES else 0.0)
        if traded:
            prices = np.abs(fields.numbers.cells(traded.number, rows))
        stated = fields.beside(column.asset, "currency")
        for asset, row, price in zip(assets, rows, prices, strict=True):
            cell = fields.table.cell(row, (stated or traded or column).number)
            mark = CURRENCY_MARK.search(f"{asset} ({cell})")
            currency = cell if stated else currency_row[column.number] or (mark[0] if mark else "")
            yield asset, fields.days[row], price, "GBp" if currency in ("GBX", "GBx") else currency


def _currency_row(fields: Fields) -> list[str]:
    named = (
        x for x in fields.table.head if ROLES.get(fold(x[fields.body.date_column])) == "currency"
    )
    return next(named, [""] * len(fields.table.columns))
