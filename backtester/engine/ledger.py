"""One backtest's books, kept on every row of the source."""

from collections import deque
from typing import NamedTuple

import numpy as np

from backtester.config.study import Costs
from backtester.data.calendar import ROWS_A_YEAR
from backtester.data.periods import History, Periods, Rows
from backtester.linalg import Array

ROUNDING = 1e-12


class Event(NamedTuple):
    date: int
    """The row of the source on which it happened."""
    asset: str
    kind: str
    detail: str


class Ledger:
    """Starts in cash. Holdings are fractions of wealth, so a fee is paid from all of them alike.

    What they leave of 1 is cash. It earns the risk-free rate and, if it is borrowed, pays that
    and the borrowing fee.
    """

    def __init__(
        self, history: History, periods: Periods, costs: Costs, delisting_return: float
    ) -> None:
        self.history, self.periods, self.costs = history, periods, costs
        self.delisting_return = delisting_return
        self.weights = np.zeros(len(history.assets))
        self.returns = np.zeros(len(history.days))
        """By row, net of costs. NaN after ruin."""
        self.turnovers: list[float] = []
        """What each order has traded so far."""
        self.events: list[Event] = []
        self.ruined = False
        self._row = 0
        self._orders: deque[tuple[int, Array]] = deque()
        self._target = self.weights
        self._waiting: Rows = np.empty(0, dtype=np.intp)
        self._left_after_costs = 1.0
        self._stretches: list[tuple[int, Rows, Array, Array]] = []

    def order(self, row: int, assets: Rows, weights: Array) -> None:
        """Move to these weights at this row's close. It replaces whatever still waits then."""
        target = np.zeros(len(self.weights))
        target[assets] = weights
        self._orders.append((row, target))

    @property
    def expected(self) -> Array:
        """The weights that a new order would replace: those of any that is still on its way."""
        return self._orders[-1][1] if self._orders else self.weights

    def advance(self, until: int) -> None:
        """Keep the books up to this row's close, or to ruin."""
        while self._orders and self._orders[0][0] <= until and not self.ruined:
            row, target = self._orders.popleft()
            self._hold(row)
            if not self.ruined:
                self._place(target)
        self._hold(until)

    def start_again(self) -> None:
        """After ruin, go on with new cash."""
        self.returns[self._row + 1 :], self.weights[:], self.ruined = 0.0, 0.0, False
        self._left_after_costs, self._waiting = 1.0, self._waiting[:0]

    def weight_before(self, rows: Rows, assets: Rows) -> Array:
        """The weight of each asset at the close before its row."""
        weights, levels = np.zeros(len(rows)), self.history.levels
        for start, held, opening, wealth in self._stretches:
            inside = np.flatnonzero((start < rows) & (rows < start + len(wealth)))
            if len(inside) and len(inside := inside[np.isin(assets[inside], held)]):
                before, which = rows[inside] - 1, assets[inside]
                grown = levels[before, which] / levels[start, which]
                weights[inside] = opening[held.searchsorted(which)] * grown / wealth[before - start]
        return weights

    def weights_between(self, first: int, last: int) -> Array:
        """Rows by assets: the weights at each close from the first row to that before the last."""
        weights, levels = np.zeros((last - first, len(self.weights))), self.history.levels
        for start, held, opening, wealth in self._stretches:
            if (begin := max(start, first)) < (end := min(start + len(wealth) - 1, last)):
                grown = levels[begin:end].take(held, axis=1) / levels[start, held]
                worth = wealth[begin - start : end - start, None]
                weights[begin - first : end - first, held] = opening * grown / worth
        return weights

    def _place(self, target: Array) -> None:
        self._target, self._waiting = target, np.flatnonzero(target != self.weights)
        self.turnovers.append(0.0)
        self._fill()
        for asset in self._waiting:
            self._note(asset, "order_waited", "it had no quote, so its order waited for the next")

    def _fill(self) -> None:
        """Trade the waiting assets that are quoted, and drop the orders for those that ended."""
        alive = self.history.alive[self._row, self._waiting]
        ready = self.history.quoted[self._row, self._waiting] & alive
        for asset in self._waiting[~alive]:
            if self._target[asset]:
                detail = f"it ended before {self._target[asset]:.2%} of the portfolio was traded"
                self._note(asset, "order_lapsed", f"{detail}; that part stayed in cash")
        traded, self._waiting = self._waiting[ready], self._waiting[alive & ~ready]
        turnover = float(np.abs(self._target[traded] - self.weights[traded]).sum())
        self.weights[traded] = self._target[traded]
        self.turnovers[-1] += turnover
        self._left_after_costs *= max(1 - self.costs.trade_rate * turnover, 0)

    def _hold(self, until: int) -> None:
        """Drift, stopping wherever a held asset ends or a waiting order can be settled.

        Such an order is filled only when the books move on, since a new one may yet replace it.
        """
        history = self.history
        if not self.turnovers:
            self._row = until
        while self._row < until and not self.ruined:
            if len(self._waiting):
                self._fill()
            ahead, held = slice(self._row + 1, until + 1), np.flatnonzero(self.weights)
            stops = ~history.alive[ahead].take(held, axis=1).all(axis=1)
            if len(waiting := self._waiting):
                settled = history.quoted[ahead, waiting] | ~history.alive[ahead, waiting]
                stops |= settled.any(axis=1)
            self._drift(held, ahead.start + int(stops.argmax()) if stops.any() else until)

    def _drift(self, held: Rows, end: int) -> None:
        history, start = self.history, self._row
        levels = history.levels[start : end + 1].take(held, axis=1)
        values = self.weights[held] * levels / levels[0]
        ended = ~history.alive[end, held]
        values[-1, ended & (history.delisted_at[held] != end)] *= 1 + self.delisting_return
        cash = np.full(len(values), 1 - values[0].sum())
        if history.risk_free is not None and abs(cash[0]) > ROUNDING:
            cash[1:] *= np.cumprod(1 + np.nan_to_num(history.risk_free[start + 1 : end + 1]))
        wealth = values.sum(axis=1) + cash
        self._stretches.append((start, held, self.weights[held], wealth))
        with np.errstate(divide="ignore", invalid="ignore"):
            growth = self._growth(wealth, np.minimum(values, 0).sum(axis=1) + np.minimum(cash, 0))
        growth[0] = max(growth[0], 0) * self._left_after_costs
        self.returns[start + 1 : end + 1] = growth - 1
        self._left_after_costs = 1.0
        if (lost := growth <= 0).any():
            self._row, self.ruined = start + 1 + int(lost.argmax()), True
            self.returns[self._row], self.returns[self._row + 1 :] = -1.0, np.nan
            self.events.append(Event(self._row, "", "ruined", "its wealth reached zero"))
            return
        self.weights[held] = np.where(ended, 0.0, values[-1] / wealth[-1])
        self._row = end
        self._note_gaps(held, start)
        for asset in held[ended]:
            assumed = (
                f"its quotes stopped; a delisting return of {self.delisting_return:.0%} is assumed"
            )
            by_vendor = history.delisted_at[asset] == end
            self._note(
                asset, "ended", "the data give its delisting return" if by_vendor else assumed
            )

    def _growth(self, wealth: Array, debts: Array) -> Array:
        """Wealth's growth on each row, less the fee on what was borrowed as its period opened."""
        if not self.costs.borrow_bps:
            return wealth[1:] / wealth[:-1]
        rows, closes = self._row + np.arange(len(wealth)), self.periods.closes
        if (frequency := self.periods.frequency) != "daily":
            years = np.interp(rows, closes, np.arange(len(closes))) / ROWS_A_YEAR[frequency]
        else:
            years = (self.history.days[rows] - self.history.days[0]).astype(float) / 365
        opens = np.append(True, np.isin(rows[1:-1], closes))
        opened = np.maximum.accumulate(np.where(opens, np.arange(len(opens)), 0))
        borrowed = -debts[opened]
        net = wealth[1:] - self.costs.borrow_bps / 10_000 * (years[1:] - years[opened]) * borrowed
        return net / np.where(opens, wealth[:-1], np.roll(net, 1))

    def _note_gaps(self, held: Rows, start: int) -> None:
        """Each gap once, on the row that ends it. Until then it may yet be an ending."""
        quoted = self.history.quoted[start : self._row + 1].take(held, axis=1)
        for row, place in np.argwhere(quoted[1:] & ~quoted[:-1]):
            first = np.flatnonzero(self.history.quoted[: start + row + 1, held[place]])[-1] + 1
            detail = f"no quote in {start + row + 1 - first} rows while held; kept its last value"
            self.events.append(Event(first, self.history.assets[held[place]], "gap", detail))

    def _note(self, asset: np.intp, kind: str, detail: str) -> None:
        self.events.append(Event(self._row, self.history.assets[asset], kind, detail))
