"""Writes that happen whole or not at all, and that replace only what the same study wrote."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias
from uuid import uuid4

from filelock import FileLock

from backtester.errors import InputError

MANIFEST = ".written"
DESCRIPTIONS = ("resolved.yaml", "simulation.json", "combined.json")
"""A study that has no config file is known by the one of these that it writes."""

Study: TypeAlias = Path | None
"""A study's config file, if it has one."""


class Manifest(NamedTuple):
    """What we wrote in a published folder."""

    study: str | None
    """A digest of the way from the folder to its config: it survives a move, and names no one."""
    digests: dict[str, list[str]]
    """By file, the digests that it may have."""

    @classmethod
    def of(cls, folder: Path) -> "Manifest":
        try:
            manifest = cls(**json.loads((folder / MANIFEST).read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls(None, {})
        # A folder from someone else must not make us delete files outside it.
        root = folder.resolve()
        inside = (n for n in manifest.digests if n and (root / n).resolve().is_relative_to(root))
        return cls(manifest.study, {name: manifest.digests[name] for name in inside})

    def edited(self, name: str, path: Path) -> bool:
        known = self.digests.get(name)
        return bool(known and path.is_file() and _digest(path.read_bytes()) not in known)

    def is_same_study(self, other: "Manifest") -> bool:
        if self.study and other.study:
            return self.study == other.study
        return all(self.digests.get(name) == other.digests.get(name) for name in DESCRIPTIONS)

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
    folder: Path, names: Iterable[str] = (), study: Study = None, inputs: Iterable[Path] = ()
) -> None:
    """Refuse a folder that cannot be swapped, or in which a run would destroy anything.

    ``names`` are files that the run will write, and ``inputs`` are what it read.
    """
    folder = folder.resolve()
    _refuse_unswappable(folder)
    _refuse_losses(folder, [*names], Manifest(_study_digest(study, folder), {}), [study, *inputs])


def publish(
    folder: Path, files: Mapping[str, bytes], study: Study = None, inputs: Iterable[Path] = ()
) -> None:
    """Make the folder hold these files in place of those of its last run, and keep all others."""
    folder = folder.resolve()
    _refuse_unswappable(folder)
    draft, retired = (folder.with_name(f".{folder.name}.{part}") for part in ("draft", "retired"))
    new = Manifest(_study_digest(study, folder), _digests(files))
    with _locked(folder):
        _settle(folder, draft, retired)
        _refuse_losses(folder, files, new, [study, *inputs])
        try:
            for name, content in {**files, MANIFEST: new.encode()}.items():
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
        _refuse_open_files(folder / name for name in files)
        if old.digests:
            _refuse_overwriting(folder, files, old)
        # After a kill, each file is in its old state or its new one, and neither is an edit.
        either = {name: old.digests.get(name, []) + new[name] for name in files}
        _note(folder, old, either)
        for name, content in files.items():
            write_atomically(folder / name, content)
        _note(folder, old, new)


def _note(folder: Path, old: Manifest, digests: dict[str, list[str]]) -> None:
    """A folder without a manifest gets none, which would make it look like another study's."""
    if old.digests:
        write_atomically(folder / MANIFEST, Manifest(old.study, old.digests | digests).encode())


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
        name, moved = prefix + path.name, target / path.name
        ours = any(each.startswith(f"{name}/") for each in manifest.digests)
        if name == MANIFEST:
            continue
        if name in manifest.digests and not path.is_dir() and not manifest.edited(name, path):
            path.unlink()
        elif path.is_dir() and not path.is_symlink() and (ours or moved.is_dir()):
            _move_foreign(path, moved, manifest, f"{name}/")
            path.rmdir()
        else:
            target.mkdir(parents=True, exist_ok=True)
            path.rename(moved)


def _refuse_unswappable(folder: Path) -> None:
    remedy = "Choose a new folder, or one that holds an earlier run."
    if Path.cwd().resolve().is_relative_to(folder) or os.path.ismount(folder):
        raise InputError(f"{folder} is in use as the working folder or as a drive. {remedy}")
    nearest = next((path for path in (folder, *folder.parents) if path.exists()), folder)
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder. {remedy}")
    if not os.access(folder.parent if nearest == folder else nearest, os.W_OK):
        raise InputError(f"There is no permission to write beside {folder}. {remedy}")


def _refuse_open_files(paths: Iterable[Path]) -> None:
    """Windows moves no file that a program has open, nor the folder that holds it."""
    for path in filter(Path.is_file, paths) if os.name == "nt" else ():
        try:
            path.replace(path)
        except PermissionError:
            raise InputError(
                f"{path} is open in another program. Close it, or choose another folder with "
                "--out. Nothing was changed."
            ) from None


def _refuse_losses(
    folder: Path, names: Collection[str], new: Manifest, inputs: Iterable[Path | None]
) -> None:
    old = Manifest.of(folder)
    replaced = [*names, *old.digests]
    present = [folder / name for name in replaced if (folder / name).exists()]
    for path in map(Path.resolve, filter(None, inputs)):
        if path.is_relative_to(folder) and path.exists() and any(map(path.samefile, present)):
            raise InputError(
                f"The study reads {path}, which its own results would replace. Choose another "
                "folder with --out, or read a copy kept elsewhere."
            )
    comparable = new.digests or (old.study and new.study)
    if present and old.digests and comparable and not old.is_same_study(new):
        raise InputError(
            f"{folder} holds the results of another study. Choose another folder, or delete it."
        )
    _refuse_overwriting(folder, dict.fromkeys(replaced), old)
    _refuse_open_files(folder.rglob("*"))


def _refuse_overwriting(folder: Path, names: Iterable[str], manifest: Manifest) -> None:
    edited = []
    for name in names:
        path = folder / name
        blocked = path.parent != folder and (path.parent.is_file() or path.parent.is_symlink())
        if blocked or path.is_dir() or (os.path.lexists(path) and name not in manifest.digests):
            raise InputError(
                f"{path.parent if blocked else path} may be yours, and would be overwritten. Move "
                "it, or choose another folder."
            )
        edited += [name] * manifest.edited(name, path)
    if edited:
        raise InputError(
            f"{folder} has edits that would be overwritten, in {', '.join(edited)}. Rename what "
            "you want to keep and delete the rest, or choose another folder."
        )


def _study_digest(study: Study, folder: Path) -> str | None:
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
