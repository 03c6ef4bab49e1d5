"""Runs a function over tasks, with one BLAS thread each so that results never depend on where."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from backtester.errors import InputError
from backtester.progress import progress
from backtester.tasks.cluster import on_cluster
from backtester.tasks.workers import Workers, perform

Common = TypeVar("Common")
Item = TypeVar("Item")
Answer = TypeVar("Answer")

SECONDS_BEFORE_WORKERS = 0.2
"""Work that is over by then stays in this process."""


class Runner:
    """This process works through the tasks in order, and other processes join as they are ready.

    Inside a ``with`` block they stay for the next call. ``jobs`` counts all processes, and is by
    default all cores. With the address of a Dask ``scheduler``, its workers do the work instead.
    """

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
            raise InputError(f"jobs is {jobs!r}. Give 1 or more, or leave it out.")
        self.scheduler, self._workers, self._depth = scheduler, Workers(jobs), 0

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._workers.stop()

    def map(
        self,
        work: Callable[[Common, Item], Answer],
        shared: Common,
        tasks: Sequence[Item],
        stage: str,
    ) -> list[Answer]:
        """``[work(shared, task) for task in tasks]``, with ``stage`` on the progress bar."""
        numbered = list(enumerate(tasks))
        run: Any = partial(on_cluster, self.scheduler) if self.scheduler else self._here
        with self, closing(run(work, shared, numbered)) as outcomes:
            done = dict(progress(outcomes, len(tasks), stage))
        return [done[number] for number in range(len(tasks))]

    def preload(self, *modules: str) -> None:
        """Have the workers, if there are any, import these while this process is busy."""
        self._workers.preload(modules)

    def _here(self, work: Any, shared: Any, tasks: list[tuple[int, Any]]) -> Iterator[Any]:
        waiting, finished, order = deque(tasks), SimpleQueue[Future[Any]](), threading.RLock()

        def hand_out(_: object = None) -> None:
            with order:
                if waiting:
                    future = self._workers.submit(work, *waiting.popleft())
                    future.add_done_callback(finished.put)
                    future.add_done_callback(hand_out)

        def join() -> None:
            if len(waiting) > 1:
                self._workers.share(shared, work.__module__, when_ready=hand_out)

        joining = threading.Timer(0 if self._workers.started else SECONDS_BEFORE_WORKERS, join)
        joining.start()
        try:
            for _ in tasks:
                with order:
                    own = waiting.popleft() if waiting and finished.empty() else None
                yield perform(work, shared, *own) if own else finished.get().result()
        finally:
            with order:
                waiting.clear()
            joining.cancel()
            joining.join()
