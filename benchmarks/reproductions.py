"""Prints the S&P 500 tables of docs/reproductions.md. Needs the data in BACKTESTER_SHARED."""

import os
from pathlib import Path

import backtester
from backtester.config.loader import read_document

CONFIGS = Path(__file__).parents[1] / "configs"
DATA = Path(os.environ.get("BACKTESTER_SHARED", ""), "data", "evaluation")


def shipped(name, changes):
    changes = {"strategies.MRCD.max_condition": 1000, **changes}  # as in Boudt's talk
    return backtester.run(read_document(CONFIGS / name).with_values(changes).values)


def boudt():
    prices = DATA / "sp500_monthly_1980_2019.csv.gz"
    data = {"prices": prices, "start": "1983-12", "end": "2017-12"}
    result = shipped("sp500_monthly.yaml", {"data": data, "evaluation.frequency": "monthly"})
    print(result.returns.index[[0, -1]], result.rebalances["assets"].agg(["min", "max"]))
    print(result.summary.round(4).to_string(), result.verdict, sep="\n")


def palomar():
    prices = DATA / "sp500_weekly_1980_2019.csv.gz"
    changes = {
        "data": {"prices": prices, "start": "2010-01-01", "end": "2014-06-08"},
        "universe": {"draws": {"count": 20, "size": 40}},
        "strategies.Plain Cauchy": {"estimator": "cauchy", "alpha": 0},
        "sweep": {"window.length": [72, 84, 100, 112, 124]},
    }
    result = shipped("sp500_weekly.yaml", changes)
    variances = result.returns.groupby(["setting", "draw"], sort=False).var()
    print(result.returns.index[0], result.returns.index[-1])
    print((1e4 * variances.groupby("setting", sort=False).mean()).round(2).to_string())
    print(result.verdict)


if __name__ == "__main__":
    boudt()
    palomar()
