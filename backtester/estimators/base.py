"""What every estimator is: frozen parameters and one method from rows to an ``Estimate``."""

import dataclasses
import inspect
import re
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import pandas as pd
from numpy.typing import ArrayLike

from backtester.estimators.context import Context
from backtester.estimators.estimate import Estimate
from backtester.estimators.observations import Observations
from backtester.estimators.scales.robust import refuse_constant_columns
from backtester.estimators.user_matrix import UserMatrix
from backtester.settings import SettingError, Settings

__all__ = ["Estimate", "Estimator", "Observations"]


class Estimator(Settings):
    """A covariance estimator with frozen parameters.

    A subclass declares its parameters as fields, sets ``name`` and implements ``estimate``. That
    gets ``data.values``, a read-only array of n rows by p assets, and ``data.context``.

    Examples
    --------
    >>> import numpy as np
    >>> from backtester.estimators import Estimate, Estimator
    >>> from backtester.estimators.matrix import Dense
    >>> class Diagonal(Estimator):
    ...     name = "diagonal"
    ...     def estimate(self, data):
    ...         return Estimate(data.values.mean(axis=0), Dense(np.diag(data.values.var(axis=0))))
    >>> Diagonal().fit([[1, 0], [3, 4]]).covariance.tolist()
    [[1.0, 0.0], [0.0, 4.0]]
    """

    name: ClassVar[str]
    """Its name in a config."""
    source: ClassVar[str] = ""
    """The citation that a report prints beside its description."""
    grids: ClassVar[dict[str, tuple[str, tuple[Any, ...]]]] = {}
    """For ``tune: {key: auto}``: the key, then the parameter that varies and its values."""
    recursive: ClassVar[bool] = False
    """Whether its fits run in date order, each given the ``state`` of the one before."""

    def estimate(self, data: Observations) -> Estimate:
        raise NotImplementedError

    def fit(self, X: ArrayLike, context: Context | None = None) -> Estimate:
        """Fit to one window.

        Parameters
        ----------
        X : array or DataFrame, n rows by p assets
            Returns, oldest row first, with none missing. A DataFrame's labels join the context.
        context : Context, optional
            Factors, the horizon and the like, for an estimator that reads them.

        Returns
        -------
        Estimate
            In the units of X, for the period of one row.
        """
        context = context or Context()
        labels = None
        if isinstance(X, pd.DataFrame):
            context, labels = context.labelled_by(X), X.columns
        estimator = self.for_assets(context.assets) if context.assets else self
        estimate = estimator.estimate(Observations(X, context.copy()))
        return dataclasses.replace(estimate, labels=labels)

    @property
    def description(self) -> str:
        """The first paragraph of the class's docstring, which a report prints."""
        return (inspect.getdoc(self) or "").partition("\n\n")[0].replace("\n", " ")

    @property
    def short_name(self) -> str:
        return getattr(self, "name", type(self).__name__)

    @property
    def parts(self) -> tuple["Estimator", ...]:
        """The estimators that are its parameters."""
        values = (each for _, v in self for each in (v if isinstance(v, tuple) else [v]))
        return tuple(value for value in values if isinstance(value, Estimator))

    @property
    def is_outside(self) -> bool:
        """Whether a fit runs code from outside this package."""
        return _defined_outside(self) or any(part.is_outside for part in self.parts)

    @property
    def uses_context(self) -> bool:
        """Whether it reads more of ``data.context`` than ``assets`` and ``previous``."""
        return _defined_outside(self) or any(part.uses_context for part in self.parts)

    @property
    def uses_factors(self) -> bool:
        """Whether it reads ``context.factors``, as any outside code with a context may."""
        return _defined_outside(self) or any(part.uses_factors for part in self.parts)

    @property
    def is_recursive(self) -> bool:
        """Whether a fit needs the ``state`` of the one before."""
        return self.recursive or any(part.is_recursive for part in self.parts)

    @property
    def needs_scales(self) -> bool:
        """Whether it divides by each asset's scale, so that no asset may be constant."""
        return False

    def check_shape(self, rows: int, assets: int) -> None:
        """Raise ``NoEstimateError`` if no data of this shape could give an estimate."""
        for part in self.parts:
            part.check_shape(rows, assets)

    def check_rows(self, data: Observations) -> None:
        """Raise ``NoEstimateError`` if these rows give no estimate. Far cheaper than a fit."""
        if self.needs_scales:
            refuse_constant_columns(data)
        for part in self.parts:
            part.check_rows(data)

    @property
    def checks_rows(self) -> bool:
        """Whether ``check_rows`` can refuse anything, so that it is worth showing every window."""
        own = self.needs_scales or type(self).check_rows is not Estimator.check_rows
        return own or any(part.checks_rows for part in self.parts)

    def replace(self, **parameters: Any) -> Self:
        """A validated copy with some parameters changed. ``base.target`` reaches into ``base``."""
        kept = {key: getattr(self, key) for key in self.model_fields_set}
        changed = type(self)(**kept | {k: v for k, v in parameters.items() if "." not in k})
        for key in (key for key in parameters if "." in key):
            outer, _, rest = key.partition(".")
            if not isinstance(part := getattr(changed, outer, None), Estimator):
                raise SettingError(f"{outer} is not an estimator within {self.short_name}.", (key,))
            changed = changed.replace(**{outer: part.replace(**{rest: parameters[key]})})
        return changed

    def for_assets(self, assets: Sequence[str]) -> Self:
        """This estimator with every labelled matrix cut to these assets, in this order."""
        nested = (UserMatrix, Estimator, tuple)
        cut = {k: _cut(v, assets) for k, v in vars(self).items() if issubclass(type(v), nested)}
        return self.model_copy(update=cut) if cut else self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        """An editor's help on a parameter is its entry in the class's docstring."""
        stated = handler.resolve_ref_schema(handler(schema))
        for key, text in re.findall(r"^(\w+) : .*((?:\n +.+)+)", inspect.getdoc(cls) or "", re.M):
            stated["properties"].get(key, {})["description"] = " ".join(text.split())
        return stated


def _defined_outside(estimator: Estimator) -> bool:
    return not type(estimator).__module__.startswith("backtester.")


def _cut(value: Any, assets: Sequence[str]) -> Any:
    if isinstance(value, UserMatrix):
        return value.cut_to(assets)
    if isinstance(value, Estimator):
        return value.for_assets(assets)
    if isinstance(value, tuple):
        return tuple(_cut(item, assets) for item in value)
    return value
