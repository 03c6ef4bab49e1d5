"""The `portfolio` block."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)

from backtester import io
from backtester.config.bounds import Bounds, Part, Share, Weight, filled, read_beside_config
from backtester.config.functions import MODULE_AND_NAME, function_name, users_function
from backtester.config.groups import Groups
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.portfolio.objectives import OBJECTIVES, Objective
from backtester.portfolio.objectives.users import UsersRule
from backtester.settings import Settings, some, suggest

BUILT_IN_SIGNALS = ("mean", "momentum")
OWN_SIGNAL = "Put a table of your own under data.characteristics, and give its name as the signal."
FUNCTION_SCHEMA = {"type": "string", "pattern": f"^{MODULE_AND_NAME.pattern}$"}


def _objective(objective: Any, info: ValidationInfo) -> Any:
    if not isinstance(objective, str) or ":" in objective:
        function = users_function(objective, info)
        try:
            inspect.signature(function).bind("covariance", "context")
        except TypeError:
            raise ValueError(
                "it must be a function of (covariance, context). Give it both."
            ) from None
        return function
    if objective not in OBJECTIVES:
        raise ValueError(f"'{objective}' is unknown. {suggest(objective, OBJECTIVES)}")
    return objective


ObjectiveName = Annotated[
    Any,
    PlainValidator(_objective),
    PlainSerializer(
        lambda objective: objective if isinstance(objective, str) else function_name(objective)
    ),
    WithJsonSchema({"anyOf": [{"enum": list(OBJECTIVES)}, FUNCTION_SCHEMA]}),
]
Constraint = Annotated[
    Callable[..., Any],
    PlainValidator(users_function),
    PlainSerializer(function_name),
    WithJsonSchema(FUNCTION_SCHEMA),
]


def _not_yes_or_no(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"{value} is not a count. Give an integer.")
    return value


class Mandate(Settings):
    """What a portfolio aims at, and what it may hold."""

    objective: ObjectiveName = "variance"
    """A built-in name, or module:name of your function of the covariance and the context."""
    risk_budgets: dict[str, Annotated[Share, Field(ge=0, le=1)]] = Field(default_factory=dict)
    """For risk_parity. Ticker: its share of the risk. The other assets share the rest equally."""
    signal: str | None = None
    """Annual expected returns: mean (the default), momentum, or one of data.characteristics."""
    min_return: Literal["top_quintile"] | Annotated[Share, Field(gt=-1, lt=1)] | None = None
    """A floor on the portfolio's signal: an annual decimal, or the mean of the best fifth."""
    budget: Annotated[Weight, Field(gt=0)] = 1.0
    """What the weights sum to. The rest is cash."""
    target_volatility: Annotated[Part, Field(gt=0)] | None = None
    """Scale the weights to this annual forecast, up to max_leverage, or else to the budget."""
    min_weight: Weight | None = 0.0
    """The least weight of every asset; null allows any short position."""
    max_weight: Weight | None = None
    """The greatest weight of every asset."""
    bounds: dict[str, Bounds] = Field(default_factory=dict)
    """Ticker: [min, max], or a file of them. A null keeps the common bound."""
    groups: Groups | None = None
    max_leverage: Annotated[Share, Field(ge=1, le=50)] | None = None
    """A cap on Σ|w|: 1.6 is a 130/30 portfolio."""
    max_turnover: Annotated[Share, Field(ge=0, le=4)] | None = None
    """A cap on Σ|target − drifted weight| at each rebalance after the first."""
    cost_aversion: float = Field(0.0, ge=0, le=1e6)
    """Minimize annual variance plus this many times the cost of the trades."""
    max_tracking_error: Annotated[Part, Field(gt=0)] | None = None
    """A cap on the annual volatility of the active weights, by the strategy's own estimate."""
    max_active_weight: Part | None = None
    """For every asset: how far it may be from its weight in the benchmark, either way."""
    max_benchmark_multiple: Annotated[Share, Field(ge=1)] | None = None
    """For every asset: a cap, as a multiple of its weight in the benchmark."""
    min_position: Part | None = None
    """A weight is zero, or at least this in size."""
    max_assets: Annotated[int, BeforeValidator(_not_yes_or_no), Field(ge=1)] | None = None
    """The most assets that may be held, long or short."""
    presolve: bool = True
    """False hands cvxpy the whole problem, which gives the same weights more slowly."""
    constraints: tuple[Constraint, ...] = ()
    """module:name of functions of (weights, assets, date) that return cvxpy constraints."""

    @field_validator("bounds", mode="before", json_schema_input_type=str | dict[str, Any])
    @classmethod
    def _from_file(cls, value: Any, info: ValidationInfo) -> Any:
        return (
            read_beside_config(io.read_bounds, value, info)
            if isinstance(value, str | Path | pd.DataFrame)
            else value
        )

    @field_validator("constraints", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if callable(value) or isinstance(value, str) else value or ()

    @field_validator("signal", mode="before")
    @classmethod
    def _named(cls, value: Any) -> Any:
        if isinstance(value, pd.Series | pd.DataFrame | Path | dict):
            raise ValueError(OWN_SIGNAL)
        return value

    @field_validator("risk_budgets", mode="before")
    @classmethod
    def _from_series(cls, value: Any) -> Any:
        return value.to_dict() if isinstance(value, pd.Series) else value or {}

    @property
    def goal(self) -> Objective:
        """The objective itself, where ``objective`` is its name or the user's function."""
        objective = self.objective
        return OBJECTIVES[objective] if isinstance(objective, str) else UsersRule(objective)

    @property
    def functions(self) -> tuple[Callable[..., Any], ...]:
        """The user's code in it."""
        return tuple(filter(callable, (self.objective, *self.constraints)))

    @property
    def signal_used(self) -> str | None:
        needed = "signal" in self.goal.needs or self.min_return is not None
        return self.signal or "mean" if needed else None

    @property
    def follows_holdings(self) -> bool:
        return self.max_turnover is not None or self.cost_aversion > 0

    @property
    def needs_benchmark(self) -> bool:
        relative = {self.max_tracking_error, self.max_active_weight, self.max_benchmark_multiple}
        relative.add(self.groups.max_active_weight if self.groups else None)
        return "benchmark" in self.goal.needs or relative != {None}

    @property
    def grouped_by(self) -> str | None:
        """The characteristic, or the file or folder of dates, that gives its groups."""
        members = self.groups.members if self.groups else None
        return members if isinstance(members, str) else None

    @property
    def varies_by_date(self) -> bool:
        """Whether the limits on the same assets can differ from one date to the next."""
        return self.needs_benchmark or self.min_return is not None or bool(self.grouped_by)

    def overridden_by(self, other: "Mandate") -> "Mandate":
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set})

    def spelled_as(self, assets: Sequence[str]) -> "Mandate":
        """The mandate with its tickers as the data spell them."""
        changes: dict[str, Any] = {"groups": self.groups and self.groups.spelled_as(assets)}
        for key in ("bounds", "risk_budgets"):
            by_ticker = getattr(self, key)
            changes[key] = dict(
                zip(as_spelled_in(assets, by_ticker), by_ticker.values(), strict=True)
            )
            if len(changes[key]) < len(by_ticker):
                raise InputError(f"{key}: one asset stands under two spellings. Keep one.")
        return self.model_copy(update=changes)

    def check(self, assets: Sequence[str], characteristics: Sequence[str] = ()) -> None:
        """Refuse keys that contradict each other, and names that look like slips."""
        self._check_objective(assets)
        if self.signal not in (None, *(signals := (*BUILT_IN_SIGNALS, *characteristics))):
            hint = suggest(self.signal, signals)
            raise InputError(f"signal: '{self.signal}' is unknown. {hint} {OWN_SIGNAL}")
        for ticker in ("every asset", *self.bounds):
            low, high = filled(self.bounds.get(ticker), self.min_weight, self.max_weight)
            if low > high:
                raise InputError(
                    f"For {ticker}, min_weight {low:g} is above max_weight {high:g}. Change one."
                )
        if (
            self.min_weight is not None
            and self.min_weight >= 0
            and (self.max_weight or 0) > max(self.budget, 1)
        ):
            raise InputError(
                f"max_weight {self.max_weight:g} means {self.max_weight:.0%} of a long-only "
                "portfolio. Write 2% as 0.02, or null for no bound."
            )
        for key in ("bounds", "risk_budgets"):
            if unknown := sorted(getattr(self, key).keys() - set(assets)):
                hint = suggest(unknown[0], assets)
                raise InputError(f"{key}: the universe lacks {some(unknown)}. {hint}")

    def _check_objective(self, assets: Sequence[str]) -> None:
        for key, reason in self.goal.refuses.items():
            if getattr(self, key):
                raise InputError(f"{key} has no meaning under {self.objective}: {reason}")
        caps = {"max_weight": self.max_weight} | {t: high for t, (_, high) in self.bounds.items()}
        short = [name for name, cap in caps.items() if (cap or 0) < 0]
        if short and "risk_budgets" in self.goal.needs:
            raise InputError(f"{short[0]} forces a short sale, and risk parity has none. Raise it.")
        if self.target_volatility and self.needs_benchmark:
            raise InputError(
                "target_volatility scales the whole portfolio, which has no meaning beside an "
                "objective or limits that are relative to the benchmark. Remove one of them."
            )
        if self.budget > (self.max_leverage or self.budget):
            raise InputError(f"budget {self.budget:g} is above max_leverage. Change one.")
        total, all_named = sum(self.risk_budgets.values()), self.risk_budgets.keys() >= set(assets)
        if total > 1 + 1e-6 or (all_named and total < 1 - 0.011):
            raise InputError(
                f"risk_budgets add up to {total:g}. Make that 1, or less if other assets are to "
                "share the rest."
            )
