import errno
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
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
    with pytest.raises(InputError, match=r"a\.csv may be yours"):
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


def project(root):
    for market in ("us", "eu"):
        files.write_atomically(root / market / "study.yaml", b"data: {prices: prices.csv}")
    publish(root / "reports/study", OLD, root / "us/study.yaml")
    return root / "reports/study"


def test_another_studys_folder_is_refused_before_the_work_and_after(tmp_path):
    folder = project(tmp_path)
    for attempt in (files.check_publishable, publish):
        with pytest.raises(InputError, match="holds the results of another study"):
            attempt(folder, NEW, tmp_path / "eu/study.yaml")
    assert visible(folder) == OLD


def test_an_edited_config_in_a_moved_project_is_the_same_study(tmp_path):
    project(tmp_path / "alice")
    root = (tmp_path / "alice").rename(tmp_path / "bob")
    (root / "us/study.yaml").write_text("data: {sample: sp500}")
    publish(root / "reports/study", NEW, root / "us/study.yaml")
    assert visible(root / "reports/study") == NEW


def test_the_folder_does_not_tell_where_its_config_is(tmp_path):
    publish(tmp_path / "run", NEW, tmp_path / "home/alice/study.yaml")
    assert b"alice" not in (tmp_path / "run" / MANIFEST).read_bytes()


@pytest.mark.parametrize("attempt", [files.check_publishable, publish, files.amend])
def test_an_edit_is_refused_until_it_is_renamed(tmp_path, attempt):
    folder = finished_run(tmp_path / "run")
    (folder / "a.csv").write_bytes(b"edited")
    with pytest.raises(InputError, match=r"edits that would be overwritten, in a\.csv"):
        attempt(folder, NEW)
    (folder / "a.csv").rename(folder / "mine.csv")
    attempt(folder, NEW)
    assert visible(folder)["mine.csv"] == b"edited"


def test_neither_a_redraw_nor_other_line_ends_count_as_an_edit(tmp_path):
    folder = finished_run(tmp_path / "run")
    files.amend(folder, {"a.csv": b"re\ndrawn"})
    (folder / "a.csv").write_bytes(b"re\r\ndrawn")
    publish(folder, NEW)
    assert visible(folder) == NEW | USERS


def test_an_interrupted_redraw_leaves_no_file_looking_edited(tmp_path, monkeypatch):
    folder, write = finished_run(tmp_path / "run"), files.write_atomically

    def fail_at_b(path, content):
        if path.name == "b.csv":
            raise KeyboardInterrupt
        write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(files, "write_atomically", fail_at_b)
        with pytest.raises(KeyboardInterrupt):
            files.amend(folder, NEW)
    files.amend(folder, NEW)
    assert visible(folder) == OLD | NEW | USERS


@pytest.mark.parametrize("name", ["a.csv", "figures/stale.png"])
def test_a_run_never_replaces_what_it_read(tmp_path, name):
    folder = finished_run(tmp_path / "run")
    with pytest.raises(InputError, match="which its own results would replace"):
        publish(folder, NEW, inputs=[folder / "figures/.." / name])
    publish(folder, NEW, inputs=[folder / "notes.txt"])


def test_a_folder_that_lists_no_digests_is_redrawn_but_not_replaced(tmp_path):
    folder = finished_run(tmp_path / "run")
    (folder / MANIFEST).write_text("".join(f"{name}\n" for name in OLD))
    with pytest.raises(InputError, match="may be yours"):
        publish(folder, NEW)
    files.amend(folder, NEW)
    assert visible(folder) == OLD | NEW | USERS


def test_a_rerun_leaves_no_folder_of_the_old_run(tmp_path):
    publish(tmp_path / "run", OLD | {"modules/lib/mine.py": b"old"})
    publish(tmp_path / "run", NEW)
    assert visible(tmp_path / "run") == NEW


@pytest.mark.parametrize("name", ["a.csv", "notes.txt"])
def test_an_open_file_costs_nothing(tmp_path, name):
    """Windows cannot replace it, and says so before anything is moved. Other systems can."""
    folder = finished_run(tmp_path / "run")
    refused = pytest.raises(InputError, match="open in another program")
    with (folder / name).open("rb"), refused if os.name == "nt" else nullcontext():
        publish(folder, NEW)
    assert visible(folder) == (OLD if os.name == "nt" else NEW) | USERS
    assert list(tmp_path.iterdir()) == [folder]
