"""Work that need not be done again: another backtest did it on this date, or an earlier run."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from backtester import user_code
from backtester.engine.backtest import Strategy
from backtester.engine.hashing import code_hash, digest
from backtester.settings import some
from backtester.tasks import Cache


class Memo:
    """The cache keeps outside code's results only under ``cache: true``. Such an entry lists the
    user's files that were loaded, and counts only while they are unchanged.
    """

    def __init__(self, cache: Cache | None, strategies: Iterable[Strategy]) -> None:
        self._cache = cache if cache and cache.usable() else None
        self._this_date: dict[bytes, Any] = {}
        vouched = {
            s.outside for s in strategies if self._cache and (s.entry.cache or not s.outside)
        }
        if any(vouched) and (edited := user_code.edited_since_import()):
            logging.getLogger("backtester").warning(
                f"{some(file.name for file in edited)} changed after Python started, so "
                "cache: true has no effect until it restarts."
            )
            vouched &= {frozenset()}
        self._code_hashes = {outside: code_hash(outside) for outside in vouched}

    def stores(self, strategy: Strategy) -> bool:
        return strategy.outside in self._code_hashes and (
            strategy.entry.cache or not strategy.outside
        )

    def recall(self, strategy: Strategy, key: bytes, work: Callable[[], Any]) -> Any:
        """The result of the work that the key stands for."""
        if key not in self._this_date:
            stored = self.stores(strategy)
            self._this_date[key] = self._from_cache(strategy, key, work) if stored else work()
        return self._this_date[key]

    def _from_cache(self, strategy: Strategy, key: bytes, work: Callable[[], Any]) -> Any:
        assert self._cache is not None
        key = digest(key, self._code_hashes[strategy.outside])
        if (entry := self._cache.get(key)) and user_code.unchanged(entry["files"]):
            return entry["result"]
        result = work()
        if not strategy.outside:
            self._cache.put(key, {"files": {}, "result": result})
        elif not user_code.edited_since_import():
            self._cache.put(key, {"files": user_code.file_hashes(), "result": result})
        return result

    def end_date(self) -> None:
        self._this_date = {}
        if self._cache:
            self._cache.save()

    def close(self) -> None:
        self._this_date = {}
        if self._cache:
            self._cache.close()

    def trim(self) -> None:
        if self._cache:
            self._cache.trim()

    def __getstate__(self) -> dict[str, Any]:
        """A worker starts on another date."""
        return vars(self) | {"_this_date": {}}
