"""What the regularized Tyler and Cauchy estimators share: the penalty's weight and its target."""

import math
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from backtester.errors import NoEstimateError
from backtester.estimators.base import Estimator, Observations
from backtester.estimators.m_estimators.subspaces import dependence_note
from backtester.estimators.m_estimators.targets import Target
from backtester.estimators.scales.robust import constant_columns, robust_scales
from backtester.linalg import Matrix

PenaltyWeight = Annotated[float, Field(ge=0, le=1e9)]

REMEDY = "Raise alpha or strength. If the columns' units differ, set target: diagonal."
DEFAULT_STRENGTH = 0.2
STRENGTHS = (0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9)


class Threshold(NamedTuple):
    """The estimate exists when α is above ``alpha``, because of ``cause``."""

    alpha: float
    cause: str


class Shrinkage(Estimator):
    grids = {"alpha": ("strength", STRENGTHS), "strength": ("strength", STRENGTHS)}  # noqa: RUF012

    alpha: PenaltyWeight | None = None
    strength: Annotated[float, Field(gt=0, lt=1)] | None = None
    target: Target = "identity"

    @model_validator(mode="after")
    def _one_weight(self) -> Self:
        if self.alpha is not None and self.strength is not None:
            raise ValueError("alpha and strength set the same thing. Give or tune only one.")
        return self

    @property
    def needs_scales(self) -> bool:
        return self.target in ("diagonal", "single_index")

    @property
    def checks_rows(self) -> bool:
        return self.needs_scales or self.alpha is not None

    def penalty(
        self, rows: int, threshold: Threshold, data: Observations | None = None
    ) -> tuple[float, float]:
        """α and the strength, given either. A refusal names the assets of ``data`` at fault."""
        least = rows + 2 * max(threshold.alpha, 0)
        if self.alpha is None:
            strength = self.strength or DEFAULT_STRENGTH
            return (least / (1 - strength) - rows) / 2, strength
        if self.alpha <= threshold.alpha:
            culprits = dependence_note(data, data.values) if data else ""
            raise NoEstimateError(
                f"The {self.name.title()} estimate does not exist at alpha = {self.alpha:g}, as "
                f"{threshold.cause}. Give alpha > {math.ceil(threshold.alpha * 1e4) / 1e4:.10g}, "
                f"or a strength between 0 and 1, which follows the data.{culprits}"
            )
        return self.alpha, 1 - least / (rows + 2 * self.alpha)

    def stand_ins(self, data: Observations) -> dict[str, Any]:
        """The entry of ``info`` for a target that is built on robust scales."""
        if not self.needs_scales:
            return {}
        return {"zero_scale": data.shared(robust_scales).stand_ins.tolist()}


def variance_ratio(data: Observations, scatter: Matrix) -> float:
    """The multiple of the scatter whose trace is the sum of the columns' robust variances."""
    constant = data.shared(constant_columns)
    columns = Observations(data.values[:, ~constant]) if constant.any() else data
    scales = columns.shared(robust_scales).scales
    return float(scales @ scales / scatter.diagonal().sum())
