"""Why a reading of an account's positions may be wrong, though nothing in it disagrees."""

import re
from collections.abc import Iterator
from math import isnan

import numpy as np

from backtester.io.holdings.positions import Positions, Row
from backtester.io.holdings.rows import grouped
from backtester.io.table import is_missing
from backtester.io.vendors.labels import fold
from backtester.settings import some


def doubts_about(file: Positions, rows: list[Row], in_weights: bool) -> Iterator[str]:
    for role in ("account", "date", "strategy", "setting", "draw"):
        if len(names := [name for name in grouped(rows, role) if name]) > 1:
            yield f"it has rows for more than one {role} ({some(names, 3)})"
    total = sum(row.weight for row in rows)
    has_both = not isnan(total + sum(row.value for row in rows))
    if has_both and not np.isclose(total, [1, 100], rtol=0.02).any():
        yield "its weights do not add up to 100%, so rows may be missing"
    held = [row for row in rows if not row.is_cash]
    if len(held) == len(rows) and not in_weights:
        yield from (f"{place} may give cash (make that a row)" for place in file.cash_elsewhere[:1])
    yield from _doubtful_securities(held, in_weights)


def _doubtful_securities(held: list[Row], in_weights: bool) -> Iterator[str]:
    counts_shares = not in_weights and not all(isnan(row.shares) for row in held)
    for row in held:
        is_side = fold(row.text["side"]) in ("", "long", "l", "short", "s")
        if not is_side or re.search("(?i)buy|sell|bought|sold", row.text["type"]):
            yield "its rows may be transactions"
        if not row.is_asset and is_missing(row.text["ticker"]):
            yield f"it gives no ticker for '{row.ticker}'"
        elif not row.is_asset and counts_shares and isnan(row.shares):
            yield f"'{row.ticker}' may be a security, cash or neither"
    for ticker, lots in grouped(held, "ticker").items():
        sizes = [row.value if isnan(row.shares) else row.shares for row in lots]
        kinds = {(row.text["account"], row.text["type"]) for row in lots}
        may_repeat = len(lots) > len(kinds) and not lots[0].text["detail"]
        if may_repeat and np.isclose(sizes, sum(sizes) / 2).any():
            yield f"one row of {ticker} may add up its others"
