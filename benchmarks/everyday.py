"""What users wait for most often, as whole commands on one core, each beside its yardstick."""

import statistics
import tempfile
from pathlib import Path

import yaml

from benchmarks.timing import ROOT, command, real_returns, release, shown, synthetic_prices

HEADER = ["Command", "Time", "Beside", "Its time", "Ratio"]
TUNED = {name: {"estimator": name, "tune": {"alpha": "auto"}} for name in ("tyler", "cauchy")}


def written(folder, name, config):
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder / f"{name}.yaml"


def run(file, code=ROOT, cache=None):
    with tempfile.TemporaryDirectory() as out:
        return command("run", file, "--out", f"{out}/run", code=code, cache=cache, one_core=True)[0]


def beside_release(name, file, old, repeats):
    pairs = [(run(file), run(file, old)) for _ in range(repeats)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(f"{theirs / ours:.2f}× as fast as the last release:", end=" ")
    return [name, shown(ours), "", "", ""]


def two_cores():
    def demo(jobs):
        with tempfile.TemporaryDirectory() as out:
            arguments = ("configs/sp500_monthly.yaml", "--out", f"{out}/run")
            return command("run", *arguments, one_core=jobs == 1)[0]

    one, two = map(statistics.median, zip(*((demo(1), demo(2)) for _ in range(3)), strict=True))
    return [
        "The demo on two cores",
        shown(two),
        "One core",
        shown(one),
        f"{one / two:.2f}× as fast",
    ]


def rerun(folder):
    config = yaml.safe_load((ROOT / "configs" / "sp500_monthly.yaml").read_text())
    config["data"]["end"] = "2012-07-31"
    first = run(written(folder, "demo", config), cache=folder / "cache")
    config["data"]["end"], config["costs"] = "2012-08-31", {"trade_bps": 10}
    config["strategies"]["Single index"] = {"estimator": "ledoit_wolf", "target": "single_index"}
    again = run(written(folder, "demo", config), cache=folder / "cache")
    name = "The demo again, with costs, one more strategy and one more month"
    return [name, shown(again), "Its first run", shown(first), f"{again / first:.2f} of the time"]


def trades(folder):
    prices = synthetic_prices(2520, 500).round(4)
    sectors = {ticker: f"sector {number % 10}" for number, ticker in enumerate(prices)}
    portfolio = {"max_weight": 0.03, "max_turnover": 0.2, "min_position": 0.002}
    config = {
        "data": {"prices": "fund.csv"},
        "window": {"frequency": "daily"},
        "portfolio": portfolio | {"groups": {"members": sectors, "max_weight": 0.15}},
        "costs": {"trade_bps": 10},
        "strategies": {"Fund": "composite"},
    }
    file, held = written(folder, "fund", config), folder / "held.csv"
    held.write_text(
        "Symbol,Weight\n" + "".join(f"{ticker},0.01\n" for ticker in prices.columns[:100])
    )
    options = {"cache": folder / "cache", "one_core": True}
    for rows in (prices[:-21], prices):
        rows.to_csv(folder / "fund.csv")
        ours = command("trades", file, "--holdings", held, "--out", folder, **options)[0]
    check = command("check", file, **options)[0]
    name = "`trades` on 500 stocks, with a warm cache and a month of new prices"
    return [name, shown(ours), "`check`", shown(check), f"{ours / check:.2f}× the time"]


def rows():
    with tempfile.TemporaryDirectory() as scratch, release() as old:
        folder = Path(scratch)
        (50 * (1 + real_returns("daily", 40)[-1260:]).cumprod()).to_csv(folder / "small.csv")
        untuned = {name: name for name in ("equal_weight", "sample", "ledoit_wolf")}
        small = written(folder, "small", {"data": {"prices": "small.csv"}, "strategies": untuned})
        yield beside_release("40 stocks for five years, three untuned strategies", small, old, 5)
        config = {"data": {"sample": "sp500"}, "universe": {"draws": {"count": 10, "size": 40}}}
        draws = written(folder, "draws", config | {"strategies": TUNED})
        yield beside_release("10 draws of 40 stocks, tuned Tyler and Cauchy", draws, old, 3)
        yield two_cores()
        yield rerun(folder)
        yield trades(folder)
