"""From settings and data to what a run will do. Nothing is fitted here."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from backtester.config.study import Schedule, StudySettings, Universe
from backtester.data import Market
from backtester.data.market import FINEST_FIRST, Frequency
from backtester.data.periods import History, Periods, Rows
from backtester.engine import preflight, schedule
from backtester.engine.backtest import Backtest, Rebalance, Strategy
from backtester.engine.calibration import MEMORY
from backtester.engine.external_weights import given_rebalances, weights_by_row
from backtester.engine.hashing import identity, outside_modules
from backtester.engine.universe import Eligibility, drawn
from backtester.errors import InputError
from backtester.estimators.entries import fingerprint
from backtester.io import read_weights
from backtester.settings import SettingError

MAX_PORTFOLIOS = 10_000_000
STALE_DAYS = 370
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


def make_plan(
    config: StudySettings, settings: Mapping[str, StudySettings], market: Market, *, today: bool
) -> Plan:
    """With ``today``, a last rebalance falls on the last date in the data.

    Earlier ones are then kept only as far back as that one depends on them.
    """
    history = History(market)
    frequency = config.window.resolve(market.frequency).frequency
    preflight.check_data(config, settings, market, frequency)
    strategies = {label: _strategies(label, each, history) for label, each in settings.items()}
    windows = {strategy.window for each in strategies.values() for strategy in each}
    files = {
        strategy.entry.weights: _read(strategy, config, history)
        for each in strategies.values()
        for strategy in each
        if strategy.entry.weights
    }
    earliest = max([schedule.first_full(history, windows), *map(min, files.values())])
    periods, rows = schedule.schedules(settings, history, frequency, earliest, today)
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
            recent = _recent(scheduled, history, setting.execution_lag) if today else scheduled
            for strategy in strategies[label]:
                own = scheduled if strategy.needs_earlier_rebalances else recent
                if strategy.entry.weights:
                    end = len(history.days) if today else periods.closes[-1] - strategy.lag
                    given = files[strategy.entry.weights]
                    own = given_rebalances(
                        given, scheduled, eligibility, setting.universe, end, today
                    )
                backtests.append(Backtest(strategy, draw, own))
    plan = Plan(config, settings, market, history, periods, eligibility, backtests)
    if not today:
        preflight.check_periods(
            config.evaluation, history.days[plan.start + 1 : plan.closes[-1] + 1]
        )
    preflight.check_backtests(history, backtests, eligibility, settings)
    return plan


def _strategies(setting: str, settings: StudySettings, history: History) -> list[Strategy]:
    own = settings.window.resolve(history.frequency).frequency
    grid = FINEST_FIRST.index(schedule.periods_counted(settings.rebalance, own))
    strategies = []
    for label, entry in settings.strategies.items():
        window = entry.window.resolve(history.frequency, settings.window)
        mandate = settings.portfolio.overridden_by(entry.portfolio)
        candidates = entry.candidates
        estimators = [candidate.estimator for candidate in candidates]
        strategy = Strategy(
            label,
            setting,
            entry,
            candidates,
            window._replace(counted_back=FINEST_FIRST.index(window.frequency) > grid),
            mandate,
            settings.costs,
            settings.execution_lag,
            tuple(
                identity(each) + (" optimizes" if entry.optimizer else "") for each in estimators
            ),
            fingerprint(dict(mandate)),
            outside_modules(estimators, mandate.constraints),
        )
        with _about("strategies", label):
            preflight.check_strategy(strategy, history)
        strategies.append(strategy)
    return strategies


@contextmanager
def _about(*place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SettingError(str(error), place) from None


def _read(strategy: Strategy, config: StudySettings, history: History) -> dict[int, pd.Series]:
    with _about("strategies", strategy.label, "weights"):
        given = weights_by_row(read_weights(strategy.entry.weights, config.data), history)  # type: ignore[arg-type]
    if (history.dates[-1] - (last := history.dates[max(given)])).days > STALE_DAYS:
        log.warning(f"{strategy.label} has no new weights after {last:%Y-%m-%d}.")
    return given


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
    """Those whose returns make the last one's forecast, and one before them to trade from."""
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
