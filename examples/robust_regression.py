"""Set MRCD's regression beside least squares. Writes robust_regression.png."""

from argparse import ArgumentParser
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from backtester.estimators import MRCD, Sample
from backtester.estimators.regression import regress

parser = ArgumentParser(description=__doc__)
parser.add_argument("csv", nargs="?", default=Path(__file__).with_name("animals.csv"))
parser.add_argument("--response", default="log_brain_g", help="regressed on all other columns")
parser.add_argument("--plot", default="log_body_kg", help="the predictor to draw")
parser.add_argument("--rows", type=int, help="how many rows MRCD keeps; default 75%%")
arguments = parser.parse_args()

X = pd.read_csv(arguments.csv, index_col=0)
y, x = X.pop(arguments.response), X[arguments.plot]
robust = regress(X, y, MRCD(subset_rows=arguments.rows, max_condition=1000))
fits = {"Least squares": regress(X, y, Sample()), "MRCD": robust}
slopes = pd.DataFrame({name: fit.slopes for name, fit in fits.items()}, index=X.columns)
left_out = robust.fit.row_weights == 0
print(slopes.round(3), "Left out: " + ", ".join(map(str, X.index[left_out])), sep="\n")

figure, axes = plt.subplots(figsize=(6.4, 4), layout="constrained")
axes.plot(x[~left_out], y[~left_out], "o", color="#0072b2")
axes.plot(x[left_out], y[left_out], "^", color="#d55e00", label="Left out by MRCD")
for name in X.index[left_out]:
    axes.annotate(name, (x[name], y[name]), (-5, 0), textcoords="offset points", ha="right")
for (name, fit), style in zip(fits.items(), ("dashed", "solid"), strict=True):
    # The other predictors are held at the fit's own centre.
    centre = fit.fit.location[[X.columns.get_loc(x.name), -1]]
    slope = slopes.loc[x.name, name]
    axes.axline(centre, slope=slope, color="black", linestyle=style, label=f"{name}: {slope:.2f}")
axes.set(xlabel=x.name, ylabel=y.name)
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False)
figure.savefig("robust_regression.png", dpi=130)
