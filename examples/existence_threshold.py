"""With 8 rows of 10 assets, regularized Tyler exists only for alpha > 1.

After Palomar's talk of 2014. backtester refuses alpha = 0.96 before it iterates, so the talk's
iteration is written out here to show what would happen. Writes existence_threshold.png.
"""

import matplotlib.pyplot as plt
import numpy as np

from backtester.errors import NoEstimateError
from backtester.estimators import Tyler

n, p = 8, 10
rows = np.random.default_rng(0).normal(size=(n, p))


def conditions(alpha, form):
    """The scatter's condition number at each step, until it is numerically singular."""
    scatter, rho = np.eye(p), n / (n + 2 * alpha)
    for _ in range(2500):
        if (condition := np.linalg.cond(scatter)) > 1e12:
            return
        yield condition
        inverse = np.linalg.inv(scatter)
        weights = rho * p / n / np.sum(rows @ inverse * rows, axis=1)
        loading = (1 - rho) * (p / np.trace(inverse) if form == "Wiesel" else 1)
        scatter = rows.T * weights @ rows + loading * np.eye(p)


figure, plots = plt.subplots(1, 2, figsize=(6.4, 3.2), layout="constrained", sharey=True)
for axes, alpha in zip(plots, (0.96, 1.04), strict=True):
    for form in ("KL", "Wiesel"):
        axes.semilogy(list(conditions(alpha, form)), label=f"{form} penalty")
    try:
        fit = Tyler(alpha=alpha, centre=0).fit(rows)
        axes.axhline(np.linalg.cond(fit.scatter), color="black", linestyle=":", label="backtester")
        print(f"At alpha = {alpha}, Newton's method takes {fit.info['iterations']} steps.")
    except NoEstimateError as refusal:
        print(refusal)
    axes.set(title=f"alpha = {alpha}", xlabel="Step")
    axes.spines[["top", "right"]].set_visible(False)
plots[0].set_ylabel("Condition number")
plots[1].legend(frameon=False)
figure.savefig("existence_threshold.png", dpi=130)
