"""The definitions in docs/shrinkage-estimators.md, with loops and p × p matrices."""

import numpy as np


def qis_eigenpairs(x, n):
    p = x.shape[1]
    eigenvalues, vectors = np.linalg.eigh(x.T @ x / n)
    rank = min(p, n)
    d = qis_eigenvalues(eigenvalues[-rank:], n, p)
    if (unsmoothed := min(int(2 * rank**0.5) - abs(p - n), rank // 2)) > 0:
        for i in range(p - rank + unsmoothed):
            d[i] = max(d[i], d[p - rank + unsmoothed])
    return d * eigenvalues.sum() / d.sum(), vectors


def qis_eigenvalues(eigenvalues, n, p):
    c, inverses = p / n, 1 / eigenvalues
    h = (min(c**2, c**-2) / p) ** 0.35
    d = [1 / ((c - 1) * inverses.mean()) for _ in range(p - n)]
    for own in inverses:
        denominators = (inverses - own) ** 2 + h**2 * inverses**2
        theta = np.mean(inverses * (inverses - own) / denominators)
        a = theta**2 + np.mean(h * inverses**2 / denominators) ** 2
        d.append(1 / own / (a if p > n else (1 - c) ** 2 + 2 * c * (1 - c) * theta + c**2 * a))
    return np.array(d)


def qis(x):
    """Of rows that are already centred."""
    d, vectors = qis_eigenpairs(x, len(x) - 1)
    return vectors * d @ vectors.T


def rcnl(rows, steps):
    """From the authors' start, V = I."""
    n, p = rows.shape
    s = rows.std(axis=0, ddof=1)
    z = (rows - rows.mean(axis=0)) / s
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    fixed, v = np.sort(qis_eigenpairs(z, n - 1)[0]), np.eye(p)
    for _ in range(steps):
        v = np.linalg.eigh(sum(np.outer(r, r) / (r @ (v / fixed) @ v.T @ r) for r in z))[1]
    sigma = qis(np.array([r / np.sqrt(r @ (v / fixed) @ v.T @ r / p) for r in z])) * np.outer(s, s)
    return sigma * (s @ s) / np.trace(sigma)


def expected_size(sizes, row, half_life):
    decay = 2 ** (-1 / half_life)
    recent = sum((1 - decay) * decay ** (row - 1 - t) * sizes[t] for t in range(row))
    return (recent + (1 + decay**row) * sizes.mean(axis=0)) / 2


def composite(rows):
    n, p = rows.shape
    x = rows - rows.mean(axis=0)
    s = np.abs(x).mean(axis=0)
    x = x / s
    fast, slow = (w / w.sum() for w in (np.arange(n + 7.0, 7, -1) ** -k for k in (1, 0.25)))
    g = np.array([expected_size(np.abs(x), t, n / 6) for t in range(n + 1)])
    g /= g.mean(axis=1, keepdims=True)

    z = np.clip(x / g[:n] / _sizes(x / g[:n]), -2, 2)
    root = np.sqrt(slow)[:, None]
    beta = np.linalg.lstsq(root * z.mean(axis=1, keepdims=True), root * z)[0][0]
    m = z.mean(axis=1) * _sizes(x / g[:n])[:, 0]

    e = x - g[:n] * np.outer(m, beta)
    a = np.abs(e).mean(axis=0)
    u = e / a / _sizes(e / a)
    sigma = a * np.mean(fast @ np.abs(e / a)) * (fast @ np.abs(u)) / np.mean(fast @ np.abs(u))

    y = np.clip(u / g[:n], -2, 2) * root
    y /= np.linalg.norm(y, axis=0)
    eigenvalues, vectors = np.linalg.eigh(y.T @ y)
    d = qis_eigenvalues(eigenvalues[-min(p - 1, n - 2) :], n - 2, p if p > n - 2 else p - 1)
    d = np.append([d.min()] * (p - len(d)), d)
    nonlinear = vectors * np.maximum(d, max(d[0], np.median(d))) @ vectors.T
    nonlinear /= np.sqrt(np.outer(nonlinear.diagonal(), nonlinear.diagonal()))
    count = min(int(n**0.5), p // 4)
    shares, explained = _clusters(y, (vectors * np.sqrt(np.abs(eigenvalues)))[:, p - count :])
    weight = 0.6 * n / (n + 100)
    correlation = (1 - weight) * nonlinear + weight * explained
    np.fill_diagonal(correlation, 1)
    residual = correlation * np.outer(sigma, sigma)

    peers = sum(k * np.average(beta - beta.mean(), weights=k) for k in shares.T) + beta.mean()
    loading = g[n] * (0.75 * beta + 0.25 * peers)
    market = max(0.75 * (fast @ np.abs(m)) ** 2 - residual.mean(), 0)
    units = np.outer(s, s) * x.var(axis=0, ddof=1).mean()
    return units * (market * np.outer(loading, loading) + residual)


def _sizes(rows):
    sizes = np.sqrt(np.mean(rows**2, axis=1, keepdims=True))
    return np.maximum(sizes, sizes.mean() / 2)


def _clusters(y, left):
    seeds = []
    for _ in range(left.shape[1]):
        seeds.append(np.linalg.norm(left, axis=1).argmax())
        seed = left[seeds[-1]]
        left = left - np.outer(left @ seed, seed) / (seed @ seed)
    centres = y[:, seeds]
    for _ in range(5):
        c = np.maximum(y.T @ centres, 0)
        shares = np.array([row**2 / (row @ row) if row.any() else row for row in c])
        centres = y @ (shares * c)
        centres /= np.linalg.norm(centres, axis=0)
    fitted = centres @ (shares * np.maximum(y.T @ centres, 0)).T
    return shares, fitted.T @ fitted
