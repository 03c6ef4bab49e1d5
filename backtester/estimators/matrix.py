"""The forms in which an estimator of your own may hand over its matrix."""

from backtester.linalg import Dense, LowRank, diagonal_plus_low_rank

__all__ = ["Dense", "LowRank", "diagonal_plus_low_rank"]
