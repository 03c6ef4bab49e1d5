"""From a walk's decisions to the tables of a record."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from backtester.data.market import Market
from backtester.data.periods import Rows, compound
from backtester.engine.books import keep_books
from backtester.engine.decision import Decision, as_cells
from backtester.engine.events import Event, Events
from backtester.engine.plan import Plan
from backtester.engine.study import Strategy, Study, Timeline
from backtester.engine.tuning import Scores
from backtester.engine.walk import Walk

Columns = dict[str, Any]


def tabulate(plan: Plan, walk: Walk, market: Market) -> dict[str, pd.DataFrame]:
    study, events = plan.study, Events(plan)
    closes = study.closes[plan.timelines[0].rebalances[0].period :]
    dates = study.history.dates[closes[1:]].rename("date")
    parts: dict[str, list[Columns]] = defaultdict(list)
    for number, timeline in enumerate(plan.timelines):
        keys, returns = study.keys(timeline), {}
        for index, strategy in enumerate(study.settings[timeline.setting].strategies):
            decisions = walk.decisions[number, index]
            earned, turnovers, happened = keep_books(study, timeline, decisions, events)
            trades = _trades(study, timeline, turnovers)
            returns[strategy.label] = np.append(earned, [np.nan] * (len(dates) - len(earned)))
            decisions = decisions[: len(turnovers)]
            tables = {
                "weights": _weights(study, timeline, decisions),
                "rebalances": trades | _records([decision["info"] for decision in decisions]),
                "events": _records([event._asdict() for event in happened], Event._fields),
                "validation": _validation(
                    trades["date"],
                    strategy,
                    walk.scores.get((number, index), []),
                    walk.choices[number, index],
                ),
                "row_weights": _row_weights(study, strategy, trades["date"], decisions),
            }
            for name, columns in tables.items():
                parts[name].append({**keys, "date": [], "strategy": strategy.label} | columns)
        parts["returns"].append({**keys, "date": closes[1:], **returns})

    frames = {name: _frame(study, part) for name, part in parts.items()}
    frames["returns"] = frames["returns"].set_index([*keys, "date"])
    periods = frames["row_weights"].rename(columns={"date": "period"})
    frames["row_weights"] = periods[[*keys, "strategy", "period", "windows", "weight"]]
    for name in ("weights", "rebalances", "events", "validation"):
        frames[name] = _by_date(frames[name], list(keys))
    series = {"benchmark": market.benchmark, "risk_free": market.risk_free}
    known = {name: compound(each, closes) for name, each in series.items() if each is not None}
    frames["reference"] = frames["books_reference"] = pd.DataFrame(known, index=dates)
    frames["books"] = frames["returns"]
    for name, names in {
        "scores": ["bias", "qlike", "scale_free"],
        "flagged": ["asset", "kind", "weight", "contribution"],
        "exposures": ["limit", "value", "low", "high"],
    }.items():
        frames[name] = pd.DataFrame(columns=[*keys, "date", "strategy", *names])
    return frames


def latest_weights(plan: Plan, walk: Walk) -> pd.DataFrame:
    """The targets of each timeline's last rebalance. A strategy ruined before it has none."""
    parts = []
    for (number, index), decisions in sorted(walk.decisions.items()):
        timeline = plan.timelines[number]
        if len(decisions) == len(timeline.rebalances):
            label = plan.study.settings[timeline.setting].strategies[index].label
            last = timeline._replace(rebalances=timeline.rebalances[-1:])
            columns = _weights(plan.study, last, decisions[-1:])
            parts.append({**plan.study.keys(timeline), "date": [], "strategy": label} | columns)
    return _frame(plan.study, parts) if parts else pd.DataFrame()


def _trades(study: Study, timeline: Timeline, turnovers: list[float]) -> Columns:
    traded = timeline.rebalances[: len(turnovers)]
    return {
        "date": study.closes[[rebalance.period for rebalance in traded]],
        "assets": [len(rebalance.assets) for rebalance in traded],
        "turnover": turnovers,
        "cost": study.settings[timeline.setting].costs.trade_rate * np.array(turnovers),
    }


def _weights(study: Study, timeline: Timeline, decisions: list[Decision]) -> Columns:
    pairs = list(zip(timeline.rebalances, decisions, strict=False))
    held = [rebalance.assets[np.asarray(decision["held"])] for rebalance, decision in pairs]
    rows = study.closes[[rebalance.period for rebalance, _ in pairs]]
    return {
        "date": np.repeat(rows, list(map(len, held))),
        "asset": study.history.assets.astype(object)[np.concatenate(held)],
        "weight": np.concatenate([decision["weights"] for decision in decisions]),
    }


def _validation(rows: Rows, strategy: Strategy, scores: list[Scores], chosen: list[int]) -> Columns:
    scores, grid = scores[: len(rows)], [as_cells(each.parameters) for each in strategy.candidates]
    return {
        "date": np.repeat(rows[: len(scores)], len(grid)),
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
    return {"date": seen, "windows": windows[seen], "weight": total[seen] / windows[seen]}


def _records(records: list[dict[str, Any]], names: tuple[str, ...] = ()) -> Columns:
    found = dict.fromkeys([*names, *(name for record in records for name in record)])
    return {name: [record.get(name, np.nan) for record in records] for name in found}


def _frame(study: Study, parts: list[Columns]) -> pd.DataFrame:
    """The parts one under another, with their dates turned from the source's row numbers."""
    filled = [part for part in parts if len(part["date"])] or parts[:1]
    frame = pd.concat(map(pd.DataFrame, filled), ignore_index=True)
    frame["date"] = study.history.dates[frame["date"].to_numpy(dtype=int)]
    return frame


def _by_date(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    timelines = frame.groupby(keys, sort=False).ngroup() if keys else np.zeros(len(frame))
    return frame.iloc[np.lexsort([frame["date"], timelines])].reset_index(drop=True)
