"""From a walk's decisions to the tables of a record."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from backtester.data.market import Market
from backtester.data.periods import Rows, compound
from backtester.engine.account import Account, holding_ends
from backtester.engine.decision import Decision
from backtester.engine.events import Event, Events
from backtester.engine.plan import Plan
from backtester.engine.study import Path, Strategy, Study
from backtester.engine.tuning import Scores
from backtester.engine.walk import Walk

Columns = dict[str, Any]


def tabulate(plan: Plan, walk: Walk, market: Market) -> dict[str, pd.DataFrame]:
    study, events = plan.study, Events(plan)
    closes = study.closes[plan.paths[0].rebalances[0].period :]
    dates = study.history.dates[closes[1:]].rename("date")
    parts: dict[str, list[Columns]] = defaultdict(list)
    for number, path in enumerate(plan.paths):
        keys, returns = study.keys(path), {}
        for index, strategy in enumerate(study.settings[path.setting].strategies):
            decisions = walk.decisions[number, index]
            earned, trades, happened = _keep_books(study, path, decisions, events)
            returns[strategy.label] = np.append(earned, [np.nan] * (len(dates) - len(earned)))
            decisions = decisions[: len(trades["turnover"])]
            tables = {
                "weights": _weights(study, path, decisions),
                "rebalances": trades | _records([decision["info"] for decision in decisions]),
                "events": _records([event._asdict() for event in happened], Event._fields),
                "validation": _validation(
                    trades["row"],
                    strategy,
                    walk.scores.get((number, index), []),
                    walk.choices[number, index],
                ),
                "row_weights": _row_weights(study, strategy, trades["row"], decisions),
            }
            for name, columns in tables.items():
                parts[name].append({**keys, "row": [], "strategy": strategy.label} | columns)
        parts["returns"].append({**keys, "row": closes[1:], **returns})

    frames = {name: _frame(study, part) for name, part in parts.items()}
    frames["returns"] = frames["returns"].set_index([*keys, "date"])
    periods = frames["row_weights"].rename(columns={"date": "period"})
    frames["row_weights"] = periods[[*keys, "strategy", "period", "windows", "weight"]]
    for name in ("weights", "rebalances", "events", "validation"):
        frames[name] = _by_date(frames[name], list(keys))
    series = {"benchmark": market.benchmark, "risk_free": market.risk_free}
    known = {name: compound(each, closes) for name, each in series.items() if each is not None}
    return frames | {"reference": pd.DataFrame(known, index=dates)}


def latest_weights(plan: Plan, walk: Walk) -> pd.DataFrame:
    """The targets of each path's last rebalance. A strategy ruined before it has none."""
    parts = []
    for (number, index), decisions in sorted(walk.decisions.items()):
        path = plan.paths[number]
        if len(decisions) == len(path.rebalances):
            label = plan.study.settings[path.setting].strategies[index].label
            last = path._replace(rebalances=path.rebalances[-1:])
            columns = _weights(plan.study, last, decisions[-1:])
            parts.append({**plan.study.keys(path), "row": [], "strategy": label} | columns)
    return _frame(plan.study, parts) if parts else pd.DataFrame()


def _keep_books(
    study: Study, path: Path, decisions: list[Decision], events: Events
) -> tuple[np.ndarray, Columns, list[Event]]:
    account = Account(study, study.settings[path.setting].costs)
    returns, turnovers = [], []
    happened: list[Event] = []
    ends = holding_ends(study, path.rebalances)
    for rebalance, decision, end in zip(path.rebalances, decisions, ends, strict=False):
        happened += events.at_rebalance(rebalance, account.weights, decision)
        turnovers.append(account.trade(rebalance, decision))
        held = np.flatnonzero(account.weights)
        returns.append(account.hold(end))
        last = rebalance.period + len(returns[-1])
        happened += events.while_held(held, rebalance.period, last)
        if account.ruined:
            happened.append(Event(study.closes[last], "", "ruined", "its wealth reached zero"))
            break
    traded = path.rebalances[: len(turnovers)]
    trades = {
        "row": study.closes[[rebalance.period for rebalance in traded]],
        "assets": [len(rebalance.assets) for rebalance in traded],
        "turnover": turnovers,
        "cost": account.trade_cost * np.array(turnovers),
    }
    return np.concatenate(returns), trades, list(dict.fromkeys(happened))


def _weights(study: Study, path: Path, decisions: list[Decision]) -> Columns:
    pairs = list(zip(path.rebalances, decisions, strict=False))
    held = [rebalance.assets[np.asarray(decision["held"])] for rebalance, decision in pairs]
    rows = study.closes[[rebalance.period for rebalance, _ in pairs]]
    return {
        "row": np.repeat(rows, list(map(len, held))),
        "asset": study.history.assets.astype(object)[np.concatenate(held)],
        "weight": np.concatenate([decision["weights"] for decision in decisions]),
    }


def _validation(rows: Rows, strategy: Strategy, scores: list[Scores], chosen: list[int]) -> Columns:
    scores, grid = scores[: len(rows)], [each.parameters for each in strategy.candidates]
    return {
        "row": np.repeat(rows[: len(scores)], len(grid)),
        **{key: values * len(scores) for key, values in _records(grid).items()},
        "variance": np.ravel([each["variances"] for each in scores]),
        "chosen": np.equal.outer(chosen[: len(scores)], range(len(grid))).ravel(),
        "skipped": [reason for each in scores for reason in each["skipped"]],
    }


def _row_weights(
    study: Study, strategy: Strategy, rows: Rows, decisions: list[Decision]
) -> Columns:
    periods = study.history.periods[strategy.window.frequency]
    total, windows = np.zeros(len(study.history.dates)), np.zeros(len(study.history.dates), int)
    for row, decision in zip(rows, decisions, strict=True):
        if decision["row_weights"] is not None:
            weights = np.asarray(decision["row_weights"], dtype=float)
            closes = periods.window(row, strategy.window.length)[1:]
            total[closes] += weights / weights.mean()
            windows[closes] += 1
    seen = np.flatnonzero(windows)
    return {"row": seen, "windows": windows[seen], "weight": total[seen] / windows[seen]}


def _records(records: list[dict[str, Any]], names: tuple[str, ...] = ()) -> Columns:
    found = dict.fromkeys([*names, *(name for record in records for name in record)])
    return {name: [record.get(name, np.nan) for record in records] for name in found}


def _frame(study: Study, parts: list[Columns]) -> pd.DataFrame:
    """The parts one under another, with dates in place of the source's row numbers."""
    filled = [part for part in parts if len(part["row"])] or parts[:1]
    frame = pd.concat(map(pd.DataFrame, filled), ignore_index=True)
    frame["row"] = study.history.dates[frame["row"].to_numpy(dtype=int)]
    return frame.rename(columns={"row": "date"})


def _by_date(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    paths = frame.groupby(keys, sort=False).ngroup() if keys else np.zeros(len(frame))
    return frame.iloc[np.lexsort([frame["date"], paths])].reset_index(drop=True)
