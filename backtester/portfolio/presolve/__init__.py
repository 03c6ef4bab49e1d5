"""Shortcuts to the optimum of the cvxpy statement. Each checks the conditions for optimality."""

from backtester.portfolio.presolve.routes import presolve

__all__ = ["presolve"]
