"""cvxpy, imported at first need: that takes longer than many a whole study."""

from functools import cache
from typing import Any

from backtester.errors import BacktesterError

OLDEST = (1, 9)


@cache
def cvxpy() -> Any:
    try:
        import cvxpy

        if tuple(map(int, cvxpy.__version__.split(".")[:2])) < OLDEST:
            raise ImportError(f"its files are those of version {cvxpy.__version__}")
    except Exception as error:
        raise BacktesterError(
            f"cvxpy does not work here: {error}. The package cvxpy-base, which skfolio installs, "
            "shares its files, so adding or removing either can break the other. To mend it, run "
            "`pip uninstall -y cvxpy cvxpy-base`, then `pip install cvxpy`."
        ) from error
    return cvxpy
