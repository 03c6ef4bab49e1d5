"""Runs a function over tasks, with one BLAS thread each so that results never depend on where."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar
from uuid import UUID, uuid4

from threadpoolctl import ThreadpoolController

from backtester.errors import InputError
from backtester.progress import progress
from backtester.tasks.cluster import dask_backend

Common = TypeVar("Common")
Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Starting workers takes a second or two, which less work than this cannot repay.
SECONDS_WORTH_WORKERS = 3.0


@dataclass(frozen=True)
class Runner:
    jobs: int | None = None
    """Processes. Default: all cores."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the work."""

    def __post_init__(self) -> None:
        if self.jobs is not None and (not isinstance(self.jobs, int) or self.jobs < 1):
            raise InputError(f"jobs is {self.jobs!r}. Give 1 or more, or leave it out.")

    def map(
        self,
        work: Callable[[Common, Item], Answer],
        shared: Common,
        tasks: Sequence[Item],
        stage: str,
    ) -> list[Answer]:
        """``[work(shared, task) for task in tasks]``, with ``stage`` on the progress bar."""
        done = dict(self.each(work, shared, tasks, stage))
        return [done[number] for number in range(len(tasks))]

    def each(
        self,
        work: Callable[[Common, Item], Answer],
        shared: Common,
        tasks: Sequence[Item],
        stage: str,
    ) -> Iterator[tuple[int, Answer]]:
        """Each task's number and outcome, as it finishes. Tasks are handed out in order."""
        with closing(self._outcomes(work, shared, list(enumerate(tasks)))) as outcomes:
            yield from progress(outcomes, len(tasks), stage)

    def _outcomes(self, work: Any, shared: Any, waiting: list[tuple[int, Any]]) -> Any:
        if not self.scheduler:
            waiting = yield from _while_quick(work, shared, waiting, self.jobs)
        if not waiting:
            return
        from joblib import Parallel, delayed

        with dask_backend(self.scheduler, shared) if self.scheduler else _processes(self.jobs):
            calls = (delayed(_perform)(work, shared, *numbered) for numbered in waiting)
            yield from Parallel(return_as="generator_unordered")(calls)


def _while_quick(work: Any, shared: Any, waiting: list[tuple[int, Any]], jobs: int | None) -> Any:
    """Work in this process until what is left is worth workers, and return what is left."""
    for count, numbered in enumerate(waiting, start=1):
        began, modules = time.perf_counter(), len(sys.modules)
        yield _perform(work, shared, *numbered)
        seconds = time.perf_counter() - began
        # A task that imported libraries says little about the next one.
        typical = len(sys.modules) == modules or seconds > SECONDS_WORTH_WORKERS
        worth = seconds * (len(waiting) - count - 1) > SECONDS_WORTH_WORKERS
        if typical and worth and jobs != 1 and _cores(jobs) > 1:
            return waiting[count:]
    return []


def _perform(work: Any, shared: Any, number: int, task: Any) -> tuple[int, Any]:
    with _thread_pools().limit(limits=1):
        return number, work(shared, task)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it loads a BLAS of its own)

    return ThreadpoolController()


def _cores(jobs: int | None) -> int:
    from joblib import cpu_count

    return min(jobs or cpu_count(), cpu_count())


def _processes(jobs: int | None) -> AbstractContextManager[Any]:
    """New ones for each run, since earlier ones would hold the user's code as it was then."""
    from joblib import parallel_config

    return parallel_config(
        "loky",
        n_jobs=_cores(jobs),
        inner_max_num_threads=1,
        initializer=_start_worker,
        initargs=(os.getpid(), tuple(sys.path), uuid4()),
    )


def _start_worker(parent: int, import_path: Sequence[str], _run: UUID) -> None:
    """Find the user's modules, leave Ctrl-C to the parent, and do not outlive it."""

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    sys.path[:] = import_path
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=exit_with_parent, daemon=True).start()
