"""A mandate's limits on everything that a fund holds, whether or not it could be bought."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.analysis.portfolios import room_to_limit
from backtester.config.limits import limits_of
from backtester.data.periods import History
from backtester.engine.allocate import risk_of
from backtester.engine.book import BacktestResult
from backtester.engine.forecast import Forecaster
from backtester.engine.view import View
from backtester.estimators import Estimate
from backtester.linalg import Array, Mask
from backtester.portfolio.custom import custom_breaches
from backtester.portfolio.limits import TOLERANCE, Group
from backtester.settings import some
from backtester.trading.rounding import Rounding

MENDABLE = 1e-3
"""A target that misses a limit by more than this cannot be mended by rounding."""


class Compliance:
    """Weights are by the tickers of ``held``. Under ``target_volatility``, all limits but leverage
    and turnover are on the unscaled mix.
    """

    def __init__(self, history: History, result: BacktestResult, held: pd.Series) -> None:
        backtest, decision = result.backtest, result.decisions[-1]
        strategy, rebalance = backtest.strategy, backtest.rebalances[-1]
        view = View(history, rebalance.row, rebalance.assets)
        inputs = strategy.inputs(view)
        self.held, self.mandate, self.universe = held, strategy.mandate, rebalance.assets
        self.scale = decision["info"].get("scale", 1.0)
        self.on_universe = strategy.limits(view, inputs)
        signal = self.on_universe.signal
        if signal is not None:
            signal = pd.Series(signal, view.tickers).reindex(held.index).to_numpy()
        limits = limits_of(self.mandate, replace(inputs, assets=held.index.tolist(), signal=signal))
        self.limits = replace(limits, min_return=self.on_universe.min_return)
        self.risk = None
        if strategy.forecasts and self.mandate.max_tracking_error:
            fit = Forecaster().fitter(backtest, rebalance, view)
            estimate = fit(decision.get("chosen", 0), strategy.window.length)
            assert isinstance(estimate, Estimate)
            self.risk = risk_of(estimate, view.periods_per_year(strategy.window))

    def rounding(self, target: Array, lots: Array, trade_rate: float, kept: Mask) -> Rounding:
        """Near the target every limit is linear. One that it breaks may be broken no further."""
        least = self.scale * self.limits.min_position
        lower = np.maximum(self.scale * self.limits.lower, np.where(target > 0, least, -np.inf))
        upper = np.minimum(self.scale * self.limits.upper, np.where(target < 0, -least, np.inf))
        lower, upper = np.minimum(lower, target), np.where(kept, np.inf, np.maximum(upper, target))
        bounded = Rounding(self.held.to_numpy(), target, lots, trade_rate, lower, upper, ())
        linear = []
        for name, members, low, high, _ in self._linear(bounded):
            at = members @ target
            is_broken = not low - MENDABLE <= at <= high + MENDABLE
            linear.append(
                Group(name, members, *((min(low, at), max(high, at)) if is_broken else (low, high)))
            )
        return replace(bounded, linear=linear)

    def _linear(self, rounding: Rounding) -> Iterator[Group]:
        target, sides = rounding.target, rounding.sides
        for group in self.limits.linear:
            yield group._replace(members=group.members / self.scale)
        if cap := self.mandate.max_leverage:
            yield Group("max_leverage", np.sign(target), -np.inf, cap)
        if (cap := self.mandate.max_turnover) is not None and self.held.any():
            yield Group(
                "max_turnover",
                rounding.after_costs * sides,
                -np.inf,
                cap + float(sides @ rounding.held),
            )
        if self.risk:
            active = self.on_universe.active(target[self.universe] / self.scale)
            error, slopes = self.risk.annual_volatility(active), np.zeros(len(target))
            slopes[self.universe] = self.risk.matrix.times(active) / (error or 1)
            slopes *= self.risk.annual_unit
            # Tracking error is convex, so its tangent keeps a margin.
            room = 0.999 * self.limits.max_tracking_error - error
            yield Group("max_tracking_error", slopes, -np.inf, float(slopes @ target) + room)

    def standing(self, weights: Array, turnover: float | None = None) -> pd.DataFrame:
        """By limit and asset: value, low, high and room. Today's holdings have no ``turnover``."""
        mix, tickers, limits = self._mix(weights, turnover), self.held.index, self.limits
        can_be_bought = np.isin(np.arange(len(tickers)), self.universe)
        rows: list[tuple] = []
        for bound in limits.bounds:
            lower, upper, _ = np.broadcast_arrays(bound.lower, bound.upper, mix)
            if bound.name != "max_active_weight":
                lower = np.where(can_be_bought, lower, np.minimum(lower, 0))
            rows += zip([bound.name] * len(mix), tickers, mix, lower, upper, strict=True)
            if bound.elsewhere < np.min(bound.low):
                rows.append(
                    (
                        bound.name,
                        "a member that the data lack",
                        0,
                        np.min(bound.low) - bound.elsewhere,
                        np.inf,
                    )
                )
        if least := limits.min_position:
            rows += [
                ("min_position", t, abs(w), least, np.inf)
                for t, w in zip(tickers, mix, strict=True)
                if w
            ]
        rows += [(g.name, "", g.members @ mix, g.low, g.high) for g in limits.linear]
        totals = {
            "max_leverage": np.abs(weights).sum(),
            "max_turnover": turnover if self.held.any() else None,
            "max_assets": np.count_nonzero(weights),
            "max_tracking_error": self.risk
            and self.risk.annual_volatility(self.on_universe.active(mix[self.universe])),
        }
        for name, value in totals.items():
            if value is not None and (cap := getattr(self.mandate, name)) is not None:
                rows.append((name, "", value, -np.inf, cap))
        table = (
            pd.DataFrame(rows, columns=["limit", "asset", "value", "low", "high"])
            .set_index(["limit", "asset"])
            .astype(float)
        )
        table = table.where(np.isfinite(table))
        return table.assign(room=room_to_limit(*table.to_numpy().T)).dropna(subset="room")

    def breaches(self, weights: Array, turnover: float | None = None) -> list[str]:
        """A phrase for each limit that is broken, in percent."""
        table, found = self.standing(weights, turnover), []
        for name, rows in table[table["room"] < 0].sort_values("room").groupby("limit", sort=False):
            each = (_beyond(name, asset, *row) for (_, asset), *row, _ in rows.itertuples())
            found.append(f"{name} ({some(each, 3)})")
        mix = self._mix(weights, turnover)[self.universe]
        return found + custom_breaches(self.on_universe.custom, mix, TOLERANCE * len(mix) ** 0.5)

    def _mix(self, weights: Array, turnover: float | None) -> Array:
        """The weights without the scale of ``target_volatility``. Today's scale is their sum."""
        is_todays = turnover is None and self.mandate.target_volatility and weights.sum() > 0
        return weights / (weights.sum() / self.mandate.budget if is_todays else self.scale)


def _beyond(limit: str, asset: str, value: float, low: float, high: float) -> str:
    sign, bound = ("<", low) if value < low else (">", high)
    form = ".0f" if limit == "max_assets" else "z.2%" if abs(value - bound) > 1e-4 else "z.4%"
    return f"{asset} {value:{form}} {sign} {bound:{form}}".lstrip()
