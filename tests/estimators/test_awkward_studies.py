"""On awkward but ordinary data, every estimator finishes or is refused by `check` beforehand."""

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import backtester
from backtester.cli import app
from backtester.errors import BacktesterError, InputError, NoEstimateError
from backtester.estimators import MCD, Cauchy, FactorT, Huber, StudentT, Tyler
from backtester.estimators.observations import Observations
from backtester.estimators.registry import built_in
from tests.estimators.reference import CASES
from tests.markets import random_returns

WINDOW = 30
STRATEGIES = {name: {"estimator": name} for name in built_in()} | {
    "blend": {"estimator": "blend", "estimators": ["qis", "rcnl"]},
    "tuned tyler": {"estimator": "tyler", "tune": {"alpha": "auto"}},
    "tuned cauchy": {"estimator": "cauchy", "tune": {"alpha": "auto"}},
    "plain tyler": {"estimator": "tyler", "alpha": 0},
}
# These need no scale of each asset and no more rows than assets, so nothing here may stop them.
NEVER_REFUSED = {"sample", "ledoit_wolf", "qis", "tyler", "cauchy", "tuned tyler", "tuned cauchy"}
NEVER_REFUSED |= {"equal_weight", "ewma", "factor_model", "overlapping", "ensemble"}


def holidays(returns, random):
    """On some, one stock still prints."""
    closed = random.choice(len(returns), len(returns) // 10, replace=False)
    returns[closed[0::2]] = returns[closed[1::2], 1:] = 0


def share_classes(returns, random):
    returns[:, 1] = returns[:, 0]


def cash(returns, random):
    returns[:, -1] = 0.0004


def changing_rate(returns, random):
    returns[:, -1] = np.where(np.arange(len(returns)) < random.integers(WINDOW), 0.0004, 0.0005)


def awkward_prices(assets, spoilers, decimals, seed, rows=WINDOW + 9):
    random = np.random.default_rng(seed)
    returns = random_returns(rows, assets, seed, volatility=0.02)
    for spoil in spoilers:
        spoil(returns, random)
    prices = random.uniform(20, 200, assets) * np.cumprod(1 + returns, axis=0)
    dates = pd.date_range("2015-01-02", periods=rows, freq="W-FRI", name="date")
    return pd.DataFrame(prices.round(decimals), dates, [f"Q{i:02}" for i in range(assets)])


def is_refused(prices, strategy, folder, **config):
    """Whether `check` refuses the study. If not, the study must finish."""
    prices.to_csv(folder / "prices.csv")
    config = {
        "data": {"prices": str(folder / "prices.csv")},
        "window": {"length": WINDOW},
        "rebalance": 4,
        "strategies": {"S": strategy},
    } | config
    try:
        assert np.isfinite(backtester.run(config, jobs=1).returns.to_numpy()).all()
    except BacktesterError as error:
        (folder / "study.yaml").write_text(yaml.safe_dump(config))
        refusal = CliRunner().invoke(app, ["check", str(folder / "study.yaml")]).exception
        if not isinstance(refusal, InputError):
            raise
        assert str(error) == str(refusal)  # noqa: PT017
        return True
    return False


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize(
    ("assets", "spoilers", "decimals"),
    [
        (2, [cash], 4),
        (3, [holidays, share_classes], 6),
        (6, [holidays, changing_rate], 14),
        (6, [cash, share_classes], 14),
        (WINDOW - 1, [holidays], 2),
    ],
    ids=["a stock and bills", "classes", "a changing rate", "fixed rate", "p near n"],
)
def test_a_study_finishes_or_is_refused_beforehand(assets, spoilers, decimals, name, tmp_path):
    prices = awkward_prices(assets, spoilers, decimals, seed=assets)
    assert not (is_refused(prices, STRATEGIES[name], tmp_path) and name in NEVER_REFUSED)


@pytest.mark.parametrize("name", [name for name in STRATEGIES if name not in NEVER_REFUSED])
def test_check_names_cash_at_a_fixed_rate(name, tmp_path):
    awkward_prices(6, [cash], 14, seed=0).to_csv(tmp_path / "prices.csv")
    strategies = {"S": STRATEGIES[name]}
    config = {"data": {"prices": "prices.csv"}, "window": {"length": 30}, "strategies": strategies}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(config))
    refusal = CliRunner().invoke(app, ["check", str(tmp_path / "study.yaml")]).exception
    assert isinstance(refusal, InputError)
    assert "Q05" in str(refusal)


@pytest.mark.parametrize("estimator", [StudentT(), Huber(), MCD(), Tyler(alpha=0), Cauchy(alpha=0)])
def test_share_classes_are_named(estimator):
    returns = awkward_prices(6, [share_classes], 14, seed=0).pct_change().dropna()
    with pytest.raises(NoEstimateError, match="Q00, Q01 "):
        estimator.fit(returns)


def test_mcd_foresees_share_classes_that_differ_by_rounding():
    x = random_returns(36, 3)
    x[:, 1] = x[:, 0] + 5e-8 * np.random.default_rng(1).normal(size=36)
    with pytest.raises(NoEstimateError, match="column 0, column 1 "):
        MCD().check_rows(Observations(x))


@pytest.mark.parametrize("seed", range(20))
def test_the_spatial_median_of_a_stock_and_bills_is_found(seed):
    x = awkward_prices(2, [cash], 4, seed, rows=105).pct_change().dropna().to_numpy()
    gaps = x - Tyler().fit(x).location
    lengths = np.linalg.norm(gaps, axis=1)
    on_a_row = lengths < 1e-12
    pull = np.linalg.norm((gaps[~on_a_row].T / lengths[~on_a_row]).sum(axis=1))
    assert pull <= on_a_row.sum() + 1e-6


@pytest.mark.parametrize("kind", [Tyler, Cauchy])
@pytest.mark.parametrize("seed", range(8))
def test_a_weak_penalty_converges_on_nearly_dependent_assets(kind, seed):
    for spoilers, decimals in [([share_classes], 5), ([cash], 14), ([share_classes, cash], 6)]:
        x = awkward_prices(5, spoilers, decimals, seed).pct_change().dropna()
        assert kind(strength=0.01).fit(x).info["residual"] <= 1e-6


def test_the_factor_model_converges_on_a_rate_that_changes_half_way():
    x = awkward_prices(3, [share_classes, changing_rate], 6, seed=54, rows=37).pct_change()[1:25]
    assert FactorT().fit(x).info["residual"] <= 1e-6


def test_the_factor_model_crosses_a_flat_likelihood():
    x = np.loadtxt(CASES / "flat_likelihood_36x8.txt", delimiter=",")
    info = FactorT().fit(x).info
    assert info["residual"] <= 1e-8
    assert info["iterations"] < 500
