"""Corrections that the audit proposes, for the user to review."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from backtester.data.audit.findings import FROZEN_ROWS
from backtester.data.audit.jumps import NEARLY_HALVING, Jump, jumps
from backtester.data.audit.moves import moves_of
from backtester.data.market import Market

COLUMNS = ("action", "ticker", "date", "factor", "reason")
KEEP = "keep"
BEYOND_BELIEF = 60
"""Times the asset's usual move. The sample's true halvings reach 41."""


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
    """Within a week or a month, a real move can explain almost any fall, rise or rebound."""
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
    """A vendor that repeats the last price after a merger or a failure."""
    for asset, series in zip(market.assets, market.values.T, strict=True):
        rows = np.flatnonzero(~np.isnan(series))
        changes = np.diff(series[rows], prepend=np.nan) if market.kind == "prices" else series[rows]
        moved = np.flatnonzero(changes != 0)
        if len(moved) > 1 and (count := len(rows) - 1 - moved[-1]) >= FROZEN_ROWS[market.frequency]:
            reason = f"is unchanged for its last {count} rows"
            yield "end_at", asset, market.dates[rows[moved[-1]]], math.nan, reason
