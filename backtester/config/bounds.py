"""Weights and bounds as users write them."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
)

from backtester.settings import beside_config


def _not_in_percent(value: Any) -> Any:
    if isinstance(value, bool) or (isinstance(value, str) and "%" in value):
        raise ValueError(f"{value} is not a decimal. Write 5% as 0.05.")
    return value


def _plausible(weight: float) -> float:
    if abs(weight) > 2:
        raise ValueError(
            f"{weight:g} means {weight:.0%} of the portfolio. Write {weight:g}% as "
            f"{weight / 100:g}."
        )
    return weight


def _part(share: float) -> float:
    if share >= 1:
        raise ValueError(f"{share:g} means {share:.0%}. Write {share:g}% as {share / 100:g}.")
    return share


def ordered(bounds: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = bounds
    if low is not None and high is not None and low > high:
        raise ValueError(f"the least weight {low:g} is above the greatest, {high:g}. Swap them.")
    return bounds


Share = Annotated[float, BeforeValidator(_not_in_percent)]
Weight = Annotated[Share, AfterValidator(_plausible)]
Part = Annotated[Share, Field(ge=0), AfterValidator(_part)]
Bounds: TypeAlias = Annotated[tuple[Weight | None, Weight | None], AfterValidator(ordered)]


def filled(own: Bounds | None, low: float | None, high: float | None) -> tuple[float, float]:
    own_low, own_high = own or (None, None)
    return (
        next(bound for bound in (own_low, low, -np.inf) if bound is not None),
        next(bound for bound in (own_high, high, np.inf) if bound is not None),
    )


def read_beside_config(reader: Callable[..., Any], file: Any, info: ValidationInfo) -> Any:
    source = beside_config(Path(file), info) if isinstance(file, str | Path) else file
    return reader(source, (info.context or {}).get("reading"))
