"""The other processes of a run on this machine."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from threadpoolctl import ThreadpoolController

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Workers:
    """New ones for each run, since earlier ones would hold the user's code as it was then."""

    def __init__(self, jobs: int | None) -> None:
        self._jobs, self._count = jobs, 0
        self._pool: Any = None

    @property
    def started(self) -> bool:
        return self._pool is not None

    def share(self, shared: Any, module: str, when_ready: Callable[[], None]) -> None:
        """Start the workers, map ``shared`` into their memory, and have them import the module.

        ``when_ready`` is called twice for each, so that it always has its next task at hand.
        """
        if self._jobs == 1:
            return
        import joblib
        from joblib.externals.loky import ProcessPoolExecutor

        self._count = min(self._jobs or sys.maxsize, joblib.cpu_count()) - 1
        if not self._count:
            return
        if not self.started:
            self._folder = TemporaryDirectory(prefix="backtester-", ignore_cleanup_errors=True)
            self._pool = ProcessPoolExecutor(
                self._count, initializer=_start, initargs=(os.getpid(), sys.path), env=ONE_THREAD
            )
        self._file = Path(self._folder.name, uuid4().hex)
        joblib.dump(shared, self._file)

        def ready(future: Future[None]) -> None:
            for _ in range(0 if future.cancelled() or future.exception() else 2):
                when_ready()

        for _ in range(self._count):
            self._pool.submit(_warm_up, self._file, module).add_done_callback(ready)

    def submit(self, work: Any, number: int, task: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            return self._pool.submit(_perform_with, self._file, work, number, task)
        except RuntimeError as error:  # A worker has died, which breaks the pool.
            future.set_exception(error)
        return future

    def preload(self, modules: Sequence[str]) -> None:
        for _ in range(self._count if self.started else 0):
            self._pool.submit(_import, modules)

    def stop(self) -> None:
        if self.started:
            self._pool.shutdown(kill_workers=True)
            self._folder.cleanup()
            self._pool = None


def perform(work: Any, shared: Any, number: int, task: Any) -> tuple[int, Any]:
    with _thread_pools().limit(limits=1):
        return number, work(shared, task)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it loads a BLAS of its own)

    return ThreadpoolController()


@lru_cache(maxsize=1)
def _shared(file: Path) -> Any:
    import joblib

    return joblib.load(file, mmap_mode="r")


def _perform_with(file: Path, work: Any, number: int, task: Any) -> tuple[int, Any]:
    return perform(work, _shared(file), number, task)


def _warm_up(file: Path, module: str) -> None:
    _shared(file)
    import_module(module)


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)


def _start(parent: int, import_path: Sequence[str]) -> None:
    """Find the user's modules, leave Ctrl-C to the parent, and do not outlive it."""
    import psutil

    def exit_with_parent() -> None:
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    sys.path[:] = import_path
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(200_000, 20, 100)
    threading.Thread(target=exit_with_parent, daemon=True).start()
