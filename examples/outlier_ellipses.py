"""Heavy tails distort the sample covariance, and a cluster of outliers turns it round.

After Palomar's talk of 2014. The ellipses show shape, not size. Writes outlier_ellipses.png.
"""

import matplotlib.pyplot as plt
import numpy as np

from backtester.estimators import Cauchy, Sample

random = np.random.default_rng(0)
mean, scatter = np.ones(2), np.array([[1, 0.5], [0.5, 1]])
noise = random.multivariate_normal([0, 0], scatter, size=200)
samples = {
    "Cauchy tails": mean + noise / np.abs(random.normal(size=(200, 1))),
    "10% of the rows near (5, −5)": noise + np.where(np.arange(200)[:, None] < 20, [5, -5], mean),
}


def ellipse(centre, matrix):
    angles = np.linspace(0, 2 * np.pi, 200)
    root = np.linalg.cholesky(2 * matrix / np.trace(matrix))
    return centre[:, None] + 3 * root @ [np.cos(angles), np.sin(angles)]


figure, plots = plt.subplots(1, 2, figsize=(6.4, 3.7), layout="constrained")
for axes, (title, rows) in zip(plots, samples.items(), strict=True):
    axes.plot(*rows.T, ".", color="0.7", markersize=3)
    axes.plot(*ellipse(mean, scatter), "k--", label="Truth", zorder=3)
    for name, estimator in {"Sample": Sample(), "Cauchy": Cauchy(alpha=0)}.items():
        fit = estimator.fit(rows)
        correlation = fit.scatter[0, 1] / np.sqrt(fit.scatter.diagonal().prod())
        print(f"{title}, {name}: correlation {correlation:.2f}, against 0.5")
        axes.plot(*ellipse(fit.location, fit.scatter), label=name)
    axes.set(title=title, xlim=(-6, 9), ylim=(-8, 7), aspect="equal")
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
figure.savefig("outlier_ellipses.png", dpi=130)
