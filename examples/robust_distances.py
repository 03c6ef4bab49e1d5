"""Plot each row's robust distance, the cutoff and the outliers. Writes robust_distances.png."""

from argparse import ArgumentParser
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from backtester.estimators.outliers import find_outliers

parser = ArgumentParser(description=__doc__)
parser.add_argument("csv", nargs="?", default=Path(__file__).with_name("animals.csv"))
table = pd.read_csv(parser.parse_args().csv, index_col=0)

outliers = find_outliers(table)
print("Outliers:", ", ".join(map(str, table.index[outliers.rows])))

numbers, distances = np.arange(1, len(table) + 1), np.sqrt(outliers.distances)
figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
axes.plot(numbers, distances, "o", color="#0072b2")
axes.plot(numbers[outliers.rows], distances[outliers.rows], "o", color="#d55e00")
axes.axhline(np.sqrt(outliers.cutoff), color="grey", linestyle="dashed")
for row in outliers.rows:
    place = numbers[row], distances[row]
    axes.annotate(table.index[row], place, (0, 5), textcoords="offset points", ha="center")
axes.set(xlabel="Row", ylabel="Robust distance", ylim=(0, 1.12 * distances.max()))
axes.spines[["top", "right"]].set_visible(False)
figure.savefig("robust_distances.png", dpi=130)
