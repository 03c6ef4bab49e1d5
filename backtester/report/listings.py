"""The tables of a backtest's report."""

import pandas as pd

from backtester.analysis.evidence import Evidence
from backtester.analysis.words import day, listed, share
from backtester.report.tables import MISSING, Form, Table, summary_table, tabulate

MOST_ROWS = 300
YEARS_ACROSS = 10
STRATEGY: dict[str, tuple[str, Form]] = {"strategy": ("Strategy", "")}
EVENTS_FIRST = ("ruined", "turnover_cap_raised", "forced_sale", "ended")


def tables(evidence: Evidence) -> dict[str, Table]:
    return {
        "overall": summary_table(evidence.overall_and_market),
        "settings": summary_table(
            evidence.summary.drop(columns=["max_drawdown", "final_wealth"]).head(MOST_ROWS)
        ),
        "pairs": _pairs(evidence.pairs),
        "falls": _percentages(evidence.periods["falls"]),
        "portfolios": _portfolios(evidence),
        "tuning": _tuning(evidence),
        "set_aside": _set_aside(evidence),
    }


def yearly(table: pd.DataFrame) -> list[Table]:
    """In even parts, each narrow enough to print."""
    years = table.shape[1]
    across = -(-years // -(-years // YEARS_ACROSS))
    return [_percentages(table.iloc[:, i : i + across]) for i in range(0, years, across)]


def _distinct_events(events: pd.DataFrame) -> pd.DataFrame:
    """Each event once, with the strategies that met it, the gravest kinds first."""
    keys = ["kind", "date", "asset"]
    met = events.drop_duplicates([*keys, "strategy"]).groupby(keys, dropna=False)
    merged = met.agg({"strategy": tuple, "detail": "first"}).reset_index()
    rank = {kind: i for i, kind in enumerate(EVENTS_FIRST)}
    gravity = merged["kind"].map(rank).fillna(len(rank))
    return merged.iloc[gravity.argsort(kind="stable")]


def findings(evidence: Evidence) -> dict[str, tuple[str, Table]]:
    """For the audit and the events: a count by kind, and the first rows."""
    audit = evidence.record.audit.rename(columns={"ticker": "asset"})
    frames = {"audit": audit, "events": _distinct_events(evidence.record.events)}
    return {name: _findings(frame) for name, frame in frames.items() if len(frame)}


def _findings(frame: pd.DataFrame) -> tuple[str, Table]:
    kinds = frame["kind"].map(lambda kind: kind.replace("_", " ").capitalize())
    counts = kinds.value_counts(sort=False)
    tally = " · ".join(f"{kind}: {count:,}" for kind, count in counts.items())
    shown = frame.assign(kind=kinds).head(MOST_ROWS)
    if "strategy" in shown:
        shown["strategy"] = shown["strategy"].map(lambda labels: listed(labels, most=3))
    headers = {"date": "Date", "asset": "Asset", "kind": "What", "detail": "Detail"}
    columns = headers | {"strategy": "Strategies"}
    return tally, tabulate(shown, {name: (header, "") for name, header in columns.items()})


def _percentages(table: pd.DataFrame) -> Table:
    return tabulate(table.reset_index(), STRATEGY | {name: (name, ".1%") for name in table})


def _p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _pairs(pairs: pd.DataFrame) -> Table:
    pairs = pairs.head(MOST_ROWS)
    intervals = [
        MISSING if pd.isna(low) else f"{low:.3f}–{f'{high:.3f}' if high < 100 else '∞'}"
        for low, high in zip(pairs["ratio_low"], pairs["ratio_high"], strict=True)
    ]
    columns: dict[str, tuple[str, Form]] = {
        "versus": ("Versus", ""),
        "volatility_ratio": ("Ratio", ".3f"),
        "interval": ("95% interval", str),
        "p_value": ("p", _p_value),
        "corrected_p_value": ("Corr. p", _p_value),
        "sharpe_difference": ("Sharpe gap", ".2f"),
        "sharpe_corrected_p_value": ("Corr. p", _p_value),
    }
    return tabulate(pairs.assign(interval=intervals), STRATEGY | columns)


def _portfolios(evidence: Evidence) -> Table:
    sizes = evidence.concentration.groupby("strategy", observed=True).mean()
    frame = evidence.overall.join(evidence.predicted_risk).join(sizes).rename_axis("strategy")
    columns: dict[str, tuple[str, Form]] = {
        "predicted": ("Predicted volatility", ".2%"),
        "realized": ("Realized volatility", ".2%"),
        "turnover": ("Turnover", ".2f"),
        "annual_cost": ("Cost", ".2%"),
        "held": ("Assets held", ",.0f"),
        "effective": ("Effective number", ",.1f"),
    }
    return tabulate(frame.reset_index(), STRATEGY | columns)


def _tuning(evidence: Evidence) -> Table:
    columns: dict[str, tuple[str, Form]] = STRATEGY | {
        "parameter": ("Tuned", ""),
        "usual": ("Usual choice", ""),
        "at_lowest": ("At the lowest value", share),
        "at_highest": ("At the highest value", share),
    }
    rows = [[getattr(tuned, name) for name in columns] for tuned in evidence.tuned]
    return tabulate(pd.DataFrame(rows, columns=list(columns)), columns)


def _set_aside(evidence: Evidence) -> Table:
    rows = []
    for label, periods in evidence.period_weights.items():
        least = periods.round(9).sort_values(["weight", "windows"], ascending=[True, False])
        cells = [f"{day(when)} ({weight:.2f})" for when, weight in least["weight"][:3].items()]
        rows.append([label, *[*cells, "", ""][:3]])
    return Table(["Strategy", "Least weight", "Next", "Next"], rows, [False, True, True, True])
