"""What the estimators chose at each rebalance, and which periods they discounted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from backtester.analysis.paths import Paths
from backtester.engine.record import Record

NOT_PARAMETERS = ("setting", "draw", "date", "strategy", "variance", "chosen", "skipped")
REGULARIZERS = ("shrinkage", "rho", "alpha")


@dataclass(frozen=True, eq=False)
class Tuned:
    """One tuned parameter of one strategy. Its values are known by their places in ``grid``."""

    strategy: str
    parameter: str
    grid: list[str]
    curve: pd.DataFrame
    """By place: quartiles (0.25, 0.5, 0.75) of how far validation volatility exceeds the best."""
    choices: pd.DataFrame
    """date, place, and the share of that date's fits that chose it."""
    at_lowest: float
    """The share of choices at that end of the grid. NaN unless it has three or more numbers."""
    at_highest: float

    @property
    def usual(self) -> str:
        """The value chosen most often."""
        return self.grid[self.choices.groupby("place")["share"].sum().idxmax()]


def tuned_parameters(record: Record, paths: Paths) -> list[Tuned]:
    names = [name for name in record.validation if name not in NOT_PARAMETERS]
    by_strategy = dict(list(record.validation.groupby("strategy", observed=True)))
    return [
        _tuned(strategy, name, by_strategy[strategy], paths)
        for strategy in paths.strategies
        if strategy in by_strategy
        for name in names
        if by_strategy[strategy][name].notna().any()
    ]


def _tuned(strategy: str, parameter: str, candidates: pd.DataFrame, paths: Paths) -> Tuned:
    place, grid, ordered = places(candidates[parameter])
    candidates = candidates[[*paths.keys, "date", "variance", "chosen"]].assign(place=place)
    fit = [*paths.keys, "date"]
    # Where several parameters are tuned together, a value is scored by its best combination.
    score = candidates.groupby([*fit, "place"], observed=True)["variance"].min()
    best = score.groupby(fit, observed=True).transform("min")
    excess = np.sqrt(score / best.where(best > 0)) - 1
    offered = candidates.groupby(fit, observed=True)["place"]
    low, high, chosen = offered.transform("min"), offered.transform("max"), candidates["chosen"]
    has_inside = ordered & (high - low > 1)
    return Tuned(
        strategy,
        parameter,
        grid,
        curve=excess.groupby("place").quantile([0.25, 0.5, 0.75]).unstack(),
        choices=candidates[chosen]
        .groupby("date")["place"]
        .value_counts(normalize=True)
        .reset_index(name="share"),
        at_lowest=(low == place)[chosen & has_inside].mean(),
        at_highest=(high == place)[chosen & has_inside].mean(),
    )


def places(values: pd.Series) -> tuple[np.ndarray, list[str], bool]:
    """Each value's place among the distinct ones, their labels, and whether they are numbers."""
    hashable = values.map(str, na_action="ignore") if values.dtype == object else values
    codes, distinct = pd.factorize(hashable, use_na_sentinel=False)
    words = ["null" if pd.isna(value) else str(value) for value in distinct]
    numbers = pd.to_numeric(words, errors="coerce")
    if not np.isfinite(numbers).all():
        return codes, words, False
    ranks, ascending = pd.factorize(numbers, sort=True)
    return ranks[codes], [f"{number:g}" for number in ascending], True


def regularization(record: Record, paths: Paths) -> dict[str, pd.DataFrame]:
    """For each kind of regularization in use, dates by strategies: the median over paths."""
    fits = record.rebalances
    tables = {
        name: fits.pivot_table(name, "date", "strategy", aggfunc="median", observed=True)
        for name in REGULARIZERS
        if name in fits and pd.api.types.is_numeric_dtype(fits[name]) and (fits[name] > 0).any()
    }
    return {name: table.filter(items=paths.strategies) for name, table in tables.items()}


def period_weights(record: Record, paths: Paths) -> dict[str, pd.DataFrame]:
    """For each robust strategy, by period: the ``windows`` that held it and its mean ``weight``."""
    rows = record.row_weights
    totals = rows.assign(weight=rows["weight"] * rows["windows"])
    sums = totals.groupby(["strategy", "period"], observed=True)[["weight", "windows"]].sum()
    sums["weight"] /= sums["windows"]
    robust = set(rows["strategy"].unique())
    return {label: sums.loc[label] for label in paths.strategies if label in robust}
