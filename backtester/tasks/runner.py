"""Runs a function over tasks, with one BLAS thread each so that results never depend on where."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from backtester.errors import InputError
from backtester.progress import progress
from backtester.tasks.checkpoint import Checkpoint
from backtester.tasks.cluster import dask_backend

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# Starting workers takes a second or two, which less work than this cannot repay.
SECONDS_WORTH_WORKERS = 3.0


@dataclass
class Runner:
    jobs: int | None = None
    """Processes. Default: all cores."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the work."""
    checkpoint: Checkpoint | None = None
    _workers_started: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        if self.jobs is not None and (not isinstance(self.jobs, int) or self.jobs < 1):
            raise InputError(f"jobs is {self.jobs!r}. Give 1 or more, or leave it out.")

    def sharing(self, shared: Any) -> AbstractContextManager[Any]:
        """On a cluster, call ``map`` within this, which sends ``shared`` to each worker once."""
        return dask_backend(self.scheduler, shared) if self.scheduler else nullcontext()

    def map(
        self,
        work: Callable[[Shared, Task], Outcome],
        shared: Shared,
        tasks: Sequence[Task],
        stage: str,
    ) -> list[Outcome]:
        """``[work(shared, task) for task in tasks]``, with ``stage`` on the progress bar.

        An outcome that comes back from a checkpoint has lists in place of tuples and arrays.
        """
        done = self.checkpoint.finished(stage) if self.checkpoint else {}
        if done:
            print(f"{stage}: resuming after {len(done)} of {len(tasks)} tasks.", file=sys.stderr)
        waiting = [(number, task) for number, task in enumerate(tasks) if number not in done]
        with closing(self._outcomes(work, shared, waiting)) as outcomes:
            for number, outcome in progress(outcomes, len(waiting), stage):
                done[number] = outcome
                if self.checkpoint:
                    self.checkpoint.add(stage, number, outcome)
        return [done[number] for number in range(len(tasks))]

    def _outcomes(self, work: Any, shared: Any, waiting: list[tuple[int, Any]]) -> Any:
        from joblib import Parallel, cpu_count, delayed

        jobs = min(self.jobs or cpu_count(), cpu_count())
        if not self.scheduler and not self._workers_started:
            waiting = yield from _while_quick(work, shared, waiting, alone=jobs == 1)
        if not waiting:
            return
        self._workers_started = True
        backend = nullcontext() if self.scheduler else _processes(jobs)
        with backend:
            calls = (delayed(_perform)(work, shared, *numbered) for numbered in waiting)
            yield from Parallel(return_as="generator_unordered")(calls)


def _while_quick(work: Any, shared: Any, waiting: list[tuple[int, Any]], alone: bool) -> Any:
    """Work in this process until what is left is worth workers, and return what is left."""
    for count, numbered in enumerate(waiting, start=1):
        began, modules = time.perf_counter(), len(sys.modules)
        yield _perform(work, shared, *numbered)
        seconds = time.perf_counter() - began
        # A task that imported libraries says little about the next one.
        typical = len(sys.modules) == modules or seconds > SECONDS_WORTH_WORKERS
        if typical and not alone and seconds * (len(waiting) - count - 1) > SECONDS_WORTH_WORKERS:
            return waiting[count:]
    return []


def _perform(work: Any, shared: Any, number: int, task: Any) -> tuple[int, Any]:
    with _thread_pools().limit(limits=1):
        return number, work(shared, task)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it loads a BLAS of its own)

    return ThreadpoolController()


def _processes(jobs: int) -> AbstractContextManager[Any]:
    from joblib import parallel_config

    return parallel_config(
        "loky",
        n_jobs=jobs,
        inner_max_num_threads=1,
        initializer=_start_worker,
        initargs=(os.getpid(), tuple(sys.path)),
    )


def _start_worker(parent: int, import_path: Sequence[str]) -> None:
    """Find the user's modules, leave Ctrl-C to the parent, and do not outlive it."""

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    sys.path[:] = import_path
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=exit_with_parent, daemon=True).start()
