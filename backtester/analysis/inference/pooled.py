"""Several runs with the same loss, such as one for each market, tested together."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from backtester.analysis.inference.pairwise import Contest, stacked
from backtester.analysis.inference.typical import TrackRecords
from backtester.analysis.report_data import ReportData
from backtester.analysis.returns import ReturnPanel


def pooled_contests(runs: Mapping[str, ReportData]) -> dict[str, Contest]:
    """By title: each group of runs with one loss and one setting, on the strategies they share."""
    groups: dict[str, dict[str, tuple[ReturnPanel, int]]] = defaultdict(dict)
    for name, data in runs.items():
        for setting, label in enumerate(data.setting_names):
            groups[data.loss_name + (label and f" with {label}")][name] = data.returns, setting
    found = {}
    for title, group in groups.items():
        first, *others = (returns.strategies for returns, _ in group.values())
        shared = [label for label in first if all(label in each for each in others)]
        if others and len(shared) > 1:
            tracks = {
                name: TrackRecords(returns, setting, [*map(returns.strategies.index, shared)])
                for name, (returns, setting) in group.items()
            }
            found[title] = Contest(shared, tracks)
    return found


def pooled_comparisons(runs: Mapping[str, ReportData]) -> pd.DataFrame:
    """The columns of ``comparisons`` after ``pool``, the title of each group of runs."""
    pools = pooled_contests(runs)
    return stacked(pools, "pool") if pools else pd.DataFrame(columns=["pool"])
