"""The measures that the summary, the page, the terminal and LaTeX show.

A measure is a function of a `ReturnPanel`. It gives a value by setting, draw and strategy, or None
if the study has no such figure. Its docstring, if any, is the note under the tables that show it.
"""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.returns import ReturnPanel
from backtester.linalg import Array

TAIL = 0.05
SAME_LOSS = 1e-9
"""Losses closer than this, relative to their size, are tied."""
LOSS_COLUMNS = {
    "volatility": "annual_volatility",
    "tracking_error": "tracking_error",
    "sharpe": "sharpe",
}


class Measure(NamedTuple):
    compute: Callable[[ReturnPanel], Array | None]
    label: str
    form: str
    """A format specification, such as ".2%"."""
    best: Literal["min", "max", None] = None
    section: Literal["returns", "benchmark", "portfolios", None] = "returns"
    """Which of the page's further tables shows it."""


def measured(returns: ReturnPanel, names: Iterable[str]) -> pd.DataFrame:
    """A column for each of the named measures that the study has: its mean over the draws."""
    by_draw = {name: MEASURES[name].compute(returns) for name in names}
    return returns.table({name: x.mean(axis=1) for name, x in by_draw.items() if x is not None})


def loss_column(returns: ReturnPanel) -> str:
    """The measure on which the leader is chosen."""
    return LOSS_COLUMNS.get(returns.loss_name, "loss")


def loss(returns: ReturnPanel) -> Array | None:
    return returns.loss if loss_column(returns) == "loss" else None


def final_wealth(returns: ReturnPanel) -> Array:
    return returns.books.wealth[..., -1]


def annual_return(returns: ReturnPanel) -> Array:
    """Return is compounded."""
    return final_wealth(returns) ** (returns.books.periods_per_year / len(returns.books.dates)) - 1


def mean_return(returns: ReturnPanel) -> Array:
    return metrics.mean(returns.values) * returns.periods_per_year


def active_return(returns: ReturnPanel) -> Array | None:
    return metrics.mean(returns.judged) * returns.periods_per_year if returns.active else None


def mean_over_risk(returns: ReturnPanel) -> Array:
    return metrics.ratio(metrics.mean(returns.judged) * returns.periods_per_year, returns.risk)


def sharpe(returns: ReturnPanel) -> Array:
    return np.where(ruined(returns), np.nan, returns.sharpe)


def sortino(returns: ReturnPanel) -> Array:
    """Sortino is the mean excess return over the root mean square of its negative part."""
    excess = returns.values - returns.risk_free
    ratio = metrics.ratio(metrics.mean(excess), np.sqrt(metrics.mean(excess.clip(max=0) ** 2)))
    return np.where(ruined(returns), np.nan, ratio * np.sqrt(returns.periods_per_year))


def cvar(returns: ReturnPanel) -> Array:
    """CVaR is the mean loss in the worst 5% of periods, and is not annualized."""
    count = TAIL * metrics.periods(returns.values)
    shares = (count[..., None] - np.arange(len(returns.dates))).clip(0, 1)
    return -metrics.ratio(np.nansum(np.sort(returns.values) * shares, axis=-1), count)


def max_drawdown(returns: ReturnPanel) -> Array:
    return metrics.drawdown(returns.books.wealth).max(axis=-1)


def calmar(returns: ReturnPanel) -> Array:
    """Calmar is the compounded return over the largest drawdown."""
    return metrics.ratio(annual_return(returns), max_drawdown(returns))


def ruined(returns: ReturnPanel) -> Array:
    return metrics.ruined(returns.books.values)


def win_rate(returns: ReturnPanel) -> Array | None:
    """A draw is won by the survivor with the least loss."""
    if not len(returns.draws):
        return None
    losses = np.where(ruined(returns), np.nan, returns.loss)
    least = np.fmin.reduce(losses, axis=-1, keepdims=True)
    won = losses <= least + SAME_LOSS * np.abs(least)
    return won / np.maximum(won.sum(axis=-1, keepdims=True), 1)


def turnover(returns: ReturnPanel, column: str = "turnover") -> Array:
    """Turnover adds a year's purchases and sales, so replacing the portfolio counts as 2."""
    years = metrics.periods(returns.books.values) / returns.books.periods_per_year
    return metrics.ratio(returns.total(returns.record.rebalances[column]), years)


def short_share(returns: ReturnPanel) -> Array:
    """Short is the share of positions."""
    return metrics.ratio(
        returns.total(returns.positions["short"]), returns.total(returns.positions["held"])
    )


def _over_draws(quantile: float) -> Callable[[ReturnPanel], Array | None]:
    return lambda returns: (
        np.quantile(returns.volatility, quantile, axis=1, keepdims=True)
        if len(returns.draws)
        else None
    )


def _at_rebalances(column: str, note: str | None = None) -> Callable[[ReturnPanel], Array | None]:
    """The mean of a column of `ReturnPanel.positions`, if the study has that column."""

    def mean(returns: ReturnPanel) -> Array | None:
        return returns.average(returns.positions[column]) if column in returns.positions else None

    mean.__doc__ = note
    return mean


def _relative(
    formula: Callable[[Array, Array, float], Array],
) -> Callable[[ReturnPanel], Array | None]:
    """A formula of the returns and the benchmark's, over the periods in which both are known."""

    def measure(returns: ReturnPanel) -> Array | None:
        returns = returns.relative
        if returns.benchmark is None:
            return None
        unknown = np.isnan(returns.values - returns.benchmark)
        own, market = (
            np.where(unknown, np.nan, each) for each in (returns.values, returns.benchmark)
        )
        return formula(own, market, returns.periods_per_year)

    measure.__doc__ = formula.__doc__
    return measure


@_relative
def tracking_error(own: Array, market: Array, per_year: float) -> Array:
    """Tracking error is the volatility of the return less the benchmark's."""
    return metrics.deviation(own - market) * np.sqrt(per_year)


@_relative
def information_ratio(own: Array, market: Array, per_year: float) -> Array:
    """The information ratio is the arithmetic mean of active returns over the tracking error."""
    return metrics.sharpe(own - market) * np.sqrt(per_year)


@_relative
def beta(own: Array, market: Array, _: float) -> Array:
    products = np.nansum(own * (market - metrics.mean(market)[..., None]), axis=-1)
    return metrics.ratio(products, (metrics.periods(own) - 1) * metrics.deviation(market) ** 2)


def capture(own: Array, market: Array, _: float) -> Array:
    """Capture is the arithmetic mean return over the benchmark's, when that rose or fell."""
    return metrics.ratio(own.sum(axis=-1, where=market > 0), market.sum(axis=-1, where=market > 0))


up_capture = _relative(capture)
down_capture = _relative(lambda own, market, per_year: capture(-own, -market, per_year))
leverage = _at_rebalances("gross", "Leverage is the sum of absolute weights.")
max_weight = _at_rebalances("largest", "Weights are means over the rebalances.")
outside = _at_rebalances(
    "outside_benchmark",
    "Not buyable is the benchmark's weight in assets that could not be bought, which the "
    "optimizer's tracking error leaves out.",
)

MEASURES = {
    "annual_return": Measure(annual_return, "Return", ".2%", "max", None),
    "mean_return": Measure(mean_return, "Mean", ".2%", "max"),
    "active_return": Measure(active_return, "Active mean", ".2%", "max", "benchmark"),
    "annual_volatility": Measure(
        lambda returns: returns.volatility, "Volatility", ".2%", "min", None
    ),
    "target_volatility": Measure(_at_rebalances("target_volatility"), "Target", ".2%", None, None),
    "loss": Measure(loss, "Loss", ".3f", "min", None),
    "ratio": Measure(mean_over_risk, "Mean / risk", ".2f", "max", None),
    "sharpe": Measure(sharpe, "Sharpe", ".2f", "max", None),
    "sortino": Measure(sortino, "Sortino", ".2f", "max"),
    "cvar": Measure(cvar, "CVaR", ".2%", "min"),
    "max_drawdown": Measure(max_drawdown, "Max drawdown", ".1%", "min", None),
    "calmar": Measure(calmar, "Calmar", ".2f", "max"),
    "final_wealth": Measure(final_wealth, "Final wealth", ",.2f", "max", None),
    "ruined": Measure(ruined, "Ruined", ".0%", None, None),
    "turnover": Measure(turnover, "Turnover", ".2f", "min", "portfolios"),
    "annual_cost": Measure(lambda p: turnover(p, "cost"), "Cost", ".2%", "min", "portfolios"),
    "gross_leverage": Measure(leverage, "Leverage", ".2f", None, "portfolios"),
    "cash": Measure(_at_rebalances("cash"), "Cash", ".1%", None, "portfolios"),
    "short_share": Measure(short_share, "Short", ".0%", None, "portfolios"),
    "max_weight": Measure(max_weight, "Max weight", ".1%", None, "portfolios"),
    "min_weight": Measure(_at_rebalances("least"), "Min weight", ".1%", None, "portfolios"),
    "held": Measure(_at_rebalances("held"), "Assets held", ",.0f", None, "portfolios"),
    "effective": Measure(
        _at_rebalances("effective"), "Effective number", ",.1f", None, "portfolios"
    ),
    "tracking_error": Measure(tracking_error, "Tracking error", ".2%", "min", "benchmark"),
    "information_ratio": Measure(information_ratio, "Information ratio", ".2f", "max", "benchmark"),
    "beta": Measure(beta, "Beta", ".2f", None, "benchmark"),
    "up_capture": Measure(up_capture, "Up capture", ".0%", "max", "benchmark"),
    "down_capture": Measure(down_capture, "Down capture", ".0%", "min", "benchmark"),
    "outside_benchmark": Measure(outside, "Not buyable", ".1%", None, "benchmark"),
    "volatility_p10": Measure(_over_draws(0.1), "Volatility, 10%", ".2%", "min", None),
    "volatility_p90": Measure(_over_draws(0.9), "Volatility, 90%", ".2%", "min", None),
    "win_rate": Measure(win_rate, "Win rate", ".0%", "max", None),
    # The tests give this column, so it has no function of its own.
    "in_best_set": Measure(lambda _: None, "Best set", "s", None, None),
}
