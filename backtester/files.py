"""Writes that happen whole or not at all, and that replace only what the same study wrote."""

import hashlib
import itertools
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from filelock import FileLock

from backtester.errors import InputError

MANIFEST = ".written"
EARLIER = "earlier"
"""In a published folder: copies of replaced files that may not have been ours to replace."""


class Manifest(NamedTuple):
    """What we wrote in a published folder."""

    study: str | None
    """A digest of the way from the folder to its config: it survives a move, and names no one."""
    digests: dict[str, list[str]]
    """By file: those that it may have. Release 0.1.0 listed the names alone."""

    @classmethod
    def of(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        text = path.read_text("utf-8", "replace") if path.is_file() else ""
        try:
            manifest = cls(**json.loads(text))
        except (ValueError, TypeError):
            manifest = cls(None, {name: [] for name in text.splitlines()})
        # A folder from someone else must not make us copy files from outside it.
        root = folder.resolve()
        inside = (n for n in manifest.digests if n and (root / n).resolve().is_relative_to(root))
        return cls(manifest.study, {name: manifest.digests[name] for name in inside})

    def edited(self, name: str, path: Path) -> bool:
        known = self.digests.get(name)
        return bool(known and path.is_file() and _digest(path.read_bytes()) not in known)

    def encode(self) -> bytes:
        return (json.dumps(self._asdict(), indent=1, sort_keys=True) + "\n").encode()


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


def check_publishable(
    folder: Path, names: Iterable[str] = (), study: Path | None = None, inputs: Iterable[Path] = ()
) -> None:
    """Refuse a folder that cannot be swapped, or in which a run would destroy anything.

    ``names`` are files that the run will write, ``study`` its config and ``inputs`` what it read.
    """
    folder = folder.resolve()
    _refuse_unswappable(folder)
    _refuse_losses(folder, [*names], study, inputs)


def publish(
    folder: Path, files: Mapping[str, bytes], study: Path | None = None, inputs: Iterable[Path] = ()
) -> None:
    """Make the folder hold these files in place of those of its last run, and keep all others."""
    folder = folder.resolve()
    _refuse_unswappable(folder)
    draft, retired = (folder.with_name(f".{folder.name}.{part}") for part in ("draft", "retired"))
    new = Manifest(_study_digest(study, folder), _digests(files))
    with _locked(folder):
        _settle(folder, draft, retired)
        _refuse_losses(folder, files, study, inputs)
        old = Manifest.of(folder)
        proven = old.study == new.study and all(old.digests.values())
        copies = _copies(folder, () if proven else old.digests, files)
        try:
            for name, content in {**copies, **files, MANIFEST: new.encode()}.items():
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
        old, new = Manifest.of(folder), _digests(files)
        if old.digests:
            _refuse_overwriting(folder, files, old)
        unproven = [name for name in files if not old.digests.get(name)]
        for name, content in _copies(folder, unproven, files).items():
            write_atomically(folder / name, content)
        # After a kill, each file is in its old state or its new one, and neither is an edit.
        either = {name: [] if name in unproven else old.digests[name] + new[name] for name in files}
        write_atomically(folder / MANIFEST, Manifest(old.study, old.digests | either).encode())
        for name, content in files.items():
            write_atomically(folder / name, content)
        write_atomically(folder / MANIFEST, Manifest(old.study, old.digests | new).encode())


def _copies(folder: Path, names: Iterable[str], files: Mapping[str, bytes]) -> dict[str, bytes]:
    """These files under names in a new subfolder, unless they would all be written as they are."""
    present = {name: (folder / name).read_bytes() for name in names if (folder / name).is_file()}
    if present.items() <= files.items():
        return {}
    choices = itertools.chain([EARLIER], (f"{EARLIER}-{number}" for number in itertools.count(2)))
    place = next(name for name in choices if not os.path.lexists(folder / name))
    logging.getLogger("backtester").warning(
        f"The files that are replaced may hold edits or another study. Copies: {folder / place}"
    )
    return {f"{place}/{name}": content for name, content in present.items()}


def _settle(folder: Path, draft: Path, retired: Path) -> None:
    """Finish a swap, or undo it, from wherever it stopped."""
    if retired.exists() and not folder.exists():
        retired.rename(folder)
    if retired.exists():
        _move_foreign(retired, folder, Manifest.of(retired))
        # The manifest goes last: without it, the old run's files would pass for the user's.
        (retired / MANIFEST).unlink(missing_ok=True)
        retired.rmdir()
    shutil.rmtree(draft, ignore_errors=True)


def _move_foreign(source: Path, target: Path, manifest: Manifest, prefix: str = "") -> None:
    """Empty the source of all but its manifest: delete what we wrote, and move the rest."""
    for path in sorted(source.iterdir()):
        name = prefix + path.name
        if name == MANIFEST:
            continue
        if name in manifest.digests and not path.is_dir() and not manifest.edited(name, path):
            path.unlink()
        elif path.is_dir() and not path.is_symlink() and (target / path.name).is_dir():
            _move_foreign(path, target / path.name, manifest, f"{name}/")
            path.rmdir()
        else:
            path.rename(target / path.name)


def _refuse_unswappable(folder: Path) -> None:
    remedy = "Choose a new folder, or one that holds an earlier run."
    if Path.cwd().is_relative_to(folder) or folder.is_mount():
        raise InputError(f"{folder} is in use as the working folder or as a drive. {remedy}")
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder. {remedy}")
    if not os.access(folder.parent if nearest == folder else nearest, os.W_OK):
        raise InputError(f"There is no permission to write beside {folder}. {remedy}")


def _refuse_losses(
    folder: Path, names: Collection[str], study: Path | None, inputs: Iterable[Path]
) -> None:
    old = Manifest.of(folder)
    replaced = [*names, *old.digests]
    present = [folder / name for name in replaced if (folder / name).exists()]
    for path in map(Path.resolve, [*inputs, *filter(None, [study])]):
        if path.is_relative_to(folder) and path.exists() and any(map(path.samefile, present)):
            raise InputError(
                f"The study reads {path}, which its own results would replace. Choose another "
                "folder with --out, or read a copy kept elsewhere."
            )
    if present and study and old.study not in (None, _study_digest(study, folder)):
        raise InputError(
            f"{folder} holds the results of another study than {study}. Choose another folder "
            "with --out, or delete that one."
        )
    _refuse_overwriting(folder, dict.fromkeys(replaced), old)


def _refuse_overwriting(folder: Path, names: Iterable[str], manifest: Manifest) -> None:
    edited = []
    for name in names:
        path = folder / name
        blocked = path.parent != folder and (path.parent.is_file() or path.parent.is_symlink())
        if blocked or path.is_dir() or (os.path.lexists(path) and name not in manifest.digests):
            raise InputError(
                f"{path.parent if blocked else path} was not written by backtester and would be "
                "overwritten. Move it, or choose another folder."
            )
        edited += [name] * manifest.edited(name, path)
    if edited:
        raise InputError(
            f"{folder} has edits that would be overwritten, in {', '.join(edited)}. Rename what "
            "you want to keep and delete the rest, or choose another folder."
        )


def _study_digest(study: Path | None, folder: Path) -> str | None:
    if study is None:
        return None
    study = study.resolve()
    way = Path(os.path.relpath(study, folder)) if study.anchor == folder.anchor else study
    return _digest(os.fsencode(way.as_posix()))


def _digests(files: Mapping[str, bytes]) -> dict[str, list[str]]:
    return {name: [_digest(content)] for name, content in files.items()}


def _digest(content: bytes) -> str:
    """Git on Windows changes the ends of lines, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _locked(folder: Path) -> FileLock:
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]
    return FileLock(Path(tempfile.gettempdir(), f"backtester-{name}.lock"), mode=0o666)
