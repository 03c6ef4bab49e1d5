"""What the estimators chose at each rebalance, and which periods they discounted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from backtester.analysis.inference.cosine import cosine_test
from backtester.analysis.inference.difference import LEVEL
from backtester.analysis.inference.typical import windows_spanned
from backtester.analysis.labels import value_name
from backtester.analysis.returns import ReturnPanel

NOT_PARAMETERS = ("setting", "draw", "date", "strategy", "variance", "chosen", "skipped")
REGULARIZERS = ("shrinkage", "rho", "alpha")
FRACTIONS = ("rho", "subset", "loading")
"""Parameters that cannot exceed 1, so a grid that ends there is long enough."""
LEAST_GAIN = 0.002
"""A gain in validation loss below which a longer grid would not matter."""


@dataclass(frozen=True, eq=False)
class Tuned:
    """One tuned parameter of one strategy. Its values are known by their places in ``grid``."""

    strategy: str
    parameter: str
    grid: list[str]
    relative: bool
    """Whether its loss is a volatility, whose gaps are shares. Other losses' are differences."""
    curve: pd.DataFrame
    """By place: quartiles (0.25, 0.5, 0.75) of the gap in validation loss to the best value."""
    choices: pd.DataFrame
    """Rows of a date, a place, and the share of that date's fits that chose the place."""
    at_lowest: float
    """The share of choices at that end of the grid. NaN unless it has three or more numbers."""
    at_highest: float
    still_falling: list[str]
    """The ends of the grid, "lowest" or "highest", beyond which the best value may lie."""

    @property
    def heading(self) -> str:
        return f"{self.strategy}: {self.parameter}"

    @property
    def usual(self) -> str:
        """The value chosen most often."""
        return self.grid[self.choices.groupby("place")["share"].sum().idxmax()]


def tuned_parameters(returns: ReturnPanel) -> list[Tuned]:
    record = returns.record
    names = [name for name in record.validation if name not in NOT_PARAMETERS]
    by_strategy = dict(list(record.validation.groupby("strategy", observed=True)))
    return [
        _tuned(strategy, name, by_strategy[strategy], returns)
        for strategy in returns.strategies
        if strategy in by_strategy
        for name in names
        if by_strategy[strategy][name].notna().any()
    ]


def _tuned(strategy: str, parameter: str, candidates: pd.DataFrame, returns: ReturnPanel) -> Tuned:
    place, grid, ordered = places(candidates[parameter])
    candidates = candidates[[*returns.keys, "date", "variance", "chosen"]].assign(place=place)
    fit = [*returns.keys, "date"]
    # Where several parameters are tuned together, a value is scored by its best combination.
    score = candidates.groupby([*fit, "place"], observed=True)["variance"].min()
    metadata = returns.metadata
    objective = metadata.strategies[strategy].objective or metadata.objective
    if relative := objective.loss in ("volatility", "tracking_error"):
        score = np.log(score.where(score > 0)) / 2
    gaps = score - score.groupby(fit, observed=True).transform("min")
    gaps = np.expm1(gaps) if relative else gaps
    offered = candidates.groupby(fit, observed=True)["place"]
    low, high, chosen = offered.transform("min"), offered.transform("max"), candidates["chosen"]
    has_inside = ordered & (high - low > 1)
    open_ends = {"lowest": grid[0] != "0", "highest": grid[-1] != "1" or parameter not in FRACTIONS}
    windows = windows_spanned(returns)[..., returns.strategies.index(strategy)].min()
    ends = [end for end, is_open in open_ends.items() if ordered and is_open and len(grid) > 2]
    return Tuned(
        strategy,
        parameter,
        grid,
        relative,
        curve=gaps.groupby("place").quantile([0.25, 0.5, 0.75]).unstack(),
        choices=candidates[chosen]
        .groupby("date")["place"]
        .value_counts(normalize=True)
        .reset_index(name="share"),
        at_lowest=(low == place)[chosen & has_inside].mean(),
        at_highest=(high == place)[chosen & has_inside].mean(),
        still_falling=[end for end in ends if _falls_at_edge(score, end == "lowest", windows)],
    )


def _falls_at_edge(score: pd.Series, lowest: bool, windows: float) -> bool:
    """Whether the edge is the best value on average and beats its neighbour beyond chance.

    How often the edge is chosen tells nothing: noise tilts a smooth curve one way or the other.
    """
    fit = list(score.index.names[:-1])
    steps = score.groupby(fit, observed=True).cumcount(ascending=lowest)
    table = pd.DataFrame({"loss": score, "steps": steps}).reset_index()
    curves = table.pivot(index=fit, columns="steps", values="loss")
    gains = curves.drop(columns=0).sub(curves[0], axis=0).groupby("date").mean()
    if gains.empty or (gains.mean() < 0).any():
        return False
    step = cosine_test(gains[1].to_numpy(), windows)
    return bool(step.p_value < LEVEL and step.estimate >= LEAST_GAIN)


def places(values: pd.Series) -> tuple[np.ndarray, list[str], bool]:
    """Each value's place among the distinct ones, their labels, and whether they are numbers."""
    hashable = values.map(value_name, na_action="ignore") if values.dtype == object else values
    codes, distinct = pd.factorize(hashable, use_na_sentinel=False)
    words = ["none" if pd.isna(value) else str(value) for value in distinct]
    numbers = pd.to_numeric(words, errors="coerce")
    if not np.isfinite(numbers).all():
        return codes, words, False
    ranks, ascending = pd.factorize(numbers, sort=True)
    return ranks[codes], [f"{number:g}" for number in ascending], True


def regularization(returns: ReturnPanel) -> dict[str, pd.DataFrame]:
    """For each kind of regularization in use, dates by strategies: the median over all fits."""
    fits = returns.record.rebalances
    tables = {
        name: fits.pivot_table(name, "date", "strategy", aggfunc="median", observed=True)
        for name in REGULARIZERS
        if name in fits and pd.api.types.is_numeric_dtype(fits[name]) and (fits[name] > 0).any()
    }
    return {name: table.filter(items=returns.strategies) for name, table in tables.items()}


def period_weights(returns: ReturnPanel) -> dict[str, pd.DataFrame]:
    """For each robust strategy, by period: the ``windows`` that held it and its mean ``weight``."""
    rows = returns.record.row_weights
    totals = rows.assign(weight=rows["weight"] * rows["windows"])
    sums = totals.groupby(["strategy", "period"], observed=True)[["weight", "windows"]].sum()
    sums["weight"] /= sums["windows"]
    robust = set(rows["strategy"].unique())
    return {label: sums.loc[label] for label in returns.strategies if label in robust}


def least_weighted(weights: dict[str, pd.DataFrame], count: int = 3) -> pd.DataFrame:
    """From ``period_weights``: by strategy, the periods that it gave least weight."""
    rows = [
        (label, period, weight)
        for label, table in weights.items()
        for period, weight in table.round(9)
        .sort_values(["weight", "windows"], ascending=[True, False])["weight"][:count]
        .items()
    ]
    table = pd.DataFrame(rows, columns=["strategy", "period", "relative_weight"])
    return table.set_index("strategy")
