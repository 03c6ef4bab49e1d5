"""What a portfolio aims at. To add an objective, write its file and list it here."""

from backtester.portfolio.objectives.base import Objective, Rule
from backtester.portfolio.objectives.hrp import HierarchicalRiskParity
from backtester.portfolio.objectives.ratio import Diversification, Sharpe
from backtester.portfolio.objectives.risk_parity import RiskParity
from backtester.portfolio.objectives.variance import TrackingError, Variance

OBJECTIVES: dict[str, Objective] = {
    kind.name: kind()
    for kind in (
        Variance,
        TrackingError,
        RiskParity,
        Diversification,
        Sharpe,
        HierarchicalRiskParity,
    )
}

__all__ = ["OBJECTIVES", "Objective", "Rule"]
