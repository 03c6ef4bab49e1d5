"""One bad row sends Ledoit and Wolf's shrinkage to 1, and leaves MRCD's where it was.

After Boudt's talk of 2018, on simulated returns. Writes shrinkage_and_one_outlier.png.
"""

import matplotlib.pyplot as plt
import numpy as np

from backtester.estimators import MRCD, LedoitWolf

random = np.random.default_rng(0)
percent_returns = 2 * random.normal(size=(200, 1)) + 5 * random.normal(size=(200, 100))

values = np.linspace(-100, 200, 61)
ledoit_wolf, mrcd = [], []
for value in values:
    percent_returns[0] = value
    ledoit_wolf.append(LedoitWolf().fit(percent_returns).info["shrinkage"])
    mrcd.append(MRCD().fit(percent_returns).info["rho"])

figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
for name, weights in {"Ledoit-Wolf": ledoit_wolf, "MRCD, max_condition 50": mrcd}.items():
    print(f"{name}: from {min(weights):.2f} to {max(weights):.2f}")
    axes.plot(values, weights, label=name)
axes.set(xlabel="Every return in the first row (%)", ylabel="Weight on the target", ylim=(0, 1.05))
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="center right")
figure.savefig("shrinkage_and_one_outlier.png", dpi=130)
