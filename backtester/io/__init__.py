"""Files, Yahoo and the bundled sample become the exact frames of a market."""

from backtester.data.audit.corrections import proposed as proposed_corrections
from backtester.data.load import load_market, read_returns
from backtester.data.reading.holdings import Holdings, read_holdings
from backtester.data.reading.lists import read_bounds, read_groups, read_matrix
from backtester.data.reading.weights import read_weights
from backtester.data.settings import IN_MEMORY, SOURCES, DataSettings

__all__ = [
    "IN_MEMORY",
    "SOURCES",
    "DataSettings",
    "Holdings",
    "load_market",
    "proposed_corrections",
    "read_bounds",
    "read_groups",
    "read_holdings",
    "read_matrix",
    "read_returns",
    "read_weights",
]
