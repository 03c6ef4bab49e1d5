"""Every feature's time, through Python and through the command, on one core.

`python -m benchmarks.features small|large FILE` saves them as JSON. It also runs on the last
release, and then leaves out what that lacks.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

import backtester
from backtester import analysis, report
from backtester.errors import NoEstimateError
from backtester.estimators.registry import build, built_in
from benchmarks.timing import command, real_returns, real_windows, synthetic_prices, timed

CODE = Path(backtester.__file__).parents[1]
CURRENT = hasattr(backtester, "combine")
OBJECTIVES = ("risk_parity", "diversification", "sharpe", "hrp")
NESTED = {
    "time_varying": {"base": "qis"},
    "overlapping": {"base": "ledoit_wolf"},
    "blend": {"estimators": ["qis", "ledoit_wolf"]},
}
ESTIMATORS = {name: {"estimator": name, **NESTED.get(name, {})} for name in built_in()}


def fit_time(entry, window):
    estimator = build(entry)
    try:
        assert estimator.fit(window).covariance_scale > 0
    except NoEstimateError:
        return None
    return timed(lambda: estimator.fit(window).covariance_scale, 0.3)[0]


def mandates(tickers):
    sectors = {ticker: f"sector {number % 8}" for number, ticker in enumerate(tickers)}
    released = {
        "budget only": {"min_weight": None},
        "weights in [0, 5%]": {"max_weight": 0.05},
        "weights in [−2%, 5%]": {"min_weight": -0.02, "max_weight": 0.05},
        "sector limits": {"groups": {"members": sectors, "max_weight": 0.15}},
        "gross leverage": {"min_weight": None, "max_leverage": 1.6},
        "turnover cap": {"max_turnover": 0.2},
        "cost penalty": {"cost_aversion": 1},
        "custom constraint": {"constraints": [lambda w, assets, date: w[0] + w[1] >= 0.01]},
        "least tracking error": {
            "objective": "tracking_error",
            "max_weight": 2 / max(len(tickers), 1),
        },
        "a cap on tracking error": {"max_tracking_error": 0.04},
        "bands on stocks and sectors": {"max_active_weight": 0.02}
        | {"groups": {"members": sectors, "max_active_weight": 0.03}},
        "at most 25 assets": {"max_weight": 0.05, "max_assets": 25, "min_position": 0.005},
        "no presolve": {"max_weight": 0.05, "presolve": False},
    }
    newer = {
        **{f"`{name}`": {"objective": name} for name in OBJECTIVES},
        "`risk_parity` under a turnover cap": {"objective": "risk_parity", "max_turnover": 0.1},
        "`sharpe`, weights in [0, 5%]": {"objective": "sharpe", "max_weight": 0.05},
        "Markowitz with momentum": {"signal": "momentum", "min_return": "top_quintile"},
        "a target for volatility": {"target_volatility": 0.1, "max_leverage": 2},
    }
    return released | (newer if CURRENT else {})


def rebalance_time(strategy, mandate, frequency, length, assets):
    returns = real_returns(frequency, assets)
    config = {
        "window": {"frequency": frequency, "length": length},
        "rebalance": "quarterly",
        "portfolio": mandates(returns.columns)[mandate],
        "costs": {"trade_bps": 10},
        "strategies": {"it": strategy},
    }
    if "tracking" in mandate or "bands" in mandate:
        caps = 1e9 * (1 + returns).cumprod()
        config["data"] = {"market_caps": caps, "benchmark_weights": "market_caps"}
    seconds, result = timed(lambda: backtester.run(config, returns=returns, jobs=1))
    return seconds / len(result.rebalances)


def reader_times(folder, prices):
    long = prices.stack().rename_axis(["date", "ticker"]).rename("close").reset_index()
    (folder / "each").mkdir(parents=True)
    for ticker in prices:
        prices[ticker].rename("Close").to_csv(folder / "each" / f"{ticker}.csv")
    prices.to_csv(folder / "wide.csv")
    prices.to_csv(folder / "wide.csv.gz")
    prices.to_parquet(folder / "wide.parquet")
    prices.to_excel(folder / "wide.xlsx")
    long.to_csv(folder / "long.csv", index=False)
    return {
        f"Read {'a file per asset' if path.is_dir() else path.name}": timed(
            lambda path=path: backtester.read_returns(prices=path)
        )[0]
        for path in sorted(folder.iterdir())
    }


def seconds_of(*arguments, **options):
    return command(*arguments, code=CODE, one_core=True, **options)[0]


def study_times(folder, config):
    file, out = folder / "study.yaml", folder / "out"
    file.write_text(yaml.safe_dump(config))
    calls = {"check": [file], "weights": [file], "run": [file, "--out", out], "report": [out]}
    times = {f"`backtester {name}`": seconds_of(name, *rest) for name, rest in calls.items()}
    result = backtester.load(out)
    pair = result.returns.iloc[:, 0], result.returns.iloc[:, 1]
    work = {
        "`backtester.run`": lambda: backtester.run(file, jobs=1),
        "`backtester.load`": lambda: backtester.load(out),
        "The report": lambda: report.render(result.record),
        "All pairwise tests": lambda: analysis.comparisons(result.record),
        "The bootstrap of one pair": lambda: analysis.variance_test(*pair, method="bootstrap"),
    }
    holdings = folder / "held.csv"
    holdings.write_text("Symbol,Shares\nS0001,100\nS0002,50\nCash,1000\n")
    times["`backtester trades --out`"] = seconds_of(
        "trades", file, "--holdings", holdings, "--out", folder
    )
    times["`backtester check --corrections`"] = seconds_of(
        "check", file, "--corrections", folder / "c.csv"
    )
    backtester.run(file, jobs=1, cache=folder / "cache")
    work |= {
        "`backtester.run`, from a warm cache": lambda: backtester.run(
            file, jobs=1, cache=folder / "cache"
        ),
        "`backtester.trades`": lambda: backtester.trades(file, holdings, jobs=1),
        "`result.between` and its summary": lambda: result.between("2001-06", None).summary,
        "`result.table`": result.table,
        "`result.figure`": lambda: result.figure("cumulative", size=3.3),
    }
    if CURRENT:
        times["`backtester combine`"] = seconds_of(
            "combine", out, shutil.copytree(out, folder / "other"), "--out", folder / "both"
        )
        times["`backtester run prices.csv`"] = seconds_of(
            "run", folder / "wide.csv", "--set", "window.length=52", "--out", folder / "default"
        )
        work["`backtester.combine` and its verdict"] = lambda: (
            backtester.combine({"A": result, "B": result}).verdict
        )
        work["`result.latex`"] = result.latex
    return times | {name: timed(each)[0] for name, each in work.items()}


def measure(size):
    large = size == "large"
    shape = ("daily", 252, 450) if large else ("weekly", 104, 40)
    window = real_windows(*shape[1:], 1)[0]
    times = {f"Fit `{name}`": fit_time(entry, window) for name, entry in ESTIMATORS.items()}
    for mandate in mandates([]):
        times[f"A Ledoit-Wolf rebalance, {mandate}"] = rebalance_time(
            "ledoit_wolf", mandate, *shape
        )
    tuned = {"estimator": "tyler", "tune": {"alpha": "auto"}}
    newer = {"`ensemble`": "ensemble"} if CURRENT else {}
    capped = "weights in [0, 5%]"
    for name, strategy in ({"`composite`": "composite", "tuned Tyler": tuned} | newer).items():
        times[f"A rebalance of {name}, {capped}"] = rebalance_time(strategy, capped, *shape)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        times |= reader_times(
            folder, synthetic_prices(*((3000, 500) if large else (500, 40))).round(4)
        )
        config = {
            "data": {"prices": "wide.csv"},
            "window": {"frequency": "daily"} if large else {"length": 52},
            "strategies": {n: n for n in ("equal_weight", "ledoit_wolf", "tyler", "composite")},
        }
        times |= study_times(folder, config)
        simulation = CODE / "configs" / f"simulate_{'boudt' if large else 'palomar'}.yaml"
        fewer = ("--set", f"replications={2 if large else 10}")
        times["`backtester simulate`"] = seconds_of(
            "simulate", simulation, *fewer, "--out", folder / "s"
        )
    return times


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(measure(sys.argv[1])))
