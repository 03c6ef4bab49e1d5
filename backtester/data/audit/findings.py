"""What in the data could poison a portfolio, and corrections for the user to review."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.audit.jumps import NEARLY_HALVING, Jump, jumps
from backtester.data.audit.moves import Moves, moves_of
from backtester.data.audit.pinned import Pins, pinned, pins_of
from backtester.data.calendar import as_days, period_ends
from backtester.data.market import Market

WORST_FIRST = ("unit", "split", "frozen", "spike", "extreme", "pinned", "duplicate", "gap", "ends")
MOVE_KINDS = ("unit", "split", "spike", "extreme")
FROZEN_ROWS = {"daily": 10, "weekly": 4, "monthly": 3}
LONGEST_STEP_DAYS = {"daily": 12, "weekly": 7, "monthly": 31}
COMPARED_ROWS = 40
RECENT = pd.DateOffset(years=1)
COLUMNS = ("action", "ticker", "date", "factor", "reason")
KEEP = "keep"
BEYOND_BELIEF = 60
"""The size, in usual moves, past which a move is taken for false. True halvings reach 41."""


class Finding(NamedTuple):
    asset: int
    row: int
    kind: str
    detail: str
    severity: float
    """What ranks the findings of one kind."""


def audit(market: Market) -> pd.DataFrame:
    """A row for each finding, worst first: ticker, date, kind and detail."""
    blocks = moves_of(market)
    findings = [*_duplicates(market), *_missing_rows(market), *_ends(market)]
    findings += _pinned(pins_of(market, blocks), market)
    for moves in blocks:
        findings += [*_frozen(moves, market), *_gaps(moves)]
        findings += (
            Finding(each.asset, each.row, each.kind, each.detail, abs(each.size) / each.usual)
            for each in jumps(moves, market)
        )
    findings.sort(
        key=lambda each: (WORST_FIRST.index(each.kind), -each.severity, each.asset, each.row)
    )
    return pd.DataFrame(
        {
            "ticker": pd.Series([market.assets[each.asset] for each in findings], dtype=str),
            "date": market.dates[[each.row for each in findings]],
            "kind": pd.Series([each.kind for each in findings], dtype=str),
            "detail": pd.Series([each.detail for each in findings], dtype=str),
        }
    )


def recent(findings: pd.DataFrame, market: Market, assets: Iterable[str]) -> pd.DataFrame:
    """The findings on these tickers from the data's last year, and any pin that still holds."""
    findings = findings[findings["ticker"].isin(list(assets))]
    pins = findings[findings["kind"] == "pinned"].sort_values("date")
    holding = pins[pins["ticker"].isin(np.array(market.assets)[pinned(market, -1)])]
    still = findings.index.isin(holding.drop_duplicates("ticker", keep="last").index)
    return findings[still | (findings["date"] > market.dates[-1] - RECENT)].reset_index(drop=True)


def _pinned(pins: Pins, market: Market) -> Iterator[Finding]:
    """A finding for each offer. An asset's pins within half a year of each other are one."""
    days = as_days(market.dates)
    pauses = (days[pins.starts[1:]] - days[pins.stops[:-1] - 1]).astype(int)
    opens = np.ones(len(pins.assets), bool)
    opens[1:] = (np.diff(pins.assets) > 0) | (pauses > 183)
    offers = pins.assets[opens], pins.starts[opens], pins.stops[np.roll(opens, -1)]
    for asset, start, stop in zip(*offers, strict=True):
        last = start + np.flatnonzero(~np.isnan(market.values[start:stop, asset]))[-1]
        until = "its last quote" if stop == len(days) else days[last]
        detail = f"is far calmer than before, until {until}: likely pinned to a takeover offer"
        yield Finding(asset, start, "pinned", detail, last - start)


def _frozen(moves: Moves, market: Market) -> Iterator[Finding]:
    """Each asset's longest run of unchanged quotes, if it is long."""
    least, cells = FROZEN_ROWS[market.frequency], moves.unchanged
    assets, rows = np.divmod(cells, len(market.dates))
    runs = np.searchsorted(moves.cells, cells.astype(moves.cells.dtype)) + assets
    starts = np.flatnonzero(np.diff(runs, prepend=-1))
    lengths = np.diff(starts, append=len(cells))
    starts, lengths = starts[lengths >= least], lengths[lengths >= least]
    for asset, row, length, count in _longest(assets[starts], rows[starts], lengths):
        others = f", the longest of {count} such runs" if count > 1 else ""
        detail = f"is unchanged for {length} rows{others}: it looks riskless"
        yield Finding(moves.first_asset + asset, row, "frozen", detail, length)


def _gaps(moves: Moves) -> Iterator[Finding]:
    assets, before, after = moves.gaps
    for asset, row, length, count in _longest(assets, before + 1, after - before - 1):
        others = f", the longest of {count} gaps" if count > 1 else ""
        detail = f"has no quote for {length} row{'s' * (length > 1)}{others}"
        yield Finding(moves.first_asset + asset, row, "gap", detail, length)


def _missing_rows(market: Market) -> Iterator[Finding]:
    steps = np.diff(period_ends(as_days(market.dates), market.frequency)).astype(int)
    for row in (1 + np.flatnonzero(steps > LONGEST_STEP_DAYS[market.frequency])).tolist():
        detail = f"like every other asset, has no row in the {steps[row - 1]} days before"
        yield Finding(int(np.isnan(market.values[row]).argmin()), row, "gap", detail, np.inf)


def _ends(market: Market) -> Iterator[Finding]:
    assets = np.flatnonzero(np.isnan(market.values[-1]))
    rows = len(market.dates) - 1 - np.isnan(market.values.take(assets, axis=1))[::-1].argmin(axis=0)
    for asset, row, delisted in zip(assets.tolist(), rows, market.delisted[assets], strict=True):
        how = "with its delisting return" if delisted else "early, with no delisting return"
        yield Finding(asset, row, "ends", f"ends {how}", not delisted)


def _longest(
    assets: NDArray[np.intp], rows: NDArray[np.intp], lengths: NDArray[np.intp]
) -> Iterator[tuple[int, int, int, int]]:
    """By asset: the row and the length of its longest run, and how many runs it has."""
    if not len(assets):
        return iter(())
    order = np.argsort(-lengths, kind="stable")
    each, first, counts = np.unique(assets[order], return_index=True, return_counts=True)
    longest = order[first]
    return zip(each, rows[longest], lengths[longest].tolist(), counts, strict=True)


def _duplicates(market: Market) -> Iterator[Finding]:
    """Assets with the same returns over a stretch of rows. A sum of a few tells most apart."""
    length = min(COMPARED_ROWS, len(market.dates))
    firsts = np.arange(0, len(market.dates) - length + 1, length)
    few = _returns(
        market.values[np.linspace(0, length - 1, 4, dtype=int)[:, None] + firsts], market
    )
    sums = np.tensordot(np.sqrt([2, 3, 5, 7][: len(few)]), few, 1)
    ordered = np.sort(sums)
    seen: set[int] = set()
    for k, tie in np.argwhere((np.diff(ordered) < 1e-9) & (ordered[:, 1:] != 0)):
        original, *copies = np.flatnonzero(np.abs(sums[k] - ordered[k, tie]) < 1e-9).tolist()
        for copy in set(copies) - seen:
            one, other = _returns(market.values[firsts[k] :][:length, [original, copy]], market).T
            if 2 * np.count_nonzero(one) > len(one) and (np.abs(one - other) < 1e-8).all():
                seen.add(copy)
                detail = f"has the same returns as {market.assets[original]}"
                yield Finding(copy, firsts[k], "duplicate", detail, 0)


def _returns(values: NDArray[np.float64], market: Market) -> NDArray[np.float64]:
    return values[1:] / values[:-1] - 1 if market.kind == "prices" else values


def proposed(market: Market) -> pd.DataFrame:
    """Corrections for the audit's findings, to be reviewed: the columns of a corrections file.

    A move that may well be real has the action ``keep``, beside the factor that would remove it.
    """
    found = (jump for moves in moves_of(market) for jump in jumps(moves, market))
    rows = [*(_for_jump(jump, market) for jump in found), *_for_frozen_ends(market)]
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    return table.sort_values(
        "action", key=lambda each: each == KEEP, kind="stable", ignore_index=True
    )


def _for_jump(jump: Jump, market: Market) -> tuple:
    """A jump's correction. It is ``keep`` wherever a real move could explain the jump."""
    action, factor, is_daily = "scale_before", math.exp(jump.size), market.frequency == "daily"
    believable = max(BEYOND_BELIEF * jump.usual, NEARLY_HALVING[market.frequency])
    is_fault = abs(jump.size) > believable and not jump.is_offer
    if jump.kind == "unit":
        factor, is_fault = 100 if jump.size > 0 else 0.01, True
    elif jump.kind == "spike":
        action, factor, is_fault = "carry_previous", math.nan, is_daily or is_fault
    elif jump.kind == "split" and (split := jump.split):
        factor, is_fault = split[1] / split[0], is_daily
    else:
        is_fault &= is_daily and jump.is_quiet_after
    action = action if is_fault else KEEP
    ticker, date = market.assets[jump.asset], market.dates[jump.row]
    return action, ticker, date, float(f"{factor:.6g}"), jump.detail


def _for_frozen_ends(market: Market) -> Iterator[tuple]:
    """Corrections that end a series whose vendor repeats its last price, as after a merger."""
    for asset, series in zip(market.assets, market.values.T, strict=True):
        rows = np.flatnonzero(~np.isnan(series))
        changes = np.diff(series[rows], prepend=np.nan) if market.kind == "prices" else series[rows]
        moved = np.flatnonzero(changes != 0)
        if len(moved) > 1 and (count := len(rows) - 1 - moved[-1]) >= FROZEN_ROWS[market.frequency]:
            reason = f"is unchanged for its last {count} rows"
            yield "end_at", asset, market.dates[rows[moved[-1]]], math.nan, reason
