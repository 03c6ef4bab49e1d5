"""The conflicts between limits that adding up reveals, with no solver."""

import numpy as np

from backtester.errors import InfeasibleError
from backtester.linalg import Array
from backtester.portfolio.limits import Limits
from backtester.settings import some

ROUNDING = 1e-12


def check_arithmetic(limits: Limits) -> None:
    lower, upper = limits.lower, limits.upper
    if (crossed := lower > upper + ROUNDING).any():
        at = int(crossed.argmax())
        one = np.arange(len(lower)) == at
        raise InfeasibleError(
            f"{limits.assets[at]} must hold at least {lower[at]:g} by "
            f"{_names(limits, 'lower', one)}, and at most {upper[at]:g} by "
            f"{_names(limits, 'upper', one)}. Loosen one of them."
        )
    _check_total(
        limits, "the portfolio", np.ones(len(lower), dtype=bool), limits.budget, limits.budget
    )
    for name, members, low, high, notes in limits.groups:
        if low > high + ROUNDING:
            raise InfeasibleError(
                f"{name} must hold at least {low:g}{notes[0]}, and at most {high:g}{notes[1]}. "
                "Loosen one of them."
            )
        _check_total(limits, name, members > 0, low, high, notes)
    if limits.signal is not None and limits.min_return > -np.inf:
        most = greatest_total(limits.signal, limits)
        if most < limits.min_return - ROUNDING:
            raise InfeasibleError(
                f"min_return asks for {limits.min_return:.2%} a year, and by the signal the bounds "
                f"on weights allow at most {most:.2%}. Lower it, or loosen the bounds."
            )
    if limits.counts_positions:
        _check_positions(limits)


def greatest_total(values: Array, limits: Limits) -> float:
    """The greatest values · w under the budget and the bounds. Infinite if a floor is missing."""
    if not np.isfinite(limits.lower).all():
        return np.inf
    order, spare = np.argsort(-values), limits.budget - limits.lower.sum()
    filled = np.minimum(np.cumsum((limits.upper - limits.lower)[order]), spare)
    return float(values @ limits.lower + values[order] @ np.diff(filled, prepend=0))


def _check_total(
    limits: Limits,
    name: str,
    inside: np.ndarray,
    low: float,
    high: float,
    notes: tuple[str, str] = ("", ""),
) -> None:
    floors, caps = limits.lower[inside], limits.upper[inside]
    if not len(caps) and not low - ROUNDING <= 0 <= high + ROUNDING:
        needed = f"at least {low:g}" if low > 0 else f"at most {high:g}"
        raise InfeasibleError(
            f"{name} must hold {needed}, and none of its members can be bought. "
            "Loosen that limit, or allow more assets."
        )
    if caps.sum() < low - ROUNDING:
        keys = _names(limits, "upper", inside)
        raise InfeasibleError(
            f"{keys} allows at most {_total(caps)}, and {name} needs {low:g}{notes[0]}. "
            f"Raise {keys}, or allow more assets."
        )
    if floors.sum() > high + ROUNDING:
        keys = _names(limits, "lower", inside)
        raise InfeasibleError(
            f"{keys} requires at least {_total(floors)}, and {name} may hold {high:g}{notes[1]}. "
            f"Loosen {keys}, or allow fewer assets."
        )


def _check_positions(limits: Limits) -> None:
    lower, upper, least = limits.lower, limits.upper, limits.min_position
    required = (lower > ROUNDING) | (upper < -ROUNDING)
    too_small = np.maximum(upper, -lower) < least - ROUNDING
    if (stuck := required & too_small).any():
        raise InfeasibleError(
            f"{some(np.array(limits.assets)[stuck])} must be held by "
            f"{_names(limits, 'lower', stuck)}, and cannot reach min_position {least:g} under "
            f"{_names(limits, 'upper', stuck)}. Loosen one of them."
        )
    if limits.max_assets is not None and required.sum() > limits.max_assets:
        raise InfeasibleError(
            f"{_names(limits, 'lower', required)} requires {required.sum()} assets to be held "
            f"({some(np.array(limits.assets)[required])}), and max_assets is "
            f"{limits.max_assets}. Loosen one of them."
        )
    caps = np.sort(upper[upper >= least - ROUNDING])[::-1][: limits.max_assets]
    if caps.sum() < limits.budget - ROUNDING:
        counted = len(caps) == limits.max_assets
        key = f"max_assets {limits.max_assets}" if counted else f"min_position {least:g}"
        raise InfeasibleError(
            f"With {key}, {_names(limits, 'upper', np.isfinite(upper))} allows at most "
            f"{_total(caps)}, and the portfolio needs {limits.budget:g}. Loosen one of them."
        )


def _names(limits: Limits, side: str, among: np.ndarray) -> str:
    """The bounds that are the tightest on this side for any of these assets."""
    tightest = getattr(limits, side)
    among = among & np.isfinite(tightest)
    return " with ".join(
        b.name for b in limits.bounds if (getattr(b, side) == tightest)[among].any()
    )


def _total(bounds: Array) -> str:
    if len(set(bounds)) == 1:
        return f"{len(bounds)} assets × {bounds[0]:g} = {bounds.sum():g}"
    return f"{bounds.sum():g} over {len(bounds)} assets"
