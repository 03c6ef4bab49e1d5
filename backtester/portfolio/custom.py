"""A Python user's own constraints."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from backtester.errors import InputError
from backtester.portfolio.limits import Group, Limits


def custom_constraints(w: Any, limits: Limits) -> dict[str, list[Any]]:
    names = (f"custom constraint {number + 1}" for number in range(len(limits.custom)))
    return {name: _made(make, w, name) for name, make in zip(names, limits.custom, strict=True)}


def as_linear(limits: Limits) -> Limits | None:
    """The same limits with each custom one as rows, if all of them are linear in the weights."""
    if not limits.custom:
        return limits
    import cvxpy as cp
    from cvxpy.constraints import Equality, Inequality

    w = cp.Variable(len(limits.lower), value=np.zeros(len(limits.lower)))
    groups = list(limits.groups)
    for name, constraints in custom_constraints(w, limits).items():
        for constraint in constraints:
            plain = isinstance(constraint, Equality | Inequality) and constraint.expr.is_affine()
            if not plain or [variable.id for variable in constraint.variables()] != [w.id]:
                return None
            highs = -np.ravel(constraint.expr.value, order="F")
            lows = highs if isinstance(constraint, Equality) else np.full(len(highs), -np.inf)
            rows = csc_array(constraint.expr.grad[w], shape=(w.size, len(highs))).toarray().T
            groups += (Group(name, *row) for row in zip(rows, lows, highs, strict=True))
    return replace(limits, groups=tuple(groups), custom=())


def _made(make: Any, w: Any, name: str) -> list[Any]:
    import cvxpy as cp

    try:
        made = make(w)
    except Exception as error:
        raise InputError(
            f"Your {name} raised {type(error).__name__}: {error}. "
            "It is called with the weights, the assets and the date."
        ) from error
    constraints = list(made) if isinstance(made, list | tuple) else [made]
    if not all(isinstance(each, cp.Constraint) and each.is_dcp() for each in constraints):
        raise InputError(f"Your {name} must return convex cvxpy constraints on the weights.")
    return constraints
