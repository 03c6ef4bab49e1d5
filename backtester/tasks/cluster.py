"""A Dask cluster as joblib's backend."""

from collections.abc import Iterator
from typing import Any

from backtester.errors import InputError
from backtester.tasks.workers import perform

CONNECT_SECONDS = 10


def on_cluster(address: str, work: Any, shared: Any, tasks: list[tuple[int, Any]]) -> Iterator[Any]:
    """Each task's number and outcome, as it finishes. ``shared`` goes to each worker once."""
    from joblib import Parallel, delayed, parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'A scheduler needs Dask. In the project\'s folder, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start `dask scheduler` and its workers, and give the address that it prints."
        ) from None
    with client, parallel_config("dask", scatter=[shared]):
        calls = (delayed(perform)(work, shared, *task) for task in tasks)
        yield from Parallel(return_as="generator_unordered")(calls)
