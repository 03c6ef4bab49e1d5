"""Files, Yahoo and the bundled sample become the exact frames of a market."""

from backtester.data.audit.findings import proposed as proposed_corrections
from backtester.io.lists import read_bounds, read_matrix
from backtester.io.load import load_market, read_returns
from backtester.io.panels import dated_groups, read_groups
from backtester.io.settings import IN_MEMORY, SOURCES, DataSettings, InMemory, TableSource
from backtester.io.table import name_key
from backtester.io.weights import read_weights

__all__ = [
    "IN_MEMORY",
    "SOURCES",
    "DataSettings",
    "InMemory",
    "TableSource",
    "dated_groups",
    "load_market",
    "name_key",
    "proposed_corrections",
    "read_bounds",
    "read_groups",
    "read_matrix",
    "read_returns",
    "read_weights",
]
