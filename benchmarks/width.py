"""Every feature, small and large, through Python and through the command."""

import tempfile
from pathlib import Path

import pandas as pd
import yaml

import backtester
from backtester import analysis, report
from backtester.errors import NoEstimateError
from backtester.estimators.registry import build, built_in
from benchmarks.timing import command, real_returns, real_windows, shown, synthetic_prices, timed

HEADER = ["Work", "Small", "Large"]
NESTED = {"time_varying": {"base": "qis"}, "blend": {"estimators": ["qis", "ledoit_wolf"]}}
ESTIMATORS = {name: {"estimator": name, **NESTED.get(name, {})} for name in built_in()}


def fit_time(entry, window):
    estimator = build(entry)
    try:
        assert estimator.fit(window).covariance_scale > 0
    except NoEstimateError:
        return "no estimate"
    return shown(timed(lambda: estimator.fit(window).covariance_scale, 0.3)[0])


def mandates(tickers):
    sectors = {ticker: f"sector {number % 8}" for number, ticker in enumerate(tickers)}
    return {
        "budget only": {"min_weight": None},
        "weights in [0, 5%]": {"max_weight": 0.05},
        "weights in [−2%, 5%]": {"min_weight": -0.02, "max_weight": 0.05},
        "sector limits": {"groups": {"members": sectors, "max_weight": 0.15}},
        "gross leverage": {"min_weight": None, "max_leverage": 1.6},
        "turnover cap": {"max_turnover": 0.2},
        "cost penalty": {"cost_aversion": 1},
        "custom constraint": {"constraints": [lambda w, assets, date: w[0] + w[1] >= 0.01]},
    }


def rebalance_time(strategy, mandate, frequency, length, assets):
    returns = real_returns(frequency, assets)
    config = {
        "window": {"frequency": frequency, "length": length},
        "rebalance": "quarterly",
        "portfolio": mandates(returns.columns)[mandate],
        "costs": {"trade_bps": 10},
        "strategies": {"it": strategy},
    }
    seconds, result = timed(lambda: backtester.run(config, returns=returns, jobs=1))
    return shown(seconds / len(result.rebalances))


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
        path.name: shown(timed(lambda path=path: backtester.read_returns(prices=path))[0])
        for path in sorted(folder.iterdir())
    }


def command_times(folder, config):
    file, out = folder / "study.yaml", folder / "out"
    file.write_text(yaml.safe_dump(config))
    calls = {"check": [file], "weights": [file], "run": [file, "--out", out], "report": [out]}
    times = {f"`backtester {name}`": command(name, *rest)[0] for name, rest in calls.items()}
    record = backtester.load(out).record
    pair = record.returns.iloc[:, 0], record.returns.iloc[:, 1]
    work = {
        "`backtester.run`, one core": lambda: backtester.run(file, jobs=1),
        "`backtester.load`": lambda: backtester.load(out),
        "The report": lambda: report.render(record),
        "All pairwise tests": lambda: analysis.comparisons(record),
        "The bootstrap of one pair": lambda: analysis.variance_test(*pair, method="bootstrap"),
    }
    times |= {name: timed(each)[0] for name, each in work.items()}
    return {name: shown(seconds) for name, seconds in times.items()}


def rows():
    windows = real_windows(104, 40, 1)[0], real_windows(252, 450, 1)[0]
    for name, entry in ESTIMATORS.items():
        yield [f"Fit `{name}`", *(fit_time(entry, window) for window in windows)]

    shapes = ("weekly", 104, 40), ("daily", 252, 450)
    for mandate in mandates([]):
        times = (rebalance_time("ledoit_wolf", mandate, *shape) for shape in shapes)
        yield [f"A Ledoit-Wolf rebalance, {mandate}", *times]
    tuned = {"estimator": "tyler", "tune": {"alpha": "auto"}}
    for name, strategy in {"`composite`": "composite", "tuned Tyler": tuned}.items():
        times = (rebalance_time(strategy, "weights in [0, 5%]", *shape) for shape in shapes)
        yield [f"A {name} rebalance, weights in [0, 5%]", *times]

    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        read = {
            "small": reader_times(small, synthetic_prices(500, 40).round(4)),
            "large": reader_times(large, synthetic_prices(3000, 500).round(4)),
        }
        for name, *times in pd.DataFrame(read).itertuples():
            yield [f"Read {'a file per asset' if name == 'each' else name}", *times]

        strategies = {name: name for name in ("equal_weight", "ledoit_wolf", "tyler", "composite")}
        daily = {"frequency": "daily"}
        studies = {
            small: {"data": {"prices": "wide.csv"}, "window": {"length": 52}},
            large: {"data": {"prices": "wide.csv"}, "window": daily},
        }
        ran = {
            f: command_times(f, each | {"strategies": strategies}) for f, each in studies.items()
        }
        yield from map(list, pd.DataFrame(ran).itertuples())
        simulations = ("simulate_palomar", "simulate_boudt")
        times = (command("simulate", f"configs/{n}.yaml", "--out", small / n) for n in simulations)
        yield ["`backtester simulate`", *(shown(seconds) for seconds, _ in times)]
    yield ["`backtester --help`", shown(command("--help")[0]), ""]
