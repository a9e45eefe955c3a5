import os
import shutil
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from provisioner.matrix.files import load_matrix
from provisioner.requirements import pin_of
from tests.changes.conftest import index  # noqa: F401
from tests.packages import PYTHON, TENSORFLOW

LOCK, ENV = Path("envforge.lock"), Path("tf-2.15")
MARCH_2024 = 1709300000


def versions(path=LOCK):
    return {each.name: each.version for each in lock_file.read(Path(path)).pypi}


def installed(prefix=ENV):
    found = Path(prefix).glob("lib/*/site-packages/*.dist-info")
    return dict(each.stem.replace("_", "-").rsplit("-", 1) for each in found)


def write_list(*lines):
    Path("requirements.txt").write_text("\n".join([f"tensorflow=={TENSORFLOW}", *lines]))


@pytest.fixture
def do(envforge):
    """Runs a command that must succeed, without checks."""

    def run(*arguments):
        result = envforge(*arguments, "--no-verify", "--json")
        assert result.exit_code == 0, result.stdout
        return result

    return run


@pytest.fixture
def project(index, monkeypatch, tmp_path):  # noqa: F811
    """The working folder: a project of March 2024, whose packages have moved on since."""
    source = {"tensorflow/__init__.py": f"__version__ = {TENSORFLOW!r}"}
    index("tensorflow", TENSORFLOW, "2023-11-14", ["numpy", "helper"], files=source)
    index("plots", "2.0", "2025-01-01", ["dates"])
    index("bars", "1.0", "2023-01-01")
    index("bars", "2.0", "2025-06-01")
    release = load_matrix().release_of(TENSORFLOW)
    for rule in {
        each for stack in release.stacks for each in (*stack.pypi, *release.cuda_packages)
    }:
        index(rule.name, pin_of(rule), "2023-10-01")
    folder = tmp_path / "project"
    (folder / "src").mkdir(parents=True)
    monkeypatch.chdir(folder)
    Path("train.py").write_text("import tensorflow as tf\nimport frames\n")
    Path(".python-version").write_text(PYTHON)
    write_list("frames")
    for each in folder.iterdir():
        os.utime(each, (MARCH_2024, MARCH_2024))
    return folder


@pytest.fixture
def made(project, do):
    do("create", "--cpu")
    return project


@pytest.fixture
def clone(project, monkeypatch):
    """Moves into a copy of the project that has no environment, and whose files are of today."""

    def make(name="clone"):
        folder = project.with_name(name)
        ignored = shutil.ignore_patterns("tf-*")
        shutil.copytree(project, folder, ignore=ignored, copy_function=shutil.copy)
        monkeypatch.chdir(folder)
        return folder

    return make
