"""Planning and replacement, on small packages. tests/e2e rescues real TensorFlow."""
# ruff: noqa: E501

import errno
import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from provisioner.install import build
from provisioner.verification.report import Check, Report, Status
from provisioner.workflows import verify as verification
from tests.conftest import execute
from tests.packages import PYTHON, SITE, TENSORFLOW, wheel
from tests.wrecks import add_package, contents, make_venv

REBUILD = ("rebuild", "env", "--yes", "--json")
# The small packages compute nothing, so these tests stand in for the probe.
KILLED_AT_STEP = """
import os, sys
from provisioner.cli.main import run
from provisioner.verification.report import Check, Report, Status
from provisioner.workflows import verify as verification

steps, prefix = [int(sys.argv[1])], os.path.abspath("env")
def verify(path, *_):
    count("verify", [path])
    is_rejected = sys.argv[2] == "rejected" and str(path) == prefix
    return Report(checks=[Check(name="stand-in", status=Status("failed" if is_rejected else "passed"), detail="")])
def count(event, arguments):
    if event in ("verify", "os.rename", "os.remove", "os.rmdir", "os.link"):
        paths = [os.path.abspath(str(each)) for each in arguments[:2]]
        if event in ("os.remove", "os.rmdir") and "site-packages" in paths[0]:
            return  # there are dozens, and each is like those outside it
        if any(path.startswith(prefix) or path.endswith(("journal", "rejected")) for path in paths):
            steps[0] -= 1
            if steps[0] == 0:
                os.kill(os.getpid(), 9)
verification.check = verify
sys.addaudithook(count)
run(sys.argv[3:])
"""


def stand_in_probe(monkeypatch, status_at, commands=None):
    def verify(prefix, options, _):
        if commands is not None:
            commands.append(options.command)
        return Report(
            checks=[Check(name="stand-in", status=Status(status_at(prefix.path)), detail="")]
        )

    monkeypatch.setattr(verification, "check", verify)


@pytest.fixture
def wreck(envforge, stack, solvable, monkeypatch):
    files = {"tensorflow/__init__.py": ""}
    stack.mirror.add_pypi(
        "tensorflow-cpu", *wheel("tensorflow-cpu", TENSORFLOW, files, ["numpy", "six"])
    )
    for name, version, requires, day in [
        ("numpy", "1.26.0", [], "2023-01-01"),
        ("numpy", "2.0.0", [], "2025-01-01"),
        ("six", "1.0", [], "2023-01-01"),
        ("six", "2.0", [], "2025-01-01"),
        ("frames", "1.0", ["numpy"], "2023-01-01"),
        ("frames", "2.0", ["numpy>=2"], "2025-01-01"),
        ("demanding", "1.0", ["numpy>=2"], "2025-01-01"),
        ("bars", "1.0", [], "2023-01-01"),
        ("bars", "2.0", [], "2025-01-01"),
    ]:
        stack.mirror.add_pypi(name, *wheel(name, version, requires=requires), uploaded=day)
    stand_in_probe(monkeypatch, lambda _: "passed")
    return make_venv(
        "env",
        f"tensorflow-cpu=={TENSORFLOW} numpy==2.0.0 six==2.0 frames==2.0 bars==1.0 demanding==1.0",
    )


def names(result, kind):
    return [item["name"] for item in result.json[kind]]


def versions(*modules):
    code = f"for name in {modules}: print(__import__(name).__version__)"
    return execute("env/bin/python", "-c", code).stdout.split()


def test_it_mends_the_fault_keeps_the_rest_and_can_be_undone(envforge, wreck):
    Path("env/bin/python").unlink()
    Path("env/notes.txt").write_text("mine")
    (wreck / "bars-1.0.dist-info/METADATA").write_text("")
    before = contents("env")
    result = envforge(*REBUILD)
    assert names(result, "kept") == ["bars", "six", "tensorflow-cpu"]
    assert (names(result, "changed"), names(result, "dropped")) == (
        ["frames", "numpy"],
        ["demanding"],
    )
    assert versions("bars", "six", "frames", "numpy") == ["1.0", "2.0", "1.0", "1.26.0"]
    assert result.json["strays"] == ["notes.txt"]
    assert contents(result.json["backup"]) == before
    displaced = envforge("rebuild", "env", "--undo", "--json").json["backup"]
    assert contents("env") == before
    assert Path(displaced, "envforge.lock").exists()
    assert envforge("rebuild", "env", "--undo", "--json").error == (2, "no-backup")


def test_nothing_changes_without_consent(envforge, wreck):
    before = contents("env")
    assert envforge("rebuild", "env", "--json").error == (2, "needs-confirmation")
    dry = envforge("rebuild", "env", "--dry-run", "--json")
    assert (dry.json["report"], dry.json["backup"]) == (None, None)
    assert dry.json["findings"][0]["code"] == "numpy-mismatch"
    assert contents("env") == before


def test_the_text_that_the_user_agrees_to(envforge, wreck, snapshot):
    add_package(wreck, "private", "3.0")
    origin = {"url": "file:///absent/project", "dir_info": {"editable": True}}
    (add_package(wreck, "gone", "1.0") / "direct_url.json").write_text(json.dumps(origin))
    Path("env/notes.txt").write_text("mine")
    text = envforge("rebuild", "env", "--dry-run").stdout
    snapshot(
        "rebuild.txt",
        text.replace(str(Path.cwd()), "...").replace(f"Python {PYTHON}", "Python X.Y"),
    )


@pytest.mark.slow
def test_packages_from_no_index_are_carried_or_given_their_command(envforge, wreck):
    Path("source").mkdir()
    Path("source/editable.py").write_text("__version__ = 'live'")
    origins = {
        "editable": {"url": Path("source").resolve().as_uri(), "dir_info": {"editable": True}},
        "cloned": {
            "url": "https://example.org/c.git",
            "vcs_info": {"vcs": "git", "commit_id": "abc"},
        },
        "gone": {"url": "file:///absent/my%20project", "dir_info": {"editable": True}},
    }
    for name, origin in origins.items():
        files = {"editable.pth": str(Path("source").resolve())} if name == "editable" else None
        (add_package(wreck, name, "1.0", files=files) / "direct_url.json").write_text(
            json.dumps(origin)
        )
    add_package(wreck, "private", "3.0")
    result = envforge(*REBUILD)
    assert versions("editable", "cloned", "private") == ["live", "1.0", "3.0"]
    assert result.json["dropped"][-1]["reason"].endswith("-m pip install -e '/absent/my project'")
    assert "example.org" not in Path("env/envforge.lock").read_text()


@pytest.mark.slow
def test_an_envforge_environment_is_rebuilt_from_its_lock_then_added_to(envforge, wreck):
    envforge(*REBUILD)
    lock = Path("env/envforge.lock").read_text()
    Path("env", SITE, "numpy/__init__.py").write_text("broken")
    assert names(envforge(*REBUILD), "changed") == []
    assert (versions("numpy"), Path("env/envforge.lock").read_text()) == (["1.26.0"], lock)
    assert names(envforge(*REBUILD, "--with", "bars>=2"), "changed") == ["bars"]


def test_what_only_came_along_does_not_become_the_user_s_own(envforge, wreck, stack):
    stack.mirror.add_pypi("along", *wheel("along", "1.0"))
    stack.mirror.add_pypi("asked", *wheel("asked", "1.0", requires=["along"]))
    own = envforge(*REBUILD, "--with", "asked").json["plan"]["packages"]
    assert "asked" in own
    assert envforge(*REBUILD, "--no-memory-growth").json["plan"]["packages"] == own


def test_a_file_makes_a_dependency_the_user_s_own(envforge, wreck, stack):
    stack.mirror.add_pypi("along", *wheel("along", "1.0"))
    stack.mirror.add_pypi("asked", *wheel("asked", "1.0", requires=["along"]))
    assert "along" not in envforge(*REBUILD, "--with", "asked").json["plan"]["packages"]
    Path("more.txt").write_text("along")
    assert "along" in envforge(*REBUILD, "-r", "more.txt").json["plan"]["packages"]


@pytest.mark.slow
def test_a_pin_holds_through_later_rebuilds_until_the_user_lifts_it(envforge, wreck, stack):
    stack.mirror.add_pypi("pushy", *wheel("pushy", "1.0", requires=["bars>=2"]))
    envforge(*REBUILD, "--with", "bars<2")
    envforge(*REBUILD, "--no-memory-growth")
    refused = envforge(*REBUILD, "--with", "pushy")
    assert refused.error == (3, "requirements-conflict")
    assert "bars<2" in refused.stdout
    assert envforge(*REBUILD, "--with", "pushy", "--with", "bars").exit_code == 0
    assert versions("bars", "pushy") == ["2.0", "1.0"]


def test_a_pin_in_a_file_is_not_dropped_as_a_merely_installed_package_is(envforge, wreck):
    Path("more.txt").write_text("demanding==1.0")
    assert envforge(*REBUILD, "-r", "more.txt").error == (3, "requirements-conflict")


def test_a_pin_that_the_user_installed_past_is_not_brought_back(envforge, wreck):
    envforge(*REBUILD, "--with", "bars<2")
    shutil.rmtree(Path("env", SITE, "bars-1.0.dist-info"))
    add_package(Path("env", SITE), "bars", "2.0")
    assert "bars" in names(envforge(*REBUILD), "kept")
    assert versions("bars") == ["2.0"]


def test_the_tested_dependencies_are_tried_when_the_kept_ones_fail(envforge, wreck, monkeypatch):
    stand_in_probe(
        monkeypatch, lambda p: "failed" if (p / SITE / "six-2.0.dist-info").exists() else "passed"
    )
    assert envforge(*REBUILD).exit_code == 0
    assert versions("six", "bars") == ["1.0", "1.0"]


@pytest.mark.parametrize("where", ["trial", "env"])
def test_a_failed_check_leaves_the_old_one_in_place(envforge, wreck, monkeypatch, where):
    stand_in_probe(monkeypatch, lambda prefix: "failed" if prefix.name == where else "passed")
    before = contents("env")
    result = envforge(*REBUILD)
    assert (result.exit_code, result.json["backup"], contents("env")) == (1, None, before)
    assert sorted(os.listdir()) == ["cache", "env", "home", "tiny.lock"]


def test_what_is_saved_during_a_last_check_that_fails_is_kept(envforge, stack, monkeypatch):
    def save_and_fail(prefix):
        if prefix.name != "env":
            return "passed"
        for name in ("results.csv", "bin/mine.sh", "environment.yml"):
            (prefix / name).write_text("mine")
        return "failed"

    envforge(*stack.create())
    stand_in_probe(monkeypatch, save_and_fail)
    result = envforge(*REBUILD)
    assert (result.exit_code, os.listdir("env.kept")) == (1, ["environment.yml"])
    for name in ("env/results.csv", "env/bin/mine.sh", "env.kept/environment.yml"):
        assert Path(name).read_text() == "mine"
    assert "env.kept" in result.stderr
    stack.assert_whole("env")


def test_a_folder_that_takes_the_backup_s_name_meanwhile_is_left(envforge, stack, monkeypatch):
    def take_the_name(_):
        Path("env.backup/mine").mkdir(parents=True, exist_ok=True)
        return "passed"

    envforge(*stack.create())
    before = contents("env")
    stand_in_probe(monkeypatch, take_the_name)
    assert contents(envforge(*REBUILD).json["backup"]) == before
    assert os.listdir("env.backup") == ["mine"]


def test_the_folder_keeps_its_owner_group_and_mode(envforge, stack, monkeypatch):
    envforge(*stack.create())
    stand_in_probe(monkeypatch, lambda _: "passed")
    if os.geteuid() == 0:
        os.chown("env", 1234, 4321)
    os.chmod("env", 0o2750)
    was = os.stat("env")
    assert envforge(*REBUILD).exit_code == 0
    now = os.stat("env")
    assert (now.st_uid, now.st_gid, now.st_mode) == (was.st_uid, was.st_gid, was.st_mode)
    assert os.stat(Path("env", SITE)).st_uid == was.st_uid


@pytest.mark.parametrize("code", [".git/HEAD", "src/model/train.py"])
def test_a_project_in_its_own_virtualenv_stays_in_place(envforge, wreck, monkeypatch, code):
    Path("env", code).parent.mkdir(parents=True)
    Path("env", code).write_text("mine")
    monkeypatch.chdir("env")
    before = contents(".")
    refused = envforge("rebuild", ".", "--yes", "--json")
    assert refused.error == (2, "protected-environment")
    copy, _, rest = refused.json["error"]["hints"][0].partition(": ")[2].partition(" && envforge ")
    assert execute("sh", "-c", copy).exit_code == 0
    assert envforge(*shlex.split(rest)).exit_code == 0
    assert execute(".venv/bin/python", "-c", "import bars, tensorflow").exit_code == 0
    assert before.items() <= contents(".").items()


def test_a_full_disk_leaves_the_old_one_in_place(envforge, wreck, monkeypatch):
    finish = build.finish

    def fill_up(prefix, *arguments):
        if prefix.path.name == "env":
            raise OSError(errno.ENOSPC, "No space left on device")
        finish(prefix, *arguments)

    monkeypatch.setattr(build, "finish", fill_up)
    before = contents("env")
    assert envforge(*REBUILD).error == (1, "disk-full")
    assert contents("env") == before


@pytest.mark.parametrize("course", ["accepted", "rejected", "undo"])
@pytest.mark.slow
def test_killed_at_every_step_the_next_run_leaves_one_whole(envforge, stack, monkeypatch, course):
    stand_in_probe(monkeypatch, lambda _: "passed")
    envforge(*stack.create())
    outcomes = []
    for step in range(1, 100):
        if course == "undo":
            envforge(*REBUILD)
        before = contents("env")
        arguments = ("rebuild", "env", "--undo") if course == "undo" else REBUILD
        if execute(sys.executable, "-c", KILLED_AT_STEP, step, course, *arguments).exit_code == 0:
            break
        assert envforge("rebuild", "env", "--dry-run").exit_code == 0
        survivors = [contents(path) for path in Path().glob("env*")]
        assert before in survivors
        outcomes.append(survivors.count(before) == 1 and contents("env") == before)
        stack.assert_whole("env")
        assert not list(Path().glob(".envforge-*"))
    assert set(outcomes) == {True, False}  # both the old one and the new one were met


def test_what_must_not_be_replaced_is_refused(envforge, monkeypatch):
    for folder in ("base/conda-meta", "base/condabin", "system/bin/python", "plain"):
        Path(folder).mkdir(parents=True)
    make_venv("own", "")
    monkeypatch.setattr(sys, "prefix", str(Path("own").resolve()))
    for name in ("base", "system", "own"):
        assert envforge("rebuild", name, "--yes", "--json").error == (2, "protected-environment")
    assert envforge("rebuild", "plain", "--yes", "--json").error == (2, "not-an-environment")
