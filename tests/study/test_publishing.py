import errno
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from backtester import files
from backtester.errors import InputError
from backtester.files import MANIFEST, publish
from tests.study.commands import contents

OLD = {"a.csv": b"old", "figures/stale.png": b"old", "figures/kept.png": b"old"}
NEW = {"a.csv": b"new", "b.csv": b"new", "figures/kept.png": b"new"}
USERS = {"notes.txt": b"mine", "figures/mine.png": b"mine", "paper/draft.tex": b"mine"}


def finished_run(folder):
    publish(folder, OLD)
    for name, content in USERS.items():
        files.write_atomically(folder / name, content)
    return folder


def visible(folder):
    return {name: content for name, content in contents(folder).items() if name != MANIFEST}


def test_a_rerun_replaces_its_own_files_and_keeps_the_users(tmp_path):
    folder = finished_run(tmp_path / "run")
    publish(folder, NEW)
    assert visible(folder) == NEW | USERS
    assert list(tmp_path.iterdir()) == [folder]


def test_a_users_file_of_the_same_name_is_never_overwritten(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"a\.csv was not written by backtester"):
        publish(tmp_path, NEW)
    assert contents(tmp_path) == {"a.csv": b"mine"}


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_leaves_the_old_run(tmp_path, monkeypatch, fault):
    def fail(descriptor):
        raise fault

    folder = finished_run(tmp_path / "run")
    monkeypatch.setattr(os, "fsync", fail)
    for target in (folder, tmp_path / "first"):
        with pytest.raises(type(fault)):
            publish(target, NEW)
    assert visible(folder) == OLD | USERS
    assert list(tmp_path.iterdir()) == [folder]


def killed_at(step, folder):
    """Publish in a child process that dies at its given change to the disk. True if it did."""
    if child := os.fork():
        return bool(os.waitpid(child, 0)[1])
    steps = itertools.count()

    def mortal(change):
        return lambda *a, **k: os._exit(1) if next(steps) == step else change(*a, **k)

    for name in ("rename", "unlink", "rmdir", "mkdir"):
        setattr(Path, name, mortal(getattr(Path, name)))
    try:
        publish(folder, NEW)
    finally:
        os._exit(0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_step_leaves_a_whole_run_or_none_and_loses_nothing(tmp_path):
    for step in itertools.count():
        folder = finished_run(tmp_path / str(step) / "run")
        if not killed_at(step, folder):
            break
        ours = {name: content for name, content in visible(folder).items() if name not in USERS}
        assert ours in (OLD, NEW, {})
        publish(folder, NEW)
        assert visible(folder) == NEW | USERS
        assert list(folder.parent.iterdir()) == [folder]
    assert step > 10


def test_runs_at_once_do_not_mix(tmp_path):
    runs = [{f"{name}.csv": bytes([number]) for name in range(20)} for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda run: publish(tmp_path / "run", run), runs))
    assert visible(tmp_path / "run") in runs
