"""A loss that needs the assets' returns, such as risk parity's, in each block of the calendar."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from backtester.data.periods import Rows
from backtester.engine.book import BacktestResult
from backtester.engine.plan import Plan
from backtester.engine.record import FROM_RETURNS, MONTHS_IN_BLOCK
from backtester.engine.view import View
from backtester.linalg import Array
from backtester.portfolio.objectives.base import Outcome

FEWEST_ROWS = {"daily": 10, "weekly": 6, "monthly": 3}


def realized_losses(plan: Plan, result: BacktestResult) -> tuple[Rows, Array]:
    """Each block's last row, and the study's loss on the weights that were really held in it."""
    history, strategy, study = plan.history, result.backtest.strategy, plan.config.portfolio
    rows, losses = [], []
    if study.goal.loss.name not in FROM_RETURNS:
        common = plan.settings[strategy.setting].portfolio.spelled_as(history.assets.tolist())
        goal = {"objective": study.objective, "risk_budgets": common.risk_budgets}
        mandate = strategy.mandate.model_copy(update=goal)
        judged, bounds = replace(strategy, mandate=mandate), _block_bounds(plan)
        for first, last in pairwise(bounds):
            if np.isnan(result.ledger.returns[last]):
                break
            weights = result.ledger.weights_between(first, last)
            in_force = result.backtest.rebalances[result.rows.searchsorted(first, "right") - 1]
            assets = np.union1d(in_force.assets, np.flatnonzero(weights.any(axis=0)))
            view = View(history, in_force.row, assets)
            with np.errstate(invalid="ignore", divide="ignore"):
                returns = history.returns(np.arange(first, last + 1), assets)
                limits = judged.limits(view, judged.inputs(view))
            outcome = Outcome(np.nan_to_num(returns, posinf=0.0), weights[:, assets], limits)
            rows.append(last)
            losses.append(max(study.goal.loss.of(outcome), 1e-12))
    return np.array(rows, dtype=np.intp), np.array(losses)


def _block_bounds(plan: Plan) -> list[int]:
    """A stub at either end joins its neighbour."""
    first, last, frequency = plan.start, int(plan.closes[-1]), plan.history.frequency
    months = plan.history.days[first + 1 : last + 1].astype("datetime64[M]").astype(int)
    ends = first + 1 + np.flatnonzero(np.diff(months // MONTHS_IN_BLOCK[frequency]))
    fewest = FEWEST_ROWS[frequency]
    return [first, *ends[(ends - first >= fewest) & (last - ends >= fewest)].tolist(), last]
