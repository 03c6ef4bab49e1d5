"""Several runs with the same loss, such as one for each market, tested together."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from backtester.analysis.inference.pairwise import Contest, stacked
from backtester.analysis.inference.typical import TrackRecords
from backtester.analysis.labels import short_labels
from backtester.analysis.returns import ReturnPanel
from backtester.engine.record import Record


def pooled_contests(records: Mapping[str, Record]) -> dict[str, Contest]:
    """By title: each group of runs with one loss and one setting, on the strategies they share."""
    groups: dict[str, dict[str, tuple[ReturnPanel, int]]] = defaultdict(dict)
    for name, record in records.items():
        returns = ReturnPanel.of(record)
        for setting, label in enumerate(short_labels(record.metadata) or [""]):
            groups[returns.loss_label + (label and f" with {label}")][name] = returns, setting
    found = {}
    for title, group in groups.items():
        first, *others = (returns.strategies for returns, _ in group.values())
        shared = [label for label in first if all(label in each for each in others)]
        if others and len(shared) > 1:
            runs = {
                name: TrackRecords(returns, setting, [*map(returns.strategies.index, shared)])
                for name, (returns, setting) in group.items()
            }
            found[title] = Contest(shared, runs)
    return found


def pooled_comparisons(records: Mapping[str, Record]) -> pd.DataFrame:
    """The columns of ``comparisons`` after ``pool``, the title of each group of runs."""
    pools = pooled_contests(records)
    return stacked(pools, "pool") if pools else pd.DataFrame(columns=["pool"])
