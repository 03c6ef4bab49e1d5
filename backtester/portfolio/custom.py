"""The user's own constraints."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from backtester.errors import InputError
from backtester.linalg import Array
from backtester.portfolio.modelling import cvxpy


def custom_constraints(
    custom: Sequence[Callable[[Any], Any]], w: Any, scale: Any = 1.0
) -> dict[str, list[Any]]:
    """The constraints on w / scale, where the scale is 1 or a cvxpy variable."""
    names = (f"custom constraint {number + 1}" for number in range(len(custom)))
    made = {name: _made(make, w, name) for name, make in zip(names, custom, strict=True)}
    if isinstance(scale, float):
        return made
    return {name: [_scaled(one, scale, name) for one in each] for name, each in made.items()}


def _scaled(constraint: Any, scale: Any, name: str) -> Any:
    """f(w) ≤ 0 becomes scale · f(w / scale) ≤ 0, which is convex too."""
    cp = cvxpy()
    if not isinstance(constraint, cp.constraints.Equality | cp.constraints.Inequality):
        raise InputError(f"Under this objective, your {name} must be written with <=, >= or ==.")
    if not constraint.expr.is_affine():
        return cp.perspective(cp.max(constraint.expr), scale) <= 0
    for variable in constraint.variables():
        variable.value = np.zeros(variable.shape)
    return type(constraint)(constraint.expr, (1 - scale) * constraint.expr.value)


def custom_breaches(
    custom: Sequence[Callable[[Any], Any]], weights: Array, tolerance: float
) -> list[str]:
    if not custom:
        return []
    cp = cvxpy()
    w = cp.Variable(len(weights))
    found = []
    for name, constraints in custom_constraints(custom, w).items():
        if all(variable is w for each in constraints for variable in each.variables()):
            w.value = weights
            excess = max((np.max(each.violation()) for each in constraints), default=0.0)
        else:
            # The user's own variables have no values yet, so ask how far the weights must move.
            excess = cp.Problem(cp.Minimize(cp.norm_inf(w - weights)), constraints).solve()
        if not excess <= tolerance:
            found.append(f"{name} (by {excess:.3g})")
    return found


def _made(make: Callable[[Any], Any], w: Any, name: str) -> list[Any]:
    try:
        made = make(w)
    except Exception as error:
        raise InputError(
            f"Your {name} raised {type(error).__name__}: {error}. "
            "It is called with the weights, the assets and the date."
        ) from error
    constraints = list(made) if isinstance(made, list | tuple) else [made]
    if not all(isinstance(each, cvxpy().Constraint) and each.is_dcp() for each in constraints):
        raise InputError(f"Your {name} must return convex cvxpy constraints on the weights.")
    return constraints
