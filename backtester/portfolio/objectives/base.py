"""The two kinds of objective: something to minimize, and a rule that gives weights."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from backtester.errors import NumericalError
from backtester.linalg import Array
from backtester.portfolio import definition
from backtester.portfolio.limits import Limits
from backtester.portfolio.modelling import cvxpy
from backtester.portfolio.risk import Risk


class Outcome(NamedTuple):
    """How a portfolio fared on rows that it was not fitted on."""

    returns: Array
    """Rows by assets: simple returns."""
    weights: Array
    """Rows by assets: the weights at the start of each row. One row stands for all."""
    limits: Limits
    """The limits under which the portfolio was decided."""
    risk_free: float = 0.0
    """What cash earns on a row."""

    @property
    def contributions(self) -> Array:
        """Rows by assets: each asset's part of the portfolio's return."""
        return self.returns * self.weights


class Loss(NamedTuple):
    """The figure by which an objective is tuned and judged, out of sample. Less is better."""

    name: str
    label: str
    """The loss as a noun in a sentence."""
    of: Callable[[Outcome], float]
    positive: bool = True
    """Whether ratios of losses mean something. Only minus the Sharpe ratio is not positive."""


def variance_of(returns: Array) -> float:
    centred = returns - returns.sum() / len(returns)
    return float(centred @ centred) / (len(returns) - 1)


VOLATILITY = Loss(
    "volatility", "volatility", lambda outcome: variance_of(outcome.contributions.sum(axis=1))
)


class NoOptimumError(Exception):
    """The objective has no best portfolio on this date, so its ``stand_in`` decides."""


class Objective:
    """A subclass sets ``name`` and ``title``, and states itself in ``statement``.

    The first paragraph of its docstring goes into the report.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    loss: ClassVar[Loss] = VOLATILITY
    needs: ClassVar[frozenset[str]] = frozenset()
    """Which of ``benchmark``, ``signal`` and ``risk_budgets`` it reads from the limits."""
    refuses: ClassVar[Mapping[str, str]] = {}
    """By key of the ``portfolio`` block that has no meaning beside it: why, and what to do."""

    @property
    def description(self) -> str:
        return (inspect.getdoc(self) or "").partition("\n\n")[0].replace("\n", " ")

    def statement(self, w: Any, risk: Risk, limits: Limits) -> Any:
        """The convex cvxpy expression in the weights that is minimized under the limits."""
        raise NotImplementedError

    def by_cvxpy(self, risk: Risk, limits: Limits) -> Array | None:
        """The best weights under the convex limits, or None if no weights meet them."""
        w = cvxpy().Variable(len(limits.assets))
        objective = self.statement(w, risk, limits) + definition.priced_trades(w, risk, limits)
        return definition.minimize(objective, w, definition.named_constraints(w, limits, risk))

    def fast(self, risk: Risk, limits: Limits, guess: Array | None) -> tuple[Array, str] | None:
        """The same weights without cvxpy and the route's name, or None to leave it to cvxpy."""
        return None

    def value(self, weights: Array, risk: Risk, limits: Limits) -> float:
        """What is minimized, at these weights."""
        w = cvxpy().Constant(weights)
        total = self.statement(w, risk, limits) + definition.priced_trades(w, risk, limits)
        return float(total.value)

    def origin(self, limits: Limits) -> Array:
        """The portfolio from which the presolve measures variance."""
        return np.zeros(len(limits.assets))

    def stand_in(self) -> "Objective":
        """What decides on a date on which this raises ``NoOptimumError``."""
        raise NotImplementedError


class Rule(Objective):
    """Gives its weights directly. If they break a limit, the nearest allowed portfolio is held."""

    def weights(self, risk: Risk, limits: Limits) -> Array:
        """The rule's weights, on any positive scale: they are then scaled to the budget."""
        raise NotImplementedError


def balanced(
    sides: Callable[[float], tuple[float, float, Array]], start: float, accuracy: float, why: str
) -> Array:
    """The weights at the x > 0 where left = right, for ``sides(x)`` = (left, right, weights).

    Left is the smaller below that x and the greater above it. A secant search, kept in a bracket.
    """
    low, high, x, last = 0.0, np.inf, start, None
    for _ in range(80):
        left, right, weights = sides(x)
        excess = left - right
        if abs(excess) <= accuracy * right:
            return weights
        low, high = (x, high) if excess < 0 else (low, x)
        if high - low <= 1e-12 * low:
            return weights
        slope = left / x if last is None else (excess - last[1]) / (x - last[0])
        last, x = (x, excess), x - excess / slope if slope > 0 else np.nan
        if not max(low, last[0] / 100) < x < min(high, last[0] * 100):
            x = 10 * low if high == np.inf else np.sqrt(low * high) if low else high / 10
        if not 1e-4 < x / start < 1e6:
            raise NoOptimumError(why)
    raise NumericalError("The search for the objective's multiplier did not settle.")
