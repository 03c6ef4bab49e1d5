"""What an account holds. Its rows must agree with themselves, and with every total."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import isnan
from pathlib import Path

import numpy as np
import pandas as pd

from backtester.errors import InputError
from backtester.io.holdings.doubts import doubts_about
from backtester.io.holdings.positions import AMOUNTS, ROLES, Positions, Row, positions_in
from backtester.io.holdings.rows import grouped, identified
from backtester.io.holdings.totals import without_totals
from backtester.io.holdings.valuation import currency_shown, value_all
from backtester.io.numbers import says_percent
from backtester.io.settings import Reading, for_another_file
from backtester.io.vendors.labels import fold
from backtester.io.weights import LARGEST_SUM, are_percent

UNNAMED = "Weights"
"""The label given to a mapping's numbers, which could as well be shares."""
SAME_VALUE = 0.001
"""How near, as a share of it, the fund's stated value must be to the sum of the rows."""


@dataclass(frozen=True, eq=False)
class Holdings:
    name: str
    positions: pd.DataFrame
    """By ticker, lots added up: shares, price, value and weight, or NaN. Money is the account's."""
    cash: pd.Series
    """By label: money, or weights if the positions are."""
    in_weights: bool
    currencies: set[str]
    """Those that the account may be kept in. Empty if nothing says."""
    currency_is_shown: bool
    """Whether the securities show it. If only a row of cash does, they may be in another."""
    rates: dict[str, float]
    """By currency of the file's prices: what one unit is worth in the account's."""
    dates: list[pd.Timestamp]
    """The ways to read the date on which it was drawn up."""
    doubts: list[str]
    """Why the fund's value must confirm this reading."""


def read_holdings(
    source: Path | str | pd.DataFrame | pd.Series | Mapping[str, float],
    reading: Reading | None = None,
    assets: Collection[str] = (),
    value: float | None = None,
) -> Holdings:
    """Read an account's positions.

    A mapping holds weights, and so does a Series unless its name says otherwise. The data's
    ``assets`` are never taken for cash. Of several accounts, one that is worth ``value`` is chosen.

    Examples
    --------
    >>> read_holdings({"A": 0.5, "B": 0.25}).cash.sum().item()
    0.25
    """
    file = positions_in(_as_table(source), for_another_file(reading))
    rows = without_totals(file, identified(file, assets))
    currencies, rates = value_all(file, rows)
    accounts = grouped(rows, "account").values()
    chosen = [each for each in accounts if value and _is_worth(each, value)]
    rows = chosen[0] if len(chosen) == 1 and not _is_worth(rows, value or 0) else rows
    held = [row for row in rows if not row.is_cash]
    has_values = all(not isnan(row.value) for row in held or rows)
    in_weights = not has_values and all(not isnan(row.weight) for row in held or rows)
    doubts = [*file.doubts, *doubts_about(file, rows, in_weights)]
    _refuse_mixtures(file, held)
    positions = _by_ticker(held)
    if in_weights:
        positions["weight"] = _weight_unit(file, rows, doubts) * positions["weight"]
        cash, doubts = pd.Series({"cash": 1 - positions["weight"].sum()}), []
    else:
        for row in (row for row in rows if isnan(row.value) and isnan(row.shares)):
            raise file.table.fault(row.number, "it has neither a value nor shares. Fill one in.")
        cash = _by_ticker([row for row in rows if row.is_cash])["value"]
    shown = not held or any(row.currency or currency_shown(file, row) for row in held)
    return Holdings(
        file.table.name, positions, cash, in_weights, currencies, shown, rates, file.dates, doubts
    )


def _as_table(source: object) -> Path | str | pd.DataFrame:
    if isinstance(source, Mapping | pd.Series):
        series = pd.Series(source, dtype=object)
        is_named = ROLES.get(fold(str(series.name))) in AMOUNTS
        return series.to_frame(series.name if is_named else UNNAMED).rename_axis("ticker")
    if not isinstance(source, pd.DataFrame | Path | str):
        raise InputError(
            f"Holdings are a file, a DataFrame or a dict, not {type(source).__name__}."
        )
    return source


def _is_worth(rows: list[Row], value: float) -> bool:
    return abs(np.nansum([row.value for row in rows]) - value) <= SAME_VALUE * value


def _refuse_mixtures(file: Positions, held: list[Row]) -> None:
    """A bond may be listed under its issuer's ticker."""
    for first, *lots in grouped(held, "ticker").values():
        for row in lots:
            if row.text["class"] != first.text["class"] or abs(row.price / first.price - 1) > 0.2:
                raise file.table.fault(
                    row.number,
                    f"this is not the same security as the {row.ticker} above, by its type or its "
                    "price. Give it a name of its own.",
                )


def _by_ticker(rows: list[Row]) -> pd.DataFrame:
    lots = grouped(rows, "ticker")
    sums = [
        [*np.sum([(row.shares, row.value, row.weight) for row in each], axis=0), each[0].price]
        for each in lots.values()
    ]
    return pd.DataFrame(sums, pd.Index(lots), ["shares", "value", "weight", "price"], dtype=float)


def _weight_unit(file: Positions, rows: list[Row], doubts: list[str]) -> float:
    """What makes decimals of the weights. Only a sum of 100% settles a doubt about them."""
    label, name = file.labels["weight"], file.table.name
    weights = [row.weight for row in rows if not isnan(row.weight)]
    net, gross = sum(weights), sum(map(abs, weights))
    in_percent = are_percent(net, gross, says_percent(label))
    unit = 0.01 if in_percent and (label != UNNAMED or abs(net - 100) < 1) else 1
    net, has_cash = net * unit, any(row.is_cash and not isnan(row.weight) for row in rows)
    if doubts and abs(net - 1) > 0.005:
        raise InputError(
            f"{name}: {doubts[0]}, and the weights add up to {net:.1%}. Keep only one portfolio's "
            "tickers and weights, or add its cash."
        )
    if abs(net) > LARGEST_SUM or (has_cash and abs(net - 1) > 0.02):
        raise InputError(
            f"{name}: the weights add up to {net:.1%}. Write 5% as 0.05 or 5%; for other "
            "amounts, give a table with a column called value or shares."
        )
    return unit
