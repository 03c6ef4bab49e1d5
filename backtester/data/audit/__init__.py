"""What in the data could poison a portfolio, and the corrections that mend it."""

from backtester.data.audit.findings import MOVE_KINDS, audit, recent

__all__ = ["MOVE_KINDS", "audit", "recent"]
