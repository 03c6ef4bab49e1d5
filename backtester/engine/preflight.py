"""The faults that can be found before any fit."""

from collections.abc import Callable, Mapping

import numpy as np

from backtester.config.evaluation import Evaluation
from backtester.config.study import StudySettings, Universe
from backtester.data import Market
from backtester.data.calendar import Days
from backtester.data.market import FINEST_FIRST, Frequency
from backtester.data.periods import History
from backtester.engine.backtest import Backtest, Rebalance, Strategy
from backtester.engine.record import RISKS
from backtester.engine.universe import Eligibility
from backtester.engine.view import View
from backtester.errors import InfeasibleError, InputError, NoEstimateError
from backtester.estimators.base import Estimator
from backtester.portfolio import check_arithmetic, check_feasible
from backtester.settings import SettingError, some


def check_data(
    config: StudySettings,
    settings: Mapping[str, StudySettings],
    market: Market,
    frequency: Frequency,
) -> None:
    """Refuse settings that ask for what the data do not have."""
    if len(market.assets) < 2:
        raise InputError(
            f"The universe holds one asset, {market.assets[0]}. A portfolio needs at least two: "
            "add assets to the data or to universe.tickers."
        )
    if cause := _too_fine(frequency, market.frequency, "window"):
        raise SettingError(cause, ("window", "frequency"))
    if cause := _too_fine(config.evaluation.frequency or "monthly", market.frequency, "evaluation"):
        raise SettingError(cause, ("evaluation", "frequency"))
    for each in settings.values():
        if each.rebalance == "weekly" and market.frequency == "monthly":
            raise SettingError(
                "weekly is finer than the monthly data. Use monthly.", ("rebalance",)
            )
        if each.universe.largest and config.data.market_caps is None:
            cause = "it ranks by market cap. Set data.market_caps."
            raise SettingError(cause, ("universe", "largest"))
        if str(each.portfolio.objective) != str(config.portfolio.objective):
            cause = "all settings are judged alike. Give a strategy its own objective instead."
            raise SettingError(cause, ("sweep", "portfolio.objective"))


def check_strategy(strategy: Strategy, history: History) -> None:
    mandate, window = strategy.mandate, strategy.window
    if cause := _too_fine(window.frequency, history.frequency, "window"):
        raise InputError(cause)
    factors = history.factors_frequency
    reads_factors = any(estimator.uses_factors for _, estimator in strategy.candidates)
    if reads_factors and not window.can_align(factors, history.frequency):
        ends = " that end at each decision" if window.counted_back else ""
        raise InputError(
            f"data.factors are {factors}, and do not line up with {window.frequency} returns"
            f"{ends}. Give {history.frequency} factors, or make the study's window and its "
            f"rebalances {factors}."
        )
    mandate.check(history.assets.tolist(), history.characteristic_names)
    if mandate.groups:
        mandate.groups.check_names(groups_of(strategy, history))
        if len(ungrouped(strategy, history)) == len(history.assets):
            raise InputError(
                f"groups: no member is in the data, whose tickers are {some(history.assets)}. "
                "Spell the tickers alike."
            )
    if strategy.entry.tuning == "yang_couillet_mckay" and mandate.goal.loss.name not in RISKS:
        raise InputError(
            f"yang_couillet_mckay estimates variance, not the loss of {mandate.objective}. "
            "Tune by split or pooled."
        )
    if mandate.cost_aversion and not strategy.costs.trade_bps:
        raise InputError("cost_aversion does nothing while trading is free. Set costs.trade_bps.")
    if strategy.validates and not 2 <= window.validation <= window.length - 2:
        raise InputError(
            "tuning needs at least 2 rows to train on and 2 to validate on, and "
            f"{window.validation} of the window's {window.length} validate. Change "
            "window.validation or window.length."
        )


def groups_of(strategy: Strategy, history: History) -> dict[str, list[str]]:
    """The tickers in each of its groups, on the last date."""
    if (groups := strategy.mandate.groups) is None:
        return {}
    known = history.characteristics_at(len(history.days) - 1)
    return groups.tickers(known[groups.members] if isinstance(groups.members, str) else None)


def ungrouped(strategy: Strategy, history: History) -> list[str]:
    grouped = {ticker for tickers in groups_of(strategy, history).values() for ticker in tickers}
    return [
        asset
        for asset in history.assets.tolist()
        if strategy.mandate.groups and asset not in grouped
    ]


def check_keys_are_used(strategies: list[Strategy]) -> None:
    mandates = [strategy.mandate for strategy in strategies]
    if any(m.signal for m in mandates) and not any(m.signal_used for m in mandates):
        cause = "no strategy uses it. Set min_return or objective: sharpe, or remove it."
        raise SettingError(cause, ("portfolio", "signal"))
    used = any("risk_budgets" in mandate.goal.needs for mandate in mandates)
    if any(mandate.risk_budgets for mandate in mandates) and not used:
        cause = "no strategy uses them. Set objective: risk_parity, or remove them."
        raise SettingError(cause, ("portfolio", "risk_budgets"))


def _too_fine(wanted: Frequency, source: Frequency, what: str) -> str | None:
    if FINEST_FIRST.index(wanted) >= FINEST_FIRST.index(source):
        return None
    return (
        f"the data are {source}, too coarse for a {wanted} {what}. "
        f"Set the frequency to {source}, or use {wanted} data."
    )


def check_periods(evaluation: Evaluation, days: Days) -> None:
    """``days`` are those of the books."""
    for name, (first, last) in evaluation.periods.items():
        if ((np.datetime64(first) <= days) & (days <= np.datetime64(last))).sum() < 2:
            raise SettingError(
                f"it holds fewer than two returns, which run from {days[0]} to {days[-1]}. "
                "Change its dates, or remove it.",
                ("evaluation", "periods", name),
            )


def check_backtests(
    backtests: list[Backtest],
    eligibility: Eligibility,
    settings: Mapping[str, StudySettings],
) -> None:
    """Too few assets, limits that cannot add up, and windows that can have no estimate."""
    history, passed = eligibility.history, set[tuple[Strategy, bytes | int]]()
    for backtest in backtests:
        universe = settings[backtest.strategy.setting].universe
        for rebalance in backtest.rebalances:
            first = rebalance is backtest.rebalances[0]
            try:
                _check_count(eligibility, universe, rebalance, first)
                _check_rebalance(history, backtest, rebalance, first, passed)
            except (InfeasibleError, NoEstimateError) as error:
                later = _later_start(history, backtest, rebalance, universe, eligibility)
                error.args = (f"{error}{later}",)
                raise


def _check_count(
    eligibility: Eligibility, universe: Universe, rebalance: Rebalance, first: bool
) -> None:
    needs = {"a portfolio": 1, "universe.largest": universe.largest or 0}
    if universe.draws:
        needs["universe.largest"] = 0
        needs["universe.draws.size"] = universe.draws.size if first else 0
    for key, count in needs.items():
        if len(rebalance.assets) < count:
            history = eligibility.history
            raise InfeasibleError(
                f"On {history.dates[rebalance.row]:%Y-%m-%d} only {len(rebalance.assets)} assets "
                f"of {len(history.assets)} can be bought, and {key} needs {count} "
                f"({eligibility.failures(rebalance.row, universe) or 'all are in use'}). Ask for "
                "fewer, shorten the window, or use dates that the data cover well."
            )


def _check_rebalance(
    history: History,
    backtest: Backtest,
    rebalance: Rebalance,
    first: bool,
    passed: set[tuple[Strategy, bytes | int]],
) -> None:
    strategy, count = backtest.strategy, len(rebalance.assets)
    estimators = [candidate.estimator for candidate in strategy.candidates]
    checks_rows = estimators and all(estimator.checks_rows for estimator in estimators)
    new = (strategy, rebalance.assets.tobytes()) not in passed or strategy.mandate.varies_by_date
    if not new and not checks_rows:
        return
    view = View(history, rebalance.row, rebalance.assets)
    with backtest.naming(view.date):
        if new:
            limits = strategy.limits(view, strategy.inputs(view))
            if strategy.entry.model:
                check_arithmetic(limits)
            if strategy.entry.model and not backtest.draw and first:
                check_feasible(limits)
            for estimator in estimators[:1]:
                estimator.for_assets(view.tickers)
        if (strategy, count) not in passed:
            _for_one(estimators, lambda each: each.check_shape(strategy.training_rows, count))
        for rows in {strategy.training_rows, strategy.window.length} if checks_rows else ():
            data = view.observations(strategy.window, rows)
            if strategy.uses_context:
                data = data.within(view.context(strategy.window, rows, rebalance.horizon))
            _for_one(estimators, lambda each: each.for_assets(view.tickers).check_rows(data))  # noqa: B023
    passed.update([(strategy, rebalance.assets.tobytes()), (strategy, count)])


def _for_one(estimators: list[Estimator], check: Callable[[Estimator], None]) -> None:
    """One candidate that passes is enough."""
    for estimator in estimators:
        try:
            return check(estimator)
        except NoEstimateError:
            if estimator is estimators[-1]:
                raise
    return None


def _later_start(
    history: History,
    backtest: Backtest,
    failed: Rebalance,
    universe: Universe,
    eligibility: Eligibility,
) -> str:
    """Where the universe only starts too small, the date from which it is large enough."""
    if failed is not backtest.rebalances[0]:
        return ""
    start = None
    for rebalance in backtest.rebalances[:0:-1]:
        try:
            _check_count(eligibility, universe, rebalance, True)
            _check_rebalance(history, backtest, rebalance, True, set())
        except InputError:
            break
        start = history.dates[rebalance.row]
    return "" if start is None else f" Or start later: set evaluation.start to {start:%Y-%m-%d}."
