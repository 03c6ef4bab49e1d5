"""min_position and max_assets, which are not convex: a search around the convex problem."""

from backtester.portfolio.positions.search import solve_with_positions

__all__ = ["solve_with_positions"]
