"""A Ledoit-Wolf rebalance under each objective, beside skfolio's on the same windows."""

from unittest.mock import patch

import numpy as np
from skfolio import optimization
from skfolio.cluster import HierarchicalClustering, LinkageMethod
from skfolio.distance import CovarianceDistance
from skfolio.moments import LedoitWolf
from skfolio.prior import EmpiricalPrior
from sklearn.base import clone

import backtester
from benchmarks.timing import real_returns, shown, timed

HEADER = ["Objective (rows × assets)", "Beside", "Its time", "Ours", "Ratio", "Agreement"]
DESIGNS = [("daily", 252, 450, 63), ("weekly", 104, 12, 4)]


def skfolio_models():
    prior = {"prior_estimator": EmpiricalPrior(covariance_estimator=LedoitWolf())}
    single = HierarchicalClustering(linkage_method=LinkageMethod.SINGLE)
    return {
        "risk_parity": optimization.RiskBudgeting(**prior),
        "diversification": optimization.MaximumDiversification(**prior),
        "sharpe": optimization.MeanRisk(optimization.ObjectiveFunction.MAXIMIZE_RATIO, **prior),
        "hrp": optimization.HierarchicalRiskParity(
            hierarchical_clustering_estimator=single, **prior
        ),
    }


def ours(returns, frequency, length, hold, portfolio):
    """The seconds of a whole run over its rebalances, and its weights."""
    config = {
        "window": {"frequency": frequency, "length": length},
        "rebalance": hold,
        "portfolio": portfolio,
        "strategies": {"LW": "ledoit_wolf"},
    }
    backtester.run(config, returns=returns[: 2 * length], jobs=1)
    seconds, result = timed(lambda: backtester.run(config, returns=returns, jobs=1), 1.5)
    weights = result.weights.pivot(index="date", columns="asset", values="weight")
    weights = weights.reindex(columns=returns.columns).fillna(0)
    fell_back = result.record.events.query("kind == 'objective_fallback'")["date"]
    return seconds / len(weights), weights.drop(fell_back)


def beside_skfolio(name, model, frequency, length, assets, hold):
    returns = real_returns(frequency, assets)
    seconds, weights = ours(returns, frequency, length, hold, {"objective": name})
    weights = weights[:: max(len(weights) // 8, 1)]
    windows = [returns[:date][-length:] for date in weights.index]
    model.fit(windows[0])
    theirs, found = timed(lambda: [model.fit(window).weights_ for window in windows])
    if name == "hrp":
        # By default skfolio clusters the sample's correlations, and then reorders the leaves.
        model = clone(model).set_params(distance_estimator=CovarianceDistance(LedoitWolf()))
        with patch("scipy.cluster.hierarchy.optimal_leaf_ordering", lambda tree, _: tree):
            found = [model.fit(window).weights_ for window in windows]
    gap = np.median(np.abs(np.array(found) - weights).max(axis=1))
    assert gap < 5e-3, f"skfolio disagrees on {name}"
    theirs /= len(windows)
    cells = [shown(theirs), shown(seconds), f"{theirs / seconds:.1f}×"]
    return [
        f"`{name}`, {length} × {assets}",
        "skfolio",
        *cells,
        f"weights within {gap:.0e} (median)",
    ]


def min_return():
    frequency, length, assets, hold = DESIGNS[0]
    study = real_returns(frequency, assets), frequency, length, hold
    free, floored = (ours(*study, {"min_return": floor})[0] for floor in (None, "top_quintile"))
    cells = [shown(free), shown(floored), f"{floored / free:.2f}× the time"]
    return [f"`min_return`, {length} × {assets}", "Ours without it", *cells, ""]


def rows():
    for design in DESIGNS:
        yield from (
            beside_skfolio(name, model, *design) for name, model in skfolio_models().items()
        )
    yield min_return()
