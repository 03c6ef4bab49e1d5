"""The table for a paper: a panel for each setting and period."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.evidence import Evidence
from backtester.analysis.inference.pairwise import contests, standings
from backtester.analysis.inference.typical import BLOCK_NAME
from backtester.analysis.labels import short_labels
from backtester.engine.record import Record
from backtester.errors import InputError
from backtester.report import markup
from backtester.report.tables import MISSING, Cells, Form, tabulate

By: TypeAlias = Literal["setting", "period"] | None

WHOLE = "Whole study"
STARS = (0.1, 0.05, 0.01)
TESTS = {
    "typical_month": "test of a typical {}",
    "hac": "Ledoit and Wolf's HAC test",
    "bootstrap": "Ledoit and Wolf's bootstrap",
}
COLUMNS: dict[str, tuple[str, Form]] = {
    "strategy": ("Strategy", ""),
    "mean_return": ("Mean", ".2%"),
    "active_return": ("Active mean", ".2%"),
    "annual_volatility": ("Volatility", str),
    "tracking_error": ("Tracking error", str),
    "ratio": ("Ratio", ".2f"),
    "turnover": ("Turnover", ".2f"),
    "gross_leverage": ("Leverage", ".2f"),
    "short_share": ("Short", ".0%"),
}


def table(record: Record, by: By = None) -> pd.DataFrame:
    """The figures, as decimals. ``Result.table`` has the rest."""
    return rows(Evidence(record), by)


def latex(record: Record, by: By = None) -> str:
    """The same as a ``tabular`` for the booktabs package, with its notes."""
    evidence = Evidence(record)
    return markup.latex(cells(rows(evidence, by)), notes(evidence))


def rows(evidence: Evidence, by: By = None) -> pd.DataFrame:
    """Indexed by setting with a sweep, by period where there are any, and by strategy."""
    if by not in (None, "setting", "period"):
        raise InputError(f"A table has no panels by {by!r}. Use 'setting', 'period' or None.")
    if by == "setting" and not evidence.metadata.settings:
        raise InputError("This study has no sweep, so no panels by setting. Leave `by` out.")
    if by == "period" and not evidence.periods:
        raise InputError(
            "This study has no evaluation.periods, so no panels by period. Name some, or take the "
            "table of result.between(start, end)."
        )
    if by == "setting" or not evidence.periods:
        return _by_setting(evidence)
    periods = ({} if by else {WHOLE: evidence}) | evidence.periods
    found = pd.concat({name: _by_setting(each) for name, each in periods.items()}, names=["period"])
    if not evidence.metadata.settings:
        return found
    places = pd.factorize(found.index.get_level_values("setting"))[0]
    return found.swaplevel(0, 1).iloc[np.argsort(places, kind="stable")]


def _by_setting(evidence: Evidence) -> pd.DataFrame:
    paths, summary = evidence.paths, evidence.summary
    mean = metrics.mean(paths.judged).mean(axis=1).ravel() * paths.periods_per_year
    risk = paths.risk.mean(axis=1).ravel()
    columns = {
        "active_return" if paths.active else "mean_return": mean,
        "tracking_error" if paths.active else "annual_volatility": risk,
        "ratio": metrics.ratio(mean, risk),
    }
    for name in ("turnover", "gross_leverage", "short_share", "in_best_set"):
        columns[name] = summary[name].to_numpy()
    if evidence.metadata.evaluation.versus:
        each = contests(paths).values() if paths.settings else [evidence.contest]
        p_values = np.concatenate([standings(contest)["p_value"] for contest in each])
        columns["p_value"] = p_values
        columns["stars"] = np.array(["*" * sum(p < level for level in STARS) for p in p_values])
    index = summary.index
    if paths.settings:
        levels = [short_labels(evidence.metadata), paths.strategies]
        index = pd.MultiIndex.from_product(levels, names=index.names)
    return pd.DataFrame(columns, index)


def cells(figures: pd.DataFrame) -> Cells:
    """The risk carries the stars, and a dagger for the best set."""
    frame, risk = figures.reset_index(), figures.columns[1]
    ranked = frame["in_best_set"] & (frame["strategy"].nunique() > 1)
    marks = frame.get("stars", "") + ranked.map({True: "†", False: ""})
    frame[risk] = [
        MISSING if np.isnan(value) else f"{value:.2%}{mark}"
        for value, mark in zip(frame[risk], marks, strict=True)
    ]
    return tabulate(frame, COLUMNS, panels=figures.index.names[:-1])


def notes(evidence: Evidence) -> list[str]:
    """Short lines that make the table stand alone."""
    paths, evaluation = evidence.paths, evidence.metadata.evaluation
    test = TESTS[evaluation.test].format(BLOCK_NAME[paths.finest.frequency])
    lines = [
        f"Annual, from {paths.frequency} returns"
        + ", net of costs" * evidence.has_costs
        + (f", averaged over {len(paths.draws)} draws." if len(paths.draws) > 1 else "."),
        f"Ratio: the mean over the {evidence.risk_name}.",
        "Leverage: the sum of absolute weights. Short: the share of positions.",
    ]
    if len(paths.strategies) > 1:
        lines.append(f"† In the set that may hold the least {evidence.risk_name}, at 5% ({test}).")
    if evaluation.versus:
        lines.append(
            f"*, **, *** Differs from {evaluation.versus} at 10%, 5%, 1%, by the same test."
        )
    return lines
