"""Writes the tables of docs/choosing-an-estimator.md. Run: python -m benchmarks.estimator_study

It needs skfolio, and the evaluation data in the folder that BACKTESTER_SHARED names. Fits are
cached under reports/, so a second run is quick.
"""

import os
import warnings
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

import backtester
from benchmarks.pages import write_table

ROOT = Path(__file__).parents[1]
PAGE = "docs/choosing-an-estimator.md"
EVALUATION = Path(os.environ.get("BACKTESTER_SHARED", ""), "data", "evaluation")
CACHE = ROOT / "reports" / "estimator-study-cache"
LAST_YEAR_OF_DESIGN = 2014
COST_BPS = 10
MANDATES = ("long-only", "short sales")

EVERYWHERE = {
    "ensemble": "ensemble",
    "composite": "composite",
    "Recent R-C-NL": {"estimator": "time_varying", "base": "rcnl"},
    "Recent QIS": {"estimator": "time_varying", "base": "qis"},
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
MAIN = ("ensemble", "composite", "rcnl", "Single index", "Constant correlation", "ledoit_wolf")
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


def market(data, frequency="daily", length=252, *, cap=None, universe=None, more=None):
    """A study of one market. Its sweep shares each fit between the mandates and the costs."""
    mandates = [{"min_weight": 0, "max_weight": cap}, {"min_weight": None, "max_weight": None}]
    return {
        "data": data,
        "universe": universe or {},
        "window": {"frequency": frequency, "length": length},
        "evaluation": {"frequency": frequency},
        "rebalance": "monthly",
        "strategies": EVERYWHERE | (more or {}),
        "sweep": {"portfolio": mandates, "costs.trade_bps": [0, COST_BPS]},
    }


def prices(name, **keys):
    return {"prices": EVALUATION / f"{name}.csv.gz", **keys}


def skfolio_prices(name):
    return {"prices": files("skfolio") / "datasets" / "data" / f"{name}_dataset.csv.gz"}


def draws(count, size):
    return {"draws": {"count": count, "size": size, "seed": 0}}


def sp500(start):
    return prices("sp500_daily_2000_2024", start=start, end="2024-02")


MEMBERS = {"membership": EVALUATION / "sp500_membership.csv"}
ETFS = prices("etfs_daily_2007_2025")
INDUSTRIES = {"returns": EVALUATION / "french" / "49_Industry_Portfolios.CSV", "start": 1985}
STOCKS = {
    "2001-2012": market({"sample": "sp500", "end": "2012-08-31"}, cap=0.05, more=SKFOLIO),
    "2012-2024": market(sp500("2011-09"), cap=0.05, universe=MEMBERS, more=SKFOLIO),
    "50 stocks": market(sp500(2000), universe=MEMBERS | draws(3, 50)),
    "20 stocks": market(skfolio_prices("sp500"), more=FEW_ASSETS | SKFOLIO),
}
FUNDS = {
    "Mixed ETFs": market(ETFS, more=FEW_ASSETS | SKFOLIO),
    "Factor ETFs": market(skfolio_prices("factors"), more=FEW_ASSETS | SKFOLIO),
}
OTHER_WINDOWS = {
    "Five years": market(sp500(2000), "daily", 1260, universe=MEMBERS | draws(1, 100)),
    "Weekly stocks": market(sp500(2000), "weekly", 104, universe=MEMBERS | draws(3, 40)),
    "Weekly Nasdaq": market(
        prices("nasdaq_weekly_2003_2008"), "weekly", 104, cap=0.05, universe=draws(3, 200)
    ),
    "Weekly ETFs": market(ETFS, "weekly", 104, more=FEW_ASSETS),
    "Monthly stocks": market(sp500(2000), "monthly", 36, cap=0.05, universe=MEMBERS),
    "Industries": market(INDUSTRIES | {"end": 2021}, "monthly", 60, more=FEW_ASSETS),
    "Monthly ETFs": market(prices("etfs_monthly_2008_2024"), "monthly", 36, more=FEW_ASSETS),
}
DAILY = STOCKS | FUNDS
MARKETS = DAILY | OTHER_WINDOWS


def volatility_over_21_days(returns):
    """Annual, from every run of 21 consecutive daily returns. The mean over any draws."""
    draws = returns.groupby("draw") if "draw" in returns.index.names else [(0, returns)]
    compounded = (np.expm1(np.log1p(each).rolling(21).sum()) for _, each in draws)
    return np.sqrt(252 / 21) * pd.DataFrame(each.std() for each in compounded).mean()


def stretches(whole):
    """The whole study, the years on which ensemble was designed, and those that test it."""
    years = whole.returns.index.get_level_values("date").year
    yield "all", whole
    if years.min() <= LAST_YEAR_OF_DESIGN:
        yield "design", whole.between(None, LAST_YEAR_OF_DESIGN)
    if years.max() > LAST_YEAR_OF_DESIGN:
        yield "test", whole.between(LAST_YEAR_OF_DESIGN + 1, None)


def measured(config):
    """By stretch and mandate: the summary without costs, and the Sharpe ratio after them."""
    summaries = {}
    for years, result in stretches(backtester.run(config, jobs=1, cache=CACHE)):
        settings = result.summary.index.unique("setting")
        for mandate, free, costly in zip(MANDATES, settings[::2], settings[1::2], strict=True):
            summary = result.summary.loc[free].copy()
            summary["net_sharpe"] = result.summary.loc[costly, "sharpe"]
            if config["window"]["frequency"] == "daily":
                summary["21-day"] = volatility_over_21_days(result.returns.loc[free])
            summaries[years, mandate] = summary
    return summaries


def percent(values, bold):
    text = (100 * values).map("{:.2f}".format)
    return text.where(~bold.astype(bool), "**" + text + "**")


def volatility(summary):
    return percent(summary["annual_volatility"], bold=summary["in_best_set"])


def monthly_volatility(summary):
    rounded = summary["21-day"].round(4)
    return percent(rounded, bold=rounded == rounded.min())


def sharpe_and_turnover(summary):
    return summary["net_sharpe"].map("{:.2f}".format) + summary["turnover"].map(" ({:.0f})".format)


def write_by_market(name, markets, cells, estimators):
    """A cell holds the long-only figure, and then that with short sales."""
    columns = {}
    for market, summaries in markets.items():
        shown = (summaries["all", mandate].filter(estimators, axis=0) for mandate in MANDATES)
        long, short = map(cells, shown)
        columns[market] = long + " / " + short
    table = pd.DataFrame(columns).reindex(estimators).fillna("")
    write_table(PAGE, name, ["Estimator", *columns], table.itertuples())


def ensemble_ratios(summary):
    """Its variance over the best built-in rival's, and its measures over composite's."""
    variances = summary["annual_volatility"] ** 2
    rivals = variances.drop(["ensemble", *SKFOLIO], errors="ignore")
    ratios = summary.loc["ensemble"].astype(float) / summary.loc["composite"].astype(float)
    return {
        "rival": rivals.idxmin(),
        "over_rival": variances["ensemble"] / rivals.min(),
        "variance": ratios["annual_volatility"] ** 2,
        "21-day": ratios.get("21-day", np.nan) ** 2,
        "turnover": ratios["turnover"],
    }


def write_ensemble_test(markets):
    ratios = pd.DataFrame(
        {"years": years, "market": market, "mandate": mandate} | ensemble_ratios(summary)
        for market, summaries in markets.items()
        for (years, mandate), summary in summaries.items()
        if years != "all"
    ).sort_values("years", kind="stable")
    print(ratios.round(3).to_string(index=False))

    def row(label, names, column, statistic):
        chosen = ratios[ratios["market"].isin(names)]
        return [label, *chosen.groupby("years")[column].agg(statistic).map("{:.3f}".format)]

    rows = [
        row("Daily variance over the best built-in rival's, at worst", DAILY, "over_rival", "max"),
        row("Stocks: mean daily variance over `composite`'s", STOCKS, "variance", "mean"),
        row("Stocks: the same over 21 days", STOCKS, "21-day", "mean"),
        row(
            "Mixed ETFs: mean daily variance over `composite`'s", ["Mixed ETFs"], "variance", "mean"
        ),
        row("Mixed ETFs: the same over 21 days", ["Mixed ETFs"], "21-day", "mean"),
        row("Other windows: mean variance over `composite`'s", OTHER_WINDOWS, "variance", "mean"),
        row("Other windows: the same at worst", OTHER_WINDOWS, "variance", "max"),
        row("Mean turnover over `composite`'s", MARKETS, "turnover", "mean"),
        row("The same at worst", MARKETS, "turnover", "max"),
    ]
    header = ["`ensemble`", f"To {LAST_YEAR_OF_DESIGN}", f"From {LAST_YEAR_OF_DESIGN + 1}"]
    write_table(PAGE, "test", header, rows)


def write_tables(markets):
    daily, others = ({name: markets[name] for name in names} for names in (DAILY, OTHER_WINDOWS))
    write_by_market("daily", daily, volatility, EVERYWHERE | FEW_ASSETS | SKFOLIO)
    write_by_market("21-day", daily, monthly_volatility, [*MAIN, "dcc_nl"])
    write_by_market("costs", daily, sharpe_and_turnover, MAIN)
    write_by_market("windows", others, volatility, [*MAIN, "ewma"])
    write_ensemble_test(markets)


if __name__ == "__main__":
    # skfolio says so at every fit with more assets than rows.
    warnings.filterwarnings("ignore", "The covariance matrix is not positive definite")
    write_tables({name: measured(config) for name, config in MARKETS.items()})
