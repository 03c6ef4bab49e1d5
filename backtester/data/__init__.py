"""Files, Yahoo and the bundled sample become one validated panel."""

from backtester.data.load import load_market
from backtester.data.market import Market
from backtester.data.settings import DataSettings

__all__ = ["DataSettings", "Market", "load_market"]
