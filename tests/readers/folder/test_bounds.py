"""What is read, what is not, and that reading runs and changes nothing."""

import os
from pathlib import Path

import pytest

from provisioner.readers.folder import scripts, walk
from tests.conftest import execute
from tests.readers.folder.conftest import ANY, OLD, commit_on, state_of, write

PANDAS = "import pandas\n"


def test_environments_data_and_ignored_files_are_skipped(read):
    commit_on("2021-01-01", {"train.py": ANY, "lib/tracked.py": "import tqdm"})
    files = {
        ".gitignore": "lib/\n*_old.py\n",
        "train_old.py": PANDAS,
        "lib/untracked.py": PANDAS,
        "inner/.gitignore": "/here.py",
        "inner/here.py": PANDAS,
        "any-name/pyvenv.cfg": "",
        "any-name/x.py": PANDAS,
        "tf-2.6/conda-meta/history": "",
        "tf-2.6/x.py": PANDAS,
        "data/2020/x.py": PANDAS,
        "datasets/loader.py": "import lxml",
    }
    assert read(files).packages == ["lxml", "tqdm"]


def test_nothing_outside_the_folder_is_read(read):
    outside = write({"x.py": PANDAS, "list.txt": "pandas", "setup.py": ""}, "outside").resolve()
    folder = write({"train.py": ANY, "requirements.txt": "-r ../outside/list.txt"})
    write({"requirements-gpu.txt": "-e ../outside"})
    for name, target in {"a": outside, "b.py": outside / "x.py", "loop": "."}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.py")
    reading = read({})
    assert reading.packages == []
    assert "outside the project" in reading.warnings


def test_reading_runs_and_changes_nothing(read, home):
    trap = f"open({str(home / 'ran')!r}, 'w')\n"
    commit_on("2020-01-01", {"train.py": ANY + trap, ".gitattributes": "*.py diff=own"})
    commit_on("2020-02-01", {"setup.py": trap + "import setuptools\nsetup(name='a', packages=[])"})
    for key in ("core.fsmonitor", "diff.own.textconv", "diff.external", "core.pager"):
        execute("git", "-C", "project", "config", key, f"touch {home / 'ran'} #")
    before = state_of("project")
    assert read({}).release == "2.0"
    assert not (home / "ran").exists()
    assert state_of("project") == before


def test_an_unreadable_file_is_a_note(read):
    files = {"train.py": OLD, "a.py": b"\0\0\1", "b.ipynb": "{", "Pipfile": "[packages]\n="}
    reading = read(files)
    assert reading.release == "1.15"
    assert all(f"({name}) is not read" in reading.warnings for name in files.keys() - {"train.py"})


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        *((each, "café") for each in ("utf-8-sig", "utf-16", "cp1252")),
        ("shift_jis", "学習する。表"),  # the last byte is a backslash
        ("gbk", "矩阵相乗"),
    ],
)
def test_a_script_and_its_list_as_windows_saves_them(read, encoding, comment):
    files = {"train.py": OLD, "requirements.txt": f"lxml  # {comment}\nfire\n"}
    saved = {name: f"# {comment}\n{text}".replace("\n", "\r\n") for name, text in files.items()}
    reading = read({name: text.encode(encoding) for name, text in saved.items()})
    assert reading.facts("decided", "code") == {"tf.Session": "train.py, line 3"}
    assert reading.packages == ["fire", "lxml"]


@pytest.mark.parametrize(("module", "limit"), [(walk, "ENTRY_LIMIT"), (scripts, "FILE_LIMIT")])
def test_a_limit_cuts_off_the_deepest_and_says_so(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    reading = read({"a.py": ANY, "b.py": "", "c/deep.py": PANDAS})
    assert reading.packages == []
    assert "has more than 2 files" in reading.warnings


def test_a_folder_without_tensorflow_is_refused(envforge, monkeypatch):
    folder = write({"train.py": "import jax  # not tensorflow", "requirements.txt": "jax"})
    assert envforge("resolve", "-r", folder, "--json").error == (2, "no-tensorflow")
    assert envforge("resolve", "-r", folder, "--tf", "2.6").exit_code == 0
    monkeypatch.chdir(folder)
    assert envforge("create", "--json").error == (2, "bad-usage")


def test_several_projects_ask_which(envforge):
    for name, code in (("new one", ANY), ("first", OLD)):
        write({"train.py": code, "requirements.txt": "tqdm"}, f"all/{name}")
    result = envforge("resolve", "-r", "all", "--json")
    assert result.error == (2, "several-projects")
    assert result.json["error"]["hints"] == ["-r all/first", "-r 'all/new one'"]
    Path("all/requirements.txt").write_text("tensorflow")
    assert envforge("resolve", "-r", "all").exit_code == 0
