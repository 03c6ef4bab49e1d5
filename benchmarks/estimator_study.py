"""Writes the tables of docs/choosing-an-estimator.md.

Run: python -m benchmarks.estimator_study [sample] [others]

It needs skfolio. Most of the other studies read the evaluation data in the folder that
BACKTESTER_SHARED names. Fits are cached under reports/, so a second run is quick.
"""

import os
import sys
import warnings
from pathlib import Path

import pandas as pd

import backtester
from benchmarks.pages import write_table

ROOT = Path(__file__).parents[1]
PAGE = "docs/choosing-an-estimator.md"
EVALUATION = Path(os.environ.get("BACKTESTER_SHARED", ""), "data", "evaluation")

AFM = {"estimator": "factor_model", "residual": "dcc_nl"}
DYNAMIC = {
    "composite": "composite",
    "Blend": {"estimator": "blend", "estimators": ["composite", AFM]},
    "AFM-DCC-NL": AFM,
    "dcc_nl": "dcc_nl",
}
STATIC = {
    "time_varying qis": {"estimator": "time_varying", "base": "qis"},
    "qis": "qis",
    "rcnl": "rcnl",
    "ledoit_wolf": "ledoit_wolf",
    "Single index": {"estimator": "ledoit_wolf", "target": "single_index"},
    "Constant correlation": {"estimator": "ledoit_wolf", "target": "constant_correlation"},
}
EWMA = {"ewma": "ewma"}
ROBUST = {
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

CAPPED, SHORT = {"min_weight": 0, "max_weight": 0.05}, {"min_weight": None, "max_weight": None}
# Each cap is below the mean monthly turnover of every estimator without it.
MANDATES = {"long-only": (CAPPED, 0.2), "short": (SHORT, 0.8)}
SAMPLE = {
    "data": {"sample": "sp500", "end": "2012-08-31"},
    "window": {"frequency": "daily", "length": 252},
    "strategies": DYNAMIC | STATIC | EWMA | SKFOLIO,
}
OTHERS = {
    "Five years": SAMPLE
    | {
        "window": {"frequency": "daily", "length": 1260},
        "portfolio": SHORT,
        "strategies": DYNAMIC | {"qis": "qis"},
    },
    "Monthly": {
        "data": {
            "prices": EVALUATION / "sp500_monthly_1980_2019.csv.gz",
            "start": "1999-12",
            "end": 2017,
        },
        "window": {"frequency": "monthly", "length": 36},
        "portfolio": CAPPED,
        "strategies": DYNAMIC | STATIC,
    },
    "Draws": {
        "data": {
            "prices": EVALUATION / "sp500_weekly_1980_2019.csv.gz",
            "start": 2001,
            "end": 2014,
        },
        "universe": {"draws": {"count": 5, "size": 40, "seed": 0}},
        "window": {"frequency": "weekly", "length": 104},
        "strategies": DYNAMIC | STATIC | EWMA | ROBUST,
    },
    "Industries": {
        "data": {
            "returns": EVALUATION / "french" / "49_Industry_Portfolios.CSV",
            "start": 1998,
            "end": 2021,
        },
        "window": {"frequency": "monthly", "length": 60},
        "strategies": DYNAMIC | STATIC | EWMA | ROBUST,
    },
}


def run(config):
    return backtester.run(config, jobs=1, cache=ROOT / "reports" / "estimator-study-cache")


def volatilities(summary):
    """In bold for the estimators that may be the best."""
    text = summary["annual_volatility"].map("{:.2%}".format)
    return text.where(~summary["in_best_set"].astype(bool), "**" + text + "**")


def write(name, table):
    write_table(PAGE, name, ["Estimator", *table.columns], table.fillna("").itertuples())


def by_setting(table):
    return [part.droplevel("setting") for _, part in table.groupby("setting", sort=False)]


def against_composite(pairs):
    """By estimator, its ratio of volatility to the composite's in a typical month, and the p."""
    first = pairs[pairs["versus"] == "composite"].set_index("strategy")
    second = pairs[pairs["strategy"] == "composite"].set_index("versus")
    ratios = pd.concat([first["typical_ratio"], 1 / second["typical_ratio"]])
    p_values = pd.concat([first["p_value"], second["p_value"]])
    return {
        "Typical ratio": ratios.map("{:.3f}".format),
        "p": p_values.map(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
    }


def sample():
    free = [mandate for mandate, _ in MANDATES.values()]
    capped = [mandate | {"max_turnover": cap} for mandate, cap in MANDATES.values()]
    whole = run(SAMPLE | {"sweep": {"portfolio": free + capped}})
    unpinned = run(SAMPLE | {"sweep": {"portfolio": free}, "universe": {"skip_pinned": True}})
    summaries, settings = by_setting(whole.summary), whole.summary.index.unique("setting")
    unseen = by_setting(whole.between(2003, None).summary)
    for i, name in enumerate(MANDATES):
        summary, held_back = summaries[i], summaries[i + len(MANDATES)]
        columns = {
            "Volatility": volatilities(summary),
            **against_composite(whole.comparisons[whole.comparisons["setting"] == settings[i]]),
            "Sharpe": summary["sharpe"].map("{:.2f}".format),
            "Turnover": summary["turnover"].map("{:.1f}".format),
            "From 2003": volatilities(unseen[i]),
            "Without pinned": volatilities(by_setting(unpinned.summary)[i]),
            "Equal turnover": volatilities(held_back)
            + held_back["turnover"].map(" ({:.1f})".format),
        }
        write(name, pd.DataFrame(columns).loc[summary["annual_volatility"].sort_values().index])


def others():
    columns = {name: volatilities(run(config).summary) for name, config in OTHERS.items()}
    write("others", pd.DataFrame(columns).loc[list(DYNAMIC | STATIC | EWMA | ROBUST)])


if __name__ == "__main__":
    # skfolio says so at every fit with more assets than rows.
    warnings.filterwarnings("ignore", "The covariance matrix is not positive definite")
    for name in sys.argv[1:] or ["sample", "others"]:
        {"sample": sample, "others": others}[name]()
