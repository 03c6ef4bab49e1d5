"""Writes that happen whole or not at all."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from backtester.errors import InputError

MANIFEST = ".written"
"""In a published folder, the list of the files that are ours to replace."""


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file in one step, so that no reader and no crash can leave half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.partial")
    try:
        write_durably(draft, content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def check_publishable(folder: Path, names: Iterable[str] = ()) -> None:
    """Refuse a folder that cannot be swapped, or where these names would overwrite user files."""
    folder = folder.resolve()
    remedy = "Choose a new folder, or one that holds an earlier run."
    if Path.cwd().is_relative_to(folder) or folder.is_mount():
        raise InputError(f"{folder} is in use as the working folder or as a drive. {remedy}")
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder. {remedy}")
    if not os.access(folder.parent if nearest == folder else nearest, os.W_OK):
        raise InputError(f"There is no permission to write beside {folder}. {remedy}")
    _refuse_overwriting(folder, names)


def publish(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make the folder hold these files in place of those of its last run, and keep all others."""
    folder = folder.resolve()
    check_publishable(folder)
    draft, retired = (folder.with_name(f".{folder.name}.{part}") for part in ("draft", "retired"))
    with _locked(folder):
        _settle(folder, draft, retired)
        _refuse_overwriting(folder, files)
        try:
            for name, content in {**files, MANIFEST: _manifest(files)}.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                write_durably(draft / name, content)
            if folder.exists():
                shutil.copymode(folder, draft)
                folder.rename(retired)
            draft.rename(folder)
        finally:
            _settle(folder, draft, retired)


def amend(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace some files of a published folder, each in one step."""
    with _locked(folder.resolve()):
        written = _written(folder)
        if written:
            _refuse_overwriting(folder, files)
            write_atomically(folder / MANIFEST, _manifest({*written, *files} - {MANIFEST}))
        for name, content in files.items():
            write_atomically(folder / name, content)


def _settle(folder: Path, draft: Path, retired: Path) -> None:
    """Finish a swap, or undo it, from wherever it stopped."""
    if retired.exists() and not folder.exists():
        retired.rename(folder)
    if retired.exists():
        _move_foreign(retired, folder, _written(retired))
        # The manifest goes last: without it, the old run's files would pass for the user's.
        (retired / MANIFEST).unlink(missing_ok=True)
        retired.rmdir()
    shutil.rmtree(draft, ignore_errors=True)


def _move_foreign(source: Path, target: Path, written: Set[str], prefix: str = "") -> None:
    """Empty the source of all but its manifest: delete what we wrote, and move the rest."""
    for path in sorted(source.iterdir()):
        name = prefix + path.name
        if name == MANIFEST:
            continue
        if name in written and not path.is_dir():
            path.unlink()
        elif path.is_dir() and not path.is_symlink() and (target / path.name).is_dir():
            _move_foreign(path, target / path.name, written, f"{name}/")
            path.rmdir()
        else:
            path.rename(target / path.name)


def _refuse_overwriting(folder: Path, names: Iterable[str]) -> None:
    written = _written(folder)
    for name in names:
        path = folder / name
        blocked = path.parent != folder and (path.parent.is_file() or path.parent.is_symlink())
        if blocked or path.is_dir() or (os.path.lexists(path) and name not in written):
            raise InputError(
                f"{path.parent if blocked else path} was not written by backtester and would be "
                "overwritten. Move it, or choose another folder."
            )


def _written(folder: Path) -> Set[str]:
    manifest = folder / MANIFEST
    if not manifest.is_file():
        return set()
    return {MANIFEST, *manifest.read_text("utf-8", "replace").splitlines()}


def _manifest(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in sorted(names)).encode()


def _locked(folder: Path) -> FileLock:
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]
    return FileLock(Path(tempfile.gettempdir(), f"backtester-{name}.lock"), mode=0o666)
