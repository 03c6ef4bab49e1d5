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
from backtester.engine.study import Path, Strategy, Study
from backtester.engine.tuning import Scores, choose, score
from backtester.engine.view import View
from backtester.tasks import Runner

Key: TypeAlias = tuple[int, int]
"""A path's number and a strategy's."""


@dataclass(frozen=True)
class Walk:
    """By path and strategy, a list over the rebalances. Only tuned strategies have scores."""

    scores: dict[Key, list[Scores]]
    choices: dict[Key, list[int]]
    decisions: dict[Key, list[Decision]]


class Task(NamedTuple):
    number: int
    """The path's."""
    path: Path
    choices: dict[int, list[int]]
    """For each strategy to work on, the candidate to fit at each of the path's rebalances."""


def walk(plan: Plan, runner: Runner) -> Walk:
    study = plan.study
    strategies = {
        (number, index): strategy
        for number, path in enumerate(plan.paths)
        for index, strategy in enumerate(study.settings[path.setting].strategies)
    }
    choices = {key: [0] * len(plan.paths[key[0]].rebalances) for key in strategies}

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
        Task(number, plan.paths[number], {index: choices[number, index]})
        for (number, index), strategy in strategies.items()
        if strategy.mandate.follows_holdings
    ]
    tasks = stretches(lambda strategy: not strategy.mandate.follows_holdings) + in_order
    return Walk(scores, choices, perform(_decide, tasks, "Portfolios"))


def _stretches(plan: Plan, choices: dict[Key, list[int]]) -> list[Task]:
    by_path: dict[int, dict[int, list[int]]] = defaultdict(dict)
    for (number, index), chosen in choices.items():
        by_path[number][index] = chosen
    size = min(max(sum(len(path.rebalances) for path in plan.paths) // 60, 1), 16)
    tasks = []
    for number, strategies in by_path.items():
        path = plan.paths[number]
        for start in range(0, len(path.rebalances), size):
            part = slice(start, start + size)
            stretch = path._replace(rebalances=path.rebalances[part])
            tasks.append(Task(number, stretch, {i: each[part] for i, each in strategies.items()}))
    return tasks


def _score(study: Study, task: Task) -> list[list[Scores]]:
    strategies = [study.settings[task.path.setting].strategies[index] for index in task.choices]
    scores: list[list[Scores]] = [[] for _ in strategies]
    for rebalance in task.path.rebalances:
        view = View(study, rebalance)
        for strategy, scored in zip(strategies, scores, strict=True):
            with study.naming(task.path, strategy, rebalance.period):
                scored.append(score(strategy, view))
    return scores


def _decide(study: Study, task: Task) -> list[list[Decision]]:
    setting, rebalances = study.settings[task.path.setting], task.path.rebalances
    decisions: dict[int, list[Decision]] = {index: [] for index in task.choices}
    in_order = any(setting.strategies[index].mandate.follows_holdings for index in decisions)
    account = Account(study, setting.costs) if in_order else None
    for step, end in enumerate(holding_ends(study, rebalances)):
        rebalance = rebalances[step]
        view = View(study, rebalance)
        holdings = account.holdings(rebalance) if account else None
        for index, decided in decisions.items():
            strategy = setting.strategies[index]
            candidate = strategy.candidates[task.choices[index][step]]
            with study.naming(task.path, strategy, rebalance.period):
                decided.append(decide(strategy, candidate, view, holdings))
        if account and end > rebalance.period:
            account.trade(rebalance, decided[-1])
            account.hold(end)
            if account.ruined:
                break
    return list(decisions.values())
