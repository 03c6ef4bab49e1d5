"""Hashes of what a result depends on: data, parameters and code."""

import dis
import hashlib
import inspect
import marshal
import platform
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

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
    """Of arrays, bytes, and plain values that their ``repr`` tells apart."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype}{part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hashed.update(f"{part!r},".encode())
    return hashed.digest()


def identity(estimator: Estimator) -> str:
    """Equal for estimators that are the same: in any process, if their classes lie in files."""
    known = entries.fingerprint(estimator)
    names = entries.references_in(describe(estimator)) if estimator.is_outside else ()
    if all("<" not in name and location(name.partition(":")[0]) for name in names):
        return known
    import cloudpickle

    # A class that is made in a function or a notebook is not told apart by its name.
    try:
        return digest(known, cloudpickle.dumps(estimator)).hex()
    except Exception:
        return uuid4().hex


def outside_modules(estimators: Iterable[Estimator], constraints: Iterable[Any]) -> frozenset[str]:
    """The modules that define whatever here is not our own code."""
    outside = (describe(estimator) for estimator in estimators if estimator.is_outside)
    names = [name.partition(":")[0] for entry in outside for name in entries.references_in(entry)]
    return frozenset([*names, *(getattr(each, "func", each).__module__ for each in constraints)])


def code_hash(outside: Collection[str]) -> bytes:
    """Of our code, the libraries, and whatever these modules may run."""
    parts: list[Any] = [_own_code(), platform.machine(), versions(outside)]
    files = {file for name in outside for file in _sources(name)}
    if own := [name for name in sorted(outside) if is_users(name)]:
        files.update(file for name in own for file in _nearby(name))
        loaded = [name for name in sorted(sys.modules) if is_users(name) and name != "__mp_main__"]
        files.update(file for name in loaded if (file := location(name)) and file.suffix == ".py")
        # A module that was edited since its import still runs as it was.
        parts += (code for name in loaded for code in _bytecode(sys.modules[name]))
    return digest(*parts, *(file.read_bytes() for file in sorted(files)))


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


def _nearby(name: str) -> Iterator[Path]:
    """What a user's module could import from beside it, once it runs."""
    for folder in {Path.cwd(), *(file.parent for file in _sources(name)[:1])}:
        for depth in ("*.py", "*/*.py", "*/*/*.py"):
            yield from (path for path in folder.glob(depth) if path.is_file())


def _bytecode(module: Any) -> Iterator[Any]:
    """Its functions with their defaults, and the constants that they read and never set."""
    spaces = [
        vars(module),
        *(vars(each) for each in vars(module).values() if isinstance(each, type)),
    ]
    members = [each for space in spaces for each in space.values() if inspect.isfunction(each)]
    read: set[str] = set()
    written: set[str] = set()
    for function in members:
        if function.__module__ == module.__name__:
            yield marshal.dumps(function.__code__, 2)
            defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
            yield list(filter(entries.is_scalar, defaults))
            read.update(function.__code__.co_names)
            steps = dis.get_instructions(function)
            written.update(s.argval for s in steps if s.opname in ("STORE_ATTR", "STORE_GLOBAL"))
    for space in spaces:
        yield [(k, v) for k, v in space.items() if k in read - written and entries.is_scalar(v)]
