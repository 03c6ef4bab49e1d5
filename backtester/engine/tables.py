"""From the backtests' results to the tables of a record."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from backtester.data.periods import Rows, compound
from backtester.engine import scores
from backtester.engine.allocate import as_cells
from backtester.engine.book import BacktestResult
from backtester.engine.calibration import rows_a_year
from backtester.engine.flagged import Flagged
from backtester.engine.ledger import Event
from backtester.engine.losses import realized_losses
from backtester.engine.plan import Plan
from backtester.linalg import Array

Columns = dict[str, Any]
"""By name, a value for each row or one for all. ``date`` holds rows of the source."""


def tabulate(
    plan: Plan, results: Iterable[BacktestResult], audit: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    closes = plan.closes
    rows = np.arange(closes[0], closes[-1] + 1)
    flagged, realized = Flagged(plan.market, audit), dict[int, Array]()
    parts: dict[str, list[Columns]] = defaultdict(list)
    paths: dict[tuple[Any, ...], Columns] = defaultdict(dict)
    for result in results:
        labels, label = result.backtest.labels, result.backtest.strategy.label
        per_year = rows_a_year(plan.history, result.rows)
        held = flagged.held(result.ledger.weight_before, result.rows, result.targets)
        held = {
            k: v[(held["date"] > rows[0]) | (held["kind"] == "pinned")] for k, v in held.items()
        }
        tables = {
            "weights": _weights(plan, result),
            "rebalances": _rebalances(result, rows[-1], per_year),
            "validation": _validation(result),
            "scores": _scores(plan, result, per_year, realized),
            "losses": dict(zip(("date", "loss"), realized_losses(plan, result), strict=True)),
            "row_weights": _row_weights(plan, result),
            "events": _records([each._asdict() for each in result.ledger.events], Event._fields),
            "flagged": held | {"asset": plan.history.assets[held["asset"]]},
            "exposures": _exposures(result),
        }
        for name, columns in tables.items():
            parts[name].append({**labels, "date": [], "strategy": label} | columns)
        paths[tuple(labels.items())][label] = result.ledger.returns

    keys = list(labels)
    frames = {name: _by_date(_frame(plan, part), keys) for name, part in parts.items()}
    periods = frames["row_weights"].rename(columns={"date": "period"})
    frames["row_weights"] = periods[[*keys, "strategy", "period", "windows", "weight"]]
    series = {"benchmark": plan.market.benchmark, "risk_free": plan.market.risk_free}
    for name, reference, ends in (
        ("returns", "reference", closes),
        ("books", "books_reference", rows),
    ):
        earned = [
            {**dict(path), "date": ends[1:], **{k: _earned(v, ends) for k, v in returns.items()}}
            for path, returns in paths.items()
        ]
        frames[name] = _frame(plan, earned).set_index([*keys, "date"])
        known = {key: compound(each, ends) for key, each in series.items() if each is not None}
        frames[reference] = pd.DataFrame(known, plan.history.dates[ends[1:]].rename("date"))
    return frames


def latest_weights(plan: Plan, results: Iterable[BacktestResult]) -> pd.DataFrame:
    """The targets of each backtest's last rebalance. One that was ruined before it has none."""
    parts: list[Columns] = [
        {**result.backtest.labels, "date": [], "strategy": result.backtest.strategy.label}
        | _weights(plan, result._replace(rows=result.rows[-1:], targets=result.targets[-1:]))
        for result in results
        if not result.ledger.ruined
    ]
    return _frame(plan, parts) if parts else pd.DataFrame()


def _earned(returns: Array, closes: Rows) -> Array:
    """The period of ruin earns −100%, and later ones are blank."""
    earned = compound(np.nan_to_num(returns), closes)
    return np.where(np.isnan(returns[closes[:-1] + 1]), np.nan, earned)


def _weights(plan: Plan, result: BacktestResult) -> Columns:
    held, weights = zip(*result.targets, strict=True)
    return {
        "date": np.repeat(result.rows, list(map(len, held))),
        "asset": plan.history.assets.astype(object)[np.concatenate(held)],
        "weight": np.concatenate(weights),
    }


def _rebalances(result: BacktestResult, last: int, per_year: Array) -> Columns:
    strategy, count = result.backtest.strategy, len(result.rows)
    turnovers = np.pad(result.ledger.turnovers, (0, count - len(result.ledger.turnovers)))
    squares, starts = result.ledger.returns[: last + 1] ** 2, result.rows + strategy.lag + 1
    lived = np.add.reduceat(~np.isnan(squares), starts, dtype=float)
    variances = np.add.reduceat(np.nan_to_num(squares), starts) / np.where(lived, lived, np.nan)
    return {
        "date": result.rows,
        "assets": [len(rebalance.assets) for rebalance in result.backtest.rebalances[:count]],
        "turnover": turnovers,
        "cost": strategy.costs.trade_rate * turnovers,
        "forecast_volatility": result.forecasts,
        "realized_volatility": np.sqrt(per_year * variances),
    } | _records([decision["info"] for decision in result.decisions])


def _validation(result: BacktestResult) -> Columns:
    strategy = result.backtest.strategy
    tuned = result.decisions if strategy.entry.tune else []
    grid = [as_cells(candidate.parameters) for candidate in strategy.candidates]
    return {
        "date": np.repeat(result.rows[: len(tuned)], len(grid)),
        **{key: values * len(tuned) for key, values in _records(grid).items()},
        "variance": np.ravel([each["losses"] for each in tuned]),
        "chosen": np.equal.outer([each["chosen"] for each in tuned], range(len(grid))).ravel(),
        "skipped": np.array([reason for each in tuned for reason in each["skipped"]], dtype=object),
    }


def _scores(
    plan: Plan, result: BacktestResult, per_year: Array, realized: dict[int, Array]
) -> Columns:
    """``realized`` remembers the test portfolios' variances for each list of rebalances."""
    if not result.backtest.strategy.forecasts:
        return {"date": [], **{name: np.empty(0) for name in scores.LOSSES}}
    rebalances = result.backtest.rebalances
    if id(rebalances) not in realized:
        ends = [*(each.row for each in rebalances[1:]), plan.periods.closes[-1]]
        realized[id(rebalances)] = np.array(
            [
                scores.realized_squares(plan.history, each.assets, each.row, end)
                for each, end in zip(rebalances, ends, strict=True)
            ]
        )
    forecast = np.array([decision["test_variances"] for decision in result.decisions])
    annual = per_year[:, None] * realized[id(rebalances)][: len(forecast)]
    return {"date": result.rows} | scores.losses(forecast, annual)


def _row_weights(plan: Plan, result: BacktestResult) -> Columns:
    frequency, length, _, _, counted_back = result.backtest.strategy.window
    total, windows = np.zeros(len(plan.history.dates)), np.zeros(len(plan.history.dates), int)
    calendar = plan.history.until_last_row(frequency).closes
    for row, decision in zip(result.rows, result.decisions, strict=True):
        if (by_row := decision.get("row_weights")) is not None:
            weights = np.asarray(by_row, dtype=float)
            closes = plan.history.window(row, frequency, length, counted_back)[1:]
            # A period that was counted back stands under the calendar's period in which it ends.
            closes = calendar[calendar.searchsorted(closes)]
            total[closes] += weights / weights.mean()
            windows[closes] += 1
    seen = np.flatnonzero(windows)
    return {"date": seen, "windows": windows[seen], "weight": total[seen] / windows[seen]}


def _exposures(result: BacktestResult) -> Columns:
    found = [each for decision in result.decisions for each in decision["exposures"]]
    value, low, high = np.array([each[1:] for each in found], dtype=float).reshape(-1, 3).T
    dates = np.repeat(result.rows, [len(decision["exposures"]) for decision in result.decisions])
    limits = np.array([each[0] for each in found], dtype=object)
    return {"date": dates, "limit": limits, "value": value, "low": low, "high": high}


def _records(records: list[dict[str, Any]], names: tuple[str, ...] = ()) -> Columns:
    found = dict.fromkeys([*names, *(name for record in records for name in record)])
    return {name: [record.get(name, np.nan) for record in records] for name in found}


def _frame(plan: Plan, parts: list[Columns]) -> pd.DataFrame:
    """The parts one under another, with their dates turned from the source's row numbers."""
    filled = [part for part in parts if len(part["date"])] or parts[:1]
    dated = (part | {"date": plan.history.dates[np.asarray(part["date"], int)]} for part in filled)
    frames = list(map(pd.DataFrame, dated))
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def _by_date(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    if not keys and frame["date"].is_monotonic_increasing:
        return frame
    paths = frame.groupby(keys, sort=False).ngroup() if keys else np.zeros(len(frame))
    return frame.iloc[np.lexsort([frame["date"], paths])].reset_index(drop=True)
