"""Each peer beside us, on the same real windows and the same cores, with the answers compared."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import backtester
from backtester.estimators import MRCD, Cauchy, Tyler
from benchmarks import dcc, positions
from benchmarks.skfolio_demo import CAP, skfolio_model
from benchmarks.timing import (
    ROOT,
    SHAPES,
    command,
    process,
    real_returns,
    real_windows,
    shown,
    timed,
)
from tests.estimators import twins

HEADER = ["Work (rows × assets)", "Peer", "Its time", "Ours", "Ratio", "Agreement"]


def row(work, peer, theirs, ours, agreement):
    return [work, peer, shown(theirs), shown(ours), f"{theirs / ours:.1f}×", agreement]


def pypfopt_weights(returns, length, hold):
    from pypfopt import EfficientFrontier
    from pypfopt.risk_models import CovarianceShrinkage

    weights = []
    for end in range(length, len(returns), hold):
        window = returns.iloc[end - length : end]
        covariance = CovarianceShrinkage(window, returns_data=True).ledoit_wolf()
        frontier = EfficientFrontier(None, covariance, weight_bounds=(0, CAP))
        weights.append(list(frontier.min_volatility().values()))
    return np.array(weights)


def skfolio_weights(returns, length, hold):
    from skfolio.model_selection import WalkForward, cross_val_predict

    walk = WalkForward(test_size=hold, train_size=length)
    return np.array([each.weights for each in cross_val_predict(skfolio_model(), returns, cv=walk)])


def walk_forward(length, assets, hold):
    frequency = SHAPES[length, assets]
    returns = real_returns(frequency, assets)
    returns = returns[(len(returns) - length) % hold :]
    config = {
        "window": {"frequency": frequency, "length": length},
        "rebalance": hold,
        "portfolio": {"max_weight": CAP},
        "strategies": {"LW": "ledoit_wolf"},
    }
    backtester.run(config, returns=returns[: length + hold], jobs=1)
    ours, result = timed(lambda: backtester.run(config, returns=returns, jobs=1), 3)
    weights = result.weights.pivot(index="date", columns="asset", values="weight")
    weights = weights.reindex(columns=returns.columns).fillna(0).to_numpy()
    for name, peer in {"PyPortfolioOpt": pypfopt_weights, "skfolio": skfolio_weights}.items():
        peer(returns[: length + hold], length, hold)
        theirs, found = timed(lambda peer=peer: peer(returns, length, hold), 3)
        gaps = np.abs(found - weights).max(axis=1)
        assert np.median(gaps) < 5e-3, f"{name} disagrees"
        yield row(
            f"Ledoit-Wolf walk-forward, {length} × {assets}, a rebalance",
            *(name, theirs / len(weights), ours / len(weights)),
            f"weights within {np.median(gaps):.0e} (median)",
        )


def ensemble():
    length, hold, returns = 252, 63, real_returns("daily", 450)
    config = {
        "window": {"frequency": "daily"},
        "rebalance": hold,
        "portfolio": {"max_weight": CAP},
        "strategies": {"Ensemble": "ensemble"},
    }
    backtester.run(config, returns=returns[: length + hold], jobs=1)
    ours, result = timed(lambda: backtester.run(config, returns=returns, jobs=1), 3)
    theirs, found = timed(lambda: pypfopt_weights(returns, length, hold), 3)
    work, peer = "`ensemble`, 252 × 450, a rebalance", "PyPortfolioOpt, plain Ledoit-Wolf"
    return row(work, peer, theirs / len(found), ours / len(result.rebalances), "")


def mrcd(length, assets):
    theirs, ours, gains = [], [], []
    # In the earliest window a stock's robust scale is zero, where rrcov's floor differs from ours.
    for window in real_windows(length, assets, 4)[1:]:
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(file := Path(folder, "x.csv"), window, delimiter=",")
            printed = subprocess.check_output(
                ["Rscript", ROOT / "benchmarks" / "mrcd.R", file],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            )
        seconds, rho, determinant, *subset = map(float, printed.split())
        again = MRCD(rho=rho, starts=[subset], exchange=False).fit(window).matrix.log_determinant()
        assert abs(again / determinant - 1) < 1e-6, "rrcov disagrees"
        gains.append(determinant - MRCD(rho=rho).fit(window).matrix.log_determinant())
        theirs.append(seconds)
        ours.append(timed(lambda window=window: MRCD().fit(window))[0])
    no_worse = sum(gain > -1e-4 for gain in gains)
    agreement = f"same fit from its subset; own determinant no larger in {no_worse} of 3"
    work = f"MRCD, {length} × {assets}"
    return row(work, "rrcov", np.mean(theirs), np.mean(ours), agreement)


def has_rrcov():
    probe = ["Rscript", "-e", "library(rrcov)"]
    return shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode


def plain_tyler(window, alpha):
    """The papers give two iterations with the same limit."""
    return [
        lambda steps=steps: twins.limit(
            steps(window - twins.spatial_median(window, 1e-8), alpha), 1e-8
        )
        for steps in (twins.tyler_kl, twins.tyler_wiesel)
    ]


def plain_cauchy(window, alpha):
    return [lambda: twins.limit(twins.cauchy(window, alpha, alpha), 1e-8)[1]]


def m_estimator(estimator, iterations, length, assets):
    theirs, ours, gaps = [], [], []
    for window in real_windows(length, assets, 5):
        seconds, fit = timed(lambda window=window: estimator.fit(window), 0.3)
        tried = [timed(each, 0.3) for each in iterations(window, fit.info["alpha"])]
        best, scatter = min(tried, key=lambda pair: pair[0])
        shape = fit.scatter / np.trace(fit.scatter)
        gaps.append(np.linalg.norm(scatter / np.trace(scatter) - shape) / np.linalg.norm(shape))
        theirs.append(best)
        ours.append(seconds)
    assert max(gaps) < 1e-5, "the plain iteration disagrees"
    work = f"{estimator.name.title()}, strength 0.3, {length} × {assets}"
    agreement = f"scatter within {max(gaps):.0e}"
    return row(work, "the papers' best iteration", np.mean(theirs), np.mean(ours), agreement)


def statsmodels_tyler():
    from statsmodels.robust.covariance import cov_tyler_regularized

    window = real_windows(252, 450, 1)[0]
    window -= window.mean(axis=0)
    ours, fit = timed(lambda: Tyler(form="loading", loading=0.5, centre=0).fit(window))
    theirs, found = timed(lambda: cov_tyler_regularized(window, shrinkage_factor=0.5, eps=1e-8))
    gap = np.linalg.norm(found.cov / np.trace(found.cov) - fit.scatter) / np.linalg.norm(
        fit.scatter
    )
    assert gap < 1e-5, "statsmodels disagrees"
    work = "Tyler, diagonal loading, 252 × 450"
    return row(work, "statsmodels", theirs, ours, f"scatter within {gap:.0e}")


def demo():
    with tempfile.TemporaryDirectory() as folder:
        ours = command("run", "configs/sp500_monthly.yaml", "--out", Path(folder, "demo"))[0]
    theirs = process("-m", "benchmarks.skfolio_demo")[0]
    work = "The monthly demo as a process: six strategies, tuning and report"
    return row(work, "skfolio, Ledoit-Wolf alone", theirs, ours, "")


def rows():
    for (length, assets), hold in zip(SHAPES, (1, 21, 4), strict=True):
        yield from walk_forward(length, assets, hold)
    yield ensemble()
    if has_rrcov():
        yield from (mrcd(*shape) for shape in SHAPES)
    else:
        print("Skipping MRCD: install R and rrcov (r-cran-rrcov, or r-rrcov).", file=sys.stderr)
    plain = (Tyler(strength=0.3), plain_tyler), (Cauchy(strength=0.3), plain_cauchy)
    yield from (m_estimator(*pair, *shape) for pair in plain for shape in SHAPES)
    yield statsmodels_tyler()
    yield row("DCC-NL, 1,260 × 500, a rebalance", "a plain version on arch", *dcc.measure())
    yield row(
        "A fund's mandate with `max_assets`, 252 × 450, a rebalance",
        "skfolio",
        *positions.measure(),
    )
    yield demo()
