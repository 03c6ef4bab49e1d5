"""`python -m benchmarks.inference [tests] [markets] [series]` rewrites docs/inference.md's tables.

The placebo needs the evaluation data under BACKTESTER_SHARED. With --keep FOLDER, its portfolios'
returns are stored there and used again.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from arch.bootstrap import MCS

from backtester.analysis import sharpe_test, variance_test
from backtester.analysis.inference.difference import LEVEL
from backtester.analysis.inference.pairwise import Contest
from backtester.analysis.paths import Paths
from benchmarks.pages import write_table
from benchmarks.placebo import Placebo, play
from tests.analysis.garch import separate, shared
from tests.analysis.records import record_of

PAGE = "docs/inference.md"
UNIT = {"daily": "days", "weekly": "weeks", "monthly": "months"}
WINDOWS = [(36, "monthly"), (104, "weekly"), (252, "daily"), (1260, "daily")]
MAIN = [Placebo("S&P daily", "2012-08", 114, *window, 200) for window in WINDOWS]
OTHERS = [
    *(Placebo("S&P daily", "2002-12", 114, *window, 200) for window in WINDOWS[:2]),
    *(Placebo("S&P daily", "2002-12", 114, *window, 100) for window in WINDOWS[2:]),
    Placebo("S&P daily", "2012-08", 240, 252, "daily", 100),
    Placebo("S&P daily", "2009-12", 24, 252, "daily", 200),
    Placebo("S&P daily", "2009-12", 24, 36, "monthly", 200),
    Placebo("S&P weekly", "2019-12", 84, 104, "weekly", 100),
    Placebo("S&P monthly", "2019-12", 240, 36, "monthly", 100),
    Placebo("NASDAQ weekly", "2008-02", 46, 52, "weekly", 100),
    Placebo("NASDAQ weekly", "2008-02", 34, 104, "weekly", 100),
    Placebo("Industries monthly", "2021-12", 360, 60, "monthly", 100),
    Placebo("Industries monthly", "1991-12", 120, 120, "monthly", 100),
    Placebo("Industries monthly", "1981-12", 240, 36, "monthly", 100),
]
METHODS = ("blocks", "hac", "bootstrap")
SIMULATIONS = 2000
MEAN = 0.2
"""In standard deviations a period: for monthly returns, an annual Sharpe ratio of 0.7."""


def played(placebo, folder):
    if folder is None:
        return play(placebo)
    path = folder / f"{' '.join(map(str, placebo))}.npz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(path, *play(placebo))
    with np.load(path) as stored:
        closes, studies = stored.values()
    return pd.DatetimeIndex(closes), studies


def judge(placebo, closes, studies):
    """The product's own tests: a row for each deal's two sides, and who is out among six."""
    window, deals, out = (placebo.window_length, placebo.window_frequency), [], []
    for study in studies:
        returns = dict(zip("ABCDEF", study, strict=True))
        paths = Paths.of(record_of(returns, placebo.frequency, closes=closes, window=window))
        contest = Contest.of(paths)
        out.append(~contest.tests.in_best_set)
        deals += [
            [*contest.risk_test(a, a + 1), contest.sharpe_test(a, a + 1).p_value] for a in (0, 2, 4)
        ]
    _, low, high, p_value, sharpe_p_value = np.transpose(deals)
    return alarms(p_value, np.exp(low), np.exp(high)), rate(out), rate(sharpe_p_value < LEVEL)


def rate(events):
    return f"{np.mean(events):.1%}"


def alarms(p_values, low, high):
    return f"{rate(p_values < LEVEL)}, ±{np.median(np.log(high / low)) / 2:.2%}"


def two_series(pairs, method):
    _, low, high, p_value = np.transpose([variance_test(*pair, method=method) for pair in pairs])
    return alarms(p_value, low, high)


def model_confidence_set(pairs):
    sets = [MCS(pair.T**2, size=LEVEL, seed=0) for pair in pairs]
    for each in sets:
        each.compute()
    return rate([bool(each.excluded) for each in sets])


def tests_table(folder):
    columns = {}
    for placebo in MAIN:
        closes, studies = played(placebo, folder)
        ours, out, sharpe = judge(placebo, closes, studies)
        pairs, first_deals = studies.reshape(-1, 2, studies.shape[-1]), studies[:, :2]
        columns[window_of(placebo)] = {
            "**Typical month (the default)**": ours,
            "Ibragimov and Müller, 8 blocks": two_series(pairs, "blocks"),
            "Ledoit and Wolf, HAC": two_series(pairs, "hac"),
            "Ledoit and Wolf, bootstrap": two_series(first_deals, "bootstrap"),
            "Model confidence set of `arch`, on squared returns": model_confidence_set(first_deals),
            "A given one of six is out of the best set": out,
            "The default test of Sharpe ratios": sharpe,
        }
    yield "Test", *columns
    yield from pd.DataFrame(columns).itertuples()


def markets_table(folder):
    yield "Data", "Period", "Window", "Deals", "Volatility", "One of six out", "Sharpe ratio"
    for placebo in OTHERS:
        closes, studies = played(placebo, folder)
        period = f"{closes[1]:%Y-%m} to {closes[-1]:%Y-%m}"
        design = (
            placebo.source,
            period,
            window_of(placebo),
            str(studies.shape[1] // 2 * len(studies)),
        )
        yield *design, *judge(placebo, closes, studies)


def window_of(placebo):
    return f"{placebo.window_length:,} {UNIT[placebo.window_frequency]}"


def series_table(_):
    alike = partial(shared, correlation=0.9)
    cases = [
        ("Equal variances", variance_test, alike, 1, MEAN),
        ("Equal variances, independent series", variance_test, separate, 1, MEAN),
        ("Volatility 10% higher", variance_test, alike, [[1], [1.1]], 0),
        ("Equal Sharpe ratios", sharpe_test, alike, 1, MEAN),
        ("Equal Sharpe ratios, independent series", sharpe_test, separate, 1, MEAN),
        ("Sharpe ratio 0.1 a period higher", sharpe_test, alike, 1, [[MEAN], [MEAN + 0.1]]),
    ]
    yield "Truth", "Returns", *METHODS
    for name, test, process, scale, mean in cases:
        for length in (120, 500):
            pairs = process(np.random.default_rng(0), SIMULATIONS, 2, length) * scale + mean
            p_values = [
                [test(*pair, method=method, seed=i).p_value for i, pair in enumerate(pairs)]
                for method in METHODS
            ]
            yield name, str(length), *map(rate, np.less(p_values, LEVEL))


if __name__ == "__main__":
    tables = {"tests": tests_table, "markets": markets_table, "series": series_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(tables))
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    for name in options.names:
        header, *rows = tables[name](options.keep)
        write_table(PAGE, name, header, rows)
