"""What a rebalance did that the report should list."""

from collections.abc import Iterator

import numpy as np

from backtester.config.study import Universe
from backtester.engine.allocate import Decision
from backtester.engine.backtest import Rebalance
from backtester.engine.ledger import Event
from backtester.engine.universe import Eligibility
from backtester.linalg import Array

LEFT_THE_INDEX = ("not a member", "not among the largest")


def at_rebalance(
    eligibility: Eligibility,
    universe: Universe,
    rebalance: Rebalance,
    held: Array,
    decision: Decision,
) -> Iterator[Event]:
    row, tickers = rebalance.row, eligibility.history.assets

    def failing(assets: np.ndarray) -> Iterator[tuple[int, str]]:
        """The assets that cannot be bought, each with the first reason."""
        tests = eligibility.tests(row, universe) if len(assets) else {}
        for asset in assets:
            if reason := next((name for name, passed in tests.items() if not passed[asset]), ""):
                yield asset, reason

    forced = held != 0
    forced[rebalance.assets] = False
    for asset, reason in failing(np.flatnonzero(forced)):
        kind = "left_index" if reason in LEFT_THE_INDEX else "forced_sale"
        yield Event(
            row, tickers[asset], kind, f"{held[asset]:.2%} of the portfolio is sold: {reason}"
        )
    if rebalance.external_weights is not None:
        for asset, reason in failing(rebalance.assets[rebalance.external_weights != 0]):
            detail = f"its weights hold this, which no other strategy may buy: {reason}"
            yield Event(row, tickers[asset], "outside_universe", detail)
    for column in decision.get("zero_scale", ()):
        detail = "its robust scale is zero, so its standard deviation stands in"
        yield Event(row, tickers[rebalance.assets[column]], "zero_scale", detail)
    if decision["cap_raised"]:
        detail = "the other limits needed more than max_turnover, so the least possible was traded"
        yield Event(row, "", "turnover_cap_raised", detail)
    if decision["fallback"]:
        yield Event(row, "", "objective_fallback", decision["fallback"])
