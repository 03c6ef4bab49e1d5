"""The walk through time: for each date, fit, tune, allocate and book."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from backtester.data.periods import History, Periods
from backtester.engine.allocate import Decision
from backtester.engine.backtest import Backtest, Rebalance
from backtester.engine.book import Book
from backtester.engine.decide import Decider
from backtester.engine.forecast import Forecaster
from backtester.engine.memo import Memo
from backtester.engine.view import View

Step = tuple[Rebalance, int]
"""A rebalance, and the number of its backtest."""


@dataclass(frozen=True, eq=False)
class Walk:
    """Some of a study's backtests, over some of their dates."""

    backtests: dict[int, Backtest]
    """By their numbers in the plan, each with only this walk's rebalances."""
    periods: Periods
    delisting_return: float

    def decisions(self, history: History, memo: Memo) -> dict[int, list[Decision]]:
        """Each backtest's decisions, up to any ruin."""
        forecaster = Forecaster()
        deciders = {number: Decider(each, memo) for number, each in self.backtests.items()}
        # A backtest whose decisions ignore its holdings is booked later, when all are known.
        books = {
            number: Book(history, self.periods, backtest, self.delisting_return)
            for number, backtest in self.backtests.items()
            if backtest.follows_holdings
        }
        decisions: dict[int, list[Decision]] = {number: [] for number in self.backtests}
        for view, steps in self._dates(history):
            for rebalance, number in forecaster.sharing_fits(steps, self.backtests):
                backtest, decider, book = (
                    self.backtests[number],
                    deciders[number],
                    books.get(number),
                )
                if book and not book.advance(rebalance):
                    continue
                with backtest.naming(view.date):
                    fit = forecaster.fitter(backtest, rebalance, view)
                    ranking = decider.tune(rebalance, view, fit)
                    holdings = book.holdings(rebalance) if book else None
                    decision = decider.allocate(rebalance, view, fit, ranking, holdings)
                if book:
                    book.trade(rebalance, decision)
                decisions[number].append(decision)
            memo.end_date()
        return decisions

    def _dates(self, history: History) -> Iterator[tuple[View, list[Step]]]:
        """In order of date, each universe's view of the past with the steps that share it."""

        def place(step: Step) -> tuple[int, bytes]:
            return step[0].row, step[0].assets.tobytes()

        steps = [
            (each, n) for n, backtest in self.backtests.items() for each in backtest.rebalances
        ]
        for _, together in groupby(sorted(steps, key=place), place):
            here = list(together)
            yield View(history, here[0][0].row, here[0][0].assets), here
