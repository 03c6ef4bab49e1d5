"""What each row of an account's positions is: a security, long or short, or cash."""

import logging
import re
from collections.abc import Collection
from itertools import pairwise
from math import isnan, nan

from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.io.holdings.positions import Positions, Row
from backtester.io.table import is_missing
from backtester.io.vendors import brokers
from backtester.io.vendors.brokers import CASH, TOTAL
from backtester.io.vendors.labels import fold

TICKER = re.compile(r"[A-Z]{1,5}([./ -][A-Z]{1,2})?")


def identified(file: Positions, assets: Collection[str]) -> list[Row]:
    """The rows that hold an amount, each with its ticker, its currency and its sign."""
    if "amount" in file.labels and file.labels.keys().isdisjoint(["value", "shares"]):
        doubt = f"'{file.labels['amount']}' may be shares or money (call it shares or value)"
        if "price" in file.labels:
            raise InputError(f"{file.table.name}: {doubt}.")
        file.doubts.append(doubt)
    known = set(assets)
    labels = [_label(row, known) for row in file.rows]
    rates = {row.text["currency"]: row.rate for row in file.rows if row.rate > 0}
    for row, label, spelled in zip(file.rows, labels, as_spelled_in(known, labels), strict=True):
        # "Cash" is the account's cash, even where the data have the stock CASH.
        is_word = (CASH.search(label) and not row.price > 1.01) or TOTAL.search(label)
        row.ticker = label if is_word else spelled
        if row.ticker in known and (kind := brokers.DERIVATIVE.search(_kind(row))):
            row.ticker += f" ({kind[0].lower()})"
        row.is_asset = row.ticker in known
        _fill_in(file, row, rates)
        _give_sign(file, row)
    for heading, row in pairwise(file.rows):
        is_long = row.shares > 0 or row.value > 0 or row.weight > 0
        if is_long and not _has_amount(heading) and brokers.SHORTS.search(heading.ticker):
            cause = f"it stands under '{heading.ticker}'. Give each short position a minus sign."
            raise file.table.fault(row.number, cause)
    if not (rows := [row for row in file.rows if _counts(file, row)]):
        raise InputError(f"{file.table.name} has a header but no holdings. Add them, or the cash.")
    return rows


def grouped(rows: list[Row], role: str) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.ticker if role == "ticker" else row.text[role], []).append(row)
    return groups


def _label(row: Row, assets: set[str]) -> str:
    ticker = row.text["ticker"]
    if ticker in assets or not is_missing(ticker):
        return ticker
    words = (word for word in row.text["words"].split() if not is_missing(word))
    return row.text["name"] or " ".join(words)


def _kind(row: Row) -> str:
    return row.text["class"] or row.text["type"]


def _fill_in(file: Positions, row: Row, rates: dict[str, float]) -> None:
    text, is_code = row.text, bool(re.fullmatch(brokers.CODE, row.ticker, re.I))
    if "value" not in file.labels:
        row.value = row.amount
    is_called_cash = CASH.search(row.ticker) or CASH.search(text["class"])
    is_called_cash = is_called_cash or re.search("(?i)money market", text["name"])
    is_at_par = not abs(row.price - 1) > 0.01 or not abs(row.shares) > 0
    is_debt = row.value < 0 and isnan(row.shares) and "shares" in file.labels
    is_debt = is_debt and not TICKER.fullmatch(row.ticker)
    row.is_cash = not row.is_asset and bool(is_code or is_debt or (is_called_cash and is_at_par))
    if row.is_cash and isnan(row.value):
        row.value = row.cash
    in_label = row.is_cash and re.search(rf"(?i)(?<![a-z])({brokers.CODE})(?![a-z])", row.ticker)
    row.currency = (in_label[0] if in_label else text["currency"]).upper()
    row.currency = "" if is_missing(row.currency) or "BASE" in row.currency else row.currency
    row.rate = rates.get(row.currency, nan) if isnan(row.rate) else row.rate


def _give_sign(file: Positions, row: Row) -> None:
    is_short = fold(row.text["side"]) in ("short", "s", "sell") or fold(row.text["type"]) == "short"
    doubt = ""
    if row.is_cash and brokers.OWED.search(row.ticker) and (row.value > 0 or row.shares > 0):
        doubt = f"'{row.ticker}' seems to be owed, but has no minus sign"
    elif row.shares * row.value < 0 and not is_short:
        doubt = f"the shares and the value of {row.ticker} differ in sign"
    if is_short or doubt:
        row.shares, row.value, row.weight = -abs(row.shares), -abs(row.value), -abs(row.weight)
        file.doubts.extend([doubt] if doubt else [])


def _has_amount(row: Row) -> bool:
    return not (isnan(row.shares) and isnan(row.value) and isnan(row.weight))


def _counts(file: Positions, row: Row) -> bool:
    """Whether it is part of the fund's value, and no heading, footnote or restatement."""
    if not _has_amount(row):
        has_error = any(row.text[role].startswith("#") for role in ("value", "shares", "weight"))
        if row.is_asset or has_error or (row.price > 0 and not row.is_cash):
            cause = "it has no weight, value or shares. Fill one in, or delete it."
            raise file.table.fault(row.number, cause)
        if TICKER.fullmatch(row.ticker) and not row.is_cash and isnan(row.rate):
            file.doubts.append(f"{row.ticker} has no weight, value or shares")
        return False
    if brokers.FUTURE.fullmatch(_kind(row)):
        notice = f"{row.ticker} is left out: what a future controls is no part of the fund's value."
        logging.getLogger("backtester").warning(notice)
        return False
    if brokers.RESTATED.search(row.ticker) and any(r.is_cash and r is not row for r in file.rows):
        file.doubts.append(f"'{row.ticker}' may repeat the cash, and is left out")
        return False
    return True
