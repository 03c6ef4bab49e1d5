"""What an account holds, as a broker exports it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.io.lists import TOTAL, column_named, headed_tables, refuse_extra_cells
from backtester.io.numbers import Numbers, says_percent
from backtester.io.settings import Reading, for_another_file
from backtester.io.table import Table, names_in, refuse_several
from backtester.io.vendors.labels import CURRENCIES, PORTFOLIOS, POSITIONS, fold
from backtester.io.weights import LARGEST_SUM, are_percent
from backtester.settings import some

Unit = Literal["weight", "value", "shares"]

UNNAMED = "weight (unnamed)"
"""The name given to a mapping's numbers, which could as well be shares."""
AMOUNTS = ["value", "weight", "shares"]
SHORT = ("short", "s", "sell")
CASH = re.compile(
    r"(?i)(?<![a-z])(cash|money market|pending activity)(?![a-z])"
    r"|^(\w+\*\*|USD|EUR|GBP|CHF|JPY|CAD|AUD|HKD)$"
)


@dataclass(frozen=True, eq=False)
class Holdings:
    """An account's positions by ticker, with the lots of each added up."""

    unit: Unit
    """``shares`` only if some position has no price, value or weight."""
    amounts: pd.Series
    """In that unit, without cash. Weights are decimals."""
    cash: float
    """A weight if the unit is, and otherwise money."""
    prices: pd.Series
    """Of the positions for which the file gives or implies one."""
    shares: pd.Series
    """Of the positions for which the file gives or implies them."""


def read_holdings(
    source: Path | str | pd.DataFrame | pd.Series | Mapping[str, float],
    reading: Reading | None = None,
    assets: Collection[str] = (),
) -> Holdings:
    """Read an account's positions.

    Parameters
    ----------
    source : path, DataFrame, Series or mapping
        A column of tickers, and one of weights, values or shares; prices too, if there are any.
        A mapping holds weights, and so does a Series unless its name says otherwise.
    reading : DataSettings, optional
        Gives the encoding and the decimal mark.
    assets : collection of str
        The data's tickers. Others are kept too, but these are never taken for cash or a total.

    Returns
    -------
    Holdings

    Examples
    --------
    >>> held = read_holdings({"A": 0.5, "B": 0.25})
    >>> held.unit, held.cash
    ('weight', 0.25)
    """
    table, columns = _table(source, reading)
    rows = _rows(table, columns, reading)
    rows["is_cash"] = [
        ticker not in assets and _is_cash(ticker, words)
        for ticker, words in zip(rows["ticker"], rows["words"], strict=True)
    ]
    rows = rows.drop(_totals(table, rows, assets))
    cash, held = rows[rows["is_cash"]], rows[~rows["is_cash"]]
    for row in held.index[held["ticker"] == ""]:
        raise table.fault(row, "it names no asset. Fill in its ticker, or delete the row.")
    unit = _unit(table, rows, held)
    tickers = as_spelled_in(assets, held["ticker"])
    lots = held[AMOUNTS].groupby(pd.Index(tickers, name="asset"), sort=False)
    sums = lots.sum().where(lots.count().eq(lots.size(), axis=0))
    amounts, money = sums[unit], float(cash["value"].fillna(cash["shares"]).sum())
    if unit == "value":
        _check_values(table, columns, rows)
    if unit == "weight" or held["ticker"].duplicated().any():
        refuse_several(table, [*PORTFOLIOS, "date", "asofdate"])
    if unit == "weight":
        amounts, money = _as_fractions(table, columns["weight"], amounts, cash["weight"])
    elif cash["value"].fillna(cash["shares"]).isna().any():
        raise table.fault(cash.index[0], "the cash has no value. Fill it in, or delete the row.")
    prices = (sums["value"] / sums["shares"]).rename("price")
    return Holdings(
        unit, amounts, money, prices[prices.between(0, np.inf, "neither")], sums["shares"].dropna()
    )


def _table(source: Any, reading: Reading | None) -> tuple[Table, dict[str, int]]:
    """The rows under the header, and the column of each thing that it names."""
    if isinstance(source, Mapping | pd.Series):
        series = pd.Series(source, dtype=object)
        is_named = any(fold(str(series.name)) in names for names in POSITIONS.values())
        source = series.to_frame(series.name if is_named else UNNAMED).rename_axis("ticker")
    elif not isinstance(source, pd.DataFrame | Path | str):
        raise InputError(
            f"Holdings are a file, a DataFrame or a dict, not {type(source).__name__}."
        )
    if (
        isinstance(source, pd.DataFrame)
        and source.index.name is None
        and source.index.dtype.kind == "O"
    ):
        source = source.rename_axis("ticker")
    for table in headed_tables(source, reading):
        found = {key: column_named(table, names) for key, names in POSITIONS.items()}
        columns = {key: number for key, number in found.items() if number is not None}
        if "ticker" in columns and columns.keys() & AMOUNTS:
            return table, columns
    raise InputError(
        f"{'The DataFrame' if isinstance(source, pd.DataFrame) else source}: found no header of "
        "holdings. Name one column ticker, and another weight, value or shares."
    )


def _rows(table: Table, columns: dict[str, int], reading: Reading | None) -> pd.DataFrame:
    """The rows that hold an amount, by their place in the table."""
    texts = _first_table(table)
    tickers = {row: cells[columns["ticker"]] for row, cells in texts.items()}
    rows = pd.DataFrame(np.nan, list(texts), [*AMOUNTS, "price"])
    numbers = Numbers(table, for_another_file(reading), lenient=True)
    for key in rows.columns.intersection(list(columns)):
        rows[key] = numbers.column(columns[key], key)[list(texts)]
    for key in rows.columns.intersection(list(columns)):
        for row in {*numbers.unread.get(columns[key], ()), *rows.index[np.isinf(rows[key])]}:
            if row in texts and (rows.loc[row].notna().any() or _is_ticker(tickers[row])):
                raise numbers.fault(row, columns[key], table.head[-1][columns[key]])
    for row in rows.index[rows[AMOUNTS].isna().all(axis=1)]:
        if _is_ticker(tickers[row]) and not CASH.search(tickers[row]):
            raise table.fault(row, "it has no weight, value or shares. Fill one in, or delete it.")
    rows = rows.dropna(subset=AMOUNTS, how="all").copy()
    if rows.empty:
        raise InputError(f"{table.name} has a header but no holdings. Add a row for each, or cash.")
    if "side" in columns:
        is_short = [fold(texts[row][columns["side"]]) in SHORT for row in rows.index]
        rows.loc[is_short, AMOUNTS] = -rows.loc[is_short, AMOUNTS].abs()
    return rows.assign(
        value=rows["value"].fillna(rows["shares"] * rows["price"]),
        shares=rows["shares"].fillna(rows["value"] / rows["price"].where(rows["price"] > 0)),
        ticker=[tickers[row] for row in rows.index],
        words=[" ".join(texts[row]) for row in rows.index],
    )


def _first_table(table: Table) -> dict[int, list[str]]:
    """The cells of each row down to a header of other columns, such as one of transactions."""
    texts = {}
    for row in range(len(table.lines)):
        cells = table.row(row)
        if not {"symbol", "ticker"} & set(map(fold, cells)):
            texts[row] = cells
        elif cells != table.head[-1]:
            break
    refuse_extra_cells(table, texts)
    if texts and table.lines[0] - 1 in table.widths and not table.head[-1][0]:
        raise table.fault(0, "it has more cells than the header. Quote numbers such as 1,000.")
    return texts


def _is_ticker(label: str) -> bool:
    return bool(re.fullmatch(r"\w[\w./-]*", label)) and not TOTAL.match(label)


def _is_cash(ticker: str, words: str) -> bool:
    return bool(CASH.search(ticker or words)) or "money market" in words.lower()


def _totals(table: Table, rows: pd.DataFrame, assets: Collection[str]) -> list[int]:
    """The rows that add up others. An asset called Total does not."""
    totals: list[int] = []
    for row, ticker, words, price, is_cash in rows[
        ["ticker", "words", "price", "is_cash"]
    ].itertuples():
        if (ticker and not TOTAL.search(ticker)) or (price > 0 and ticker in assets):
            continue
        others = rows.drop([*totals, row])
        parts = [others, others[~others["is_cash"]]]
        if ticker not in assets:
            parts += [others.loc[:row], others.loc[max(totals, default=0) : row]]
        given = rows.loc[row, ["value", "weight"]].dropna().astype(float)
        adds_up = any(np.allclose(part[given.index].sum(), given, rtol=0.005) for part in parts)
        if ticker in assets:
            totals += [row] if adds_up and len(given) and len(others) > 1 else []
        elif price > 0 and not adds_up:
            continue
        elif fold(ticker) in ("total", "totals") and not adds_up:
            cause = "the rows do not add up to this total. Export them all, or delete this row."
            raise table.fault(row, cause)
        elif not is_cash and (
            re.search(r"(?i)total(s?$| )", ticker or words) or (adds_up and len(given))
        ):
            totals.append(row)
    return totals


def _unit(table: Table, rows: pd.DataFrame, held: pd.DataFrame) -> Unit:
    units: tuple[Unit, ...] = ("value", "weight", "shares")
    for unit in units:
        if (held if len(held) else rows)[unit].notna().all():
            return unit
    most = held[AMOUNTS].count().idxmax()
    raise table.fault(held[most].isna().idxmax(), f"it lacks the {most} that others have. Add it.")


def _check_values(table: Table, columns: dict[str, int], rows: pd.DataFrame) -> None:
    """Refuse values that may be counts of shares, or are in several currencies."""
    number = columns.get("value", columns.get("price", 0))
    label = table.head[-1][number]
    if fold(label) == "amount" and "price" in columns and "shares" not in columns:
        raise InputError(
            f"{table.name}: '{label}' may be shares or money. Call it shares or value."
        )
    cells = table.texts(number)
    currencies = {sign for row in rows.index for sign in re.findall("[$€£¥₹₩]", cells[row])}
    is_converted = (abs(rows["shares"] * rows["price"] / rows["value"] - 1) > 0.02).any()
    is_converted |= bool(re.search(r"(?i)base|usd|eur|gbp|chf|jpy|[$€£]", label))
    if not is_converted and (column := column_named(table, CURRENCIES)) is not None:
        currencies = set(names_in(table.columns[column])[rows.index]) - {""}
    if len(currencies) > 1:
        raise InputError(
            f"{table.name} has amounts in {some(sorted(currencies))}. Give all values in one "
            "currency, and name it in their header, as in 'Value (USD)'."
        )


def _as_fractions(
    table: Table, column: int, weights: pd.Series, cash: pd.Series
) -> tuple[pd.Series, float]:
    """The weights in decimals, and what is left for cash."""
    label = table.head[-1][column]
    net, gross = weights.sum() + cash.sum(), weights.abs().sum() + cash.abs().sum()
    if are_percent(net, gross, says_percent(label)) and (label != UNNAMED or abs(net - 100) < 1):
        weights, net = weights / 100, net / 100
    if abs(net) > LARGEST_SUM or (cash.count() and abs(net - 1) > 0.02):
        raise InputError(
            f"{table.name}: the weights add up to {net:.1%}. Write 5% as 0.05 or 5%; for other "
            "amounts, give a table with a column called value or shares."
        )
    return weights, float(1 - weights.sum())
