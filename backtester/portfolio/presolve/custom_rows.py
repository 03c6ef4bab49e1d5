"""A user's linear constraints as rows of numbers, which the shortcuts can take."""

from dataclasses import replace

import numpy as np

from backtester.portfolio.custom import custom_constraints
from backtester.portfolio.limits import Group, Limits
from backtester.portfolio.modelling import cvxpy


def as_linear(limits: Limits) -> Limits | None:
    """The same limits with each custom one as rows, if all of them are linear in the weights."""
    if not limits.custom:
        return limits
    from scipy.sparse import csc_array

    cp = cvxpy()
    equality, inequality = cp.constraints.Equality, cp.constraints.Inequality
    w = cp.Variable(len(limits.assets), value=np.zeros(len(limits.assets)))
    groups = list(limits.groups)
    for name, constraints in custom_constraints(limits.custom, w).items():
        for constraint in constraints:
            plain = isinstance(constraint, equality | inequality) and constraint.expr.is_affine()
            if not plain or [variable.id for variable in constraint.variables()] != [w.id]:
                return None
            highs = -np.ravel(constraint.expr.value, order="F")
            lows = highs if isinstance(constraint, equality) else np.full(len(highs), -np.inf)
            rows = csc_array(constraint.expr.grad[w], shape=(w.size, len(highs))).toarray().T
            groups += (Group(name, *row) for row in zip(rows, lows, highs, strict=True))
    return replace(limits, groups=tuple(groups), custom=())
