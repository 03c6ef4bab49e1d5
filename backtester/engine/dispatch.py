"""Dividing a plan into walks, running them on all cores, and gathering their decisions."""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import closing
from typing import NamedTuple

from backtester import user_code
from backtester.data.periods import History
from backtester.engine.allocate import Decision
from backtester.engine.backtest import Backtest, Rebalance
from backtester.engine.hashing import versions
from backtester.engine.memo import Memo
from backtester.engine.plan import Plan
from backtester.engine.walk import Walk
from backtester.tasks import Cache, Runner

WALKS_WANTED = 60
LONGEST_WALK = 32
"""Rebalances, counting each draw's."""


class Provenance(NamedTuple):
    """The code that one process ran."""

    versions: dict[str, str]
    modules: dict[str, bytes]
    """The user's own files, by their paths as modules."""


def decide_all(
    plan: Plan, runner: Runner, cache: Cache | None
) -> tuple[list[list[Decision]], list[Provenance]]:
    """Each backtest's decisions, and the code that each walk ran."""
    memo = Memo(None if runner.scheduler else cache, plan.strategies)
    parts = _divided(plan.backtests, on_cluster=bool(runner.scheduler))
    tasks = [(Walk(part, plan.periods, plan.config.data.delisting_return), memo) for part in parts]
    finished = runner.map(_perform, plan.history, tasks, "Portfolios")
    memo.trim()
    decisions: list[list[Decision]] = [[] for _ in plan.backtests]
    pieces = [
        (part[number].rebalances[0].row, number, decided)
        for part, (by_number, _) in zip(parts, finished, strict=True)
        for number, decided in by_number.items()
    ]
    for _, number, decided in sorted(pieces, key=lambda piece: piece[0]):
        decisions[number] += decided
    return decisions, [provenance for _, provenance in finished]


def _perform(
    history: History, task: tuple[Walk, Memo]
) -> tuple[dict[int, list[Decision]], Provenance]:
    walk, memo = task
    outside = frozenset().union(*(each.strategy.outside for each in walk.backtests.values()))
    with closing(memo), user_code.running(outside):
        decisions = walk.decisions(history, memo)
    return decisions, Provenance(versions(outside), user_code.copies(outside))


def _divided(backtests: list[Backtest], *, on_cluster: bool) -> list[dict[int, Backtest]]:
    """Stretches of dates and, whole, the backtests that need their own past.

    Those that share fits stay together. Outside code may keep state that we cannot see, so no
    process may show it an earlier date after a later one. Processes here take walks in order. A
    cluster does not, so there such code makes one walk, unless ``cache: true`` vouches for it.
    """

    def family(backtest: Backtest) -> Hashable:
        strategy = backtest.strategy
        return "outside" if strategy.outside else (strategy.candidate_keys, backtest.draw)

    whole: dict[Hashable, dict[int, Backtest]] = {
        family(each): {}
        for each in backtests
        if each.follows_holdings
        or each.strategy.needs_earlier_rebalances
        or (on_cluster and each.strategy.outside and not each.strategy.entry.cache)
    }
    units: dict[tuple[int, int], list[tuple[int, Rebalance]]] = defaultdict(list)
    for number, backtest in enumerate(backtests):
        if family(backtest) in whole:
            whole[family(backtest)][number] = backtest
            continue
        for rebalance in backtest.rebalances:
            units[rebalance.row, backtest.draw or 0].append((number, rebalance))
    ordered, size = sorted(units), min(max(len(units) // WALKS_WANTED, 1), LONGEST_WALK)
    stretches = []
    for start in range(0, len(ordered), size):
        parts = defaultdict(list)
        for unit in ordered[start : start + size]:
            for number, rebalance in units[unit]:
                parts[number].append(rebalance)
        stretches.append({n: backtests[n]._replace(rebalances=part) for n, part in parts.items()})
    if any(each.strategy.outside for part in stretches for each in part.values()):
        return [*whole.values(), *stretches]
    # What takes longest goes early, so that no core is left to finish alone.
    slow = [
        any(each.rebalances[-1].row == each.checked_row for each in part.values())
        for part in stretches
    ]
    rest = [stretches[n] for n in sorted(range(1, len(stretches)), key=lambda n: not slow[n])]
    return [*stretches[:1], *whole.values(), *rest]
