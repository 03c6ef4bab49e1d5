"""The recursions of GARCH and DCC, compiled. Importing this module imports numba.

A loss is minus twice the Gaussian log likelihood of a row, on average and less its constant.
Each innermost loop runs across a few series, which lets the compiler use vector instructions.
"""

import numpy as np

from backtester.estimators.scales.compiled import kernel
from backtester.linalg import Array, Indices

LANES = 32
# A logarithm costs more than all the rest of a row, so one is taken of a product of this many.
ROWS_PER_LOG = 24


@kernel
def garch_variances(squares: Array, backcasts: Array, parameters: Array) -> Array:
    """n + 1 rows by assets, the last row a forecast."""
    n, p = squares.shape
    variances = np.empty((n + 1, p))
    for i in range(p):
        omega, alpha, beta = parameters[i]
        variances[0, i] = omega + (alpha + beta) * backcasts[i]
        for t in range(n):
            variances[t + 1, i] = omega + alpha * squares[t, i] + beta * variances[t, i]
    return variances


# The rows of the table in which a kernel keeps each series' state and sums.
OMEGA, ALPHA, BETA, LAST, SQUARE, H, HW, HA, HB, HWB, HAB, HBB, PRODUCT = range(13)
LOSS, W, A, B, WW, WA, WB, AA, AB, BB = range(13, 23)


@kernel
def garch_losses(squares: Array, backcasts: Array, assets: Indices, parameters: Array) -> Array:
    """Each asset's loss at its own (ω, α, β), with its gradient and its Hessian's upper half.

    h is the variance, and the suffixes w, a and b mark derivatives by the three parameters.
    """
    n, sums = len(squares), np.empty((len(assets), 10))
    for first in range(0, len(assets), LANES):
        lanes = min(LANES, len(assets) - first)
        s = np.zeros((BB + 1, LANES))
        for k in range(lanes):
            s[OMEGA, k], s[ALPHA, k], s[BETA, k] = parameters[first + k]
            s[H, k] = s[LAST, k] = backcasts[assets[first + k]]
            s[PRODUCT, k] = 1
        for t in range(n):
            for k in range(lanes):
                s[SQUARE, k] = squares[t, assets[first + k]]
            for k in range(lanes):
                beta, last = s[BETA, k], s[LAST, k]
                hwb = s[HWB, k] = s[HW, k] + beta * s[HWB, k]
                hab = s[HAB, k] = s[HA, k] + beta * s[HAB, k]
                hbb = s[HBB, k] = 2 * s[HB, k] + beta * s[HBB, k]
                hw = s[HW, k] = 1 + beta * s[HW, k]
                ha = s[HA, k] = last + beta * s[HA, k]
                hb = s[HB, k] = s[H, k] + beta * s[HB, k]
                h = s[H, k] = s[OMEGA, k] + s[ALPHA, k] * last + beta * s[H, k]
                s[LAST, k] = s[SQUARE, k]
                inverse = 1 / h
                ratio = s[SQUARE, k] * inverse
                slope, bend = (1 - ratio) * inverse, (2 * ratio - 1) * inverse * inverse
                s[PRODUCT, k] *= h
                s[LOSS, k] += ratio
                s[W, k] += slope * hw
                s[A, k] += slope * ha
                s[B, k] += slope * hb
                s[WW, k] += bend * hw * hw
                s[WA, k] += bend * hw * ha
                s[WB, k] += bend * hw * hb + slope * hwb
                s[AA, k] += bend * ha * ha
                s[AB, k] += bend * ha * hb + slope * hab
                s[BB, k] += bend * hb * hb + slope * hbb
            if (n - 1 - t) % ROWS_PER_LOG == 0:
                for k in range(lanes):
                    s[LOSS, k] += np.log(s[PRODUCT, k])
                    s[PRODUCT, k] = 1
        for k in range(lanes):
            for j in range(10):
                sums[first + k, j] = s[LOSS + j, k] / n
    return sums


X, Y, TARGET, SX, SY, SXY, DX, DY, DXY = range(9)


@kernel
def dcc_loss(
    e: Array, pairs: Indices, targets: Array, a: float, b: float
) -> tuple[float, float, float]:
    """The mean loss of the correlations of assets i and i + 1, and its derivatives by a and b.

    Q = C + aS, where S sums past eeᵀ − C with the weights 1, b, b², ..., and D is the derivative
    of S by b. The suffixes x, y and xy mark the three entries of a pair.
    """
    n, loss, by_a, by_b = len(e), 0.0, 0.0, 0.0
    for first in range(0, len(pairs), LANES):
        lanes = min(LANES, len(pairs) - first)
        s = np.zeros((PRODUCT + 1, LANES))
        for k in range(lanes):
            s[TARGET, k], s[PRODUCT, k] = targets[pairs[first + k]], 1
        for t in range(n):
            for k in range(lanes):
                s[X, k], s[Y, k] = e[t, pairs[first + k]], e[t, pairs[first + k] + 1]
            for k in range(lanes):
                x, y, target = s[X, k], s[Y, k], s[TARGET, k]
                sx, sy, sxy, dx, dy, dxy = (
                    s[SX, k],
                    s[SY, k],
                    s[SXY, k],
                    s[DX, k],
                    s[DY, k],
                    s[DXY, k],
                )
                qx, qy = 1 + a * sx, 1 + a * sy
                scale = 1 / np.sqrt(qx * qy)
                r = (target + a * sxy) * scale
                inverse = 1 / (1 - r * r)
                distance = (x * x + y * y - 2 * r * x * y) * inverse
                slope = 2 * (r * distance - r - x * y) * inverse * scale
                loss += distance
                by_a += slope * (sxy - r * scale * (sx * qy + sy * qx) / 2)
                by_b += slope * (dxy - r * scale * (dx * qy + dy * qx) / 2)
                s[PRODUCT, k] *= inverse
                s[DX, k], s[DY, k], s[DXY, k] = sx + b * dx, sy + b * dy, sxy + b * dxy
                s[SX, k], s[SY, k] = x * x - 1 + b * sx, y * y - 1 + b * sy
                s[SXY, k] = x * y - target + b * sxy
            if (n - 1 - t) % ROWS_PER_LOG == 0:
                for k in range(lanes):
                    loss -= np.log(s[PRODUCT, k])
                    s[PRODUCT, k] = 1
    terms = len(pairs) * n
    return loss / terms, by_a / terms, a * by_b / terms
