"""The user's own modules: imported afresh for each study, and known by their files."""

import hashlib
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path

from backtester.errors import is_installed

_added: list[str] = []
"""What this study has put on ``sys.path``."""
_imported: dict[str, float] = {}
"""The user's modules that this study has imported, each with a time just before its import."""
_recorders: list[tuple[set[str], float]] = []


def make_importable(module: str, folder: Path) -> None:
    """An installed module comes first, then one in this folder, then one in the working folder."""
    name = module.partition(".")[0]
    homes = list(dict.fromkeys([folder.resolve(), Path.cwd()]))
    rivals = [entry for entry in sys.path if _holds(Path(entry).resolve(), name)]
    home = next((each for each in homes if _holds(each, name)), None)
    if home and not (rivals and is_installed(Path(rivals[0]).resolve())):
        _unload({each for each in _users_modules() if _home(each) != home and _holds(home, each)})
        for each in homes:
            shadowed = each == home and rivals and Path(rivals[0]).resolve() != home
            if shadowed or str(each) not in sys.path:
                add_to_path(each, sys.path.index(rivals[0]) if shadowed else len(sys.path))
    with running([module]), suppress(Exception):  # Whoever looks the name up reports a failure.
        import_module(module)


def add_to_path(folder: Path, place: int) -> None:
    """Until the next study."""
    sys.path.insert(place, str(folder))
    _added.append(str(folder))


@contextmanager
def running(outside: Collection[str]) -> Iterator[None]:
    """Note the user's modules that this outside code imports, also from within a function."""
    if not outside:
        yield
        return
    # Cached bytecode is judged by whole seconds, so it could outlive an edit.
    sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
    _recorders.append((_users_modules(), time.time()))
    try:
        yield
    finally:
        _note_imports()
        _recorders.pop()
        sys.dont_write_bytecode = before


def _note_imports() -> None:
    for loaded, began in _recorders[-1:]:
        _imported.update(dict.fromkeys(_users_modules() - loaded - _imported.keys(), began))


def forget() -> None:
    """Undo the last study's imports, so that the next sees its own files as they are now."""
    _unload(set(_imported))
    for entry in _added:
        if entry in sys.path:
            sys.path.remove(entry)
    _imported.clear()
    _added.clear()
    invalidate_caches()


def edited_since_import() -> list[Path]:
    """The loaded files that may no longer hold the code that runs."""
    from psutil import Process

    _note_imports()
    started = Process().create_time() - 1  # It is known only to the second.
    return [
        file
        for name, file in _loaded_files().items()
        if file.stat().st_mtime > _imported.get(name.partition(".")[0], started)
    ]


def file_hashes() -> dict[str, str]:
    """By path, a hash of each of the user's files that is loaded."""
    return {str(file): _hash(file) for file in _loaded_files().values()}


def unchanged(hashes: Mapping[str, str]) -> bool:
    return all(Path(path).is_file() and _hash(Path(path)) == was for path, was in hashes.items())


def copies(outside: Collection[str]) -> dict[str, bytes]:
    """The source of these modules where they are the user's, and of what the study imported."""
    if not outside:
        return {}
    wanted = {name.partition(".")[0] for name in outside} - {"__main__"} | _imported.keys()
    return {
        "/".join(file.parts[-name.count(".") - 1 - (file.stem == "__init__") :]): file.read_bytes()
        for name, file in _loaded_files().items()
        if name.partition(".")[0] in wanted and file.suffix == ".py"
    }


def location(name: str) -> Path | None:
    """A loaded module's file, or a package's folder."""
    known = getattr(sys.modules.get(name), "__dict__", {})
    place = next(iter(known.get("__path__") or ()), None) or known.get("__file__")
    return _resolved(place) if isinstance(place, str) else None


@cache
def _resolved(place: str) -> Path:
    return Path(place).resolve()


def is_users(name: str) -> bool:
    """Whether a loaded module comes from the user's own files."""
    return (place := location(name)) is not None and not is_installed(place)


def _users_modules() -> set[str]:
    names = (name for name in list(sys.modules) if "." not in name and not name.startswith("__"))
    return set(filter(is_users, names))


def _loaded_files() -> dict[str, Path]:
    packages = _users_modules() | set(filter(is_users, ["__main__"]))
    names = (name for name in list(sys.modules) if name.partition(".")[0] in packages)
    places = {name: getattr(sys.modules[name], "__file__", None) for name in names}
    files = {name: _resolved(place) for name, place in places.items() if isinstance(place, str)}
    return {name: file for name, file in files.items() if file.is_file()}


def _hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _home(name: str) -> Path | None:
    return place.parent if (place := location(name)) else None


def _holds(folder: Path, name: str) -> bool:
    return PathFinder.find_spec(name, [str(folder)]) is not None


def _unload(packages: set[str]) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
