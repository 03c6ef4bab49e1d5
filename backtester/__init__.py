"""Compare covariance estimators by the out-of-sample risk of their portfolios."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from backtester.errors import BacktesterError, InputError

if TYPE_CHECKING:
    from backtester.io import read_returns
    from backtester.study.backtest import run
    from backtester.study.combined import Combined, combine
    from backtester.study.live import trades, weights
    from backtester.study.result import Result, load
    from backtester.study.simulate import simulate

__all__ = [
    "BacktesterError",
    "Combined",
    "InputError",
    "Result",
    "combine",
    "load",
    "read_returns",
    "run",
    "simulate",
    "trades",
    "weights",
]

# Imported on first use, so that `backtester --help` does not wait for numpy.
_MODULES = {
    "Combined": "study.combined",
    "Result": "study.result",
    "combine": "study.combined",
    "load": "study.result",
    "read_returns": "io",
    "run": "study.backtest",
    "simulate": "study.simulate",
    "trades": "study.live",
    "weights": "study.live",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'backtester' has no attribute '{name}'")
    return getattr(import_module(f"backtester.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
