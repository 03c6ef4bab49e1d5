"""The tables of a backtest's report: their figures, and how the page shows them."""

from collections.abc import Callable

import pandas as pd

from backtester.analysis import fits, forecast_scores, history, portfolios
from backtester.analysis.evidence import Evidence
from backtester.analysis.words import listed
from backtester.report.columns import COLUMNS
from backtester.report.tables import MISSING, Cells, summary_table, tabulate

MOST_ROWS = 300
YEARS_ACROSS = 10
EVENTS_FIRST = ("ruined", "turnover_cap_raised", "order_lapsed", "forced_sale", "ended")
PLAIN_LIMITS = ("max_assets", "max_benchmark_multiple", "max_leverage")
"""The others are shares of wealth."""
RELATIVE = ["tracking_error", "information_ratio", "beta", "up_capture", "down_capture"]


def frames(evidence: Evidence) -> dict[str, pd.DataFrame]:
    """By name. A table with nothing to show is empty."""
    by_panel: dict[str, Callable[[Evidence], pd.DataFrame]] = {
        "overall": lambda panel: panel.overall_and_market,
        "horizons": _horizons,
        "benchmark": lambda panel: panel.overall.filter(items=RELATIVE),
        "falls": lambda panel: history.in_worst_falls(panel.paths),
        "risk_by_year": lambda panel: history.risk_by_year(panel.paths),
        "return_by_year": lambda panel: history.return_by_year(panel.paths),
        "portfolios": _portfolios,
        "holdings": lambda panel: portfolios.latest_holdings(panel.paths),
        "limits": lambda panel: portfolios.limits(panel.paths),
        "forecasts": lambda panel: panel.forecasts.dropna(axis=1, how="all"),
        "forecast_scores": lambda panel: forecast_scores(panel.record),
    }
    found = {
        name: evidence.stacked(measure) if evidence.paths.universes_differ else measure(evidence)
        for name, measure in by_panel.items()
    }
    return found | {
        "tuning": _tuning(evidence),
        "set_aside": fits.least_weighted(evidence.period_weights),
        "flagged_held": portfolios.flagged_holdings(evidence.paths),
    }


def shown(evidence: Evidence, found: dict[str, pd.DataFrame]) -> dict[str, Cells]:
    """The page's tables, from ``frames``."""
    active = evidence.paths.active
    plain = ("horizons", "benchmark", "portfolios", "forecasts", "forecast_scores", "tuning")
    settings = evidence.summary.drop(columns=["max_drawdown", "final_wealth"]).head(MOST_ROWS)
    return {name: _cells(found[name]) for name in (*plain, "set_aside", "flagged_held")} | {
        "overall": summary_table(found["overall"], active, panels=["setting"]),
        "settings": summary_table(settings, active, panels=["setting"]),
        "pairs": _pairs(evidence),
        "falls": _percentages(found["falls"].rename(columns=lambda c: c.replace(" to ", " to\n"))),
        "limits": _limits(found["limits"]),
    }


def yearly(table: pd.DataFrame) -> list[Cells]:
    """In even parts, each narrow enough to print."""
    years = max(table.shape[1], 1)
    across = -(-years // -(-years // YEARS_ACROSS))
    return [_percentages(table.iloc[:, i : i + across]) for i in range(0, years, across)]


def findings(evidence: Evidence) -> dict[str, tuple[str, Cells]]:
    """For the audit and the events: a count by kind, and the first rows."""
    audit = evidence.record.audit.rename(columns={"ticker": "asset"})
    found = {"audit": audit, "events": _distinct_events(evidence.record.events)}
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


def _horizons(panel: Evidence) -> pd.DataFrame:
    risk = {each.frequency: panel.contest.volatility_in(each) for each in panel.paths.horizons}
    table = pd.DataFrame(risk, panel.overall.index).dropna(axis=1, how="all")
    return table if table.shape[1] > 1 else table[[]]


def _portfolios(panel: Evidence) -> pd.DataFrame:
    sizes = panel.concentration.groupby("strategy", observed=True).mean()
    costs = ["annual_cost"] if panel.has_costs else []
    return panel.overall[["turnover", *costs, "gross_leverage"]].join(sizes)


def _tuning(evidence: Evidence) -> pd.DataFrame:
    columns = ["strategy", "parameter", "usual", "at_lowest", "at_highest"]
    rows = [[getattr(tuned, name) for name in columns] for tuned in evidence.tuned]
    return pd.DataFrame(rows, columns=columns).set_index("strategy")


def _pairs(evidence: Evidence) -> Cells:
    pairs = evidence.stacked(lambda panel: panel.contest.table).head(MOST_ROWS)
    intervals = [
        MISSING if pd.isna(low) else f"{low:.3f}–{f'{high:.3f}' if high < 100 else '∞'}"
        for low, high in zip(pairs["ratio_low"], pairs["ratio_high"], strict=True)
    ]
    untested = [] if evidence.contest.method == "typical_month" else ["typical_ratio"]
    return _cells(pairs.assign(interval=intervals).drop(columns=untested))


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
    # Not groupby, which would take a turn through pandas for each event.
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
