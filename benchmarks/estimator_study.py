"""Writes the tables of docs/choosing-an-estimator.md. Run: python -m benchmarks.estimator_study

It needs skfolio, and the evaluation data in the folder that BACKTESTER_SHARED names. Fits are
cached under reports/, so a second run is quick.
"""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import backtester
from benchmarks.pages import write_table

ROOT = Path(__file__).parents[1]
PAGE = "docs/choosing-an-estimator.md"
EVALUATION = Path(os.environ.get("BACKTESTER_SHARED", ""), "data", "evaluation")
FIRST_UNSEEN_YEAR = 2015

EVERYWHERE = {
    "ensemble": "ensemble",
    "composite": "composite",
    "Recent R-C-NL": {"estimator": "time_varying", "base": "rcnl"},
    "AFM-DCC-NL": {"estimator": "factor_model", "residual": "dcc_nl"},
    "dcc_nl": "dcc_nl",
    "ewma": "ewma",
    "rcnl": "rcnl",
    "qis": "qis",
    "Single index": {"estimator": "ledoit_wolf", "target": "single_index"},
    "Constant correlation": {"estimator": "ledoit_wolf", "target": "constant_correlation"},
    "ledoit_wolf": "ledoit_wolf",
}
FEW_ASSETS = {
    "sample": "sample",
    "tyler": {"estimator": "tyler", "target": "single_index", "tune": {"alpha": "auto"}},
    "factor_t": "factor_t",
    "mrcd": "mrcd",
}
SKFOLIO = {
    "skfolio": {
        "estimator": "skfolio.moments:DenoiseCovariance",
        "covariance_estimator": {
            "estimator": "skfolio.moments:RegimeAdjustedEWCovariance",
            "half_life": 40,
            "corr_half_life": 120,
        },
        "cache": True,
    }
}


def market(data, frequency, length, *, cap=None, universe=None, more=None):
    """A study of one market, long-only and then with short sales."""
    mandates = [{"min_weight": 0, "max_weight": cap}, {"min_weight": None, "max_weight": None}]
    return {
        "data": data,
        "universe": universe or {},
        "window": {"frequency": frequency, "length": length},
        "rebalance": "monthly",
        "costs": {"trade_bps": 10},
        "strategies": EVERYWHERE | (more or {}),
        "sweep": {"portfolio": mandates},
    }


def prices(name, **keys):
    return {"prices": EVALUATION / f"{name}.csv.gz", **keys}


def draws(count, size):
    return {"draws": {"count": count, "size": size, "seed": 0}}


SAMPLE = {"sample": "sp500", "end": "2012-08-31"}
LATER = prices("sp500_daily_2000_2024", start="2011-09", end="2024-02")
INDUSTRIES = {"returns": EVALUATION / "french" / "49_Industry_Portfolios.CSV", "start": 1998}
DAILY = {
    "2001-2012": market(SAMPLE, "daily", 252, cap=0.05, more=SKFOLIO),
    "2012-2024": market(LATER, "daily", 252, cap=0.05, universe={"membership": "sp500"}),
    "50 stocks": market(LATER, "daily", 252, universe=draws(3, 50)),
    "ETFs": market(prices("etfs_daily_2007_2025"), "daily", 252, more=FEW_ASSETS | SKFOLIO),
}
OTHER_WINDOWS = {
    "Five years": market(LATER | {"start": "2007-09"}, "daily", 1260, universe=draws(1, 100)),
    "Weekly": market(
        prices("sp500_weekly_1980_2019", start=2001, end=2017),
        *("weekly", 104),
        universe=draws(3, 40),
        more=FEW_ASSETS,
    ),
    "Monthly": market(
        prices("sp500_monthly_1980_2019", start="1999-12", end=2017), "monthly", 36, cap=0.05
    ),
    "Industries": market(INDUSTRIES | {"end": 2021}, "monthly", 60, more=FEW_ASSETS),
    "Monthly ETFs": market(prices("etfs_monthly_2008_2024"), "monthly", 36, more=FEW_ASSETS),
}


def volatility_over_21_rows(returns):
    """Annual, from every run of 21 consecutive daily returns. The mean over any draws."""
    draws = returns.groupby("draw") if "draw" in returns.index.names else [(0, returns)]
    compounded = (np.expm1(np.log1p(each).rolling(21).sum()) for _, each in draws)
    return np.sqrt(252 / 21) * pd.DataFrame(each.std() for each in compounded).mean()


def measured(config):
    """The summary of each mandate, over all the years and over those that ensemble never saw."""
    whole = backtester.run(config, jobs=1, cache=ROOT / "reports" / "estimator-study-cache")
    results = {"all": whole}
    if whole.returns.index.get_level_values("date").max().year >= FIRST_UNSEEN_YEAR:
        results["unseen"] = whole.between(FIRST_UNSEEN_YEAR, None)
    summaries = {}
    for years, result in results.items():
        settings = result.summary.index.unique("setting")
        for mandate, setting in zip(("long", "short"), settings, strict=True):
            summary = result.summary.loc[setting].copy()
            if config["window"]["frequency"] == "daily":
                summary["21-day"] = volatility_over_21_rows(result.returns.loc[setting])
            summaries[years, mandate] = summary
    return summaries


def percent(values, bold):
    text = values.map("{:.2%}".format)
    return text.where(~bold.astype(bool), "**" + text + "**")


def volatility(summary):
    return percent(summary["annual_volatility"], bold=summary["in_best_set"])


def monthly_volatility(summary):
    return percent(summary["21-day"], bold=summary["21-day"] == summary["21-day"].min())


def sharpe_and_turnover(summary):
    return summary["sharpe"].map("{:.2f}".format) + summary["turnover"].map(" ({:.1f})".format)


def write_by_market(name, markets, cells):
    columns = {
        market + suffix: cells(summaries["all", mandate])
        for market, summaries in markets.items()
        for mandate, suffix in (("long", ""), ("short", ", short"))
    }
    table = pd.DataFrame(columns).reindex(EVERYWHERE | FEW_ASSETS | SKFOLIO).dropna(how="all")
    write_table(PAGE, name, ["Estimator", *columns], table.fillna("").itertuples())


def ensemble_ratios(summary):
    """Its variance over the best built-in rival's, then its three measures over composite's."""
    variances = summary["annual_volatility"] ** 2
    rival = variances.drop(["ensemble", *SKFOLIO], errors="ignore").idxmin()
    ratios = summary.loc["ensemble"].astype(float) / summary.loc["composite"].astype(float)
    return [
        f"{variances['ensemble'] / variances[rival]:.3f} ({rival})",
        f"{ratios['annual_volatility'] ** 2:.3f}",
        f"{ratios['21-day'] ** 2:.3f}" if "21-day" in ratios else "",
        f"{ratios['turnover']:.2f}",
    ]


def write_tables(markets):
    daily = {name: markets[name] for name in DAILY}
    write_by_market("daily", daily, volatility)
    write_by_market("21-day", daily, monthly_volatility)
    write_by_market("costs", daily, sharpe_and_turnover)
    write_by_market("windows", {name: markets[name] for name in OTHER_WINDOWS}, volatility)
    header = ["Market", "Weights", "Variance over the best rival's", "Over `composite`'s"]
    rows = [
        [name, mandate, *ensemble_ratios(summary)]
        for name, summaries in markets.items()
        for (years, mandate), summary in summaries.items()
        if years == "unseen"
    ]
    write_table(PAGE, "unseen", [*header, "The same, 21 days", "Turnover over `composite`'s"], rows)


if __name__ == "__main__":
    # skfolio says so at every fit with more assets than rows.
    warnings.filterwarnings("ignore", "The covariance matrix is not positive definite")
    write_tables({name: measured(config) for name, config in (DAILY | OTHER_WINDOWS).items()})
