"""A name that the report still imports from here."""

import pandas as pd

from backtester.analysis.inference.pairwise import Contest
from backtester.analysis.paths import Paths


def compare(returns: object, labels: object, paths: Paths) -> pd.DataFrame:
    return Contest.of(paths).table
