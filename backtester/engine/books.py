"""What one strategy's decisions earned."""

from typing import NamedTuple

import numpy as np

from backtester.engine.account import Account, holding_ends
from backtester.engine.decision import Decision
from backtester.engine.events import Event, Events
from backtester.engine.study import Study, Timeline
from backtester.linalg import Array


class Books(NamedTuple):
    """They stop at ruin."""

    returns: Array
    turnovers: list[float]
    events: list[Event]


def keep_books(
    study: Study, timeline: Timeline, decisions: list[Decision], events: Events
) -> Books:
    account = Account(study, study.settings[timeline.setting].costs)
    returns, turnovers = [], []
    happened: list[Event] = []
    ends = holding_ends(study, timeline.rebalances)
    for rebalance, decision, end in zip(timeline.rebalances, decisions, ends, strict=False):
        happened += events.at_rebalance(rebalance, account.weights, decision)
        turnovers.append(account.trade(rebalance, decision))
        held = np.flatnonzero(account.weights)
        returns.append(account.hold(end))
        last = rebalance.period + len(returns[-1])
        happened += events.while_held(held, rebalance.period, last)
        if account.ruined:
            happened.append(Event(study.closes[last], "", "ruined", "its wealth reached zero"))
            break
    return Books(np.concatenate(returns), turnovers, list(dict.fromkeys(happened)))
