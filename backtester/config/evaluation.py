"""The `evaluation` block."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from backtester.data.calendar import first_day, last_day
from backtester.data.market import Frequency
from backtester.settings import Settings

FirstDay = Annotated[date, BeforeValidator(first_day, json_schema_input_type=str | int)]
LastDay = Annotated[date, BeforeValidator(last_day, json_schema_input_type=str | int)]


def _ordered(span: tuple[date, date]) -> Any:
    if span[0] > span[1]:
        raise ValueError(f"it starts on {span[0]}, after its end on {span[1]}. Swap them.")
    return span


class TableSettings(Settings):
    """The table for a paper."""

    columns: list[str] | None = Field(default=None, min_length=1)
    """Measures, named as in the summary. loss is the objective's own."""
    across: Literal["setting", "period", "market"] | None = None
    """What stands side by side. market takes effect when runs are combined."""
    bold: bool = False
    """Whether LaTeX sets the best figure of each panel and column in bold."""
    best_set: bool = True
    """Whether a dagger marks the best set."""


class Evaluation(Settings):
    """What is judged, and how."""

    frequency: Frequency | None = None
    """The frequency of the returns that are judged. Default: the data's own."""
    start: FirstDay | None = None
    """No rebalance comes before this date. Earlier data only fill the windows."""
    periods: dict[str, Annotated[tuple[FirstDay, LastDay], AfterValidator(_ordered)]] = Field(
        default_factory=dict, max_length=50
    )
    """Name: [first, last]. Each gets a panel of its own."""
    versus: str | None = None
    """The strategy that stars and p-values are against."""
    test: Literal["typical_month", "bootstrap", "hac"] = "typical_month"
    """bootstrap and hac are Ledoit and Wolf's tests of the whole period's variance."""
    table: TableSettings = TableSettings()
