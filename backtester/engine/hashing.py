"""Hashes of what a result depends on: data, parameters and code."""

import hashlib
import platform
import sys
from collections.abc import Collection, Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from backtester.errors import PACKAGE
from backtester.estimators import entries
from backtester.estimators.base import Estimator
from backtester.estimators.registry import describe
from backtester.user_code import is_users, location

LIBRARIES = (
    "backtester",
    "numpy",
    "scipy",
    "pandas",
    "cvxpy",
    "cvxpy-base",
    "daqp",
    "clarabel",
    "highspy",
    "numba",
    "matplotlib",
)


def digest(*parts: Any) -> bytes:
    """A SHA-256 of arrays, Series, bytes, and plain values that their ``repr`` tells apart."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, pd.Series):
            hashed.update(digest(part.index.tolist(), part.tolist()))
        elif isinstance(part, dict) and all(type(value) is float for value in part.values()):
            hashed.update(digest(list(part), np.array(list(part.values()))))
        elif isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype}{part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hashed.update(f"{part!r},".encode())
    return hashed.digest()


def identity(thing: Any, names: Iterable[str]) -> str:
    """Equal for things that are the same: in any process, if the named code lies in files."""
    known = entries.fingerprint(thing)
    if all("<" not in name and location(name.partition(":")[0]) for name in names):
        return known
    import cloudpickle

    # What is made in a function or a notebook is not told apart by its name.
    try:
        return digest(known, cloudpickle.dumps(thing)).hex()
    except Exception:
        return uuid4().hex


def outside_names(estimator: Estimator) -> list[str]:
    """The module:Name of whatever in it is not our own code."""
    return list(entries.references_in(describe(estimator))) if estimator.is_outside else []


def code_hash(outside: Collection[str]) -> bytes:
    """A hash of our code, the libraries' versions, these modules and where imports are found."""
    found_in = [str(Path(entry).resolve()) for entry in sys.path] if outside else []
    own = _own_code(), platform.machine(), versions(outside)
    return digest(*own, source_hashes(outside), found_in)


def source_hashes(modules: Collection[str]) -> dict[str, str]:
    """By module that has a file, a SHA-256 of it, or of its package's Python files in order."""
    return {
        name: hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
        for name in sorted(modules)
        if (files := _sources(name))
    }


def versions(outside: Collection[str] = ()) -> dict[str, str]:
    """What a loaded module says of itself counts above what its installer recorded."""
    packages = {name.partition(".")[0] for name in outside if not is_users(name)}
    found = {"python": platform.python_version()}
    for name in (*LIBRARIES, *sorted(packages)):
        loaded = getattr(sys.modules.get(name), "__version__", None)
        if known := loaded if isinstance(loaded, str) else _recorded_version(name):
            found[name] = known
    return found


@cache
def _recorded_version(name: str) -> str | None:
    try:
        return version(name if name in LIBRARIES else packages_distributions()[name][0])
    except (PackageNotFoundError, KeyError):
        return None


@cache
def _own_code() -> bytes:
    return digest(*(file.read_bytes() for file in sorted(PACKAGE.rglob("*.py"))))


def _sources(name: str) -> list[Path]:
    place = location(name.partition(".")[0]) or location(name)
    if place is None or not place.exists():
        return []
    return sorted(place.rglob("*.py")) if place.is_dir() else [place]
