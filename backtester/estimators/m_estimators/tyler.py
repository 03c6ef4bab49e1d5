"""Tyler's estimator: Σ = ρ (p/n) Σᵢ xᵢ xᵢᵀ / (xᵢᵀ Σ⁻¹ xᵢ) + (1 − ρ) T, with ρ = n / (n + 2α)."""

import math
from functools import partial
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from backtester.estimators.estimate import Estimate
from backtester.estimators.m_estimators.centres import Centre, centred
from backtester.estimators.m_estimators.first_guess import FirstGuess
from backtester.estimators.m_estimators.iteration import Convergence
from backtester.estimators.m_estimators.leverage import solve_row_weights
from backtester.estimators.m_estimators.penalty import REMEDY, Shrinkage, Threshold, variance_ratio
from backtester.estimators.m_estimators.subspaces import Subspace, crowded_subspaces
from backtester.estimators.m_estimators.targets import Target, target_plus_rows
from backtester.estimators.observations import Observations
from backtester.linalg import Array


class Directions(NamedTuple):
    """The centred, whitened rows at unit length. A row at the centre has none, and is dropped."""

    rows: Array
    gram: Array | None
    guess: FirstGuess
    threshold: Threshold


def directions(data: Observations, centre: Centre, target: Target) -> Directions:
    around = data.shared(centred, centre, target)
    kept = around.squares > 0
    rows = around.whitened[kept]
    rows /= np.sqrt(around.squares[kept])[:, None]
    n, p = rows.shape
    gram = rows @ rows.T if n <= p else None
    return Directions(rows, gram, FirstGuess(rows), threshold(n, p, crowded_subspaces(rows, gram)))


def threshold(n: int, p: int, crowded: list[Subspace]) -> Threshold:
    """Each proper subspace of dimension d must hold fewer than (n + 2α) d / p rows."""
    proper = [(m, d) for m, d in [(1, 1), *crowded] if d < p]
    if not proper:
        return Threshold(-np.inf, "")
    m, d = max(proper, key=lambda subspace: (subspace[0] / subspace[1], subspace))
    cause = f"{m if m < n else 'all'} of the {n} centred rows lie in {d} of {p} dimensions"
    return Threshold((m * p / d - n) / 2, cause if m > 1 else f"there are {n} rows for {p} assets")


def solve(z: Directions, alpha: float, strength: float) -> tuple[Array, Convergence]:
    """The weights w for which I + Σ wᵢ zᵢ zᵢᵀ, or at α = 0 the sum alone, is the estimate."""
    n, p = z.rows.shape
    kappa, start = np.full(n, p / (n + 2 * alpha)), z.guess.weights(alpha, strength)
    return solve_row_weights(z.rows, kappa, start, REMEDY, ridge=alpha > 0, gram=z.gram)


def chen_wiesel_hero_intensity(z: Directions) -> float:
    n, p = z.rows.shape
    gram = z.rows.T @ z.rows if z.gram is None else z.gram
    q = (p / n) ** 2 * np.vdot(gram, gram)
    numerator = p**2 + (1 - 2 / p) * q
    denominator = p**2 - n * p - 2 * n + (n + 1 + 2 * (n - 1) / p) * q
    return float(numerator / denominator) if p > 1 and numerator < denominator else 1.0


class Tyler(Shrinkage):
    """Tyler's scatter, which uses only each row's direction, shrunk towards a target.

    ``scatter`` has no units. ``covariance`` is scaled to the assets' robust variances.

    Parameters
    ----------
    alpha : float, optional
        The penalty's weight α. 0 gives the plain estimator. Its valid range depends on the window.
    strength : float, default 0.2
        In place of ``alpha``: from 0, the least α that gives an estimate, to 1, all target.
    target : {"identity", "diagonal", "single_index"} or p × p matrix, default "identity"
        What the scatter is shrunk towards.
    centre : {"spatial_median", "median", "mean"}, float or p floats, default "spatial_median"
        How the rows are centred, or their known mean, in the units of the returns.
    form : {"kl", "wiesel", "loading"}, default "kl"
        The Kullback-Leibler penalty, Wiesel's (the same at trace 1), or diagonal loading.
    loading : float, optional
        With ``form="loading"``, the target's weight. Default: Chen, Wiesel and Hero's.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_t(4, size=(100, 5))
    >>> Tyler(strength=0.2).fit(X).info["alpha"]
    12.5
    """

    name = "tyler"
    source = (
        "Tyler (1987), Annals of Statistics 15(1); Sun, Babu and Palomar (2014), IEEE "
        "Transactions on Signal Processing 62(19)"
    )

    centre: Centre = "spatial_median"
    form: Literal["kl", "wiesel", "loading"] = "kl"
    loading: Annotated[float, Field(gt=0, le=1)] | None = None

    @model_validator(mode="after")
    def _weight_suits_form(self) -> Self:
        if self.form == "loading" and (self.alpha, self.strength) != (None, None):
            raise ValueError("form: loading has no alpha or strength. Give or tune loading.")
        if self.form != "loading" and self.loading is not None:
            raise ValueError("loading belongs to diagonal loading. Add form: loading.")
        return self

    def check_shape(self, rows: int, assets: int) -> None:
        rank = rows - (self.centre in ("mean", "spatial_median"))
        self.penalty(rows, threshold(rows, assets, [Subspace(rows, max(rank, 1))]))

    def check_rows(self, data: Observations) -> None:
        super().check_rows(data)
        if self.alpha is not None:
            z = data.shared(directions, self.centre, self.target)
            self.penalty(len(z.rows), z.threshold, data)

    def estimate(self, data: Observations) -> Estimate:
        around = data.shared(centred, self.centre, self.target)
        z = data.shared(directions, self.centre, self.target)
        n, info = len(z.rows), self.stand_ins(data)
        chosen: Tyler = self
        if self.form == "loading":
            info["loading"] = self.loading or chen_wiesel_hero_intensity(z)
            chosen = self._loaded(z, info["loading"])
        alpha, strength = chosen.penalty(n, z.threshold, data)
        on_directions, convergence = solve(z, alpha, strength)
        on_target = 2 * alpha / (n + 2 * alpha)
        weights, kept = np.zeros(data.n), around.squares > 0
        weights[kept] = (on_target or 1) * on_directions / around.squares[kept]
        matrix = target_plus_rows(on_target, around.target, around.rows, weights)
        if self.form != "kl" or alpha == 0:
            matrix = matrix.rescaled(matrix.diagonal().sum() ** -0.5)
        info |= {"alpha": alpha, "strength": strength, **convergence._asdict()}
        return Estimate(around.centre, matrix, info, partial(variance_ratio, data, matrix), weights)

    def _loaded(self, z: Directions, loading: float) -> "Tyler":
        """The penalized estimator that equals diagonal loading.

        Its S = I + Σ wᵢ zᵢ zᵢᵀ satisfies loading · ρ · tr S = (1 − loading) p, and the left side
        falls as the strength rises.
        """
        from scipy.optimize import brentq

        n, p = z.rows.shape

        def at(log_odds: float) -> Tyler:
            return self.model_copy(update={"strength": 1 / (1 + math.exp(-log_odds))})

        def surplus(log_odds: float) -> float:
            alpha, strength = at(log_odds).penalty(n, z.threshold)
            trace = p + solve(z, alpha, strength)[0].sum()
            return loading * n / (n + 2 * alpha) * trace - (1 - loading) * p

        # The bracket widens from the middle, since a strength near 0 is the hardest to solve.
        inner, side = 0.0, np.sign(surplus(0.0)) or 1.0
        for outer in side * np.arange(3, 22, 3):
            if side * surplus(outer) <= 0:
                return at(brentq(surplus, inner, outer, xtol=1e-10))
            inner = outer
        return at(inner)

    def estimated_risk(self, data: Observations) -> float:
        """Yang, Couillet and McKay's estimate of the budget-only minimum-variance portfolio's risk.

        It needs no validation rows. It is known up to a factor that depends on the data, centre
        and target, but not on α.
        """
        fit = self.estimate(data)
        around = data.shared(centred, self.centre, self.target)
        kept = around.squares > 0
        rows = around.rows[kept]
        distances = fit.distances(data.values[kept])
        kappa = data.p / (len(rows) + 2 * fit.info["alpha"])
        portfolio = fit.matrix.solve(np.ones(data.p))
        returns = rows @ portfolio / portfolio.sum()
        typical = np.mean(distances / around.squares[kept])
        return float(data.p * typical * np.mean(returns**2 / distances) / (1 - kappa) ** 2)
