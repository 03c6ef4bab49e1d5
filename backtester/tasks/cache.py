"""Results by the hash of what they depend on, in one SQLite file."""

import logging
import os
import sqlite3
import time
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from pydantic_core import PydanticSerializationError, from_json, to_json

MAX_BYTES = 1_000_000_000
SECONDS_TO_WAIT = 10
SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, used REAL, value BLOB);
"""

_given_up: set[UUID] = set()
"""The runs for which this process has found the file unusable."""


class Cache:
    """Values are JSON under a checksum, so one that is damaged is simply not found.

    A file that fails is reported once, and the run goes on without it.
    """

    def __init__(self, file: Path, run: UUID | None = None) -> None:
        self.file, self._run = file, run or uuid4()
        self._unsaved: list[tuple[bytes, bytes]] = []
        self._used: list[bytes] = []
        self._connection: sqlite3.Connection | None = None

    @classmethod
    def inside(cls, folder: Path) -> "Cache":
        return cls(folder.expanduser().absolute() / "portfolios.sqlite")

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.file, self._run)

    def usable(self) -> bool:
        self.get(b"")
        self.close()
        return self._run not in _given_up

    def get(self, key: bytes) -> Any:
        """The value, with lists in place of tuples and arrays, or None."""
        for (stored,) in self._execute("SELECT value FROM results WHERE key = ?", [(key,)]):
            if isinstance(stored, bytes) and stored == _with_checksum(key, stored[4:]):
                self._used.append(key)
                return from_json(stored[4:])
        return None

    def put(self, key: bytes, value: Any) -> None:
        with suppress(PydanticSerializationError):
            text = to_json(value, fallback=lambda array: array.tolist())
            self._unsaved.append((key, _with_checksum(key, text)))

    def save(self) -> None:
        """Write what was put, all of it or none."""
        rows, self._unsaved = [(*entry, time.time()) for entry in self._unsaved], []
        self._execute("INSERT OR REPLACE INTO results (key, value, used) VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        """Save, and mark what was found as used."""
        self.save()
        rows, self._used = [(time.time(), key) for key in self._used], []
        self._execute("UPDATE results SET used = ? WHERE key = ?", rows)
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def trim(self) -> None:
        """Drop the entries that were used longest ago, until the file is within its limit."""
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        oldest = """DELETE FROM results WHERE rowid IN (
            SELECT rowid FROM results ORDER BY used LIMIT 1 + (SELECT count(*) FROM results) / 8)"""
        for _ in range(100):
            if not any(used > MAX_BYTES for (used,) in self._execute(size, [()])):
                break
            self._execute(oldest, [()])
        self.close()

    def _execute(self, statement: str, rows: list[tuple[Any, ...]]) -> list[Any]:
        """Once for each row of parameters, in one transaction."""
        if self._run in _given_up or not rows:
            return []
        try:
            self._connection = self._connection or _connect(self.file)
            with self._connection as connection:
                return [found for row in rows for found in connection.execute(statement, row)]
        except (sqlite3.Error, OSError, UnicodeDecodeError, NotImplementedError) as error:
            logging.getLogger("backtester").warning(
                f"The cache {self.file} cannot be used ({error}), so this run goes without it. "
                "It is safe to delete."
            )
            _given_up.add(self._run)
            return []


def _connect(file: Path) -> sqlite3.Connection:
    from filelock import FileLock

    file.parent.mkdir(parents=True, exist_ok=True)
    # SQLite does not wait for another process that is changing the journal's mode.
    with FileLock(f"{os.fspath(file)}.lock", SECONDS_TO_WAIT):
        with closing(sqlite3.connect(file, timeout=SECONDS_TO_WAIT)) as first:
            first.executescript(SCHEMA)
        connection = sqlite3.connect(file, timeout=SECONDS_TO_WAIT)
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


def _with_checksum(key: bytes, text: bytes) -> bytes:
    return zlib.crc32(text, zlib.crc32(key)).to_bytes(4) + text
