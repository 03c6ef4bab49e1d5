"""Processes, resuming and a real Dask cluster, on an estimator that is slow and leaves marks."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

import pytest

from tests.study.commands import COMMAND, SMALL_STUDY, backtester, contents, write_study

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

ESTIMATOR = """
import os, time
import numpy as np
from lib.rows import FIRST

class Slow:
    def fit(self, rows):
        with open(os.path.join(os.path.dirname(__file__), "fits"), "a") as log:
            log.write(f"{os.getpid()}\\n")
        time.sleep(float(os.environ.get("SECONDS_PER_FIT", 0)))
        self.covariance_ = np.cov(rows[FIRST:].T)
"""
STUDY = SMALL_STUDY + (
    "  Mine: {estimator: 'slow:Slow'}\n"
    "  Capped: {estimator: sample, portfolio: {max_turnover: 0.1}}\n"
    "rebalance: 1\n"
)
VOUCHED = STUDY.replace("Slow'", "Slow', cache: true")
FITS = 40


def slowly(seconds, **more):
    return os.environ | {"SECONDS_PER_FIT": str(seconds), **more}


def set_up(folder, study=STUDY):
    write_study(folder, study, rows=31 + FITS)
    (folder / "lib").mkdir()
    (folder / "lib" / "rows.py").write_text("FIRST = 0")
    (folder / "slow.py").write_text(ESTIMATOR)
    return folder


def fits(folder):
    """The process of each fit so far."""
    return (folder / "fits").read_text().split() if (folder / "fits").exists() else []


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = set_up(tmp_path_factory.mktemp("alone"))
    ran = backtester(folder, "run", "study.yaml", "--jobs", 1, "--out", "out")
    assert ran.returncode == 0, ran.stderr
    return contents(folder / "out")


def interrupted(folder, how):
    arguments = [*COMMAND, "run", "study.yaml", "--jobs", "1", "--out", "out"]
    # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        arguments, cwd=folder, env=slowly(0.1), stderr=subprocess.PIPE, preexec_fn=heed
    ) as run:
        wait_for(lambda: len(fits(folder)) >= 10 or run.poll() is not None)
        run.send_signal(getattr(signal, how))
        assert b"Traceback" not in run.stderr.read()
    assert not (folder / "out").exists()
    (folder / "fits").unlink()


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_two_jobs_write_the_same_bytes_as_one(tmp_path, expected):
    backtester(set_up(tmp_path), "run", "study.yaml", "--jobs", 2, "--out", "out", env=slowly(0.15))
    assert len(set(fits(tmp_path))) > 1
    assert contents(tmp_path / "out") == expected


@posix
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_after_a_kill_outside_code_is_fitted_again(tmp_path, expected, how):
    interrupted(set_up(tmp_path), how)
    backtester(tmp_path, "run", "study.yaml", "--out", "out")
    assert len(fits(tmp_path)) == FITS
    assert contents(tmp_path / "out") == expected


@posix
def test_after_a_kill_code_that_is_vouched_for_resumes(tmp_path, expected):
    interrupted(set_up(tmp_path, VOUCHED), "SIGKILL")
    backtester(tmp_path, "run", "study.yaml", "--out", "out")
    assert len(fits(tmp_path)) <= FITS - 8
    assert contents(tmp_path / "out")["weights.csv"] == expected["weights.csv"]


def test_two_runs_at_once_share_a_cache(tmp_path, expected):
    arguments = [*COMMAND, "run", "study.yaml", "--jobs", "1", "--out"]
    set_up(tmp_path)
    runs = [
        subprocess.Popen([*arguments, out], cwd=tmp_path, stderr=subprocess.PIPE) for out in "ab"
    ]
    assert not any([b"cache" in run.communicate()[1] for run in runs])  # noqa: C419
    assert contents(tmp_path / "a") == contents(tmp_path / "b") == expected


@posix
def test_a_dask_cluster_gives_the_same_run_even_if_a_worker_is_killed(tmp_path, expected):
    distributed = pytest.importorskip("distributed")
    folder, address_file = set_up(tmp_path, VOUCHED), tmp_path / "scheduler.json"
    common = ["--scheduler-file", address_file, "--host", "127.0.0.1", "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            environment = slowly(0.1, PYTHONPATH=str(folder))
            process = subprocess.Popen(
                [sys.executable, "-m", *arguments], cwd=folder, env=environment
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("dask", "scheduler", "--port", "0", *common)
        workers = [start("dask", "worker", "--nthreads", "1", "--no-nanny", *common) for _ in "ab"]
        with distributed.Client(scheduler_file=address_file, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            arguments = ["run", "study.yaml", "--scheduler", client.scheduler.address, "--out"]

        assert start("backtester", *arguments, "whole").wait(200) == 0
        assert set(fits(folder)) >= {str(worker.pid) for worker in workers}
        (folder / "fits").unlink()

        run = start("backtester", *arguments, "wounded")
        wait_for(lambda: fits(folder).count(str(workers[0].pid)) >= 2)
        workers[0].kill()
        assert run.wait(200) == 0
    assert contents(folder / "whole") == contents(folder / "wounded")
    assert contents(folder / "whole")["weights.csv"] == expected["weights.csv"]
