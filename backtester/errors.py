"""The errors that backtester raises on purpose. Each message gives the cause and the remedy."""


class BacktesterError(Exception):
    """A failure that the command line prints as one message, without a traceback."""


class InputError(BacktesterError):
    """A fault in the user's config, data or arguments."""


class NoEstimateError(InputError):
    """The estimator does not exist on these rows with these parameters."""


class InfeasibleError(InputError):
    """No portfolio meets the constraints."""


class NumericalError(BacktesterError):
    """An iteration or a solver did not reach its answer."""
