"""The `window` block."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from backtester.data.market import FINEST_FIRST, Frequency
from backtester.settings import SettingError, Settings

DEFAULT_LENGTH = {"daily": 252, "weekly": 104, "monthly": 36}


class Window(NamedTuple):
    """A window with every default filled in."""

    frequency: Frequency
    length: int
    validation: int
    returns: Literal["simple", "log"]
    counted_back: bool = False
    """Whether its periods end at the decision, and not where the calendar's do."""

    def can_align(self, series: Frequency | None, source: Frequency) -> bool:
        """Whether a series at that frequency has a return for exactly each of its periods."""
        if series is None or FINEST_FIRST.index(series) <= FINEST_FIRST.index(source):
            return True
        return series == self.frequency and not self.counted_back


class WindowSettings(Settings):
    """The returns that an estimator sees at each rebalance."""

    frequency: Frequency | None = None
    """Default: weekly, or the data's own if that is coarser."""
    length: int | None = Field(None, ge=2, le=10**6)
    """Rows, validation included. Default: 252 daily, 104 weekly, 36 monthly."""
    validation: int | None = Field(None, ge=0)
    """The last rows, which choose tuned parameters. Default: a quarter of the length."""
    returns: Literal["simple", "log"] | None = None
    """What estimators see. Default: simple. Wealth always compounds simple returns."""

    @model_validator(mode="after")
    def _leave_rows_to_train_on(self) -> Self:
        if self.length and self.validation and self.validation > self.length - 2:
            raise SettingError(
                f"{self.validation} of {self.length} rows leaves fewer than 2 to train on. "
                "Lower it, or raise the length.",
                ("validation",),
            )
        return self

    def resolve(self, source: Frequency, parent: "WindowSettings | None" = None) -> Window:
        """Fill in from the parent, whose counts of rows apply only at its own frequency."""
        parent = parent or WindowSettings()
        inherited = parent.frequency or ("weekly" if source == "daily" else source)
        frequency = self.frequency or inherited
        counts = parent if frequency == inherited else WindowSettings()
        length = self.length or counts.length or DEFAULT_LENGTH[frequency]
        fitting = counts.validation if (counts.validation or 0) <= length - 2 else None
        validation = next(
            rows for rows in (self.validation, fitting, length // 4) if rows is not None
        )
        return Window(frequency, length, validation, self.returns or parent.returns or "simple")
