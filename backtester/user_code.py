"""Importing the modules that lie beside a config, afresh for each study."""

import sys
from contextlib import suppress
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path

from backtester.errors import is_installed

_added: list[str] = []
"""What this study has put on ``sys.path``."""
_imported: set[str] = set()
"""The user's modules that this study has imported."""


def make_importable(module: str, folder: Path) -> None:
    """An installed module comes first, then one in this folder, then one in the working folder."""
    name = module.partition(".")[0]
    homes = list(dict.fromkeys([folder.resolve(), Path.cwd()]))
    rivals = [entry for entry in sys.path if _holds(Path(entry).resolve(), name)]
    home = next((each for each in homes if _holds(each, name)), None)
    if home is None or (rivals and is_installed(Path(rivals[0]).resolve())):
        return
    _unload({other for other in _users_modules() if _home(other) != home and _holds(home, other)})
    for each in homes:
        shadowed = each == home and rivals and Path(rivals[0]).resolve() != home
        if shadowed or str(each) not in sys.path:
            sys.path.insert(sys.path.index(rivals[0]) if shadowed else len(sys.path), str(each))
            _added.append(str(each))
    # Cached bytecode is judged by whole seconds, so it could outlive an edit.
    sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
    loaded = _users_modules()
    with suppress(Exception):  # Whoever looks the name up reports why that fails.
        import_module(module)
    sys.dont_write_bytecode = before
    _imported.update(_users_modules() - loaded)


def forget() -> None:
    """Undo the last study's imports, so that the next sees its own files as they are now."""
    _unload(_imported)
    for entry in _added:
        if entry in sys.path:
            sys.path.remove(entry)
    _imported.clear()
    _added.clear()
    invalidate_caches()


def location(name: str) -> Path | None:
    """A loaded module's file, or a package's folder."""
    known = getattr(sys.modules.get(name), "__dict__", {})
    place = next(iter(known.get("__path__") or ()), None) or known.get("__file__")
    return _resolved(place) if isinstance(place, str) else None


@cache
def _resolved(place: str) -> Path:
    return Path(place).resolve()


def is_found_from(folder: Path, module: str) -> bool:
    """Whether a config in this folder could name a loaded module in another process too."""
    name = module.partition(".")[0]
    return location(name) is not None and (not is_users(name) or _home(name) == folder.resolve())


def _users_modules() -> set[str]:
    names = (name for name in list(sys.modules) if "." not in name and not name.startswith("__"))
    return set(filter(is_users, names))


def _home(name: str) -> Path | None:
    return place.parent if (place := location(name)) else None


def is_users(name: str) -> bool:
    """Whether a loaded module comes from the user's own files."""
    return (place := location(name)) is not None and not is_installed(place)


def _holds(folder: Path, name: str) -> bool:
    return PathFinder.find_spec(name, [str(folder)]) is not None


def _unload(packages: set[str]) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
