"""A study's whole config."""

import math
from itertools import product
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, StringConstraints, ValidationInfo, field_validator, model_validator

from backtester.config.evaluation import Evaluation
from backtester.config.loader import Document
from backtester.config.mandate import Mandate
from backtester.config.strategy import StrategySettings
from backtester.config.window import WindowSettings
from backtester.io import DataSettings, TableSource
from backtester.settings import SettingError, Settings, suggest

MAX_STRATEGIES = 100
MAX_DRAWS = 10_000
MAX_SETTINGS = 200
RESERVED_LABELS = ("date", "draw", "setting")
SAME_IN_EVERY_SETTING = (
    "name",
    "data",
    "sweep",
    "folder",
    "evaluation",
    "window.frequency",
    "universe.tickers",
    "universe.membership",
    "universe.draws.count",
)

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Draws(Settings):
    """Repeat the study on random subsets of the universe."""

    count: int = Field(ge=1, le=MAX_DRAWS)
    size: int = Field(ge=2)
    """Assets in each subset."""
    seed: int = Field(0, ge=0)


class Universe(Settings):
    """Which assets may be held. Default: all in the data."""

    tickers: list[Label] | None = Field(None, min_length=1)
    membership: Literal["sp500"] | TableSource | None = Field(None, union_mode="left_to_right")
    """A file of spells (ticker, start_date, end_date), or sp500."""
    largest: int | None = Field(None, ge=2)
    """Only this many, by market cap, among those that can be bought on each date."""
    skip_pinned: bool = False
    """Do not buy a stock whose price is pinned to a takeover offer."""
    draws: Draws | None = None


class Months(Settings):
    """Rebalance in these months only."""

    months: tuple[Annotated[int, Field(ge=1, le=12)], ...] = Field(min_length=1)
    """1 is January."""


Schedule: TypeAlias = (
    Literal["weekly", "monthly", "quarterly", "yearly"]
    | Annotated[int, Field(ge=1, le=10**6)]
    | Months
)


class Costs(Settings):
    """What trading and shorting cost, in basis points."""

    trade_bps: float = Field(0.0, ge=0, le=1000)
    """Basis points on every unit bought or sold."""
    borrow_bps: float = Field(0.0, ge=0, le=10_000)
    """A year, on short positions."""

    @property
    def trade_rate(self) -> float:
        return self.trade_bps / 10_000


class StudySettings(Settings):
    """A backtest of covariance estimators."""

    name: str | None = None
    """The report's title. Default: the file's name."""
    folder: str | None = None
    """Where relative paths start and your modules lie. Default: this file's own folder."""
    data: DataSettings = Field(default_factory=DataSettings)
    universe: Universe = Field(default_factory=Universe)
    window: WindowSettings = Field(default_factory=WindowSettings)
    rebalance: Schedule = "monthly"
    """A span of the calendar, a count of periods, or {months: [5, 11]}."""
    execution_lag: int = Field(0, ge=0, le=1000)
    """Rows of the source between deciding and trading."""
    portfolio: Mandate = Field(default_factory=Mandate)
    costs: Costs = Field(default_factory=Costs)
    evaluation: Evaluation = Field(default_factory=Evaluation)
    strategies: dict[Label, StrategySettings] = Field(default_factory=dict)
    """Label: settings. Default: those of compare_estimators.yaml that can fit the data."""
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Dotted key: a list of values. Every combination runs over the same dates."""

    @field_validator(
        "data", "universe", "window", "portfolio", "costs", "evaluation", "sweep", mode="before"
    )
    @classmethod
    def _empty_block(cls, value: Any) -> Any:
        return {} if value is None else value

    @field_validator("rebalance", mode="before")
    @classmethod
    def _months_as_listed(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError(f"to rebalance in those months, write {{months: {value}}}.")
        return value

    @field_validator("data")
    @classmethod
    def _settle_later_files(cls, data: DataSettings, info: ValidationInfo) -> DataSettings:
        """Its encoding and order of dates also hold for the files that later blocks name."""
        if info.context is not None:
            info.context["reading"] = data
        return data

    @field_validator("strategies", mode="before")
    @classmethod
    def _check_labels(cls, strategies: Any) -> Any:
        if not isinstance(strategies, dict) or not 0 < len(strategies) <= MAX_STRATEGIES:
            raise ValueError(
                f"give 1 to {MAX_STRATEGIES} entries of the form `Label: {{estimator: sample}}`."
            )
        labels = [str(label).strip() for label in strategies]
        for label in labels:
            if label in RESERVED_LABELS:
                raise SettingError("this label is already a column's name. Change it.", (label,))
            if labels.count(label) > 1:
                raise SettingError("two labels differ only in spaces. Change one.", (label,))
        return strategies

    @field_validator("sweep")
    @classmethod
    def _check_sweep(cls, sweep: dict[str, list[Any]]) -> dict[str, list[Any]]:
        for key, values in sweep.items():
            for fixed in SAME_IN_EVERY_SETTING:
                if f"{key}.".startswith(f"{fixed}.") or fixed.startswith(f"{key}."):
                    raise SettingError(
                        f"all settings share {fixed}. Sweep another key, or a strategy's own.",
                        (key,),
                    )
            if len(set(map(str, values))) < len(values):
                raise SettingError("a value stands twice. Keep one.", (key,))
        if (count := math.prod(map(len, sweep.values()))) > MAX_SETTINGS:
            raise ValueError(f"this makes {count:,} settings. Give at most {MAX_SETTINGS}.")
        return sweep

    @model_validator(mode="after")
    def _check_versus(self) -> Self:
        if (versus := self.evaluation.versus) is not None and versus not in self.strategies:
            cause = f"no strategy has this label. {suggest(versus, self.strategies)}"
            raise SettingError(cause, ("evaluation", "versus"))
        return self

    def swept_values(self) -> dict[str, dict[str, Any]]:
        """Each setting's label, then its value for each dotted key. Without a sweep, empty."""
        combinations = product(*self.sweep.values()) if self.sweep else ()
        settings = (dict(zip(self.sweep, each, strict=True)) for each in combinations)
        return {
            ", ".join(f"{k}={'null' if v is None else v}" for k, v in values.items()): values
            for values in settings
        }


def each_setting(document: Document, base: StudySettings) -> dict[str, StudySettings]:
    """By label, the config at each setting of the sweep. Without one, the label is empty."""
    swept = {}
    for label, values in base.swept_values().items():
        swept[label] = document.with_values(values).validate(StudySettings)
        if list(swept[label].strategies) != list(base.strategies):
            cause = "all settings share the strategies' labels. Sweep a key of one that exists."
            raise document.located(SettingError(cause, ("sweep",)))
    return swept or {"": base}
