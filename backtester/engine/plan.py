"""From settings and data to what a run will do. Nothing is fitted here."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np

from backtester.config.functions import function_name
from backtester.config.mandate import Mandate
from backtester.config.strategy import StrategySettings
from backtester.config.study import Schedule, StudySettings, Universe
from backtester.data import Market
from backtester.data.market import FINEST_FIRST, Frequency
from backtester.data.periods import History, Periods, Rows
from backtester.engine import preflight, schedule
from backtester.engine.backtest import Backtest, Rebalance, Strategy
from backtester.engine.calibration import MEMORY
from backtester.engine.external_weights import ExternalWeights, dated_weights, fixed_weights
from backtester.engine.forecast import FAILED_FIT
from backtester.engine.hashing import identity, outside_names
from backtester.engine.signals import first_row_with
from backtester.engine.universe import Eligibility, drawn
from backtester.errors import InputError
from backtester.estimators import EqualWeight
from backtester.io import read_weights
from backtester.settings import SettingError

MAX_PORTFOLIOS = 10_000_000
STALE_DAYS = 370
Answer = TypeVar("Answer")
log = logging.getLogger("backtester")


@dataclass(frozen=True, eq=False)
class Plan:
    config: StudySettings
    settings: Mapping[str, StudySettings]
    """By label, the config at each setting of the sweep."""
    market: Market
    history: History
    periods: Periods
    """Those of ``window.frequency``. The books end with the last."""
    eligibility: Eligibility
    backtests: list[Backtest]
    """By setting, then draw, then strategy."""
    may_leave_out: bool = False
    """Whether the strategies are the default ones, which the user did not ask for by name."""
    left_out: tuple[str, ...] = ()
    """A notice on each that could not fit the data."""

    @property
    def start(self) -> int:
        """The row by which every backtest has made its first trade. Wealth is 1 at its close."""
        return max(each.rebalances[0].row + each.strategy.lag for each in self.backtests)

    @property
    def closes(self) -> Rows:
        """The rows that bound the periods of ``returns``."""
        return np.append(self.start, self.periods.closes[self.periods.closes > self.start])

    @property
    def strategies(self) -> list[Strategy]:
        return list(dict.fromkeys(backtest.strategy for backtest in self.backtests))

    def attempt(self, work: Callable[["Plan"], Answer]) -> tuple["Plan", Answer]:
        """Do the work, if need be without the default strategies that cannot fit the data."""
        try:
            return self, work(self)
        except FAILED_FIT as error:
            label = vars(error).get("strategy")
            kept = {key: entry for key, entry in self.config.strategies.items() if key != label}
            if not (self.may_leave_out and label and kept):
                raise
            log.warning(notice := f"{label} is left out of the default comparison. {error}")
        return replace(
            self,
            config=self.config.model_copy(update={"strategies": kept}),
            backtests=[each for each in self.backtests if each.strategy.label != label],
            left_out=(*self.left_out, notice),
        ).attempt(work)

    def with_cvxpy_check(self) -> "Plan":
        """For each objective, cvxpy also solves the last portfolio of its first strategy."""
        backtests, seen = [], set()
        for each in self.backtests:
            mandate = each.strategy.mandate
            if each.strategy.forecasts and mandate.presolve and mandate.goal.name not in seen:
                seen.add(mandate.goal.name)
                each = each._replace(checked_row=each.rebalances[-1].row)
            backtests.append(each)
        return replace(self, backtests=backtests)

    def without_presolve(self) -> "Plan":
        slow = {
            each: replace(
                each,
                mandate=each.mandate.model_copy(update={"presolve": False}),
                mandate_key=f"{each.mandate_key} by cvxpy",
            )
            for each in self.strategies
        }
        backtests = [each._replace(strategy=slow[each.strategy]) for each in self.backtests]
        return replace(self, backtests=backtests)


def make_plan(
    config: StudySettings,
    settings: Mapping[str, StudySettings],
    market: Market,
    *,
    live: bool,
    may_leave_out: bool,
) -> Plan:
    """With ``live``, a last rebalance falls on the last date in the data.

    Earlier ones are then kept only as far back as that one depends on them.
    """
    history = History(market)
    frequency = config.window.resolve(market.frequency).frequency
    preflight.check_data(config, settings, market, frequency)
    strategies = {label: _strategies(label, each, history) for label, each in settings.items()}
    every = [strategy for each in strategies.values() for strategy in each]
    preflight.check_keys_are_used(every)
    windows = {strategy.window for strategy in every}
    external = {each: _external(each, config, history) for each in every if not each.entry.model}
    starts = [schedule.first_full(history, windows), *(min(e.by_row) for e in external.values())]
    grouped_by = {strategy.mandate.grouped_by for strategy in every}
    starts += [history.characteristics[name].first_row for name in grouped_by if name]
    signals = {strategy.mandate.signal_used for strategy in every}
    earliest = max([*starts, *(first_row_with(name, history) for name in signals if name)])
    periods, rows = schedule.schedules(settings, history, frequency, earliest, live)
    _refuse_too_many(settings, rows)
    first = schedule.first_kept(config, history, rows)

    eligibility = Eligibility(market, history, windows)

    @cache
    def rebalances(rule: Schedule, chosen: str) -> dict[int | None, list[Rebalance]]:
        universe = Universe.model_validate_json(chosen)
        return _rebalances(eligibility, universe, rule, frequency, rows[rule], first)

    backtests = []
    for label, setting in settings.items():
        chosen = setting.universe.model_dump_json(include={"largest", "skip_pinned", "draws"})
        for draw, scheduled in rebalances(setting.rebalance, chosen).items():
            recent = _recent(scheduled, history, setting.execution_lag) if live else scheduled
            for strategy in strategies[label]:
                own = scheduled if strategy.needs_earlier_rebalances else recent
                if strategy in external:
                    end = len(history.days) if live else periods.closes[-1] - strategy.lag
                    own = external[strategy].rebalances(
                        scheduled, eligibility, setting.universe, end
                    )
                backtests.append(Backtest(strategy, draw, own))
    plan = Plan(config, settings, market, history, periods, eligibility, backtests, may_leave_out)
    if not live:
        preflight.check_periods(
            config.evaluation, history.days[plan.start + 1 : plan.closes[-1] + 1]
        )
    return plan.attempt(lambda it: preflight.check_backtests(it.backtests, eligibility, settings))[
        0
    ]


def _strategies(setting: str, settings: StudySettings, history: History) -> list[Strategy]:
    own = settings.window.resolve(history.frequency).frequency
    grid = FINEST_FIRST.index(schedule.periods_counted(settings.rebalance, own))
    strategies = []
    for label, entry in settings.strategies.items():
        window = entry.window.resolve(history.frequency, settings.window)
        with _about("strategies", label):
            mandate = _mandate(settings.portfolio, entry).spelled_as(history.assets.tolist())
        candidates, role = entry.candidates, " optimizes" if entry.optimizer else ""
        named = [outside_names(estimator) for _, estimator in candidates]
        functions = list(map(function_name, mandate.functions))
        strategy = Strategy(
            label,
            setting,
            entry,
            candidates,
            window._replace(counted_back=FINEST_FIRST.index(window.frequency) > grid),
            mandate,
            settings.costs,
            settings.execution_lag,
            tuple(identity(c.estimator, n) + role for c, n in zip(candidates, named, strict=True)),
            identity(dict(mandate), functions),
            frozenset(name.partition(":")[0] for names in (*named, functions) for name in names),
        )
        with _about("strategies", label):
            preflight.check_strategy(strategy, history)
        strategies.append(strategy)
    return strategies


def _mandate(common: Mandate, entry: StrategySettings) -> Mandate:
    """A strategy inherits only the keys that can apply to it. Given weights are held as written."""
    unset: dict[str, Any] = {}
    if not entry.estimator or isinstance(entry.estimator, EqualWeight):
        unset = {"objective": "variance"}
    if not entry.estimator:
        unset["min_return"] = None
    if not entry.model:
        unset |= {"budget": 1.0, "target_volatility": None}
    return common.model_copy(update=unset).overridden_by(entry.portfolio)


@contextmanager
def _about(*place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SettingError(str(error), place) from None


def _external(strategy: Strategy, config: StudySettings, history: History) -> ExternalWeights:
    source: Any = strategy.entry.weights
    with _about("strategies", strategy.label, "weights"):
        if isinstance(source, dict):
            return fixed_weights(source, history)
        weights = dated_weights(read_weights(source, config.data, history.assets.tolist()), history)
    if (history.dates[-1] - (last := history.dates[max(weights.by_row)])).days > STALE_DAYS:
        log.warning(f"{strategy.label} has no new weights after {last:%Y-%m-%d}.")
    return weights


def _rebalances(
    eligibility: Eligibility,
    universe: Universe,
    rule: Schedule,
    frequency: Frequency,
    rows: Rows,
    first: int,
) -> dict[int | None, list[Rebalance]]:
    """By draw. Draws begin with the schedule, so that a later start changes no universe."""
    history = eligibility.history
    rows = np.union1d(rows, [first]) if first else rows
    rows = rows if universe.draws else rows[rows >= first]
    eligible = [eligibility.at(row, universe) for row in rows.tolist()]
    subsets: dict[int | None, list[Rows]] = {None: eligible}
    if universe.draws:
        subsets = dict(enumerate(drawn(universe.draws, history.assets.tolist(), eligible)))
    years = [schedule.horizon(rule, frequency, history.days[row]) for row in rows]
    return {
        draw: [each for each in map(Rebalance, rows.tolist(), assets, years) if each.row >= first]
        for draw, assets in subsets.items()
    }


def _recent(rebalances: list[Rebalance], history: History, lag: int) -> list[Rebalance]:
    """The rebalances whose returns make the last one's forecast, and one more to trade from."""
    oldest = rebalances[-1].row - MEMORY[history.frequency] - lag
    return rebalances[max(sum(each.row <= oldest for each in rebalances) - 2, 0) :]


def _refuse_too_many(settings: Mapping[str, StudySettings], rows: dict[Schedule, Rows]) -> None:
    count = 0
    for each in settings.values():
        draws = each.universe.draws.count if each.universe.draws else 1
        count += draws * len(each.strategies) * len(rows[each.rebalance])
    if count > MAX_PORTFOLIOS:
        raise InputError(
            f"The study would hold {count:,} portfolios, and the limit is {MAX_PORTFOLIOS:,}. "
            "Use fewer draws, settings, strategies or rebalances."
        )
