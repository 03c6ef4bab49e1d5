import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

CACHE_HOMES = ("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of data that may not be redistributed with the project."""
    folder = os.environ.get("BACKTESTER_SHARED")
    if not folder or not Path(folder, "data", "evaluation").is_dir():
        pytest.skip("needs data that cannot be redistributed: set BACKTESTER_SHARED")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def no_test_shares_the_developers_cache(tmp_path_factory):
    os.environ.update(dict.fromkeys(CACHE_HOMES, str(tmp_path_factory.mktemp("cache"))))


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    for variable in CACHE_HOMES:
        monkeypatch.setenv(variable, str(tmp_path_factory.mktemp("cache")))
