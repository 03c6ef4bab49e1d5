"""How time and memory grow with dates, assets and cores. Each study is a whole process."""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml

import backtester
from backtester.errors import NoEstimateError
from backtester.estimators.registry import build
from backtester.portfolio.objectives import OBJECTIVES
from benchmarks.features import ESTIMATORS
from benchmarks.timing import command, shown, synthetic_prices, timed

HEADER = ["Study", "Time", "Peak memory", "Note"]
LINEAR = {name: name for name in ("sample", "ledoit_wolf", "tyler", "cauchy")}


def study(folder, config, jobs=1):
    (folder / "study.yaml").write_text(yaml.safe_dump(config))
    return command("run", folder / "study.yaml", "--out", folder / "out", "--jobs", jobs)


def row(name, measured, note=""):
    return [name, shown(measured[0]), f"{measured[1]:.2f} GB", note]


def under(folder, objective):
    data = {"prices": "prices.csv"}
    if objective == "tracking_error":
        first = pd.read_csv(folder / "prices.csv", index_col=0, nrows=1)
        (1e9 * first).to_csv(folder / "caps.csv")
        data |= {"market_caps": "caps.csv", "benchmark_weights": "market_caps"}
    config = {"data": data, "window": {"frequency": "daily"}, "rebalance": "quarterly"}
    portfolio = {"objective": objective, "max_weight": 0.05}
    return study(folder, config | {"portfolio": portfolio, "strategies": {"LW": "ledoit_wolf"}})


def sizes(folder):
    for assets, years in (500, 5), (500, 10), (500, 20), (1600, 20), (5000, 20):
        synthetic_prices(252 * years, assets).round(4).to_csv(folder / "prices.csv")
        config = {
            "data": {"prices": "prices.csv"},
            "window": {"frequency": "daily"},
            "portfolio": {"max_weight": 0.05},
            "strategies": LINEAR,
        }
        yield row(f"{assets:,} assets, {years} years", study(folder, config))
    for objective in OBJECTIVES:
        yield row(
            f"5,000 assets, 20 years, Ledoit-Wolf under `{objective}`", under(folder, objective)
        )
    file = folder / "prices.csv"
    ours = timed(lambda: backtester.read_returns(prices=file), 8)[0]
    pandas = timed(lambda: pd.read_csv(file), 8)[0]
    yield [
        "Reading that CSV",
        shown(ours),
        "",
        f"{ours / pandas:.2f}× the time of `pandas.read_csv`",
    ]


def cores(folder):
    config = {
        "data": {"sample": "sp500", "end": "2012-08-31"},
        "universe": {"draws": {"count": 20, "size": 40}},
        "strategies": {"MRCD": "mrcd", "Tyler": {"estimator": "tyler", "tune": {"alpha": "auto"}}},
    }
    one, two = study(folder, config, 1), study(folder, config, 2)
    yield row("20 draws of 40 stocks, MRCD and tuned Tyler, one core", one)
    yield ["The same, two cores", shown(two[0]), "", f"{one[0] / two[0]:.2f}× as fast"]


def nasdaq(folder):
    file = Path(os.environ.get("BACKTESTER_SHARED", ""), "data/evaluation")
    file = (file / "nasdaq_weekly_2003_2008.csv.gz").absolute()
    if not file.exists():
        print("Skipping NASDAQ: set BACKTESTER_SHARED.", file=sys.stderr)
        return
    for name, entry in ESTIMATORS.items():
        if name in ("blend", "equal_weight", "overlapping", "time_varying"):
            continue
        try:
            build(entry).check_shape(104, 2196)
        except NoEstimateError:
            continue
        config = {
            "data": {"prices": str(file)},
            "rebalance": 26,
            "portfolio": {"max_weight": 0.05},
            "strategies": {name: entry},
        }
        yield row(f"NASDAQ, `{name}`", study(folder, config))


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        for part in (sizes, cores, nasdaq):
            yield from part(Path(scratch))
