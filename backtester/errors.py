"""The errors that backtester raises on purpose. Each message gives the cause and the remedy."""

import site
import sysconfig
import traceback
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent
DEBUG_HINT = "--debug shows the traceback."


class BacktesterError(Exception):
    """A failure that the command line prints as one message, without a traceback.

    Examples
    --------
    >>> import backtester
    >>> issubclass(backtester.InputError, backtester.BacktesterError)
    True
    """


class InputError(BacktesterError):
    """A fault in the user's config, data or arguments.

    Examples
    --------
    >>> import backtester
    >>> try:
    ...     backtester.run({"strategies": {"LW": "ledoit_wolff"}})
    ... except backtester.InputError as error:
    ...     print(error)
    strategies.LW.estimator: 'ledoit_wolff' is unknown. Did you mean 'ledoit_wolf'?
    """

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback through code that is not at fault."""
        return [f"InputError: {self}"]


class NoEstimateError(InputError):
    """The estimator does not exist on these rows with these parameters. Tuning skips it.

    Examples
    --------
    >>> from backtester.estimators import MCD
    >>> try:
    ...     MCD().check_shape(rows=10, assets=50)
    ... except NoEstimateError:
    ...     print("too few rows")
    too few rows
    """


class InfeasibleError(InputError):
    """No portfolio meets the constraints."""


class NumericalError(BacktesterError):
    """An iteration, a solver or an outside estimator did not reach its answer."""


@cache
def is_installed(path: Path) -> bool:
    """Whether the file belongs to Python or to an installed package, and not to the user."""
    libraries = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    return any(path.is_relative_to(folder) for folder in (*libraries, str(PACKAGE)))


def where_raised(error: BaseException) -> str:
    """The last line of the user's own code on the way to the error, or else the last of all."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{Path(error.filename).name}, line {error.lineno}"
    frame = (_users_frames(error) or traceback.extract_tb(error.__traceback__))[-1]
    return f"{Path(frame.filename).name}, line {frame.lineno}"


def explained(error: Exception) -> BacktesterError:
    """An unforeseen error, laid at the door of whoever's code raised it."""
    what = f"{type(error).__name__}: {error}"
    ours = [
        f for f in traceback.extract_tb(error.__traceback__) if _path(f).is_relative_to(PACKAGE)
    ]
    if _users_frames(error) or _path(ours[-1]).name == "external.py":
        return NumericalError(f"{where_raised(error)} raised {what}. {DEBUG_HINT}")
    place = f"{_path(ours[-1]).relative_to(PACKAGE.parent).as_posix()}, line {ours[-1].lineno}"
    return BacktesterError(
        f"This is a bug in backtester, not in your study: {what} ({place}). Please report it. "
        f"{DEBUG_HINT}"
    )


def _users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    # Compiled extensions and frozen modules give names that are no files of the user's.
    return [
        frame
        for frame in frames
        if not is_installed(_path(frame))
        and (_path(frame).is_absolute() or frame.filename.startswith(("<std", "<ipy", "<python")))
    ]


def _path(frame: traceback.FrameSummary) -> Path:
    return Path(frame.filename)
