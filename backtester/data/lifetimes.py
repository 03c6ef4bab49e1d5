"""What each asset was worth, when it had a quote, and when it ended."""

from itertools import pairwise

import numpy as np
import pandas as pd

from backtester.data.calendar import LONGEST_GAP, as_days, period_ends
from backtester.data.market import Market


class Lifetimes:
    """Each asset's level and state by row, from that row and earlier ones alone.

    ``levels`` and ``alive`` have one row more than the market. It is row −1: the close before
    the first row of a source of returns.
    """

    def __init__(self, market: Market) -> None:
        values, from_prices = market.values, market.kind == "prices"
        count, width = values.shape
        given, rows = ~np.isnan(values), np.arange(count, dtype=np.int32)[:, None]
        self.days = days = period_ends(as_days(market.dates), market.frequency)
        """The last day of each row's period, however the row is dated."""
        self.levels = levels_of(market)
        self.levels.flags.writeable = False

        firsts, assets = given.argmax(axis=0), np.arange(width)
        moved = given.copy()
        moved[1:] &= self.levels[1:-1] != self.levels[:-2]
        moved[firsts, assets] = given[firsts, assets]
        last_move = np.where(moved, rows, np.int32(-2))
        for earlier, later in pairwise(last_move):  # Far quicker than accumulating down columns.
            np.maximum(earlier, later, out=later)
        oldest = np.minimum(days.searchsorted(days - LONGEST_GAP)[:, None], rows - 1)
        # Returns are often rounded, so one month's zero does not show that the price stood still.
        fresh = days.searchsorted(days - LONGEST_GAP, "right")[:, None] if from_prices else oldest
        self.quoted = given & (last_move >= fresh)
        """Whether there is a quote. A price that stood still as long as a gap may last is none."""
        self.delisted_at = np.where(market.delisted, count - 1 - given[::-1].argmax(axis=0), count)
        """By asset, the row on which the vendor ends it, or one past the last."""
        self.alive = np.zeros((count + 1, width), dtype=bool)
        """Whether an asset has begun, is not delisted, and moved within 21 days or two rows."""
        self.alive[:-1] = (last_move >= oldest) & (rows < self.delisted_at)
        if not from_prices:
            self.alive[firsts - 1, assets] = True


def levels_of(market: Market) -> np.ndarray:
    """Prices carried over gaps, or compounded returns, and then the base: a row of ones."""
    levels, is_blank = np.ones((len(market.dates) + 1, len(market.assets))), np.isnan(market.values)
    if market.kind == "returns":
        np.cumprod(1 + np.where(is_blank, 0.0, market.values), axis=0, out=levels[:-1])
    else:
        levels[:-1] = market.values
        gaps = np.flatnonzero((is_blank[1:] > is_blank[:-1]).any(axis=0))
        levels[:-1, gaps] = pd.DataFrame(market.values[:, gaps]).ffill()
    return levels
