"""The table of docs/choosing-an-estimator.md. Run: python -m benchmarks.estimator_study [NAME ...]

It needs skfolio and PyPortfolioOpt. All but the sample's studies read the evaluation data in the
folder that BACKTESTER_SHARED names.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import backtester
from benchmarks.peer_estimators import PEERS

EVALUATION = Path(os.environ.get("BACKTESTER_SHARED", ""), "data", "evaluation")
FIRST_UNSEEN_DAY = "2003-01-01"

TYLER = {"estimator": "tyler", "target": "single_index", "tune": {"alpha": "auto"}}
COMPOSITE = {"composite": "composite"}
OURS = COMPOSITE | {
    "time_varying qis": {"estimator": "time_varying", "base": "qis"},
    "qis": "qis",
    "rcnl": "rcnl",
    "tyler, tuned": TYLER,
    "factor_t": "factor_t",
}
MRCD = {"mrcd": "mrcd"}
TUNING_RULES = {
    f"tyler, identity target, {rule}": TYLER | {"target": "identity", "tuning": rule}
    for rule in ("split", "pooled", "yang_couillet_mckay")
} | {"tyler, pooled": TYLER | {"tuning": "pooled"}}

CAPPED = {"min_weight": 0, "max_weight": 0.05}
SAMPLE = {
    "data": {"sample": "sp500", "end": "2012-08-31"},
    "window": {"frequency": "daily", "length": 252},
}
MONTHLY = {
    "data": {
        "prices": EVALUATION / "sp500_monthly_1980_2019.csv.gz",
        "start": "1983-12",
        "end": 2017,
    },
    "window": {"frequency": "monthly", "length": 36},
    "portfolio": CAPPED,
}
DRAWS = {
    "data": {"prices": EVALUATION / "sp500_weekly_1980_2019.csv.gz", "start": 2001, "end": 2014},
    "universe": {"draws": {"count": 20, "size": 40, "seed": 0}},
    "window": {"frequency": "weekly", "length": 104},
}
INDUSTRIES = {
    "data": {
        "returns": EVALUATION / "french" / "49_Industry_Portfolios.CSV",
        "start": 1970,
        "end": 2021,
    },
    "window": {"frequency": "monthly", "length": 60},
}
NASDAQ = {
    "data": {"prices": EVALUATION / "nasdaq_weekly_2003_2008.csv.gz"},
    "window": {"frequency": "weekly", "length": 104},
    "portfolio": CAPPED,
}
STUDIES = {
    "sample": (SAMPLE | {"portfolio": CAPPED}, OURS),
    "sample-short": (SAMPLE | {"portfolio": {"min_weight": None}}, OURS),
    "monthly": (MONTHLY, OURS | MRCD),
    "monthly-2003": (MONTHLY | {"data": MONTHLY["data"] | {"start": "1999-12"}}, COMPOSITE),
    "draws": (DRAWS, OURS | MRCD | TUNING_RULES),
    "industries": (INDUSTRIES, OURS | MRCD),
    "nasdaq": (NASDAQ, OURS),
}


def before_costs(net):
    """The same result without costs. A cost falls in the period after its trade."""
    trades = net.rebalances
    dates = net.returns.index.unique("date")
    trades = trades.assign(date=dates[dates.searchsorted(trades["date"], side="right")])
    costs = trades.pivot(index=net.returns.index.names, columns="strategy", values="cost")
    gross = (1 + net.returns) / (1 - costs.reindex_like(net.returns).fillna(0)) - 1
    return replace(net, record=replace(net.record, returns=gross))


def p_values(result, versus):
    pairs = result.comparisons
    both_ways = pd.concat(
        [pairs, pairs.rename(columns={"strategy": "versus", "versus": "strategy"})]
    )
    return both_ways[both_ways["versus"] == versus].set_index("strategy")["p_value"]


def unseen_volatility(result):
    """Over the years that played no part in the composite's design."""
    returns = result.returns[result.returns.index.get_level_values("date") >= FIRST_UNSEEN_DAY]
    by_draw = (
        returns.groupby("draw") if "draw" in returns.index.names else returns.groupby(lambda _: 0)
    )
    return by_draw.std().mean() * np.sqrt(result.record.facts.periods_per_year)


def table(name):
    config, ours = STUDIES[name]
    net = backtester.run(config | {"costs": {"trade_bps": 10}, "strategies": ours | PEERS}, jobs=1)
    gross = before_costs(net)
    volatility = gross.summary["annual_volatility"]
    best_peer = volatility[list(PEERS)].idxmin()
    tested = p_values(gross, best_peer).map(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}")
    percent = "{:.2%}".format
    columns = {
        "Volatility": volatility.map(percent),
        "From 2003": unseen_volatility(gross).map(percent),
        "p": tested.reindex(volatility.index, fill_value="best peer"),
        "Turnover": net.summary["turnover"].map("{:.1f}".format),
        "Net volatility": net.summary["annual_volatility"].map(percent),
        "Net Sharpe": net.summary["sharpe"].map("{:.2f}".format),
    }
    return pd.DataFrame(columns).loc[volatility.sort_values().index]


def main(names):
    for number, name in enumerate(names):
        rows = table(name)
        if not number:
            print("| Study | Estimator |", " | ".join(rows.columns), "|")
            print("|---|---|" + "--:|" * len(rows.columns))
        for label, cells in rows.iterrows():
            print("|", " | ".join([name, label, *cells]), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or STUDIES)
