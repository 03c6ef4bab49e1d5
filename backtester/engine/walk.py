"""The walk through time. A task takes its backtests together, in order of date."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple
from uuid import uuid4

from backtester.data.periods import History, Periods
from backtester.engine.allocate import Decision, target_of
from backtester.engine.backtest import Backtest, Rebalance
from backtester.engine.decide import Decider
from backtester.engine.forecast import Forecaster
from backtester.engine.hashing import code_hash, digest, versions
from backtester.engine.ledger import Ledger
from backtester.engine.plan import Plan
from backtester.engine.view import View
from backtester.linalg import Array
from backtester.tasks import Cache, Runner
from backtester.tasks.cache import Entry

TASKS_WANTED = 60
LONGEST_TASK = 32
"""Rebalances, counting each draw's."""

_outside_code = threading.Lock()
_reached: dict[str, int] = {}
"""By walk, the latest row that outside code has seen in this process."""


@dataclass(frozen=True, eq=False)
class Task:
    backtests: dict[int, Backtest]
    """By their numbers in the plan, each with only this task's rebalances."""
    periods: Periods
    delisting_return: float
    walk: str
    cache: Cache | None
    seals: dict[frozenset[str], bytes]
    """By a strategy's outside modules, the hash of all the code that it runs."""
    run: str
    """Names the entries that only this run, or its resumption, may use."""

    @property
    def outside(self) -> frozenset[str]:
        return frozenset().union(*(each.strategy.outside for each in self.backtests.values()))

    def steps(self) -> list[tuple[Rebalance, int]]:
        """Each rebalance with its backtest's number: by date, then universe, then candidates."""
        steps = [
            (each, n) for n, backtest in self.backtests.items() for each in backtest.rebalances
        ]
        return sorted(steps, key=lambda step: (*_place(step), self.fits(step)))

    def fits(self, step: tuple[Rebalance, int]) -> tuple[str, ...]:
        return self.backtests[step[1]].strategy.candidate_keys


class Done(NamedTuple):
    decisions: dict[int, list[Decision]]
    versions: dict[str, str]
    unsaved: list[Entry]
    """What a machine without the cache's file has to add to it."""


def walk(
    plan: Plan, runner: Runner, cache: Cache | None
) -> tuple[list[list[Decision]], list[dict[str, str]]]:
    """Each backtest's decisions, up to any ruin, and the versions that ran each task."""
    seals, run = {}, ""
    if cache:
        seals = {outside: code_hash(outside) for outside in {s.outside for s in plan.strategies}}
        keys = [(s.candidate_keys, s.mandate_key, s.window) for s in plan.strategies]
        run = digest(plan.market.fingerprint(), keys).hex() if any(seals) else ""
    blank = Task(
        {}, plan.periods, plan.config.data.delisting_return, uuid4().hex, cache, seals, run
    )
    tasks = [replace(blank, backtests=part) for part in _divided(plan.backtests)]
    with cache.running(run) if cache else nullcontext():
        finished = _finish(tasks, plan.history, runner, cache)
    decisions: list[list[Decision]] = [[] for _ in plan.backtests]
    for done in finished:
        for number, decided in done.decisions.items():
            decisions[number] += decided
    return decisions, [done.versions for done in finished]


def _finish(tasks: list[Task], history: History, runner: Runner, cache: Cache | None) -> list[Done]:
    sent, finished = tasks, {}
    if cache and runner.scheduler:
        sent = [replace(task, cache=cache.excerpt(_scopes(history, task))) for task in tasks]
    for number, done in runner.each(_perform, history, sent, "Portfolios"):
        if done is not None:
            finished[number] = done
            if cache and done.unsaved and done.versions == versions(tasks[number].outside):
                cache.unsaved += done.unsaved
                cache.save()
    if left := [number for number in range(len(tasks)) if number not in finished]:
        again = [replace(tasks[number], walk=f"{tasks[0].walk} again") for number in left]
        here = _finish(again, history, Runner(jobs=1), cache)
        finished.update(zip(left, here, strict=True))
    return [finished[number] for number in range(len(tasks))]


def _divided(backtests: list[Backtest]) -> Iterator[dict[int, Backtest]]:
    """Stretches of dates, in order. Then, whole, the backtests that need their own past.

    Those that share fits stay together. So does all outside code, which may share state.
    """

    def family(backtest: Backtest) -> Any:
        strategy = backtest.strategy
        return "outside" if strategy.outside else (strategy.candidate_keys, backtest.draw)

    whole: dict[Any, dict[int, Backtest]] = {
        family(each): {} for each in backtests if each.strategy.needs_earlier_rebalances
    }
    units: dict[tuple[int, int], list[tuple[int, Rebalance]]] = defaultdict(list)
    for number, backtest in enumerate(backtests):
        if family(backtest) in whole:
            whole[family(backtest)][number] = backtest
            continue
        for rebalance in backtest.rebalances:
            units[rebalance.row, backtest.draw or 0].append((number, rebalance))
    ordered, size = sorted(units), min(max(len(units) // TASKS_WANTED, 1), LONGEST_TASK)
    for start in range(0, len(ordered), size):
        parts = defaultdict(list)
        for unit in ordered[start : start + size]:
            for number, rebalance in units[unit]:
                parts[number].append(rebalance)
        yield {
            number: backtests[number]._replace(rebalances=part) for number, part in parts.items()
        }
    yield from whole.values()


def _place(step: tuple[Rebalance, int]) -> tuple[int, bytes]:
    return step[0].row, step[0].assets.tobytes()


def _scopes(history: History, task: Task) -> set[bytes]:
    return {View(history, each.row, each.assets).scope for each, _ in task.steps()}


def _perform(history: History, task: Task) -> Done | None:
    """Outside code may keep state that we cannot see, so a process in which it has seen a later
    date hands the task back. Only a cluster does that: its workers take tasks in any order.
    """
    steps = task.steps()
    with _outside_code if task.outside else nullcontext():
        if task.outside:
            if _reached.get(task.walk, -1) > steps[0][0].row:
                return None
            _reached[task.walk] = steps[-1][0].row
        with closing(task.cache) if task.cache else nullcontext():
            decisions = _decide_all(history, task, steps)
    return Done(decisions, versions(task.outside), task.cache.unsaved if task.cache else [])


def _decide_all(
    history: History, task: Task, steps: list[tuple[Rebalance, int]]
) -> dict[int, list[Decision]]:
    forecaster = Forecaster()
    deciders = {
        number: Decider(backtest, forecaster, by_contents=task.cache is not None)
        for number, backtest in task.backtests.items()
    }
    ledgers = {
        number: Ledger(history, task.periods, backtest.strategy.costs, task.delisting_return)
        for number, backtest in task.backtests.items()
        if backtest.strategy.mandate.follows_holdings
    }
    decisions: dict[int, list[Decision]] = {number: [] for number in task.backtests}
    for _, together in groupby(steps, _place):
        here = list(together)
        view, known = View(history, here[0][0].row, here[0][0].assets), dict[bytes, Any]()
        for _, sharing in groupby(here, task.fits):
            group = list(sharing)
            forecaster.begin(keeping=len(group) > 1)
            for rebalance, number in group:
                backtest, ledger, holdings = task.backtests[number], ledgers.get(number), None
                if ledger:
                    ledger.advance(rebalance.row)
                    if ledger.ruined:
                        continue
                    holdings = _holdings(backtest, rebalance, ledger)
                recall = partial(_recall, task, backtest, view, known)
                with backtest.naming(view.date):
                    decision = deciders[number].decide(rebalance, view, holdings, recall)
                decisions[number].append(decision)
                if ledger:
                    assets, weights = target_of(rebalance, decision)
                    ledger.order(rebalance.row + backtest.strategy.lag, assets, weights)
        if task.cache:
            task.cache.save()
    return decisions


def _holdings(backtest: Backtest, rebalance: Rebalance, ledger: Ledger) -> Array | None:
    """None at the first purchase, which no limit on turnover holds back."""
    real = backtest.holdings is not None and rebalance is backtest.rebalances[-1]
    held = backtest.holdings if real else ledger.expected
    return held if held is not None and held.any() else None


def _recall(
    task: Task,
    backtest: Backtest,
    view: View,
    known: dict[bytes, Any],
    key: bytes,
    work: Callable[[], Any],
) -> Any:
    """What another backtest found on this date, or an earlier run, or else the work's result."""
    if key in known:
        return known[key]
    if task.cache is None:
        return known.setdefault(key, work())
    strategy = backtest.strategy
    run = task.run if strategy.outside and not strategy.entry.cache else None
    sealed = digest(key, task.seals[strategy.outside], run)
    if (found := task.cache.get(sealed)) is None:
        found = work()
        task.cache.put(sealed, found, view.scope, run)
    return known.setdefault(key, found)
