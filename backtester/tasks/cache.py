"""Results by the hash of what they depend on, in one SQLite file."""

import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from pydantic_core import from_json, to_json

from backtester.errors import BacktesterError

MAX_BYTES = 1_000_000_000
SECONDS_TO_WAIT = 60
SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS results (
    key BLOB PRIMARY KEY, scope BLOB, run TEXT, used REAL, value BLOB
);
CREATE INDEX IF NOT EXISTS by_scope ON results (scope);
CREATE INDEX IF NOT EXISTS by_run ON results (run) WHERE run IS NOT NULL;
"""

Entry: TypeAlias = tuple[bytes, bytes, str | None, bytes]
"""A key, its scope, the run that alone may use it, and the value."""


class Cache:
    """Values are JSON under a checksum, so one that is damaged is simply not found.

    Without a file it holds only the entries that it was given and those that it gains: that is
    how a machine with no access to the file uses it. A file that fails is reported and left alone.
    """

    def __init__(self, file: Path | None, entries: Iterable[tuple[bytes, bytes]] = ()) -> None:
        self.file = file
        self.unsaved: list[Entry] = []
        self._given = dict(entries)
        self._used: list[bytes] = []
        self._connection: sqlite3.Connection | None = None

    @classmethod
    def inside(cls, folder: Path) -> "Cache":
        return cls(folder.expanduser().absolute() / "fits.sqlite")

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.file, list(self._given.items()))

    def get(self, key: bytes) -> Any:
        """The value, with lists in place of tuples and arrays, or None."""
        rows = self._execute("SELECT value FROM results WHERE key = ?", [(key,)])
        sealed = rows[0][0] if rows else self._given.get(key)
        if not isinstance(sealed, bytes) or sealed != _sealed(key, sealed[4:]):
            return None
        self._used.append(key)
        return from_json(sealed[4:])

    def put(self, key: bytes, value: Any, scope: bytes, run: str | None) -> None:
        text = to_json(value, fallback=lambda array: array.tolist())
        self.unsaved.append((key, scope, run, _sealed(key, text)))

    def save(self) -> None:
        """Write what was put, all of it or none."""
        if self.file is not None:
            now = time.time()
            insert = (
                "INSERT OR REPLACE INTO results (key, scope, run, value, used) VALUES (?,?,?,?,?)"
            )
            self._execute(insert, [(*entry, now) for entry in self.unsaved])
            self.unsaved = []

    def close(self) -> None:
        """Save, and mark what was found as used."""
        self.save()
        now = time.time()
        self._execute("UPDATE results SET used = ? WHERE key = ?", [(now, k) for k in self._used])
        self._used = []
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def excerpt(self, scopes: Iterable[bytes]) -> "Cache":
        """The entries of these scopes, to send to another machine."""
        query = "SELECT key, value FROM results WHERE scope = ?"
        return Cache(None, [row for scope in scopes for row in self._execute(query, [(scope,)])])

    @contextmanager
    def running(self, run: str) -> Iterator[None]:
        """The run's own entries outlive it only if it is interrupted, so that it can resume."""
        if self._execute("SELECT 1 FROM results WHERE run = ? LIMIT 1", [(run,)]):
            logging.getLogger("backtester").warning("This run is resuming one that was stopped.")
        over = "DELETE FROM results WHERE run = ?"
        try:
            yield
        except BacktesterError:
            self._execute(over, [(run,)])
            raise
        else:
            self._execute(over, [(run,)])
        finally:
            self._trim()
            self.close()

    def _trim(self) -> None:
        """Drop the entries that were used longest ago, until the file is within its limit."""
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        oldest = """DELETE FROM results WHERE rowid IN (
            SELECT rowid FROM results ORDER BY used LIMIT 1 + (SELECT count(*) FROM results) / 8)"""
        for _ in range(100):
            if not any(used > MAX_BYTES for (used,) in self._execute(size, [()])):
                break
            self._execute(oldest, [()])

    def _execute(self, statement: str, rows: list[tuple[Any, ...]]) -> list[Any]:
        """Once for each row of parameters, in one transaction."""
        if self.file is None or not rows:
            return []
        try:
            self._connection = self._connection or _connect(self.file)
            with self._connection as connection:
                return [found for row in rows for found in connection.execute(statement, row)]
        except (sqlite3.Error, OSError) as error:
            logging.getLogger("backtester").warning(
                f"The cache {self.file} cannot be used ({error}), so this run goes without it. "
                "It is safe to delete."
            )
            self.file = None
            return []


def _connect(file: Path) -> sqlite3.Connection:
    from filelock import FileLock

    file.parent.mkdir(parents=True, exist_ok=True)
    # SQLite does not wait for another process that is changing the journal's mode.
    with FileLock(f"{os.fspath(file)}.lock"):
        with closing(sqlite3.connect(file, SECONDS_TO_WAIT)) as first:
            first.executescript(SCHEMA)
        connection = sqlite3.connect(file, SECONDS_TO_WAIT)
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


def _sealed(key: bytes, text: bytes) -> bytes:
    return zlib.crc32(text, zlib.crc32(key)).to_bytes(4) + text
