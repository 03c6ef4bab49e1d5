"""Which of an asset's fields is read."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from backtester.data.market import Kind
from backtester.errors import InputError
from backtester.io.header import Column, Header, holds_text, is_empty
from backtester.io.settings import Reading
from backtester.io.table import Table
from backtester.io.vendors import labels as vendors
from backtester.io.vendors.labels import fold
from backtester.settings import some, suggest

Content: TypeAlias = Kind | Literal["market caps", "weights", "characteristic"] | None
"""What is sought in a file. None is prices or returns, whichever it has."""

NOT_QUOTES: dict[Content, Mapping[str, int]] = {
    "market caps": vendors.MARKET_CAPS,
    "weights": vendors.WEIGHTS,
    "characteristic": {},
}


def choose(
    table: Table, header: Header, content: Content, reading: Reading
) -> tuple[list[Column], Content]:
    """Each asset's best field that has values, and what that field holds."""
    columns = header.columns
    if not columns:
        raise InputError(
            f"{table.name} has dates but no numbers. Put each asset in a column beside them."
        )
    if header.ticker_column is None and not any(each.field for each in columns):
        named = [each for each in columns if each.asset == reading.column]
        if named or not reading.column:
            return named or columns, content
    if reading.column:
        ranks = {fold(reading.column): 0}
        if not header.named(ranks):
            hint = suggest(reading.column, (each.field or each.asset for each in columns))
            raise InputError(f"{table.name} has no column '{reading.column}'. {hint}")
        columns = [each for each in columns if each.field == reading.column] or columns
    else:
        ranks, content = _ranks(table, header, content, reading)
    # A failed yfinance download adds an empty Adj Close, so emptiness reverses the order.
    merits = {
        each: (1, -rank) if is_empty(table.columns[each.number]) else (0, rank)
        for each in columns
        if (rank := ranks.get(fold(each.field))) is not None
    }
    best = {
        each.asset: merits[each] for each in sorted(merits, key=merits.__getitem__, reverse=True)
    }
    chosen = [each for each, merit in merits.items() if merit == best[each.asset]]
    if header.ticker_column is not None and len(chosen) > 1:
        raise InputError(f"{table.name}: two columns are called '{chosen[0].field}'. Keep one.")
    return chosen, content


def _ranks(
    table: Table, header: Header, content: Content, reading: Reading
) -> tuple[dict[str, int], Content]:
    """The fields that will do, the best first, and what they hold."""
    if content in NOT_QUOTES:
        if header.named(NOT_QUOTES[content]):
            return dict(NOT_QUOTES[content]), content
    elif found := _kind(header, content):
        if content not in (None, found):
            raise InputError(
                f"{table.name} has {found}, but no usable {content}. Name it under data.{found}, "
                f"not data.{content}."
            )
        if found == "prices":
            return _best_first(vendors.PRICES, vendors.UNADJUSTED_PRICES), found
        logs = vendors.LOG_RETURNS if reading.unit == "log" else {}
        return _best_first(logs, vendors.RETURNS), found
    numeric = [
        each for each in header.columns if each.field and not holds_text(table.columns[each.number])
    ]
    if len(numeric) != 1 or fold(numeric[0].field) in vendors.FIELDS:
        labels = dict.fromkeys(each.field for each in header.columns)
        raise InputError(
            f"{table.name}: no column is known to hold {content or 'prices or returns'}. "
            + reading.remedy("column", f"one of {some(labels, 20)}")
        )
    return {fold(numeric[0].field): 0}, content


def _kind(header: Header, content: Content) -> Kind | None:
    """Prices or returns, as asked, unless only the other has the dividends."""
    present = {fold(each.field) for each in header.columns}
    prices = present & {*vendors.PRICES, *vendors.UNADJUSTED_PRICES}
    if not present & set(vendors.RETURNS):
        return "prices" if prices else None
    if present & set(vendors.TOTAL_RETURNS):
        prices -= {*vendors.WITHOUT_DIVIDENDS, *vendors.UNADJUSTED_PRICES}
    return "prices" if prices and content != "returns" else "returns"


def _best_first(*lists: Mapping[str, int]) -> dict[str, int]:
    names = dict.fromkeys(name for each in lists for name in each)
    return {name: rank for rank, name in enumerate(names)}
