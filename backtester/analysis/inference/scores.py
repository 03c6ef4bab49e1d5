"""The covariance forecasts' mean losses, tested like the volatilities."""

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.inference.best_set import PairTests, ranked
from backtester.analysis.inference.cosine import cosine_test
from backtester.analysis.inference.difference import Difference
from backtester.analysis.inference.pairwise import Contest
from backtester.analysis.report_data import ReportData
from backtester.engine.record import Record
from backtester.engine.scores import LOSSES
from backtester.linalg import Array


def forecast_scores(record: Record) -> pd.DataFrame:
    """A row per surviving strategy that forecasts a covariance, and per setting of a sweep.

    Parameters
    ----------
    record : Record
        A result's ``record``.

    Returns
    -------
    DataFrame
        For each of ``bias``, ``qlike`` and ``scale_free``: its mean, its ``_p_value`` and its
        ``_in_best_set``. The bias statistic is a root mean square, and is best at 1. P-values are
        uncorrected, and against ``evaluation.versus`` if that has scores, or else against the best.

    Examples
    --------
    >>> import backtester
    >>> config = {
    ...     "data": {"sample": "sp500"},
    ...     "universe": {"tickers": ["GE", "IBM", "KO"]},
    ...     "rebalance": "yearly",
    ...     "strategies": {"1/N": "equal_weight", "Sample": "sample"},
    ... }
    >>> list(forecast_scores(backtester.run(config).record).index)
    ['Sample']
    """
    return score_table(ReportData(record))


def score_table(data: ReportData, most_settings: int | None = None) -> pd.DataFrame:
    each = dict(list(data.contests.items())[:most_settings])
    scores = data.record.scores.astype(dict.fromkeys(LOSSES, float))
    scores = scores.assign(setting=scores.get("setting", ""), bias=scores["bias"] ** 2)
    means = scores.groupby(["setting", "strategy", "date"], observed=True)[list(LOSSES)].mean()
    tables = {name: _one_setting(each[name], means[means.index.isin([name], 0)]) for name in each}
    return pd.concat(tables, names=["setting"]) if data.metadata.settings else tables[""]


def _one_setting(contest: Contest, scores: pd.DataFrame) -> pd.DataFrame:
    """``scores`` are the means over the draws, and the bias is squared."""
    everyone = pd.Index(contest.labels, name="strategy")
    owners = everyone.get_indexer(scores.index.get_level_values("strategy"))
    when, dates = pd.factorize(scores.index.get_level_values("date"), sort=True)
    by_date = np.full((len(LOSSES), len(everyone), len(dates)), np.nan)
    by_date[:, owners, when] = scores.to_numpy().T
    scored = np.setdiff1d(owners, np.flatnonzero(contest.ruins))
    base = list(scored).index(contest.versus) if contest.versus in scored else None
    columns = {}
    for name, losses in zip(LOSSES, by_date[:, scored], strict=True):
        # All are judged on the same dates, but one that has no such score at all costs none.
        known = ~np.isnan(losses)
        losses = losses[:, known[known.any(axis=1)].all(axis=0)]
        columns[name] = metrics.mean(losses)
        if name == "bias":
            columns[name], losses = np.sqrt(columns[name]), _distance_from_one(losses)
        p_values, best = _tested(losses, contest.windows[scored], base)
        columns |= {f"{name}_p_value": p_values, f"{name}_in_best_set": best}
    return pd.DataFrame(columns, everyone[scored])


def _distance_from_one(squares: Array) -> Array:
    """Each date's part, by the delta method, in |log| of the root mean square."""
    mean = metrics.mean(squares)[:, None]
    mean = np.where(np.isfinite(mean) & (mean > 0), mean, np.nan)
    return np.sign(np.log(mean)) * (np.log(mean) + squares / mean - 1) / 2


def _tested(losses: Array, windows: Array, base: int | None) -> tuple[Array, np.ndarray]:
    """An infinite or unknown loss is out of the best set without a test."""

    def test(a: int, b: int, level: float) -> Difference:
        return cosine_test(losses[a] - losses[b], windows[[a, b]].min(), level)

    means = metrics.mean(losses)
    ranking = ranked(means, range(len(means)))
    tests = PairTests(ranking, means, losses, test)
    base = (ranking or [0])[0] if base is None else base
    return tests.against(base, tests.p_value), tests.in_best_set
