"""Inputs with the results of R and of the methods' authors. See cases/README.md."""

import json
from functools import cache
from pathlib import Path

import numpy as np

CASES = Path(__file__).with_name("cases")


def rows(name, folder=CASES):
    """A case's observations. The name may end in .csv."""
    return np.loadtxt((folder / name).with_suffix(".csv"), delimiter=",")


@cache
def results(name, folder=CASES):
    return json.loads((folder / f"{name}.json").read_text())


def cases_with(method):
    """The names of the cases that hold a result of this method."""
    return [path.stem for path in sorted(CASES.glob("*.csv")) if method in results(path.stem)]


def assert_matches(actual, stored, tolerance=1e-6):
    """Compare with a stored vector or matrix, in full or probe form, relative to its size."""
    if isinstance(stored, dict):
        j = np.arange(1, len(actual) + 1)
        probe = np.column_stack([np.ones(len(j)), np.cos(j), np.sin(j**2)])
        assert_matches(np.diagonal(actual), stored["diag"], tolerance)
        assert_matches(actual @ probe, stored["times_probe"], tolerance)
        assert abs(np.linalg.slogdet(actual)[1] - stored["logdet"]) <= tolerance * len(j)
    else:
        np.testing.assert_allclose(actual, stored, rtol=0, atol=tolerance * np.abs(stored).max())
