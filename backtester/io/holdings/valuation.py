"""Each position's value, and the price of one share, in the account's one currency."""

from collections import defaultdict
from math import isnan, nan
from statistics import median

from backtester.errors import InputError
from backtester.io.holdings.positions import Positions, Row
from backtester.io.vendors.brokers import CURRENCY, LONDON, PENCE, SIGNS
from backtester.settings import some

HUNDREDTH = 0.01
"""The unit of a price in pence, or of a bond's in percent of par."""
CONTRACT = 100
"""An option's price is for one of the contract's shares."""


def value_all(file: Positions, rows: list[Row]) -> tuple[set[str], dict[str, float]]:
    """Convert each row's price and value, and fill in the one from the other.

    Gives the currencies that the account may be in, and the rate of each currency of prices.
    """
    stated = _currency_in(file.labels.get("value", file.labels.get("amount", "")))
    in_pence = [_settle_price(file, row) for row in rows]
    shared = _shared_rates(rows, stated)
    factors = {row: _factor(file, row, shared.get(row.currency, nan)) for row in rows}
    checked = [(row.currency, f) for row, f in factors.items() if row.is_asset and not isnan(f)]
    usual, clues = _medians(checked), {stated}
    rates = {"GBp": HUNDREDTH} if any(in_pence) else {}
    for row, factor in factors.items():
        if not row.is_cash and isnan(factor):
            factor = usual.get(row.currency, nan)
        own_rate = row.rate if row.rate > 0 else factor if factor == shared.get(row.currency) else 1
        is_converted = own_rate != 1
        if not (stated and not isnan(row.value)):
            clues |= {"" if is_converted else row.currency, currency_shown(file, row)}
        elif factors[row] == 1 and stated != "BASE" and not _may_be(row.currency, stated):
            file.doubts.append(f"the value of {row.ticker} may not be in {stated}")
        rate = _convert(row, 1.0 if isnan(factor) else factor)
        if row.is_asset and row.currency:
            rates[row.currency] = rate
    return _one_currency(file, clues - {"", "BASE"}), rates


def _settle_price(file: Positions, row: Row) -> bool:
    """Make the price that of one unit held, in pounds if it was in pence. Says whether it was."""
    label, cell = file.labels.get("price", ""), row.text["price"]
    row.price = row.price * (row.multiplier if row.multiplier > 0 else 1) if row.price > 0 else nan
    if row.is_cash:
        row.price = 1.0 if isnan(row.price) else row.price
        return False
    if row.value == 0 and abs(row.shares) > 0:  # Brokers show 0.00 where they have no quote.
        row.value = nan
    if not row.currency and _currency_in(label) not in SIGNS:
        row.currency = _currency_in(label)
    doubt = f"{row.ticker} may be in pence or pounds (head its columns Price (p) and Value (GBP))"
    if any(map(PENCE.search, (label, cell, row.text["currency"]))):
        if abs(row.value) > abs(row.shares * row.price) / 2:
            row.value *= HUNDREDTH
            file.doubts.append(doubt)
        row.price, row.currency = row.price * HUNDREDTH, "GBP"
        return True
    if LONDON.search(row.ticker) and isnan(row.value) and row.price * row.shares > 0:
        file.doubts.extend([] if row.currency or _currency_in(label + cell) else [doubt])
    return False


def _shared_rates(rows: list[Row], stated: str) -> dict[str, float]:
    """For each currency whose values may have been converted: its rows' typical rate."""
    several = len({row.currency for row in rows} - {""}) > 1
    return _medians(
        [
            (row.currency, row.value / (row.shares * row.price))
            for row in rows
            if row.currency and row.value * row.shares * row.price > 0 and isnan(row.rate)
            if (not _may_be(row.currency, stated) if stated else several or row.is_cash)
        ]
    )


def _factor(file: Positions, row: Row, shared_rate: float) -> float:
    """Value over shares × price, which must be 1, a known unit, or its currency's rate."""
    shares, price, value = abs(row.shares), row.price, abs(row.value)
    if isnan(shares * price * value) or shares == value == 0:
        return nan
    for factor in (1.0, HUNDREDTH, nan if row.is_asset else CONTRACT, shared_rate):
        rounding = 0.002 * value + 0.005 * factor * (shares + price) + 0.5
        if abs(value - factor * shares * price) <= rounding:
            return factor
    raise file.table.fault(
        row.number,
        f"{shares:,.10g} shares at {price:,.10g} are not worth {value:,.2f}. Correct the row, "
        "or add a column Currency for a foreign price or Multiplier for a contract.",
    )


def _convert(row: Row, factor: float) -> float:
    """Gives what one unit of the price's currency is worth in the account's."""
    rate = row.rate if row.rate > 0 else 1.0
    row.price, row.value = row.price * factor * rate, row.value * rate
    if isnan(row.value):
        row.value = row.shares and row.shares * row.price
    if isnan(row.price) and row.value * row.shares > 0:
        row.price = row.value / row.shares
    return rate * (1.0 if factor == HUNDREDTH and row.currency == "GBP" else factor)


def _medians(pairs: list[tuple[str, float]]) -> dict[str, float]:
    by_key = defaultdict(list)
    for key, number in pairs:
        by_key[key].append(number)
    return {key: median(numbers) for key, numbers in by_key.items()}


def _currency_in(text: str) -> str:
    """As a code or a sign, if the text names one."""
    return found[0].upper() if (found := CURRENCY.search(text)) else ""


def currency_shown(file: Positions, row: Row) -> str:
    """The currency that stands in the row's cell of money, or else in that column's label."""
    role = next((role for role in ("value", "amount") if row.text[role]), "price")
    return _currency_in(row.text[role]) or _currency_in(file.labels.get(role, ""))


def _may_be(currency: str, stated: str) -> bool:
    return not currency or currency in SIGNS.get(stated, {stated})


def _one_currency(file: Positions, clues: set[str]) -> set[str]:
    possible = set.intersection(*(SIGNS.get(each, {each}) for each in clues)) if clues else set()
    if clues and not possible:
        raise InputError(
            f"{file.table.name} has amounts in {some(sorted(clues))}. Give all values in one "
            "currency, and name it in their header, as in 'Value (USD)'."
        )
    return possible
