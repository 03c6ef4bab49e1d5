"""Names that the report still imports from here."""

from backtester.analysis.inference.blocks import BLOCKS
from backtester.analysis.inference.difference import LEVEL

__all__ = ["BLOCKS", "LEVEL"]
