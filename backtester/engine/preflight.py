"""The faults that can be found before any fit."""

from backtester.config.study import Costs
from backtester.engine.study import Strategy, Study, Timeline
from backtester.errors import InputError, NoEstimateError
from backtester.portfolio import check_feasible


def check_strategy(strategy: Strategy, costs: Costs, assets: list[str]) -> None:
    strategy.mandate.check(assets)
    if strategy.mandate.cost_aversion and not costs.trade_bps:
        raise InputError("cost_aversion does nothing while trading is free. Set costs.trade_bps.")
    _, length, validation, _ = strategy.window
    if strategy.tuning in ("split", "pooled") and not 2 <= validation <= length - 2:
        raise InputError(
            f"tuning needs at least 2 rows to train on and 2 to validate on, and {validation} of "
            f"the window's {length} validate. Change window.validation or window.length."
        )


def check_timelines(study: Study, timelines: list[Timeline]) -> None:
    """Bounds that cannot add up, shapes with no estimate and targets that lack an asset."""
    shapes, universes = set(), set()
    for timeline in timelines:
        for period, assets in timeline.rebalances:
            if (universe := (timeline.setting, assets.tobytes())) in universes:
                continue
            universes.add(universe)
            tickers = study.history.assets[assets].tolist()
            for strategy in study.settings[timeline.setting].strategies:
                with study.naming(timeline, strategy, period):
                    limits = strategy.mandate.limits(tickers, study.date(period))
                    if not timeline.draw and period == timeline.rebalances[0].period:
                        check_feasible(limits)
                    limits.check_arithmetic()
                    strategy.estimator.for_assets(tickers)
                    if (shape := (strategy, len(assets))) not in shapes:
                        shapes.add(shape)
                        _check_shape(strategy, len(assets))


def _check_shape(strategy: Strategy, assets: int) -> None:
    for candidate in strategy.candidates:
        try:
            return candidate.estimator.check_shape(strategy.training_rows, assets)
        except NoEstimateError:
            if candidate is strategy.candidates[-1]:
                raise
    return None
