"""The tables of a backtest's report: their figures, and how the page shows them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from backtester.analysis import fits, history, portfolios
from backtester.analysis.conclusions import leaders
from backtester.analysis.inference.scores import score_table
from backtester.analysis.measures import MEASURES
from backtester.analysis.report_data import MOST_PANELS, ReportData
from backtester.analysis.words import listed
from backtester.engine.record import Record
from backtester.report.columns import COLUMNS, definitions, measure_columns, shared_notes
from backtester.report.tables import MISSING, Cells, tabulate

MOST_ROWS = 300
YEARS_ACROSS = 10
EVENTS_FIRST = ("ruined", "turnover_cap_raised", "order_lapsed", "forced_sale", "ended")
PLAIN_LIMITS = ("max_assets", "max_benchmark_multiple", "max_leverage")
"""Limits that are counts or multiples. The others are shares of wealth."""


def summary(runs: Mapping[str, ReportData], table: pd.DataFrame | None = None) -> Cells:
    """The chief measures of named runs with one loss, or those of ``table`` in their place."""
    own = pd.concat({name: data.named_summary for name, data in runs.items()}, names=["run"])
    first, *_ = runs.values()
    names = ["annual_return", "annual_volatility", "target_volatility", first.loss, "sharpe"]
    names += ["max_drawdown", "turnover", *["final_wealth"] * (first.loss == "annual_volatility")]
    names += ["win_rate"] * any(len(data.returns.draws) > 1 for data in runs.values())
    names += ["ruined"] * bool(own["ruined"].any())
    names += ["in_best_set"] * (len(own.index.unique("strategy")) > 1)
    columns = {"strategy": COLUMNS["strategy"]} | measure_columns(names, first.loss_name)
    cells = tabulate((own if table is None else table).reset_index(), columns, ["run", "setting"])
    # Other tables may stand beside this one, so each note names its runs.
    notes = {name: data.strategy_notes() for name, data in runs.items()}
    return cells._replace(notes=shared_notes({"": [], **notes}))


def frames(data: ReportData) -> dict[str, pd.DataFrame]:
    """The files of tables/, by name. A table with nothing to show is empty."""
    returns, measures = data.returns, data.named_summary
    by_setting = {
        "horizons": history.risk_by_horizon(returns).dropna(axis=1, how="all"),
        "benchmark": data.summary.filter(items=_section("benchmark")),
        "falls": history.in_worst_falls(returns),
        "risk_by_year": history.risk_by_year(returns),
        "return_by_year": history.return_by_year(returns),
        "portfolios": data.summary.filter(items=_section("portfolios")),
        "holdings": portfolios.latest_holdings(returns),
        "limits": portfolios.limits(returns),
        "forecasts": data.forecasts.dropna(axis=1, how="all"),
        "forecast_scores": score_table(data, MOST_PANELS),
    }
    tables = {name: data.named(table, data.panels) for name, table in by_setting.items()}
    overall = {name: pd.concat([measures.loc[name], data.benchmark_row]) for name in data.panels}
    tables["overall"] = pd.concat(overall, names=["setting"])
    tuning = ["strategy", "parameter", "usual", "at_lowest", "at_highest"]
    tuned = [[getattr(each, name) for name in tuning] for each in data.tuned]
    return {
        name: t if returns.settings else t.droplevel("setting") for name, t in tables.items()
    } | {
        "tuning": pd.DataFrame(tuned, columns=tuning).set_index("strategy"),
        "set_aside": fits.least_weighted(data.period_weights),
        "flagged_held": portfolios.flagged_holdings(returns),
    }


def shown(data: ReportData, found: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """The page's tables, from ``frames``. A table by year is a list, of a part a decade."""
    plain = ("horizons", "forecasts", "forecast_scores", "tuning", "set_aside", "flagged_held")
    return {name: _cells(found[name]) for name in plain} | {
        "overall": summary({"": data}, found["overall"]),
        "leaders": tabulate(leaders(data), COLUMNS),
        "returns": _measures(found["overall"], "returns"),
        "benchmark": _measures(found["benchmark"], "benchmark"),
        "portfolios": _measures(found["portfolios"], "portfolios"),
        "pairs": _pairs(data),
        "falls": _percentages(found["falls"].rename(columns=lambda c: c.replace(" to ", " to\n"))),
        "risk_by_year": _percentages(found["risk_by_year"]).in_parts(YEARS_ACROSS),
        "return_by_year": _percentages(found["return_by_year"]).in_parts(YEARS_ACROSS),
        "limits": _limits(found["limits"]),
    }


def findings(record: Record) -> dict[str, tuple[str, Cells]]:
    """For the audit and the events: a count by kind, and the first rows."""
    audit = record.audit.rename(columns={"ticker": "asset"})
    found = {"audit": audit, "events": _distinct_events(record.events)}
    return {name: (_tally(frame), _cells(frame)) for name, frame in found.items() if len(frame)}


def _cells(frame: pd.DataFrame, panels: tuple[str, ...] = ("setting",)) -> Cells:
    rows = _first_rows(frame)
    if "kind" in rows:
        rows["kind"] = rows["kind"].map(_in_words)
    return tabulate(rows, COLUMNS, panels)


def _first_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.head(0 if frame.empty else MOST_ROWS).reset_index()


def _percentages(table: pd.DataFrame) -> Cells:
    columns = {"strategy": COLUMNS["strategy"]} | {name: (name, ".1%") for name in table}
    return tabulate(_first_rows(table), columns, ["setting"])


def _section(section: str) -> list[str]:
    return [name for name, measure in MEASURES.items() if measure.section == section]


def _measures(table: pd.DataFrame, section: str) -> Cells:
    """A section's measures with their definitions, but for those that are zero throughout."""
    names = [name for name in table.filter(items=_section(section)) if table[name].any()]
    columns = {"strategy": COLUMNS["strategy"]} | measure_columns(names)
    cells = tabulate(_first_rows(table[names]), columns, ["setting"])
    return cells._replace(notes=definitions(names))


def _pairs(data: ReportData) -> Cells:
    pairs, contest = data.pairs.head(MOST_ROWS).copy(), data.contest
    kind = "sharpe" if contest.is_sharpe else "ratio"
    pairs["interval"] = [
        MISSING if pd.isna(low) else f"{low:.3f} to {f'{high:.3f}' if high < 100 else '∞'}"
        for low, high in zip(pairs[f"{kind}_low"], pairs[f"{kind}_high"], strict=True)
    ]
    unused = ["tested"] + ["typical_ratio"] * (contest.method != "typical_month")
    if contest.is_sharpe:
        unused = ["loss_ratio", "typical_ratio", "sharpe_difference", "sharpe_corrected_p_value"]
    return _cells(pairs.drop(columns=unused))


def _limits(limits: pd.DataFrame) -> Cells:
    frame = limits.drop(columns=[] if limits["broken"].any() else ["broken"])
    forms = [
        "z.4g" if name in PLAIN_LIMITS else "z.2%" for name in frame.index.get_level_values(-1)
    ]
    for column in ("low", "high", "value", "least_room"):
        pairs = zip(frame[column], forms, strict=True)
        frame[column] = ["" if pd.isna(value) else format(value, form) for value, form in pairs]
    return _cells(frame, ("setting", "strategy"))


def _distinct_events(events: pd.DataFrame) -> pd.DataFrame:
    """Each event once, with the strategies that met it, the gravest kinds first."""
    keys = ["kind", "date", "asset"]
    met = events.drop_duplicates([*keys, "strategy"])
    # A groupby would be far slower, since nearly every event is a group of its own.
    merged: dict[tuple, tuple[str, list[str]]] = {}
    for *event, detail, label in met[[*keys, "detail", "strategy"]].itertuples(index=False):
        merged.setdefault(tuple(event), (detail, []))[1].append(label)
    rank = {kind: i for i, kind in enumerate(EVENTS_FIRST)}
    rows = [(*event, detail, listed(labels, most=3)) for event, (detail, labels) in merged.items()]
    rows.sort(key=lambda row: (rank.get(row[0], len(rank)), *row[:2]))
    return pd.DataFrame(rows, columns=[*keys, "detail", "strategies"])


def _tally(frame: pd.DataFrame) -> str:
    counts = frame["kind"].value_counts(sort=False)
    return " · ".join(f"{_in_words(kind)}: {count:,}" for kind, count in counts.items() if count)


def _in_words(kind: str) -> str:
    return kind.replace("_", " ").capitalize()
