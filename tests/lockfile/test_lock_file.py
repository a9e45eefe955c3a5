from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement

from provisioner.cli import schema
from provisioner.errors import InputError
from provisioner.lockfile import lock_file, old_formats, shipped
from provisioner.model.plan import Note, NoteKind, Plan
from provisioner.model.request import typed
from tests.conftest import SAMPLE_LOCK


def test_the_sample_of_format_1_opens_whole():
    lock = lock_file.read(SAMPLE_LOCK)
    assert lock.plan.summary == "TensorFlow 2.6.5, Python 3.9, CUDA 11.2, cuDNN 8.1"
    assert lock_file.loads(lock_file.dumps(lock)) == lock


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lock_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "lock").write_text(SAMPLE_LOCK.read_text(), encoding=encoding, newline="\r\n")
    assert lock_file.read(tmp_path / "lock") == lock_file.read(SAMPLE_LOCK)


def test_a_lock_cut_short_anywhere_is_refused():
    lines = SAMPLE_LOCK.read_text().splitlines(keepends=True)
    for count in (*range(0, len(lines), 37), *range(len(lines) - 60, len(lines))):
        with pytest.raises(InputError, match="not a whole envforge lock"):
            lock_file.loads("".join(lines[:count]))


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("format = 1", "format = 99", "lock-too-new"),
        ("format = 1", "format = true", "lock-damaged"),
        ('file = "', 'file = "../', "lock-damaged"),
        ('sha256 = "', 'sha256 = "0', "lock-damaged"),
        ('name = "numpy"', 'name = "numpy; $(id)"', "lock-damaged"),
        ('"numpy<1.20"', '"--index-url=elsewhere"', "lock-damaged"),
        ('python = "3.9"', "python = 3.9", "lock-damaged"),
        ('tensorflow = "2.6.5"', 'tensorflow = "2.7.0"', "lock-damaged"),
        ("requirements = []", 'requirements = ["$(id)"]', "lock-damaged"),
        ("[plan]", "[plan]\nrepair = true", "lock-damaged"),
        ("[plan]", "<<<<<<< HEAD\n[plan]", "lock-damaged"),
    ],
)
def test_a_damaged_or_newer_lock_is_bad_input(envforge, old, new, code):
    Path("edited.lock").write_text(SAMPLE_LOCK.read_text().replace(old, new, 1))
    assert envforge("create", "env", "--lock", "edited.lock", "--json").error == (2, code)
    assert not Path("env").exists()


def test_a_plain_request_locks_without_the_network_and_always_alike(envforge, mirror):
    for name in ("a.lock", "b.lock"):
        assert envforge("lock", "--tf", "2.6", "-o", name).exit_code == 0
    assert Path("a.lock").read_bytes() == Path("b.lock").read_bytes()
    assert mirror.requests == []


def test_lock_does_not_overwrite_another_kind_of_file(envforge):
    Path("notes.txt").write_text("mine")
    assert envforge("lock", "--tf", "2.6", "-o", "notes.txt", "--json").error == (
        2,
        "output-exists",
    )
    assert Path("notes.txt").read_text() == "mine"


@settings(max_examples=40)
@given(
    st.sampled_from(sorted(shipped.FOLDER.glob("*.lock"))),
    st.lists(st.text()),
    st.none() | st.dates(),
    st.lists(st.sampled_from(["a", "a[b]>=1,<2", "a==1.0; os_name == 'nt'"]).map(Requirement)),
)
def test_a_lock_survives_writing_and_reading(path, texts, day, wanted):
    lock = lock_file.read(path)
    lock = replace(
        lock,
        plan=replace(lock.plan, notes=tuple(Note(NoteKind.WARNING, text) for text in texts)),
        request=replace(lock.request, as_of=day, constraints=typed(wanted)),
    )
    written = lock_file.dumps(lock)
    assert lock_file.loads(written) == lock
    assert lock_file.dumps(lock_file.loads(written)) == written
    assert lock_file.dumps(replace(lock, pypi=lock.pypi[::-1], conda=lock.conda[::-1])) == written


def test_a_new_field_of_the_plan_changes_no_stored_file_and_breaks_no_reader(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class GrownPlan(Plan):
        novelty: str = "default"

    before = lock_file.read(SAMPLE_LOCK)
    monkeypatch.setattr(old_formats, "Plan", GrownPlan)
    lock = lock_file.read(SAMPLE_LOCK)
    assert lock.plan.novelty == "default"
    assert lock_file.dumps(lock) == lock_file.dumps(before)
    assert schema.solved(lock) == schema.solved(before)
