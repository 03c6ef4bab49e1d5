"""A Dask cluster as joblib's backend."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from backtester.errors import InputError

CONNECT_SECONDS = 10


@contextmanager
def dask_backend(address: str, shared: Any) -> Iterator[None]:
    """Within this, joblib's tasks run on the cluster, and ``shared`` goes to each worker once."""
    from joblib import parallel_config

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
        yield
