"""Whenever a command is killed, both locks are whole, and the next sync ends at one of them."""

import os
import shutil
import sys

import pytest

from tests.conftest import execute
from tests.projects.conftest import ENV, LOCK, installed, versions

# Loaded once and forked. Each run dies just before or after a lock or a journal is moved.
KILLED = """
import os, shutil, sys
from provisioner.cli.main import run
from provisioner.workflows import change, create

project, left = os.getcwd(), [0]
real = {"replace": os.replace, "rename": os.rename, "unlink": os.unlink}
def count():
    left[0] -= 1
    if left[0] == 0:
        os.kill(os.getpid(), 9)
def watched(name):
    def call(*paths, **options):
        path = os.path.abspath(str(paths[-1]))
        counts = path.startswith(project) and path.endswith(("envforge.lock", "journal", "-files"))
        if counts: count()
        real[name](*paths, **options)
        if counts: count()
    return call
shutil.copytree(project, project + "-start", symlinks=True)
for step in range(1, 100):
    if os.fork() == 0:
        left[0] = step
        for name in real: setattr(os, name, watched(name))
        os._exit(run(sys.argv[1:]))
    was_killed = os.wait()[1]
    os.chdir("..")
    os.rename(project, f"{project}-{step}")
    shutil.copytree(project + "-start", project, symlinks=True)
    os.chdir(project)
    if not was_killed:
        break
"""


def killed_at_each_step(project, *command):
    done = execute(sys.executable, "-c", KILLED, *command, "--no-verify")
    assert done.exit_code == 0, done.stderr
    for folder in sorted(project.parent.glob("project-[0-9]*")):
        os.chdir(project.parent)
        shutil.rmtree(project)
        folder.rename(project)
        os.chdir(project)
        yield


@pytest.mark.slow
def test_a_kill_while_a_change_writes_both_locks(made, do):
    seen = set()
    for _ in killed_at_each_step(made, "add", "plots"):
        shared = versions()
        assert execute(ENV / "bin/python", "-c", "pass").exit_code == 0
        seen.add(("plots" in shared, "plots" in installed()))
        do("sync")
        assert versions() == versions(ENV / LOCK) == installed() == shared
    # The environment is never ahead of the project's lock.
    assert seen == {(False, False), (True, False), (True, True)}


@pytest.mark.slow
def test_a_kill_while_create_writes_both_locks(project, do):
    seen = set()
    for _ in killed_at_each_step(project, "create", "--cpu"):
        seen.add(LOCK.exists() and bool(versions()))
        do("create", "--cpu")
        assert versions() == versions(ENV / LOCK) == installed()
    assert seen == {False, True}
