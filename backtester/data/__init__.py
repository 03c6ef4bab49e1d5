"""Files, Yahoo and the bundled sample become one validated panel."""

from backtester.data.audit import audit
from backtester.data.load import load_market, read_returns
from backtester.data.market import Market
from backtester.data.reading.holdings import Holdings, read_holdings
from backtester.data.reading.lists import read_bounds, read_groups, read_matrix
from backtester.data.reading.weights import read_weights
from backtester.data.settings import DataSettings

__all__ = [
    "DataSettings",
    "Holdings",
    "Market",
    "audit",
    "load_market",
    "read_bounds",
    "read_groups",
    "read_holdings",
    "read_matrix",
    "read_returns",
    "read_weights",
]
