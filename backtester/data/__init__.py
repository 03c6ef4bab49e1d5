"""A market: validated quotes, and every other input on the same dates and assets."""

from backtester.data.market import Market

__all__ = ["Market"]
