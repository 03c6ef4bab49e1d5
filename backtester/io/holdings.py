"""What an account holds. Its rows must agree with themselves, and with every total."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from math import isnan, nan
from pathlib import Path

import numpy as np
import pandas as pd

from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.io.numbers import says_percent
from backtester.io.positions import AMOUNTS, ROLES, Positions, Row, positions_in
from backtester.io.settings import Reading, for_another_file
from backtester.io.table import is_missing
from backtester.io.totals import without_totals
from backtester.io.valuation import value_all
from backtester.io.vendors.brokers import CASH, CODE, OWED, TOTAL
from backtester.io.vendors.labels import fold
from backtester.io.weights import LARGEST_SUM, are_percent
from backtester.settings import some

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
    rows = without_totals(file, _identified(file, assets))
    currencies, rates = value_all(file, rows)
    accounts = _grouped(rows, "account").values()
    chosen = [each for each in accounts if value and _is_worth(each, value)]
    rows = chosen[0] if len(chosen) == 1 and not _is_worth(rows, value or 0) else rows
    held = [row for row in rows if not row.is_cash]
    has_values = all(not isnan(row.value) for row in held or rows)
    in_weights = not has_values and all(not isnan(row.weight) for row in held or rows)
    doubts = [*file.doubts, *_doubts(rows), *_doubtful_rows(held, in_weights)]
    positions = _by_ticker(held)
    if in_weights:
        positions["weight"] = _as_fractions(file, rows, doubts) * positions["weight"]
        cash, doubts = pd.Series({"cash": 1 - positions["weight"].sum()}), []
    else:
        for row in (row for row in rows if isnan(row.value) and isnan(row.shares)):
            raise file.table.fault(row.number, "it has neither a value nor shares. Fill one in.")
        cash = _by_ticker([row for row in rows if row.is_cash])["value"]
    name = file.table.name
    return Holdings(name, positions, cash, in_weights, currencies, rates, file.dates, doubts)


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


def _identified(file: Positions, assets: Collection[str]) -> list[Row]:
    """The rows that hold an amount, each with its ticker, its currency and its sign."""
    if "amount" in file.labels and file.labels.keys().isdisjoint(["value", "shares"]):
        doubt = f"'{file.labels['amount']}' may be shares or money"
        if "price" in file.labels:
            raise InputError(f"{file.table.name}: {doubt}. Call it shares or value.")
        file.doubts.append(doubt)
    known, rows = set(assets), []
    labels = [_label(row, known) for row in file.rows]
    rates = {row.text["currency"]: row.rate for row in file.rows if row.rate > 0}
    for row, label, spelled in zip(file.rows, labels, as_spelled_in(known, labels), strict=True):
        # "Cash" is the account's cash, even where the data have the stock CASH.
        is_word = (CASH.search(label) and not row.price > 1.01) or TOTAL.search(label)
        row.ticker = label if is_word else spelled
        row.is_asset = row.ticker in known
        _fill_in(file, row, rates)
        if not all(isnan(getattr(row, role)) for role in ("shares", "value", "weight")):
            rows.append(row)
        elif row.is_asset or (row.price > 0 and not row.is_cash):
            cause = "it has no weight, value or shares. Fill one in, or delete it."
            raise file.table.fault(row.number, cause)
        elif re.fullmatch(r"[A-Z]{1,5}", row.ticker) and not row.is_cash and isnan(row.rate):
            file.doubts.append(f"{row.ticker} has no weight, value or shares")
    if not rows:
        raise InputError(f"{file.table.name} has a header but no holdings. Add them, or the cash.")
    return rows


def _label(row: Row, assets: set[str]) -> str:
    ticker = row.text["ticker"]
    if ticker in assets or not is_missing(ticker):
        return ticker
    words = (word for word in row.text["words"].split() if not is_missing(word))
    return row.text["name"] or " ".join(words)


def _fill_in(file: Positions, row: Row, rates: dict[str, float]) -> None:
    text, is_code = row.text, bool(re.fullmatch(CODE, row.ticker, re.I))
    is_called_cash = CASH.search(row.ticker) or CASH.search(text["class"])
    is_called_cash = is_called_cash or re.search("(?i)money market", text["name"])
    is_at_par = not abs(row.price - 1) > 0.01 or not abs(row.shares) > 0
    row.is_cash = not row.is_asset and (is_code or bool(is_called_cash and is_at_par))
    row.currency = (row.ticker if is_code and row.is_cash else text["currency"]).upper()
    row.currency = "" if is_missing(row.currency) or "BASE" in row.currency else row.currency
    row.rate = rates.get(row.currency, nan) if isnan(row.rate) else row.rate
    if "value" not in file.labels:
        row.value = row.amount
    if row.is_cash and isnan(row.value):
        row.value = row.cash
    is_short = fold(text["side"]) in ("short", "s", "sell") or fold(text["type"]) == "short"
    if row.shares * row.value < 0 and not is_short:
        file.doubts.append(f"the shares and the value of {row.ticker} differ in sign")
    if is_short or row.shares * row.value < 0:
        row.shares, row.value, row.weight = -abs(row.shares), -abs(row.value), -abs(row.weight)


def _grouped(rows: list[Row], role: str) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.ticker if role == "ticker" else row.text[role], []).append(row)
    return groups


def _is_worth(rows: list[Row], value: float) -> bool:
    return abs(np.nansum([row.value for row in rows]) - value) <= SAME_VALUE * value


def _by_ticker(rows: list[Row]) -> pd.DataFrame:
    lots = _grouped(rows, "ticker")
    sums = [
        [*np.sum([(row.shares, row.value, row.weight) for row in each], axis=0), each[0].price]
        for each in lots.values()
    ]
    return pd.DataFrame(sums, pd.Index(lots), ["shares", "value", "weight", "price"], dtype=float)


def _doubts(rows: list[Row]) -> Iterator[str]:
    for role in ("account", "date", "strategy", "setting", "draw"):
        if len(names := [name for name in _grouped(rows, role) if name]) > 1:
            yield f"it has rows for more than one {role} ({some(names, 3)})"
    for row in rows:
        if row.is_cash and OWED.search(row.ticker) and row.value > 0:
            yield f"'{row.ticker}' is owed, but has no minus sign"
    total = sum(row.weight for row in rows)
    if (
        not isnan(total + sum(row.value for row in rows))
        and not np.isclose(total, [1, 100], rtol=0.02).any()
    ):
        yield "its weights do not add up to 100%, so rows may be missing"


def _doubtful_rows(held: list[Row], in_weights: bool) -> Iterator[str]:
    counts_shares = not in_weights and not all(isnan(row.shares) for row in held)
    for row in held:
        is_side = fold(row.text["side"]) in ("", "long", "l", "short", "s")
        if not is_side or re.search("(?i)buy|sell|bought|sold", row.text["type"]):
            yield "its rows may be transactions"
        if not row.is_asset and is_missing(row.text["ticker"]):
            yield f"it gives no ticker for '{row.ticker}'"
        elif not row.is_asset and counts_shares and isnan(row.shares):
            yield f"'{row.ticker}' may be a security or cash"
    for ticker, lots in _grouped(held, "ticker").items():
        sizes = [row.value if isnan(row.shares) else row.shares for row in lots]
        kinds = {(row.text["account"], row.text["type"]) for row in lots}
        may_repeat = len(lots) > len(kinds) and not lots[0].text["detail"]
        if may_repeat and np.isclose(sizes, sum(sizes) / 2).any():
            yield f"one row of {ticker} may add up its others"


def _as_fractions(file: Positions, rows: list[Row], doubts: list[str]) -> float:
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
