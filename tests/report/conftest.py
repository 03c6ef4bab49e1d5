import numpy as np
import pandas as pd
import pytest

import backtester
from backtester.report import backtest, render

STRATEGIES = {
    "<script>alert(1)</script>": {"estimator": "equal_weight"},
    r"$\frac$ 5% & _x_": {"estimator": "ledoit_wolf"},
    "_../../up": {"estimator": "tyler", "tune": {"alpha": "auto"}},
    "=SUM(A1)": {"estimator": "cauchy", "tune": {"strength": [0.2, 0.5, 0.8]}},
}


@pytest.fixture(scope="package")
def result():
    """A small study, with draws and a sweep, in which every name is hostile."""
    rng = np.random.default_rng(0)
    dates = pd.date_range("2010-01-31", periods=60, freq="ME")
    tickers = ["<img src=x>", r"$\b$", "_A", "../B", "=C", "NA", "0700", "D&E"]
    returns = pd.DataFrame(0.01 + 0.04 * rng.standard_t(5, (60, 8)), dates, tickers)
    returns.iloc[50:, 0] = np.nan
    returns.iloc[45, 1] = 4
    groups = dict(zip(tickers, ["<i>$x$", "=D"] * 4, strict=True))
    config = {
        "name": "</title><script>alert(2)</script>",
        "universe": {"draws": {"count": 2, "size": 7}},
        "window": {"frequency": "monthly", "length": 24},
        "rebalance": {"months": [5, 11]},
        "costs": {"trade_bps": 10},
        "portfolio": {"groups": {"members": groups, "max_weight": 0.7}},
        "evaluation": {"periods": {"<b>50% & more": [2013, 2014]}, "versus": "=SUM(A1)"},
        "sweep": {"window.length": [24, 30]},
        "strategies": STRATEGIES,
    }
    return backtester.run(config, returns=returns, jobs=1)


@pytest.fixture(scope="package")
def files(result):
    return render(result.record)


@pytest.fixture
def no_charts(monkeypatch):
    monkeypatch.setattr(backtest, "chart_jobs", lambda data: {})
