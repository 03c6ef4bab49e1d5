"""An entry of the `strategies` block: where its weights come from, and how it is tuned."""

import math
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import pandas as pd
from pydantic import (
    Field,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from backtester import io
from backtester.config.bounds import Share
from backtester.config.functions import MODULE_AND_NAME
from backtester.config.mandate import Mandate
from backtester.config.window import WindowSettings
from backtester.errors import InputError
from backtester.estimators.base import Estimator
from backtester.estimators.external import External
from backtester.estimators.registry import AnyEstimator, build, built_in
from backtester.settings import (
    SettingError,
    Settings,
    beside_config,
    config_folder,
    suggest,
)
from backtester.user_code import make_importable

MAX_CANDIDATES = 1000
ROLES = ("estimator", "optimizer", "weights")
"""The first that an entry has is its own. The others are then that one's parameters."""

Grid: TypeAlias = Mapping[str, Literal["auto"] | list[Any]]
Tuning: TypeAlias = Literal["split", "pooled", "yang_couillet_mckay"]


class Candidate(NamedTuple):
    parameters: dict[str, Any]
    estimator: Estimator


def candidates(estimator: Estimator, tune: Grid) -> list[Candidate]:
    """Every combination of the tuned values. A dotted key reaches an estimator within another."""
    axes = dict(
        _own_grid(estimator, key) if values == "auto" else (key, tuple(values))
        for key, values in tune.items()
    )
    count = math.prod(map(len, axes.values()))
    if not 0 < count <= MAX_CANDIDATES:
        raise SettingError(f"this makes {count:,} candidates. Give 1 to {MAX_CANDIDATES:,}.")
    combinations = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return [
        Candidate(each, estimator.replace(**each) if each else estimator) for each in combinations
    ]


def _own_grid(estimator: Estimator, key: str) -> tuple[str, tuple[Any, ...]]:
    outer, _, rest = key.partition(".")
    if rest and isinstance(inner := getattr(estimator, outer, None), Estimator):
        parameter, values = _own_grid(inner, rest)
        return f"{outer}.{parameter}", values
    if key not in estimator.grids:
        offered = f", or tune {' or '.join(estimator.grids)}" if estimator.grids else ""
        raise SettingError(f"this estimator has no grid for it. List the values{offered}.", (key,))
    return estimator.grids[key]


class TunedEstimator(Settings):
    """An estimator's name and parameters, side by side with the keys declared here."""

    estimator: AnyEstimator
    """A built-in name, or module:Name."""
    tune: dict[str, Literal["auto"] | list[Any]] = Field(default_factory=dict)
    """Parameter: a list of values, or auto for the estimator's own grid."""

    @model_validator(mode="before")
    @classmethod
    def _gather_parameters(cls, value: Any, info: ValidationInfo) -> Any:
        entry = dict(value) if isinstance(value, Mapping) else {"estimator": value}
        role = next((key for key in ROLES if key in entry and key in cls.model_fields), "estimator")
        own = {key: entry.pop(key) for key in cls.model_fields.keys() - {*ROLES} & {*entry}}
        own = {key: value for key, value in own.items() if value is not None}
        if role == "weights":
            weights = entry[role]
            return (
                entry
                | own
                | {role: weights.to_dict() if isinstance(weights, pd.Series) else weights}
            )
        if isinstance(entry.get(role), Mapping):
            inner = dict(entry.pop(role))
            entry = {role: inner.pop("estimator", None)} | inner | entry
        _check_role(role, entry, cls.model_fields)
        kind = built_in().get(str(entry.get(role)))
        for key, value in entry.items():
            if isinstance(own.get("tune"), Mapping) and key in own["tune"]:
                raise SettingError("it is both set and tuned. Keep one.", (key,))
            if key in getattr(kind, "grids", ()) and isinstance(value, str) and value == "auto":
                raise SettingError(f"to tune it, write tune: {{{key}: auto}}.", (key,))
        entry["estimator"] = entry.pop(role, None)
        if isinstance(own.get("tune"), Mapping):
            _beside(list(own["tune"].values()), info)  # For the modules that they name.
        try:
            return {role: build(_beside(entry, info), also_known=cls.model_fields), **own}
        except SettingError as error:
            place = (role,) if error.place == ("estimator",) else error.place
            raise SettingError(error.cause, place) from None

    @property
    def candidates(self) -> list[Candidate]:
        return candidates(self.estimator, self.tune)

    @model_validator(mode="after")
    def _check_candidates(self) -> Self:
        try:
            _ = self.candidates
        except InputError as error:
            cause, place = getattr(error, "cause", str(error)), getattr(error, "place", ())
            raise SettingError(cause, ("tune", *place)) from None
        return self

    @model_serializer(mode="wrap")
    def _side_by_side(self, dump: Any) -> dict[str, Any]:
        entry = dump(self)
        role = next(key for key in ROLES if entry.get(key) is not None)
        model = {key: entry.pop(key, None) for key in ROLES}[role]
        if role == "weights":
            return {role: model} | entry
        tuned = {*self.tune, *self.candidates[0].parameters}
        fixed = {key: value for key, value in model.items() if key not in tuned}
        return {role: fixed.pop("estimator")} | fixed | entry


class StrategySettings(TunedEstimator):
    """Its weights come from one of estimator, optimizer and weights."""

    estimator: AnyEstimator | None = None  # type: ignore[assignment]
    """A built-in name, or module:Name."""
    optimizer: AnyEstimator | None = None
    """module:Name of anything with fit and weights_."""
    weights: dict[str, Share] | io.TableSource | None = Field(None, union_mode="left_to_right")
    """Ticker: weight, restored at each rebalance. Or a file of date, asset and weight."""
    cache: bool = False
    """Keep the results of outside code too: they depend only on its rows, context and code."""
    tuning: Tuning = "split"
    """How a candidate is chosen: by this window's validation rows, by those of every rebalance so
    far, or, for Tyler, by an estimate of risk that needs no split."""
    window: WindowSettings = Field(default_factory=WindowSettings)
    """Overrides the study's, key by key."""
    portfolio: Mandate = Field(default_factory=Mandate)
    """Overrides the study's, key by key."""

    @property
    def model(self) -> Estimator | None:
        """What is fitted."""
        return self.estimator or self.optimizer

    @property
    def candidates(self) -> list[Candidate]:
        return candidates(self.model, self.tune) if self.model else []

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        if not (self.model or self.weights):
            cause = "it is empty. Give ticker: weight, or a file of date, asset and weight."
            raise SettingError(cause, ("weights",))
        if not self.model and "budget" in self.portfolio.model_fields_set:
            cause = "these weights are held as they are written, and the rest is cash. Remove it."
            raise SettingError(cause, ("portfolio", "budget"))
        if self.optimizer and not isinstance(self.optimizer, External):
            cause = "this is a covariance estimator. Name it under estimator."
            raise SettingError(cause, ("optimizer",))
        if not self.model and self.tune:
            raise SettingError("given weights have nothing to tune. Remove it.", ("tune",))
        if self.tuning != "split" and not self.tune:
            raise SettingError("there is nothing to tune. Add tune: {alpha: auto}.", ("tuning",))
        if self.tuning == "yang_couillet_mckay" and not hasattr(self.estimator, "estimated_risk"):
            raise SettingError("this rule is for tyler only. Use split or pooled.", ("tuning",))
        return self


def _check_role(role: str, entry: dict[str, Any], keys: Collection[str]) -> None:
    roles, name = [key for key in ROLES if key in keys], entry.get(role)
    if role not in entry and (
        slips := [k for k in entry if get_close_matches(str(k), roles, 1, 0.8)]
    ):
        raise SettingError(f"unknown key. {suggest(slips[0], roles)}", (slips[0],))
    if role == "optimizer" and (name is None or (isinstance(name, str) and ":" not in name)):
        raise SettingError("give module:Name of a class with fit and weights_.", (role,))
    if kind := built_in().get(str(name)):
        for other in roles[1:]:
            if other in entry and other not in kind.model_fields:
                raise SettingError(f"give only one of {', '.join(ROLES)}.", (other,))


def _beside(value: Any, info: ValidationInfo, key: str = "", ours: bool = True) -> Any:
    """Make the modules importable, and read the built-in estimators' target files."""
    if isinstance(value, Mapping):
        ours = _is_built_in(value["estimator"]) if "estimator" in value else ours
        return {inner: _beside(item, info, inner, ours) for inner, item in value.items()}
    if isinstance(value, list):
        return [_beside(item, info, key, ours) for item in value]
    if ours and key == "target" and isinstance(value, str | Path) and Path(value).suffix:
        reading = (info.context or {}).get("reading")
        return io.read_matrix(beside_config(Path(value), info), reading)
    if isinstance(value, str) and MODULE_AND_NAME.fullmatch(value):
        make_importable(value.partition(":")[0], config_folder(info))
    return value


def _is_built_in(estimator: Any) -> bool:
    kind = built_in().get(estimator) if isinstance(estimator, str) else estimator
    return (kind if isinstance(kind, type) else type(kind)) in built_in().values()
