"""Whenever a change is stopped, the next Python that starts finds the old files or the new."""

import errno
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from provisioner.cli.main import run
from provisioner.payload import undo
from provisioner.prefix.transaction import Transaction
from tests.changes.conftest import ENV, PACKAGES, files
from tests.conftest import SAMPLES, execute

# Loaded once and forked for each step. It prints how many steps there are.
KILLED_AT_EACH_STEP = """
import os, shutil, sys
from provisioner.cli.main import run
from provisioner.payload import undo
from provisioner.workflows import change, recipe

source, stride, *command = sys.argv[1:]
prefix, left = os.path.abspath("env"), [0]
def count(event, arguments):
    if event in ("os.rename", "os.remove") and left[0]:
        path = os.path.abspath(str(arguments[0]))
        if path.startswith(prefix):
            left[0] -= 1
            if not left[0]:
                os.kill(os.getpid(), 9)
sys.addaudithook(count)
for step in range(1, 1000, int(stride)):
    shutil.rmtree("env", ignore_errors=True)
    shutil.copytree(source, "env", symlinks=True)
    if os.fork() == 0:
        left[0] = step
        run(command) if command else undo.recover(prefix)
        os._exit(0)
    was_killed = os.wait()[1]
    os.rename("env", f"{source}-{step}")
    if not was_killed:
        break
"""


def stopped_at_each_step(source, stride, *command):
    """Yields with `env` as each kill left it."""
    done = execute(sys.executable, "-c", KILLED_AT_EACH_STEP, source, stride, *command)
    assert done.exit_code == 0, done.stderr
    for folder in sorted(
        Path().glob(f"{source}-*"), key=lambda each: int(each.name.split("-")[-1])
    ):
        folder.rename(ENV)
        yield
        shutil.rmtree(ENV)


def as_python_finds_it():
    started = execute(ENV / "bin/python", "-c", "pass")
    assert started.exit_code == 0 and "Error" not in started.stderr, started.stderr
    # Before the swap begins, the prepared files wait for the next envforge command.
    return {path: data for path, data in files().items() if not path.startswith(undo.FOLDER)}


@pytest.fixture
def states(change):
    """A change that adds, removes and replaces packages. `old` is a copy from before it."""
    change("add", "frames", "dates<2")
    old = files()
    shutil.copytree(ENV, "old", symlinks=True)
    change("add", "plots", "dates>=2")
    change("remove", "frames")
    shutil.copy(ENV / "envforge.lock", "new.lock")
    return old, files()


@pytest.mark.slow
def test_a_kill_at_every_step_of_a_change(states):
    command = ("sync", "env", "--lock", "new.lock", "--no-verify")
    ends = [states.index(as_python_finds_it()) for _ in stopped_at_each_step("old", 2, *command)]
    assert ends == sorted(ends) and ends.count(0) > 10 and ends[-1] == 1


def stop_before_the_commit(monkeypatch, *command):
    """Leaves what a kill would: nothing is taken back or cleared up."""
    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "commit", lambda self: None)
        patch.setattr(undo, "roll_back", lambda prefix: None)
        patch.setattr(undo, "clear_up", lambda prefix, alive: None)
        run([*command, "--no-verify"])
    assert (ENV / undo.FOLDER / undo.JOURNAL).exists()


@pytest.mark.slow
def test_a_kill_at_every_step_of_taking_it_back(states, monkeypatch):
    shutil.rmtree(ENV)
    Path("old").rename(ENV)
    stop_before_the_commit(monkeypatch, "sync", "env", "--lock", "new.lock")
    ENV.rename("stopped")
    ends = [states.index(as_python_finds_it()) for _ in stopped_at_each_step("stopped", 1)]
    assert set(ends) == {0} and len(ends) > 10


def test_what_was_saved_after_a_kill_is_not_lost(envforge, change, monkeypatch):
    before = files()
    stop_before_the_commit(monkeypatch, "add", "env", "frames")
    (ENV / "notes.txt").write_text("mine")
    (PACKAGES / "frames/__init__.py").unlink()
    (PACKAGES / "frames/__init__.py").write_text("patched")
    assert "taken back" in change("sync").stderr
    kept = f"envforge-kept/files/{PACKAGES.relative_to(ENV)}/frames/__init__.py"
    assert files() == {**before, "notes.txt": b"mine", kept: b"patched"}


def test_a_kill_while_the_hook_is_written(change):
    (PACKAGES / "envforge.pth").unlink()
    before = files()
    killed = (
        "import os, sys; from provisioner.install import build;"
        "from provisioner.cli.main import run;"
        "real = build.finish; build.finish = lambda *a: (real(*a), os.kill(os.getpid(), 9));"
        "run(['sync', 'env', '--no-verify'])"
    )
    assert execute(sys.executable, "-c", killed).exit_code == -9
    found = as_python_finds_it()
    assert {p: data for p, data in found.items() if not p.startswith("envforge-kept")} == before


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failure_in_the_swap(change, monkeypatch, error):
    before, real, moves = files(), undo.move, []

    def move(source, target):
        moves.append(source)
        if len(moves) == 6:
            raise error
        real(source, target)

    monkeypatch.setattr(undo, "move", move)
    assert change("add", "frames").json["error"]["code"] in ("disk-full", "interrupted")
    assert files() == before


def test_a_python_that_starts_during_a_change_leaves_it_alone(envforge, change, monkeypatch):
    commit = Transaction.commit

    def start_python_first(self):
        assert execute(ENV / "bin/python", "-c", "import frames").exit_code == 0
        commit(self)

    monkeypatch.setattr(Transaction, "commit", start_python_first)
    assert change("add", "frames").exit_code == 0
    assert (PACKAGES / "frames").exists()


def test_the_journal_s_first_format(home):
    for path in ("lib/a.py", f"{undo.FOLDER}/old/lib/a.py", f"{undo.FOLDER}/kept/lib/b.py"):
        (ENV / path).parent.mkdir(parents=True, exist_ok=True)
        (ENV / path).write_text(path[:3])
        os.utime(ENV / path, ns=(1, 1))
    shutil.copy(SAMPLES / "change-journal-format-1.json", ENV / undo.FOLDER / undo.JOURNAL)
    assert "taken back" in undo.recover(str(ENV))
    assert files() == {"lib/a.py": b".en", "lib/b.py": b".en"}


@pytest.mark.parametrize(
    ("journal", "code"), [({"format": 2}, "environment-too-new"), ([], "build-unfinished")]
)
def test_a_journal_that_cannot_be_followed_is_left(change, journal, code):
    (ENV / undo.FOLDER).mkdir()
    (ENV / undo.FOLDER / undo.JOURNAL).write_text(json.dumps(journal))
    assert change("sync").error == (2, code)
    assert (ENV / undo.FOLDER / undo.JOURNAL).exists()
