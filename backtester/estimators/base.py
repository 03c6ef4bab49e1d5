"""What every estimator is: frozen parameters and one method from rows to an ``Estimate``."""

import inspect
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from backtester.estimators.estimate import Estimate
from backtester.estimators.observations import Observations
from backtester.estimators.user_matrix import UserMatrix
from backtester.settings import Settings


class Estimator(Settings):
    """A subclass declares its parameters as fields, sets ``name`` and implements ``estimate``."""

    name: ClassVar[str]
    """Its name in a config."""
    source: ClassVar[str] = ""
    """The citation that a report prints beside its description."""
    grids: ClassVar[dict[str, tuple[str, tuple[Any, ...]]]] = {}
    """For ``tune: {key: auto}``: the key, then the parameter that varies and its values."""

    def estimate(self, data: Observations) -> Estimate:
        raise NotImplementedError

    def fit(self, X: ArrayLike) -> Estimate:
        """Fit to observations by assets: an array or a DataFrame."""
        columns = getattr(X, "columns", None)
        estimator = self if columns is None else self.for_assets([str(c) for c in columns])
        return estimator.estimate(Observations(X))

    @property
    def description(self) -> str:
        """The first paragraph of the class's docstring, which a report prints."""
        return (inspect.getdoc(self) or "").partition("\n\n")[0].replace("\n", " ")

    @property
    def parts(self) -> tuple["Estimator", ...]:
        """The estimators that are its parameters."""
        values = (each for _, v in self for each in (v if isinstance(v, tuple) else [v]))
        return tuple(value for value in values if isinstance(value, Estimator))

    @property
    def uses_context(self) -> bool:
        """Whether it reads more of ``data.context`` than ``assets`` and ``previous``."""
        return any(part.uses_context for part in self.parts)

    @property
    def is_recursive(self) -> bool:
        """Whether a fit needs the ``state`` of the one before."""
        return any(part.is_recursive for part in self.parts)

    def check_shape(self, rows: int, assets: int) -> None:
        """Raise ``NoEstimateError`` if no data of this shape could give an estimate."""

    def replace(self, **parameters: Any) -> Self:
        """A validated copy with some parameters changed."""
        kept = {key: getattr(self, key) for key in self.model_fields_set}
        return type(self)(**kept | parameters)

    def for_assets(self, assets: Sequence[str]) -> Self:
        """A copy in which every labelled matrix is cut to these assets, in this order."""
        return self.model_copy(update={key: _cut(value, assets) for key, value in self})


def _cut(value: Any, assets: Sequence[str]) -> Any:
    if isinstance(value, UserMatrix):
        return value.cut_to(assets)
    if isinstance(value, Estimator):
        return value.for_assets(assets)
    if isinstance(value, tuple):
        return tuple(_cut(item, assets) for item in value)
    return value
