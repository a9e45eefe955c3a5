"""Whatever is saved into a half-built environment outlives its clearing."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from provisioner.install import build
from tests.conftest import SAMPLES, execute
from tests.install.test_build import SIGNALLED_AFTER
from tests.packages import SITE

MINE = ["bin/train.sh", "lib/libmine.so", "share/notes/a.txt", f"{SITE}/tensorflow/mine.py"]


def save(names):
    for name in names:
        Path("env", name).parent.mkdir(parents=True, exist_ok=True)
        Path("env", name).unlink(missing_ok=True)
        Path("env", name).write_text(f"my {name}")


def assert_saved(names, folder="env"):
    assert [Path(folder, name).read_text() for name in names] == [f"my {name}" for name in names]


def kill_before_completion(stack):
    arguments = ("install.build", "_run_recorded", signal.SIGKILL.value, *stack.create())
    assert execute(sys.executable, "-c", SIGNALLED_AFTER, *arguments).exit_code == -signal.SIGKILL


@pytest.mark.slow
def test_after_a_kill_the_user_s_files_stay_and_ours_go(envforge, stack):
    stack.add_wheel("dropped", "1.0")
    kill_before_completion(stack)
    in_the_way = ["environment.yml", f"{SITE}/tensorflow/__init__.py"]
    save([*MINE, *in_the_way])
    del stack.pypi[-1]
    stack.add_wheel("added", "1.0", {"added.py": ""})
    save([later := f"{SITE}/added.py/inside.txt"])
    result = envforge(*stack.create())
    stack.assert_whole("env")
    assert_saved(MINE)
    assert_saved([*in_the_way, later], "env/envforge-kept/files")
    assert len([path for path in Path("env/envforge-kept").rglob("*") if path.is_file()]) == 3
    assert "env/envforge-kept/files" in result.stderr
    assert not list(Path("env", SITE).glob("dropped*"))


@pytest.mark.slow
def test_a_link_out_of_a_half_built_one_is_not_followed(envforge, stack):
    kill_before_completion(stack)
    shutil.move("env/lib", "elsewhere")
    Path("env/lib").symlink_to(Path("elsewhere").resolve())
    before = {path: path.stat().st_mtime_ns for path in Path("elsewhere").rglob("*")}
    assert envforge(*stack.create()).exit_code == 0
    assert {path: path.stat().st_mtime_ns for path in Path("elsewhere").rglob("*")} == before


def test_a_build_that_fails_leaves_only_what_was_saved_meanwhile(envforge, stack, monkeypatch):
    def save_and_fail(*_):
        save(MINE)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(build, "finish", save_and_fail)
        assert envforge(*stack.create()).exit_code == 130
    left = {str(path.relative_to("env")) for path in Path("env").rglob("*") if path.is_file()}
    assert left == {*MINE, ".envforge-building"}
    assert envforge(*stack.create()).exit_code == 0
    assert_saved(MINE)


def test_the_sample_ledger_of_format_2_is_read(envforge, stack):
    """It lists lib/old.txt by its hash, lib/link, and ends in a line that a kill cut short."""
    save(["lib/old.txt", "lib/cut.txt"])
    os.symlink("old.txt", "env/lib/link")
    sample = (SAMPLES / "ledger-format-2").read_text()
    Path("env/.envforge-building").write_text(sample.replace('"format": 2', '"format": 3'))
    assert envforge(*stack.create()).error == (2, "environment-too-new")
    Path("env/.envforge-building").write_text(sample)
    assert envforge(*stack.create()).exit_code == 0
    assert not {"old.txt", "link"} & set(os.listdir("env/lib"))
    assert_saved(["lib/cut.txt"])


@pytest.mark.slow
def test_a_kill_alone_leaves_nothing_to_keep(envforge, stack):
    kill_before_completion(stack)
    assert envforge(*stack.create()).exit_code == 0
    assert not Path("env/envforge-kept").exists()
