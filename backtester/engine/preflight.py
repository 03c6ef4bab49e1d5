"""The faults that can be found before any fit."""

from backtester.config.study import Costs
from backtester.engine.study import Path, Strategy, Study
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


def check_paths(study: Study, paths: list[Path]) -> None:
    """Bounds that cannot add up, shapes with no estimate and targets that lack an asset."""
    shapes, universes = set(), set()
    for path in paths:
        for period, assets in path.rebalances:
            if (universe := (path.setting, assets.tobytes())) in universes:
                continue
            universes.add(universe)
            tickers = study.history.assets[assets].tolist()
            for strategy in study.settings[path.setting].strategies:
                with study.naming(path, strategy, period):
                    limits = strategy.mandate.limits(tickers, study.date(period))
                    if not path.draw and period == path.rebalances[0].period:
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
