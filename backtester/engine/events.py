"""What happened to held assets, for the report to list."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from backtester.data.periods import Rows
from backtester.engine.decision import Decision
from backtester.engine.plan import Plan
from backtester.engine.study import Rebalance


class Event(NamedTuple):
    date: int
    """As a row of the source."""
    asset: str
    kind: str
    detail: str


class Events:
    def __init__(self, plan: Plan) -> None:
        self.study, self.history = plan.study, plan.study.history
        self._tests = cache(plan.eligibility.tests)
        self._unquoted = cache(lambda start, end: ~self.history.quoted[start + 1 : end + 1].all(0))

    def at_rebalance(
        self, rebalance: Rebalance, drifted: np.ndarray, decision: Decision
    ) -> Iterator[Event]:
        row, tickers = self.study.closes[rebalance.period], self.history.assets
        forced = drifted != 0
        forced[rebalance.assets] = False
        for asset in np.flatnonzero(forced):
            reason = next(name for name, passed in self._tests(row).items() if not passed[asset])
            kind = "left_index" if reason == "not a member" else "forced_sale"
            detail = f"{drifted[asset]:.2%} of the portfolio, sold at its last value: {reason}"
            yield Event(row, tickers[asset], kind, detail)
        for asset in rebalance.assets[decision["zero_scale"]]:
            detail = "its robust scale is zero, so its standard deviation stands in"
            yield Event(row, tickers[asset], "zero_scale", detail)
        if decision["cap_raised"]:
            detail = "forced sales needed more than max_turnover, so the least possible was traded"
            yield Event(row, "", "turnover_cap_raised", detail)

    def while_held(self, held: Rows, first: int, last: int) -> Iterator[Event]:
        history = self.history
        start, end = self.study.closes[first], self.study.closes[last]
        troubled = self._unquoted(start, end) | (history.delisted & (history.final_rows <= end))
        for asset in held[troubled[held]]:
            final, vendor = history.final_rows[asset], history.delisted[asset]
            ended = final <= end and (vendor or final <= self.study.closes[-2])
            missing = np.flatnonzero(
                ~history.quoted[start + 1 : (final if ended else end) + 1, asset]
            )
            if len(missing):
                detail = f"no quote in {len(missing)} of the rows while held; kept its last value"
                yield Event(start + 1 + missing[0], history.assets[asset], "gap", detail)
            if ended:
                assumed = f"a delisting return of {self.study.delisting_return:.0%} is assumed"
                detail = "the data give its delisting return" if vendor else assumed
                yield Event(final, history.assets[asset], "ended", f"its series ends; {detail}")
