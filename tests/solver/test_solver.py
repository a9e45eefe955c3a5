"""Real rattler and uv, solving against small packages on a loopback mirror."""

from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from provisioner.matrix.framework import DEFAULT
from provisioner.model.plan import NoteKind
from provisioner.progress import SILENT
from provisioner.solver import builder
from provisioner.workflows.lock import write_lock
from provisioner.workflows.selection import Selection
from provisioner.workflows.session import Session
from tests.packages import TENSORFLOW, sdist, wheel


def test_dependencies_are_those_of_the_release_s_day(lock):
    assert lock() == {"tensorflow-cpu": TENSORFLOW, "numpy": "1.26.0", "helper": "1.0"}


def test_own_packages_are_of_the_release_s_time(lock):
    assert lock("--with", "frames") == {**lock(), "frames": "1.0"}


def test_a_later_day_gives_the_newest_that_leave_the_stack_alone(lock):
    assert lock("--with", "frames", "--as-of", "2026-06-01") == {**lock(), "frames": "2.0"}


def test_the_stack_gives_way_within_its_caps(lock):
    pins = lock("--with", "modern", "--with", "numpy==1.25.0")
    assert (pins["helper"], pins["numpy"]) == ("2.0", "1.25.0")


def test_as_of_recreates_a_day(lock):
    assert lock("--with", "frames", "--as-of", "2024-06-01")["frames"] == "1.0"


@pytest.mark.real_workers
def test_a_companion_matches_the_release_and_brings_no_second_tensorflow(lock):
    pins = lock("--with", "tensorflow-text")
    assert pins["tensorflow-text"] == TENSORFLOW
    assert "tensorflow" not in pins


def test_a_marker_is_judged_for_the_target(lock):
    assert "frames" not in lock("--with", "frames; sys_platform == 'win32'")


def test_a_conflict_names_both_requirements(lock):
    result = lock("--with", "demanding")
    assert result.error == (3, "requirements-conflict")
    assert "numpy>=2" in result.json["error"]["message"]
    assert "numpy>=1.23.5,<2" in result.json["error"]["message"]


def test_a_misspelt_package_is_named(lock):
    assert "framse" in lock("--with", "framse").json["error"]["message"]


def test_an_index_without_upload_times_explains_what_it_cannot_solve(lock, mirror):
    mirror.html_only = True
    assert lock().error == (1, "index-has-no-dates")


def test_a_comment_in_a_list_changes_no_lock(lock):
    lines = f"tensorflow-cpu=={TENSORFLOW}\nframes\n-i https://example.org/simple\n"
    locks = []
    for text in (lines, "# why\n" + lines):
        Path("list.txt").write_text(text)
        written = write_lock(Selection(files=("list.txt",)), Path("envforge.lock"), Session(SILENT))
        locks.append((Path("envforge.lock").read_text(), str(written.plan.notes[0])))
    assert locks[0][0] == locks[1][0]
    assert ("line 1" in locks[0][1], "line 2" in locks[1][1]) == (True, True)


def test_each_kind_of_the_solver_s_notes_is_read_back_from_the_lock(lock, mirror, monkeypatch):
    monkeypatch.setattr(builder, "_TRIAL_SECONDS", 0)  # as if its build were a long one
    metadata = "Metadata-Version: 2.2\nName: native\nVersion: 1.0\n"
    mirror.add_pypi("native", *sdist("native", "1.0", {"PKG-INFO": metadata}, before="while 1: 0"))
    mirror.add_pypi("native", "native-1.0-cp27-cp27m-win32.whl", wheel("native", "1.0")[1])
    installed = "Package Version\ndemanding 1.0\nframes 3.0\nprivate 1.0\n"
    Path("list.txt").write_text(installed)
    selection = Selection(
        versions={DEFAULT: TENSORFLOW}, cpu=True, files=("list.txt",), requirements=("native",)
    )
    written = write_lock(selection, Path("envforge.lock"), Session(SILENT))
    assert {note.package: note.kind for note in written.notes if note.package} == {
        "frames": NoteKind.MOVED,
        "native": NoteKind.NEEDS_COMPILER,
        "private": NoteKind.UNAVAILABLE,
        "demanding": NoteKind.UNFIT,
    }
    assert lock_file.read(Path("envforge.lock")).notes == written.notes
    assert written.user_packages == ("frames", "native")
