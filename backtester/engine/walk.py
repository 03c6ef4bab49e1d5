"""The walk through time: score the candidates, choose, then decide every portfolio.

Each stage is cut into tasks that are independent, and the same whatever the number of jobs.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from backtester.engine.account import Account, holding_ends
from backtester.engine.decision import Decision, decide
from backtester.engine.plan import Plan
from backtester.engine.study import Strategy, Study, Timeline
from backtester.engine.tuning import Scores, choose, score
from backtester.engine.view import View
from backtester.tasks import Runner

Key: TypeAlias = tuple[int, int]
"""A timeline's number and a strategy's."""


@dataclass(frozen=True)
class Walk:
    """By timeline and strategy, a list over the rebalances. Only tuned strategies have scores."""

    scores: dict[Key, list[Scores]]
    choices: dict[Key, list[int]]
    decisions: dict[Key, list[Decision]]


class Task(NamedTuple):
    number: int
    """The timeline's."""
    timeline: Timeline
    choices: dict[int, list[int]]
    """For each strategy to work on, the candidate to fit at each of the timeline's rebalances."""


def walk(plan: Plan, runner: Runner) -> Walk:
    study = plan.study
    strategies = {
        (number, index): strategy
        for number, timeline in enumerate(plan.timelines)
        for index, strategy in enumerate(study.settings[timeline.setting].strategies)
    }
    choices = {key: [0] * len(plan.timelines[key[0]].rebalances) for key in strategies}

    def stretches(wanted: Callable[[Strategy], Any]) -> list[Task]:
        return _stretches(plan, {key: choices[key] for key in choices if wanted(strategies[key])})

    def perform(work: Any, tasks: list[Task], stage: str) -> dict[Key, list[Any]]:
        joined: dict[Key, list[Any]] = defaultdict(list)
        for task, outcome in zip(tasks, runner.map(work, study, tasks, stage), strict=True):
            for index, stretch in zip(task.choices, outcome, strict=True):
                joined[task.number, index] += stretch
        return dict(joined)

    scores = perform(_score, stretches(lambda strategy: strategy.tuning), "Tuning")
    for key, scored in scores.items():
        choices[key] = choose(scored, pooled=strategies[key].tuning == "pooled")

    # A strategy that minds its holdings must take its dates in order, so each is one long task.
    in_order = [
        Task(number, plan.timelines[number], {index: choices[number, index]})
        for (number, index), strategy in strategies.items()
        if strategy.mandate.follows_holdings
    ]
    tasks = stretches(lambda strategy: not strategy.mandate.follows_holdings) + in_order
    return Walk(scores, choices, perform(_decide, tasks, "Portfolios"))


def _stretches(plan: Plan, choices: dict[Key, list[int]]) -> list[Task]:
    by_timeline: dict[int, dict[int, list[int]]] = defaultdict(dict)
    for (number, index), chosen in choices.items():
        by_timeline[number][index] = chosen
    size = min(max(sum(len(timeline.rebalances) for timeline in plan.timelines) // 60, 1), 16)
    tasks = []
    for number, strategies in by_timeline.items():
        timeline = plan.timelines[number]
        for start in range(0, len(timeline.rebalances), size):
            part = slice(start, start + size)
            stretch = timeline._replace(rebalances=timeline.rebalances[part])
            tasks.append(Task(number, stretch, {i: each[part] for i, each in strategies.items()}))
    return tasks


def _score(study: Study, task: Task) -> list[list[Scores]]:
    strategies = [study.settings[task.timeline.setting].strategies[index] for index in task.choices]
    scores: list[list[Scores]] = [[] for _ in strategies]
    for rebalance in task.timeline.rebalances:
        view = View(study, rebalance)
        for strategy, scored in zip(strategies, scores, strict=True):
            with study.naming(task.timeline, strategy, rebalance.period):
                scored.append(score(strategy, view))
    return scores


def _decide(study: Study, task: Task) -> list[list[Decision]]:
    strategies = [study.settings[task.timeline.setting].strategies[index] for index in task.choices]
    if strategies[0].mandate.follows_holdings:
        return [_decide_in_order(study, task.timeline, strategies[0], *task.choices.values())]
    decisions: list[list[Decision]] = [[] for _ in strategies]
    for rebalance, *chosen in zip(task.timeline.rebalances, *task.choices.values(), strict=True):
        view = View(study, rebalance)
        for strategy, choice, decided in zip(strategies, chosen, decisions, strict=True):
            with study.naming(task.timeline, strategy, rebalance.period):
                decided.append(decide(strategy, strategy.candidates[choice], view))
    return decisions


def _decide_in_order(
    study: Study, timeline: Timeline, strategy: Strategy, choices: list[int]
) -> list[Decision]:
    account, decisions = Account(study, study.settings[timeline.setting].costs), []
    ends = holding_ends(study, timeline.rebalances)
    for rebalance, choice, end in zip(timeline.rebalances, choices, ends, strict=True):
        view, holdings = View(study, rebalance), account.holdings(rebalance)
        with study.naming(timeline, strategy, rebalance.period):
            decisions.append(decide(strategy, strategy.candidates[choice], view, holdings))
        if end > rebalance.period:
            account.trade(rebalance, decisions[-1])
            account.hold(end)
        if account.ruined:
            break
    return decisions
