"""The size and power tables of docs/inference.md. Run: python -m benchmarks.inference"""

from functools import partial

import numpy as np

from backtester.analysis import comparisons, sharpe_test, variance_test
from tests.analysis.garch import separate, shared
from tests.analysis.records import record_of

STUDIES = 2000
LENGTHS = (120, 500)
METHODS = ("blocks", "hac", "bootstrap")
MEAN = 0.2
"""In standard deviations a period: for monthly returns, an annual Sharpe ratio of 0.7."""

alike = partial(shared, correlation=0.9)
PROCESSES = {
    "Shared volatility, correlation 0.9": alike,
    "Shared volatility, uncorrelated": partial(shared, correlation=0),
    "Separate volatilities, independent": separate,
}


def simulate(process, series, length):
    return process(np.random.default_rng(0), STUDIES, series, length)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def rejections(name, test, pairs):
    """Each study's bootstrap has a seed of its own, so that its noise averages out."""
    rates = [
        np.mean([test(*pair, method=method, seed=i).p_value < 0.05 for i, pair in enumerate(pairs)])
        for method in METHODS
    ]
    row(name, pairs.shape[-1], *(f"{rate:.1%}" for rate in rates))


def size(title, test):
    table(title, "Two series", "Returns", *METHODS)
    for name, process in PROCESSES.items():
        for length in LENGTHS:
            rejections(name, test, MEAN + simulate(process, 2, length))


def power():
    table("Power, with shared volatility and correlation 0.9", "Difference", "Returns", *METHODS)
    for length in LENGTHS:
        pairs = simulate(alike, 2, length)
        for gap in (0.05, 0.10, 0.20):
            rejections(f"Volatility {gap:.0%} higher", variance_test, pairs * [[1], [1 + gap]])
        higher = pairs + np.array([[MEAN], [MEAN + 0.1]])
        rejections("Sharpe ratio 0.1 a period higher", sharpe_test, higher)


def winner_beats_a_rival(returns):
    """Whether the verdict says so, and whether it would without the correction."""
    pairs = comparisons(record_of(dict(zip("ABCDEF", 0.01 * returns, strict=True))))
    winners = pairs[pairs["strategy"] == pairs["strategy"].iloc[0]]
    return (winners[["corrected_p_value", "p_value"]] < 0.05).any()


def verdicts():
    table("The winner of six beats a rival", "Strategies", "Returns", "Corrected", "Uncorrected")
    for length in LENGTHS:
        cases = {name: simulate(process, 6, length) for name, process in PROCESSES.items()}
        cases["One is 20% less volatile"] = simulate(alike, 6, length) * np.c_[[0.8, *[1] * 5]]
        for name, studies in cases.items():
            rates = np.mean([winner_beats_a_rival(study) for study in studies], axis=0)
            row(name, length, *(f"{rate:.1%}" for rate in rates))


if __name__ == "__main__":
    size("Size of the variance test", variance_test)
    size("Size of the Sharpe test", sharpe_test)
    power()
    verdicts()
