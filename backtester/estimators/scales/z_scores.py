"""Columns standardized by their mean and standard deviation."""

from backtester.estimators.observations import Observations
from backtester.estimators.scales.robust import varying
from backtester.linalg import Array


def z_scores(data: Observations) -> tuple[Array, Array]:
    """The standardized rows and the standard deviations. A constant column is refused."""
    deviations = varying(data).std(axis=0, ddof=1)
    return (data.values - data.values.mean(axis=0)) / deviations, deviations
