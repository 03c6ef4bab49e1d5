"""min_position and max_assets: how near the search comes to an exact solver, and how fast it is.

`python -m benchmarks.positions` prints the counts that docs/mandates.md gives. It needs PySCIPOpt.
"""

import sys
import warnings

import numpy as np
import pandas as pd

from backtester.config.limits import DecisionInputs, limits_of
from backtester.config.mandate import Mandate
from backtester.errors import InfeasibleError
from backtester.estimators import LedoitWolf
from backtester.portfolio import Risk, solve
from benchmarks.timing import real_returns, timed

KINDS = ("max_assets", "min_position", "both", "sectors", "turnover", "short sales", "tracking cap")
CASES = 70
SECONDS = 90
SKFOLIO_SECONDS = 20
VERDICTS = {False: "within 1%", True: "worse", None: "undecided"}
SCALE = 1e3


def stand_ins(tickers, rng, count):
    """The sample has neither sectors nor market caps, so both are drawn at random."""
    sectors = {ticker: f"sector {number % count}" for number, ticker in enumerate(tickers)}
    caps = pd.Series(rng.lognormal(0, 1, len(tickers)), tickers)
    return sectors, caps / caps.sum()


def risk_of(window, per_year):
    return Risk.of(LedoitWolf().fit(window.to_numpy()).matrix, lambda: per_year)


def real_case(seed):
    """30 to 100 of the sample's stocks, at some date, under a mandate of one of the kinds."""
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    frequency, rows, per_year = [("weekly", 104, 52), ("daily", 252, 252)][rng.integers(2)]
    returns = real_returns(frequency, 450)
    tickers = sorted(rng.choice(returns.columns, rng.integers(30, 101), replace=False))
    end = rng.integers(rows + per_year // 2, len(returns))
    risk, earlier = (
        risk_of(returns[tickers].iloc[last - rows : last], per_year)
        for last in (end, end - per_year // 2)
    )
    sectors, benchmark = stand_ins(tickers, rng, 5)
    most = int(rng.choice([5, 8, 10, 15]))
    keys = {"max_weight": rng.choice([1.5, 2.5]) / most, "max_assets": most}
    keys["min_position"] = rng.choice([0.02, 0.05])
    keys |= {
        "max_assets": {"min_position": None},
        "min_position": {"max_assets": None},
        "both": {},
        "sectors": {"groups": {"members": sectors, "max_active_weight": 0.05}},
        "turnover": {"max_turnover": rng.choice([0.2, 0.4])},
        "short sales": {"min_weight": -0.1, "max_leverage": 1.6},
        "tracking cap": {"max_assets": most + 5},
    }[kind]
    date = returns.index[end - 1]
    held = solve(
        earlier, limits_of(Mandate(**keys), DecisionInputs(tickers, date, dict(benchmark)))
    ).weights
    if kind == "tracking cap":
        free = solve(risk, limits_of(Mandate(**keys), DecisionInputs(tickers, date))).weights
        keys["max_tracking_error"] = 0.8 * risk.annual_volatility(free - benchmark.to_numpy())
    held = held * (1 + returns[tickers].iloc[end - per_year // 2 : end]).prod().to_numpy()
    return (
        kind,
        risk,
        limits_of(
            Mandate(**keys), DecisionInputs(tickers, date, dict(benchmark), held / held.sum())
        ),
    )


def beaten(risk, limits, variance):
    """Whether SCIP finds a portfolio of less variance than this. None if its time runs out."""
    from pyscipopt import SCIP_PARAMSETTING, Model

    model, shape = Model(), limits.lower.shape
    model.hideOutput()
    model.setHeuristics(SCIP_PARAMSETTING.OFF)
    model.setSeparating(SCIP_PARAMSETTING.FAST)
    model.setParams({"nlp/disable": True, "propagating/obbt/freq": -1})
    model.setParams({"limits/time": SECONDS, "timing/clocktype": 1})
    w = model.addMatrixVar(shape, lb=limits.lower, ub=limits.upper)
    long, short = model.addMatrixVar(shape, vtype="B"), np.zeros(shape)
    if (limits.lower < 0).any():
        short = model.addMatrixVar(shape, vtype="B")
        model.addMatrixCons(long + short <= 1)
    model.addMatrixCons(w <= long * limits.upper - short * limits.min_position)
    model.addMatrixCons(w >= long * limits.min_position + short * limits.lower)
    model.addCons((long + short).sum() <= (limits.max_assets or len(w)))
    for row, low, high in zip(*limits.rows, strict=True):
        model.addCons(low <= ((w * row).sum() <= high))
    for distance in limits.distances:
        moves = model.addMatrixVar(shape)
        model.addMatrixCons(moves >= w - distance.anchor)
        model.addMatrixCons(moves >= -(w - distance.anchor))
        model.addCons(moves.sum() <= distance.cap)

    # SCIP is far quicker on single squares, with the diagonal's in their perspective form w² / z.
    covariance = SCALE * risk.matrix.dense()
    own = 0.999 * np.linalg.eigvalsh(covariance)[0]
    common, squares = model.addMatrixVar(shape, lb=None), model.addMatrixVar((2, *shape))
    model.addMatrixCons(common == w @ np.linalg.cholesky(covariance - own * np.eye(len(w))))
    model.addMatrixCons(squares[0] >= common * common)
    model.addMatrixCons(squares[1] * (long + short) >= w * w * own)
    if limits.max_tracking_error < np.inf:
        pull, cap = covariance @ limits.benchmark, limits.max_tracking_error**2 / risk.annual_unit
        model.addCons(squares.sum() - 2 * (w * pull).sum() + pull @ limits.benchmark <= SCALE * cap)
    model.setObjective(squares.sum())
    model.setObjlimit(SCALE * variance)
    model.setParam("limits/bestsol", 1)
    model.optimize()
    return {"infeasible": False, "timelimit": None}.get(model.getStatus(), True)


def verdict(risk, limits):
    try:
        found = solve(risk, limits)
    except InfeasibleError:
        return VERDICTS[beaten(risk, limits, 1e3)]
    if found.cap_raised:
        return VERDICTS[beaten(risk, limits, 1e3)]
    assert not limits.broken(found.weights, risk)
    return VERDICTS[beaten(risk, limits, limits.value(found.weights, risk) / 1.01)]


def compare(cases):
    results = []
    for seed in range(cases):
        kind, risk, limits = real_case(seed)
        results.append((kind, verdict(risk, limits)))
        print(seed, *results[-1], sep=", ", file=sys.stderr, flush=True)
    return pd.crosstab(*map(np.array, zip(*results, strict=True)), margins=True)


def fund(years_back):
    """A window of 252 days on 450 stocks, and a fund's mandate with its benchmark."""
    returns = real_returns("daily", 450)
    end = len(returns) - int(252 * years_back)
    sectors, benchmark = stand_ins(returns.columns, np.random.default_rng(0), 10)
    keys = {"max_weight": 0.03, "max_assets": 50, "min_position": 0.005, "max_turnover": 0.4}
    keys["max_tracking_error"] = 0.06
    mandate = Mandate(**keys, groups={"members": sectors, "max_active_weight": 0.03})
    return returns.iloc[end - 252 : end], mandate, benchmark


def rebalance(window, mandate, benchmark, held=None):
    limits = limits_of(
        mandate, DecisionInputs(window.columns.tolist(), window.index[-1], dict(benchmark), held)
    )
    risk = risk_of(window, 252)
    return risk, limits, solve(risk, limits).weights


def skfolio_rebalance(window, mandate, limits, **integer):
    import cvxpy as cp
    from skfolio.moments import LedoitWolf
    from skfolio.optimization import MeanRisk
    from skfolio.prior import EmpiricalPrior

    rows, low, high = (part[1:] for part in limits.rows)
    model = MeanRisk(
        prior_estimator=EmpiricalPrior(covariance_estimator=LedoitWolf()),
        max_weights=mandate.max_weight,
        left_inequality=np.vstack([rows, -rows]),
        right_inequality=np.r_[high, -low],
        # Its tracking error is that of the window's returns, where ours is the estimate's.
        max_tracking_error=mandate.max_tracking_error / 252**0.5,
        # Its own max_turnover caps each asset's trade, not their sum.
        add_constraints=lambda w: cp.norm1(w - limits.turnover.anchor) <= mandate.max_turnover,
        raise_on_failure=False,
        **integer,
    )
    with warnings.catch_warnings(action="ignore"):
        return model.fit(window, window @ limits.benchmark).weights_


def measure():
    """skfolio's seconds for a fund's rebalance with max_assets, ours, and how the answers compare.

    skfolio hands its problem to SCIP, which may stop within 1% of the optimum.
    """
    held = rebalance(*fund(0.5))[2]
    window, mandate, benchmark = fund(0)
    ours, (risk, limits, weights) = timed(lambda: rebalance(window, mandate, benchmark, held))
    skfolio_rebalance(window, mandate, limits)
    convex, relaxed = timed(lambda: skfolio_rebalance(window, mandate, limits))
    integer = {"cardinality": mandate.max_assets, "threshold_long": mandate.min_position}
    # It minimizes the variance, so SCIP's gap is on the same scale as ours.
    options = {"limits/gap": 0.01, "limits/time": SKFOLIO_SECONDS}
    theirs, found = timed(
        lambda: skfolio_rebalance(
            window, mandate, limits, **integer, solver="SCIP", solver_params=options
        )
    )
    answer = f"it found no portfolio in the {SKFOLIO_SECONDS} s allowed to SCIP"
    if found is not None:
        answer = f"our variance is {risk.variance(weights) / risk.variance(found):.3f} of its own"
        answer += (
            f", with SCIP stopped after {SKFOLIO_SECONDS} s" if theirs > SKFOLIO_SECONDS else ""
        )
    return (
        theirs,
        ours,
        f"{answer}; without max_assets and min_position it takes {convex / ours:.0f}× our time, "
        f"for {risk.variance(relaxed) / risk.variance(weights):.3f} of our variance",
    )


if __name__ == "__main__":
    print(compare(CASES).rename_axis(index=None, columns=None))
