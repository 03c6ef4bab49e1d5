"""From settings and data to what a run will do. Nothing is fitted here."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from backtester.config.strategy import candidates
from backtester.config.study import StudySettings, SweptSetting
from backtester.data.market import Market
from backtester.data.periods import History, Rows
from backtester.engine.preflight import check_strategy, check_timelines
from backtester.engine.schedule import Rule, first_full, rebalance_periods
from backtester.engine.study import Rebalance, Setting, Strategy, Study, Timeline
from backtester.engine.universe import Eligibility, drawn
from backtester.errors import InputError
from backtester.settings import SettingError

MAX_PORTFOLIOS = 10_000_000


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    timelines: list[Timeline]
    eligibility: Eligibility


def make_plan(swept: list[SweptSetting], market: Market, *, until_today: bool = False) -> Plan:
    """With ``until_today``, the last rebalance falls on the last date in the data."""
    if len(market.assets) < 2:
        raise InputError(
            f"The universe holds one asset, {market.assets[0]}. A portfolio needs at least two: "
            "add assets to the data or to universe.tickers."
        )
    history = History(market)
    base = swept[0].settings
    frequency = base.window.resolve(market.frequency).frequency
    _refuse_finer(frequency, history, ("window", "frequency"))
    settings = [_setting(each, history) for each in swept]
    strategies = [strategy for setting in settings for strategy in setting.strategies]
    windows = {strategy.window for strategy in strategies}

    periods = history.until_last_row(frequency) if until_today else history.periods[frequency]
    closes = periods.closes
    study = Study(history, frequency, closes, settings, base.data.delisting_return)
    rules = {each.settings.rebalance for each in swept}
    if "weekly" in rules and frequency == "monthly":
        raise SettingError("weekly is finer than the monthly periods. Use monthly.", ("rebalance",))
    schedules = rebalance_periods(periods, rules, first_full(history, closes, windows))
    if until_today:
        whole = any(strategy.needs_earlier_rebalances for strategy in strategies)
        whole = whole or any(each.settings.universe.draws for each in swept)
        today = len(closes) - 1
        schedules = {
            rule: np.append(at if whole else at[:0], today) for rule, at in schedules.items()
        }
    elif not all(map(len, schedules.values())):
        raise InputError(
            f"The data end on {history.dates[-1]:%Y-%m-%d}, before any {frequency} return follows "
            "a rebalance with a full window. Lower window.length, or use more data."
        )

    _refuse_too_many(swept, schedules)
    eligibility = Eligibility(history, windows)
    eligible = cache(lambda period: eligibility.at(int(closes[period])))
    timelines = []
    for number, each in enumerate(swept):
        schedule = schedules[each.settings.rebalance].tolist()
        subsets = _subsets(each.settings, study, schedule[0], [eligible(at) for at in schedule])
        for draw, assets in subsets.items():
            timelines.append(Timeline(number, draw, list(map(Rebalance, schedule, assets))))
    check_timelines(study, timelines)
    return Plan(study, timelines, eligibility)


def _setting(swept: SweptSetting, history: History) -> Setting:
    settings, strategies = swept.settings, []
    for label, entry in settings.strategies.items():
        strategy = Strategy(
            label,
            entry.estimator,
            candidates(entry.estimator, entry.tune),
            entry.tuning if entry.tune else None,
            entry.window.resolve(history.frequency, settings.window),
            settings.portfolio.overridden_by(entry.portfolio),
        )
        _refuse_finer(strategy.window.frequency, history, ("strategies", label, "window"))
        try:
            check_strategy(strategy, settings.costs, history.assets.tolist())
        except InputError as error:
            raise SettingError(str(error), ("strategies", label)) from None
        strategies.append(strategy)
    return Setting(swept.label, strategies, settings.costs)


def _refuse_finer(frequency: str, history: History, place: tuple[str, ...]) -> None:
    if frequency not in history.periods:
        raise SettingError(
            f"the data are {history.frequency}, too coarse for a {frequency} window. "
            f"Set the frequency to {history.frequency}, or use {frequency} data.",
            place,
        )


def _refuse_too_many(swept: list[SweptSetting], schedules: dict[Rule, Rows]) -> None:
    count = 0
    for _, _, settings in swept:
        draws = settings.universe.draws.count if settings.universe.draws else 1
        count += draws * len(settings.strategies) * len(schedules[settings.rebalance])
    if count > MAX_PORTFOLIOS:
        raise InputError(
            f"The study would hold {count:,} portfolios, and the limit is {MAX_PORTFOLIOS:,}. "
            "Use fewer draws, settings, strategies or rebalances."
        )


def _subsets(
    settings: StudySettings, study: Study, start: int, eligible: list[Rows]
) -> dict[int | None, list[Rows]]:
    if (draws := settings.universe.draws) is None:
        return {None: eligible}
    if draws.size > len(eligible[0]):
        raise SettingError(
            f"only {len(eligible[0])} assets can be bought on {study.date(start):%Y-%m-%d}, "
            "the first rebalance. Draw at most that many.",
            ("universe", "draws", "size"),
        )
    return dict(enumerate(drawn(draws, study.history.assets.tolist(), eligible)))
