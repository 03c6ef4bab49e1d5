"""`python -m benchmarks.inference [tests] [markets] [objectives] [series]` rewrites
docs/inference.md's tables.

The placebo needs the evaluation data under BACKTESTER_SHARED. With --keep FOLDER, its portfolios'
returns are stored there and used again.
"""

import argparse
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from arch.bootstrap import MCS

from backtester.analysis import sharpe_test, variance_test
from backtester.analysis.inference.difference import LEVEL
from backtester.analysis.inference.pairwise import Contest
from backtester.analysis.inference.typical import TrackRecords
from backtester.analysis.returns import ReturnPanel
from backtester.engine.record import ObjectiveMetadata
from backtester.portfolio.objectives import OBJECTIVES
from benchmarks.pages import write_table
from benchmarks.placebo import STRATEGIES, Placebo, block_ends, play
from tests.analysis.garch import separate, shared
from tests.analysis.records import record_of, with_metadata

PAGE = "docs/inference.md"
UNIT = {"daily": "days", "weekly": "weeks", "monthly": "months"}
WINDOWS = [(36, "monthly"), (104, "weekly"), (252, "daily"), (1260, "daily")]
MAIN = [Placebo("S&P daily", "2012-08", 114, *window) for window in WINDOWS]
LATER, ETFS, INDUSTRIES = "S&P daily, later", "ETFs daily", "Industries monthly"
SAMPLE_SHORT = {"short": True, "estimator": "sample"}
CALIBRATION = {
    "S&P 500, 2003-2012, long-only": [*MAIN, Placebo("S&P daily", "2012-08", 90, 1260, "daily")],
    "The same with short sales": [
        Placebo("S&P daily", "2012-08", 90, 1260, "daily", short=True),
        *(MAIN[i]._replace(short=True) for i in (0, 2)),
    ],
    "S&P 500, 1993-2002": [each._replace(last_month="2002-12") for each in MAIN],
    "S&P 500, 2012-2024, long-only": [
        *(Placebo(LATER, "2024-02", 146, *window) for window in WINDOWS),
        Placebo(LATER, "2021-12", 36, 1260, "daily", 20),
    ],
    "S&P 500, 2012-2024, short sales": [
        *(Placebo(LATER, "2024-02", 146, *window, short=True) for window in WINDOWS[2:]),
        Placebo(LATER, "2024-02", 60, 504, "daily", 15, **SAMPLE_SHORT),
        Placebo(LATER, "2019-12", 96, 260, "weekly", 30, short=True),
    ],
    "S&P 500, 2008-2009 alone": [Placebo("S&P daily", "2009-12", 24, *w) for w in WINDOWS[::2]],
    "Weekly and monthly S&P 500 and NASDAQ": [
        Placebo("S&P weekly", "2019-12", 84, 104, "weekly"),
        Placebo("S&P monthly", "2019-12", 240, 36, "monthly"),
        Placebo("NASDAQ weekly", "2008-02", 46, 52, "weekly"),
        Placebo("NASDAQ weekly", "2008-02", 34, 104, "weekly"),
    ],
    "Industries, 1962-2021": [
        Placebo(INDUSTRIES, "2021-12", 360, 60, "monthly"),
        Placebo(INDUSTRIES, "1991-12", 120, 120, "monthly"),
        Placebo(INDUSTRIES, "1981-12", 240, 36, "monthly"),
    ],
    "ETFs, daily windows": [
        Placebo(ETFS, "2025-12", 210, 252, "daily"),
        Placebo(ETFS, "2025-12", 160, 1260, "daily", **SAMPLE_SHORT),
        Placebo(ETFS, "2025-12", 120, 504, "daily", estimator="sample"),
        Placebo(ETFS, "2019-12", 60, 1260, "daily"),
    ],
    "ETFs, weekly and monthly windows": [
        Placebo(ETFS, "2025-12", 180, 36, "monthly"),
        Placebo(ETFS, "2025-12", 120, 104, "weekly", short=True),
        Placebo("ETFs monthly", "2024-12", 160, 36, "monthly"),
        Placebo("ETFs monthly", "2024-12", 120, 60, "monthly", short=True),
    ],
}
HELD_OUT = {
    "Held out: stocks": [
        Placebo(LATER, "2024-02", 90, 1260, "daily", 100, short=True, studies=40),
        Placebo("S&P daily", "2012-08", 90, 1260, "daily", 30, **SAMPLE_SHORT),
        Placebo(LATER, "2023-12", 48, 252, "daily", 80, **SAMPLE_SHORT),
        Placebo(LATER, "2016-12", 72, 756, "daily", 8),
        Placebo("S&P daily", "1992-12", 60, 504, "daily", 25, short=True),
        Placebo("S&P weekly", "2010-12", 120, 260, "weekly", 40, **SAMPLE_SHORT),
    ],
    "Held out: industries and ETFs": [
        Placebo(INDUSTRIES, "2011-12", 180, 120, "monthly", 12, **SAMPLE_SHORT),
        Placebo(ETFS, "2022-12", 48, 756, "daily", short=True),
        Placebo(ETFS, "2014-12", 72, 126, "daily", estimator="sample"),
        Placebo(ETFS, "2021-12", 96, 156, "weekly"),
        Placebo("ETFs monthly", "2021-12", 108, 48, "monthly", 10),
        Placebo("ETFs monthly", "2024-12", 84, 96, "monthly", 8, **SAMPLE_SHORT),
    ],
}
FOR_OBJECTIVES = [
    Placebo(LATER, "2024-02", 120, 252, "daily", 30, studies=60),
    Placebo("S&P daily", "2012-08", 90, 1260, "daily", 30, studies=60),
    Placebo(ETFS, "2025-12", 150, 252, "daily", studies=60),
    Placebo("ETFs monthly", "2024-12", 156, 36, "monthly", studies=60),
    Placebo(INDUSTRIES, "2021-12", 180, 60, "monthly", 20, studies=60),
]
FOR_HORIZONS = [
    *MAIN,
    Placebo(LATER, "2024-02", 146, 252, "daily", short=True),
    Placebo(LATER, "2023-12", 48, 252, "daily", 80, **SAMPLE_SHORT),
    Placebo(ETFS, "2025-12", 210, 252, "daily"),
    Placebo(ETFS, "2025-12", 180, 36, "monthly"),
]
POOLS = {
    **{
        f"Three sets of stocks with the same deals, {length:,} {UNIT[frequency]}": [
            Placebo(LATER, "2024-02", 96, length, frequency, 20, market=(i, 3)) for i in range(3)
        ]
        for length, frequency in WINDOWS[:1] + WINDOWS[2:]
    },
    "S&P 500 before and after 2012, and ETFs, 252 days": [
        MAIN[2],
        Placebo(LATER, "2024-02", 146, 252, "daily"),
        Placebo(ETFS, "2025-12", 210, 252, "daily"),
    ],
    "Daily stocks, weekly stocks and monthly industries": [
        MAIN[3],
        Placebo("S&P weekly", "2019-12", 84, 104, "weekly"),
        Placebo(INDUSTRIES, "2021-12", 360, 60, "monthly"),
    ],
}
METHODS = ("hac", "bootstrap")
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
        closes, studies, losses = stored.values()
    return pd.DatetimeIndex(closes), studies, losses


def records(placebo, folder):
    """Each study as the product would have recorded it."""
    closes, studies, losses = played(placebo, folder)
    window = placebo.window_length, placebo.window_frequency
    first = record_of(
        dict(zip(STRATEGIES, studies[0], strict=True)),
        placebo.frequency,
        closes=closes,
        window=window,
    )
    loss = OBJECTIVES[placebo.objective].loss.name
    first = with_metadata(first, objective=ObjectiveMetadata(loss=loss))
    dates = closes[1:][block_ends(closes[1:], placebo.frequency)]
    blocks = pd.MultiIndex.from_product([STRATEGIES, dates], names=["strategy", "date"])
    for i, study in enumerate(studies):
        books = pd.DataFrame(study.T, first.books.index, STRATEGIES)
        table = pd.DataFrame({"loss": losses[i].ravel() if len(losses) else np.nan}, blocks)
        yield replace(first, returns=books, books=books, losses=table.reset_index())


def judged(placebos, folder, frequency=None):
    """The product's own findings, a row for each study. Several runs are pooled."""
    rows = []
    for study in zip(*(records(each, folder) for each in placebos), strict=True):
        returns = [ReturnPanel.of(record, frequency) for record in study]
        equals, unequals = contest(returns, range(6)), contest(returns, [6, 7])
        deals, tests = [(0, 1), (2, 3), (4, 5)], equals.tests
        of_deals = tests.first // 2 == tests.second // 2
        intervals = [equals.test(*deal) for deal in deals]
        rows.append(
            {
                "alarms": np.mean(tests.p_value[of_deals] < LEVEL),
                "margin": np.median([each.high - each.estimate for each in intervals]),
                "out": np.mean(~equals.in_best_set),
                "sharpe": np.mean([equals.sharpe_test(*deal).p_value < LEVEL for deal in deals]),
                "detected": not unequals.in_best_set[1],
                "excess": np.nan if unequals.is_sharpe else unequals.loss[1] / unequals.loss[0] - 1,
            }
        )
    found = pd.DataFrame(rows).mean()
    print(*placebos[0], found.round(4).to_dict(), flush=True)
    return found


def contest(runs, strategies):
    tracks = {str(i): TrackRecords(returns, 0, strategies) for i, returns in enumerate(runs)}
    return Contest([STRATEGIES[i] for i in strategies], tracks)


def rate(events):
    return f"{np.mean(events):.1%}"


def by_family(title, families):
    """A row for each family of designs: their mean, and in brackets the worst."""
    yield title, "Designs", "False alarms", "1/N's excess loss", "1/N found worse"
    for name, found in families.items():
        table = pd.DataFrame(found)
        alarms, detected, excess = table["alarms"], table["detected"], table["excess"].mean()
        several = len(table) > 1
        yield (
            name,
            str(len(table)),
            rate(alarms) + f" ({alarms.max():.1%})" * several,
            "" if np.isnan(excess) else f"{excess:.0%}",
            f"{detected.mean():.0%}" + f" ({detected.min():.0%})" * several,
        )


def markets_table(folder):
    families = CALIBRATION | HELD_OUT
    found = {each: judged([each], folder) for each in chain(*families.values())}
    long = [each for each in found if each.window_length == 1260]
    families |= {"**All with 1,260 days**": long, "**All**": found}
    return by_family("Data", {name: [*map(found.get, own)] for name, own in families.items()})


def objectives_table(folder):
    families = {
        f"`{name}`": [judged([each._replace(objective=name)], folder) for each in FOR_OBJECTIVES]
        for name in OBJECTIVES
        if name != "variance"
    }
    pools = {name: [judged(runs, folder)] for name, runs in POOLS.items()}
    return by_family("Objective, or pooled runs", families | pools)


def horizons_table(folder):
    families = {
        frequency.capitalize(): [judged([each], folder, frequency) for each in FOR_HORIZONS]
        for frequency in UNIT
    }
    return by_family("Returns that are judged", families)


def two_series(pairs, method):
    _, low, high, p_value = np.transpose([variance_test(*pair, method=method) for pair in pairs])
    return f"{rate(p_value < LEVEL)}, ±{np.median(np.log(high / low)) / 2:.1%}"


def model_confidence_set(pairs):
    sets = [MCS(pair.T**2, size=LEVEL, seed=0) for pair in pairs]
    for each in sets:
        each.compute()
    return rate([bool(each.excluded) for each in sets])


def tests_table(folder):
    columns = {}
    for placebo in MAIN:
        ours, studies = judged([placebo], folder), played(placebo, folder)[1]
        pairs, first_deals = studies[:, :6].reshape(-1, 2, studies.shape[-1]), studies[:, :2]
        columns[f"{placebo.window_length:,} {UNIT[placebo.window_frequency]}"] = {
            "**Typical month (the default)**": f"{ours['alarms']:.1%}, ±{ours['margin']:.1%}",
            "Ledoit and Wolf, HAC": two_series(pairs, "hac"),
            "Ledoit and Wolf, bootstrap": two_series(first_deals, "bootstrap"),
            "Model confidence set of `arch`, on squared returns": model_confidence_set(first_deals),
            "A given one of six is out of the best set": rate(ours["out"]),
            "The default test of Sharpe ratios": rate(ours["sharpe"]),
        }
    yield "Test", *columns
    yield from pd.DataFrame(columns).itertuples()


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
    lengths = (120, 500)
    yield "Truth", *(f"{method}, {length} returns" for length in lengths for method in METHODS)
    for name, test, process, scale, mean in cases:
        p_values = []
        for length in lengths:
            pairs = process(np.random.default_rng(0), SIMULATIONS, 2, length) * scale + mean
            p_values += [
                [test(*pair, method=method, seed=i).p_value for i, pair in enumerate(pairs)]
                for method in METHODS
            ]
        yield name, *map(rate, np.less(p_values, LEVEL))


if __name__ == "__main__":
    tables = {"tests": tests_table, "markets": markets_table, "objectives": objectives_table}
    tables |= {"horizons": horizons_table, "series": series_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(tables))
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    for name in options.names:
        header, *rows = tables[name](options.keep)
        write_table(PAGE, name, header, rows)
