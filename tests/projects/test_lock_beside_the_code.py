import os
import shutil
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from provisioner.system import processes
from provisioner.verification.report import Check, Report, Status
from provisioner.workflows import verify
from tests.changes.conftest import install_by_hand
from tests.packages import PYTHON, TENSORFLOW
from tests.projects.conftest import ENV, LOCK, installed, versions, write_list


def test_a_clone_builds_the_lock_whatever_has_come_out_since(made, clone, do, solvable):
    text, first = LOCK.read_text(), installed()
    assert (first["frames"], str(made) in text) == ("1.0", False)
    clone()
    solvable.mirror.requests.clear()
    assert do("create", "--locked").json["lock"] is None
    assert (installed(), LOCK.read_text(), solvable.mirror.requests) == (first, text, [])


def test_creating_again_changes_nothing(made, do):
    before = LOCK.stat().st_mtime_ns, (ENV / LOCK).stat().st_mtime_ns
    for options in ([], ["--cpu"], ["-r", "."], ["-r", ".", "--tf", "2.15"]):
        assert do("create", *options).json["built"] is False
    assert (LOCK.stat().st_mtime_ns, (ENV / LOCK).stat().st_mtime_ns) == before


@pytest.mark.parametrize("command", ["sync", "create"])
def test_an_edited_list_is_solved_near_the_lock(made, do, command):
    before, day = versions(), lock_file.read(LOCK).as_of
    write_list("frames", "plots", "bars>=2")
    assert do(command).json["lock"] == str(made / LOCK)
    assert versions().items() > before.items()
    assert (versions()["bars"], installed()) == ("2.0", versions())
    write_list("frames")
    do(command)
    assert (versions(), installed(), lock_file.read(LOCK).as_of) == (before, before, day)


def test_comments_order_and_line_ends_leave_the_lock_current(made, do):
    Path("requirements.txt").write_bytes(b"\xef\xbb\xbfFrames # ours\r\ntensorflow == 2.15.0\r\n")
    LOCK.write_bytes(b"\xef\xbb\xbf" + LOCK.read_bytes().replace(b"\n", b"\r\n"))
    assert do("sync", "--locked").json["applied"] is False


def test_a_new_import_is_noticed(made, do, index):
    index("tqdm", "4.0", "2023-01-01")
    Path("requirements.txt").unlink()
    Path("train.py").write_text("import tensorflow, tqdm\n")
    assert [each["name"] for each in do("sync").json["added"]] == ["tqdm"]
    do("sync", "--locked")


def test_sync_keeps_what_add_and_remove_did_until_the_line_changes(made, do, envforge):
    listed = Path("requirements.txt").read_text()
    said = envforge("add", "plots", "bars<2", "--no-verify").stdout
    assert "lists are left as they are" in said and "commit it" in said
    do("remove", "frames")
    assert Path("requirements.txt").read_text() == listed
    write_list("frames", "dates<2")
    do("sync")
    assert {"plots", "bars"} <= versions().keys() and "frames" not in installed()
    write_list("frames>=1", "dates<2", "bars==2.0")
    do("sync")
    assert (installed()["frames"], installed()["bars"], installed()["plots"]) == (
        "1.0",
        "2.0",
        "1.0",
    )


def test_create_leaves_what_was_installed_by_hand(made, do):
    os.symlink(ENV, "env")
    install_by_hand("mine", "1.0")
    os.unlink("env")
    write_list("frames", "plots")
    do("create")
    assert {"mine", "plots"} <= installed().keys()


def test_a_line_that_cannot_be_met_changes_nothing(made, envforge):
    text, before = LOCK.read_text(), installed()
    write_list("frames", "nowhere")
    Path("train.py").write_text("import tensorflow, frames, nowhere\n")
    assert envforge("sync", "--json").error == (3, "package-unavailable")
    assert (LOCK.read_text(), installed()) == (text, before)


def judging(monkeypatch, is_good):
    """The stand-in TensorFlow computes nothing, so this gives the verdict."""

    def check(*_):
        status = Status.PASSED if is_good() else Status.FAILED
        return Report(checks=[Check(name="a check", status=status, detail="")])

    monkeypatch.setattr(verify, "check", check)


def test_a_change_that_fails_its_check_stays_out_of_the_lock(made, envforge, monkeypatch):
    judging(monkeypatch, lambda: "plots" not in installed())
    text, failed = LOCK.read_text(), envforge("add", "plots")
    assert (failed.exit_code, LOCK.read_text(), "plots" in installed()) == (1, text, False)


def test_locked_fails_on_a_stale_or_missing_lock(made, clone, envforge):
    clone()
    write_list("frames", "plots")
    stale = envforge("create", "--locked", "--json")
    assert (stale.error, ENV.exists()) == ((1, "lock-stale"), False)
    assert "plots" in stale.json["error"]["message"]
    assert envforge("lock").exit_code == 0
    assert (versions()["frames"], "plots" in versions()) == ("1.0", True)
    assert envforge("create", "--locked", "--dry-run").exit_code == 0
    LOCK.unlink()
    assert envforge("create", "--locked", "--json").error == (1, "lock-stale")


def test_a_pull_is_announced_by_run_and_kept_by_add(made, clone, do, envforge, monkeypatch):
    other = clone()
    do("create")
    do("add", "plots")
    monkeypatch.chdir(made)
    shutil.copy(other / LOCK, LOCK)
    monkeypatch.setattr(processes, "become", lambda *_: None)
    assert "envforge sync" in envforge("run", "python").stderr
    assert envforge("fix", "--yes", "--json", "--", "true").error == (1, "lock-stale")
    do("add", "bars")
    assert {"plots", "bars"} <= installed().keys() and installed() == versions()
    assert envforge("run", "python").stderr == ""


def another_project_s(envforge):
    Path("other").mkdir()
    Path("other/fit.py").write_text("import tensorflow\n")
    Path("other/requirements.txt").write_text(f"tensorflow=={TENSORFLOW}\nplots\n")
    os.chdir("other")
    envforge("lock", "-r", ".", "--cpu", "--python", PYTHON, "-o", "../envforge.lock")
    os.chdir("..")
    shutil.rmtree("other")


@pytest.mark.parametrize(
    "make",
    [
        another_project_s,
        lambda envforge: envforge("lock", "--tf", TENSORFLOW, "--cpu", "--python", PYTHON),
        lambda _: LOCK.write_text("my notes"),
    ],
)
def test_a_lock_that_is_not_the_project_s_is_never_written(project, do, envforge, make):
    make(envforge)
    text = LOCK.read_text()
    assert "neither used nor changed" in do("create", "--cpu").stderr
    do("add", "bars")
    write_list("frames", "dates<2")
    do("sync")
    assert envforge("lock", "--json").error == (2, "output-exists")
    assert (LOCK.read_text(), installed()["dates"]) == (text, "1.0")


def test_a_link_to_nowhere_is_not_written_through(project, do):
    LOCK.symlink_to("../elsewhere")
    do("create", "--cpu")
    assert not (project.parent / "elsewhere").exists()


def test_a_renamed_script_leaves_the_lock_the_project_s(made, clone, do):
    clone()
    Path("train.py").rename("main.py")
    do("create", "--locked")
    assert installed()["frames"] == "1.0"


def test_a_lock_that_a_merge_damaged_is_refused_until_it_is_written_again(made, envforge):
    LOCK.write_text(LOCK.read_text().replace("[plan]", "<<<<<<< ours\n[plan]"))
    assert envforge("sync", "--json").error == (2, "lock-damaged")
    assert envforge("lock", "--cpu").exit_code == 0
    assert envforge("sync", "--no-verify").exit_code == 0


@pytest.mark.slow
def test_an_environment_for_another_date_leaves_the_lock_alone(made, do):
    text = LOCK.read_text()
    do("create", "trial", "--cpu", "--as-of", "2025-02-01")
    do("add", "trial", "plots")
    assert (LOCK.read_text(), installed("trial")["frames"]) == (text, "2.0")
    assert do("sync").json["path"] == str(made / ENV)


def test_a_deleted_lock_comes_back(made, do):
    text = LOCK.read_text()
    LOCK.unlink()
    do("sync")
    assert LOCK.read_text() == text


def test_a_list_that_was_given_with_r_is_followed_too(project, do):
    Path("mine.txt").write_text("bars\n")
    do("create", "env", "--tf", TENSORFLOW, "--cpu", "--python", PYTHON, "-r", "mine.txt")
    Path("mine.txt").write_text("plots\n")
    do("sync")
    assert (LOCK.exists(), {"bars", "plots"} & installed("env").keys()) == (False, {"plots"})
    Path("mine.txt").unlink()
    assert "mine.txt is gone" in do("sync").stderr


def test_exports_take_the_project_s_lock(made, clone, envforge):
    clone()
    assert envforge("export", "--format", "environment", "-o", "../pins.yml").exit_code == 0
    assert "frames==1.0" in Path("../pins.yml").read_text()


def test_a_rebuild_and_its_undoing_keep_the_lock_current(made, envforge, monkeypatch):
    judging(monkeypatch, lambda: True)
    text = LOCK.read_text()
    assert envforge("rebuild", ENV, "--with", "plots", "--yes").exit_code == 0
    assert ("plots" in versions(), versions()) == (True, installed())
    assert envforge("sync", "--locked", "--json").json["applied"] is False
    assert envforge("rebuild", ENV, "--undo").exit_code == 0
    assert LOCK.read_text() == text
