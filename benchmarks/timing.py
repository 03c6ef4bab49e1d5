"""What the benchmarks share: clocks and data."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import scipy.linalg  # noqa: F401  (loaded now, so that its BLAS is limited too)
from threadpoolctl import threadpool_limits

import backtester

ROOT = Path(__file__).parents[1]
RELEASE = "e7b56cb"
PACKAGES = ("numpy", "pandas", "cvxpy", "numba", "skfolio", "PyPortfolioOpt", "statsmodels")


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return (
        f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores, "
        f"{platform.system()}, Python {platform.python_version()}, {packages}."
    )


def timed(work, seconds=1.0):
    """The median time of as many calls as fit, on one BLAS thread, and the last call's result."""
    times = []
    with threadpool_limits(1):
        while sum(times) < seconds:
            began = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - began)
    return statistics.median(times), result


# A child starts from its parent's peak memory, so a small process must stand in between.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*arguments, code=ROOT, cache=None, one_core=False):
    """The seconds that a Python process takes, and its peak memory in GB.

    It runs the backtester in the folder ``code``, and its cache is empty unless one is given.
    """
    launch = [sys.executable, "-P", "-c", LAUNCHER, sys.executable, "-P", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as empty:
        paths = os.pathsep.join(map(str, (code, ROOT)))
        environment = os.environ | {"PYTHONPATH": paths, "XDG_CACHE_HOME": str(cache or empty)}
        environment["MPLCONFIGDIR"] = matplotlib.get_cachedir()  # Its list of fonts is built once.
        pin = pin_to_one_core if one_core else None
        printed = subprocess.check_output(launch, cwd=ROOT, env=environment, preexec_fn=pin)
    seconds, peak = map(float, printed.split())
    return seconds, peak * (1e-9 if sys.platform == "darwin" else 1024e-9)


def pin_to_one_core():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def command(*arguments, **options):
    return process("-m", "backtester", *arguments, **options)


@contextmanager
def release():
    """A folder with the code of the last release, its kernels and bytecode compiled."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(
            ["git", "archive", RELEASE, "backtester", "configs"], cwd=ROOT
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        study = Path(folder, "configs", "sp500_weekly.yaml")
        for code in (folder, ROOT):
            with tempfile.TemporaryDirectory() as out:
                command("run", study, "--out", Path(out, "run"), code=code)
        yield folder


def shown(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


@cache
def real_returns(frequency, assets):
    """Of the sample's stocks that are quoted throughout, an even spread."""
    daily = backtester.read_returns(sample="sp500", start="2000-12", end="2012-08")
    whole = daily.loc[:, (daily.notna().mean() > 0.995) & daily.iloc[[0, -1]].notna().all()]
    whole = whole.iloc[:, np.linspace(0, whole.shape[1] - 1, assets).astype(int)].fillna(0)
    assert whole.columns.is_unique
    rule = {"weekly": "W-FRI", "monthly": "ME"}.get(frequency)
    return (1 + whole).resample(rule).prod()[1:] - 1 if rule else whole


SHAPES = {(36, 450): "monthly", (252, 450): "daily", (104, 40): "weekly"}


def real_windows(rows, assets, count):
    returns = real_returns(SHAPES[rows, assets], assets).to_numpy()
    ends = np.linspace(rows, len(returns), count).astype(int)
    return [returns[end - rows : end].copy() for end in ends]


def synthetic_prices(days, assets):
    """Heavy-tailed daily prices with a market and ten sectors."""
    rng = np.random.default_rng(0)
    returns = rng.standard_t(5, (days, assets)) * rng.uniform(0.006, 0.02, assets)
    returns += 0.008 * rng.standard_t(5, (days, 1)) * rng.uniform(0.3, 1.5, assets)
    returns += 0.004 * rng.standard_normal((days, 10))[:, np.arange(assets) % 10]
    return pd.DataFrame(
        100 * np.exp(returns.cumsum(axis=0) / 1.5),
        pd.bdate_range("2000-01-03", periods=days, name="date"),
        [f"S{number:04}" for number in range(assets)],
    )
