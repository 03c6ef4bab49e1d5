"""The limits that a mandate puts on one date's assets."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from backtester.config.bounds import filled
from backtester.config.mandate import Mandate
from backtester.errors import InputError
from backtester.linalg import Array, Indices
from backtester.portfolio.limits import Bound, Distance, Limits
from backtester.settings import some


@dataclass(frozen=True, eq=False)
class DecisionInputs:
    """All that a date's limits depend on besides the mandate."""

    assets: list[str]
    """The tickers that can be bought."""
    date: pd.Timestamp
    benchmark: Mapping[str, float] | None = None
    """The weights of all its members, also those that cannot be bought."""
    holdings: Array | None = None
    """The drifted weights of ``assets``. None at the first purchase."""
    forced: float = 0.0
    """Σ|weight| of the other holdings, which must be sold."""
    trade_rate: float = 0.0
    kept: pd.Series | None = None
    """The weights that must stay as they are, by ticker, in ``assets`` or not."""
    scale: float = 1.0
    """What ``target_volatility`` will multiply the weights by. Holdings are divided by it."""
    group_of: pd.Series | None = None
    """By ticker, where ``groups.members`` names a characteristic."""
    signal: Array | None = None
    """NaN for an asset that has none."""
    risk_free: float = 0.0
    user_order: Indices | None = None
    """The places in ``assets``, in the order in which the user gave them."""


def limits_of(mandate: Mandate, inputs: DecisionInputs) -> Limits:
    assets, objective, scale = inputs.assets, mandate.goal, inputs.scale
    whole = inputs.benchmark
    if whole is None and mandate.needs_benchmark:
        raise InputError(
            "The portfolio's limits need the benchmark's weights. "
            "Set data.benchmark_weights, with weights on or before this date."
        )
    benchmark = None if whole is None else _among(whole, assets)
    aside = {} if inputs.kept is None else inputs.kept.drop(assets, errors="ignore").to_dict()
    leverage = turnover = None
    if mandate.max_leverage is not None:
        cap, spent = mandate.max_leverage / max(scale, 1), sum(map(abs, aside.values()))
        leverage = Distance("max_leverage", np.zeros(len(assets)), cap, spent=spent)
    if inputs.holdings is not None and mandate.follows_holdings:
        cap = np.inf if mandate.max_turnover is None else mandate.max_turnover / scale
        price = mandate.cost_aversion * inputs.trade_rate / scale
        turnover = Distance("max_turnover", inputs.holdings, cap, price, inputs.forced)
    signal = None if inputs.signal is None else _without_gaps(inputs.signal)
    budget = mandate.budget - sum(aside.values())
    bounds = _bounds(mandate, assets, benchmark, whole)
    return Limits(
        assets,
        objective,
        tuple(bounds if inputs.kept is None else _keeping(bounds, inputs.kept, assets)),
        mandate.groups.over(assets, inputs.group_of, whole, aside) if mandate.groups else (),
        leverage,
        turnover,
        tuple(partial(_in_users_order, make, inputs) for make in mandate.constraints),
        budget=budget,
        benchmark=None if benchmark is None else benchmark / benchmark.sum(),
        signal=signal,
        risk_free=inputs.risk_free,
        risk_budgets=(
            _risk_budgets(mandate.risk_budgets, assets)
            if "risk_budgets" in objective.needs
            else None
        ),
        min_return=_min_return(mandate, signal) * (budget / mandate.budget),
        max_tracking_error=mandate.max_tracking_error or np.inf,
        min_position=mandate.min_position or 0.0,
        max_assets=mandate.max_assets and mandate.max_assets - len(aside),
        presolve=mandate.presolve,
    )


def _among(benchmark: Mapping[str, float], assets: list[str]) -> Array:
    weights = np.array([benchmark.get(asset, 0.0) for asset in assets])
    if not weights.sum() > 0:
        raise InputError(
            f"None of the benchmark's members ({some(benchmark) or 'it has none'}) is among "
            f"the assets that can be bought ({some(assets)}). Check the tickers and the dates of "
            "data.benchmark_weights."
        )
    return weights


def _bounds(mandate: Mandate, assets: list[str], benchmark: Any, whole: Any) -> Iterator[Bound]:
    low: Any
    high: Any
    low, high = filled(None, mandate.min_weight, mandate.max_weight)
    if mandate.bounds:
        floors, caps = np.array([filled(mandate.bounds.get(a), None, None) for a in assets]).T
        yield Bound("bounds", floors, caps)
        low = np.where(np.isfinite(floors), -np.inf, low)
        high = np.where(np.isfinite(caps), np.inf, high)
    if mandate.min_weight is not None:
        yield Bound("min_weight", low=low)
    if mandate.max_weight is not None:
        yield Bound("max_weight", high=high)
    if (band := mandate.max_active_weight) is not None:
        underweight = -max((whole[each] for each in whole.keys() - assets), default=np.nan)
        yield Bound("max_active_weight", -band, band, origin=benchmark, elsewhere=underweight)
    if (multiple := mandate.max_benchmark_multiple) is not None:
        yield Bound("max_benchmark_multiple", high=multiple, unit=benchmark)


def _keeping(bounds: Iterator[Bound], kept: pd.Series, assets: list[str]) -> Iterator[Bound]:
    """A holding that must stay is bound to its weight, and by nothing else."""
    weights = kept.reindex(assets).to_numpy(dtype=float)
    free = np.isnan(weights)
    for bound in bounds:
        low, high = np.where(free, bound.low, -np.inf), np.where(free, bound.high, np.inf)
        yield bound._replace(low=low, high=high)
    yield Bound("kept holdings", np.where(free, -np.inf, weights), np.where(free, np.inf, weights))


def _without_gaps(signal: Array) -> Array:
    """An asset without a signal counts as a typical one."""
    known = np.isfinite(signal)
    return (
        signal if known.all() else np.where(known, signal, known.any() and np.median(signal[known]))
    )


def _min_return(mandate: Mandate, signal: Array | None) -> float:
    if mandate.min_return is None or signal is None:
        return -np.inf
    if mandate.min_return == "top_quintile":
        return mandate.budget * float(np.sort(signal)[-max(len(signal) // 5, 1) :].mean())
    return mandate.min_return


def _risk_budgets(by_ticker: Mapping[str, float], assets: list[str]) -> Array:
    budgets = np.array([by_ticker.get(asset, np.nan) for asset in assets])
    others = np.isnan(budgets)
    budgets[others] = max(round(1 - budgets[~others].sum(), 12), 0) / max(others.sum(), 1)
    return budgets / (budgets.sum() or 1)


def _in_users_order(make: Callable[..., Any], inputs: DecisionInputs, weights: Any) -> Any:
    if (order := inputs.user_order) is None or (np.diff(order) > 0).all():
        return make(weights, list(inputs.assets), inputs.date)
    return make(weights[order], [inputs.assets[place] for place in order], inputs.date)
