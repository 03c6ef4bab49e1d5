"""All that a decision may know: the past, as of one rebalance."""

import numpy as np

from backtester.config.window import Window
from backtester.data.periods import Rows
from backtester.engine.study import Rebalance, Study
from backtester.estimators.observations import Observations
from backtester.linalg import Array


class View:
    """Strategies with the same window get the same rows, and so share what is derived from them."""

    def __init__(self, study: Study, rebalance: Rebalance) -> None:
        self.date = study.date(rebalance.period)
        self.tickers: list[str] = study.history.assets[rebalance.assets].tolist()
        self._history = study.history
        self._row = study.closes[rebalance.period]
        self._assets = rebalance.assets
        self._observations: dict[tuple[Window, int], Observations] = {}

    def observations(self, window: Window, rows: int) -> Observations:
        """The window's first rows, as estimators see them."""
        if (key := (window._replace(validation=0), rows)) not in self._observations:
            returns = self._history.returns(self.closes(window)[: rows + 1], self._assets)
            seen = np.log1p(returns) if window.returns == "log" else returns
            self._observations[key] = Observations(seen)
        return self._observations[key]

    def validation_returns(self, window: Window) -> Array:
        return self._history.returns(self.closes(window)[-window.validation - 1 :], self._assets)

    def periods_per_year(self, window: Window) -> float:
        return self._history.periods_per_year(window.frequency, self.closes(window))

    def closes(self, window: Window) -> Rows:
        """The rows of the source that bound the window's periods."""
        return self._history.periods[window.frequency].window(self._row, window.length)
