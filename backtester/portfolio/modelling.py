"""cvxpy, imported at first need: that takes longer than many a whole study."""

from functools import cache
from typing import Any

from backtester.errors import BacktesterError


@cache
def cvxpy() -> Any:
    try:
        import cvxpy
    except Exception as error:
        raise BacktesterError(f"cvxpy cannot be imported: {error}.") from error
    return cvxpy
