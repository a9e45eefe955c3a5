import json
import os
import runpy
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from tests.conftest import envforge_process
from tests.packages import wheel
from tests.projects.conftest import ENV, LOCK, installed, write_list

PREFIX = "import sys; print(sys.prefix, *sys.argv[1:])"


@pytest.mark.parametrize("place", [[], ["--name", "lab"], ["../outside"]])
def test_every_command_finds_the_environment_from_inside_the_project(project, do, envforge, place):
    path = do("create", "--cpu", *place).json["path"]
    write_list("frames", "bars")
    os.chdir("src")
    for words in (["sync"], ["add", "plots"], ["upgrade"], ["remove", "plots"]):
        assert do(*words).json["path"] == path
    assert envforge("verify", "--json").json["report"]["checks"]
    assert envforge("fix", "--yes", "--json", "--", "true").json["outcome"] == "works"
    assert envforge_process("run", "python", "-c", PREFIX).stdout == f"{path}\n"
    assert ("bars" in installed(path), os.listdir()) == (True, [])


@pytest.mark.parametrize(
    ("words", "seen"),
    [
        (["--", "python", "-c", PREFIX, "--json"], " --json"),
        ([ENV, "--", "python", "-c", PREFIX, "--", "x"], " -- x"),
        ([ENV, "python", "-c", PREFIX, "-h"], " -h"),
        (["python", "-c", PREFIX, "--", "x"], " -- x"),
    ],
)
def test_run_passes_the_command_on_as_it_is(made, words, seen):
    assert envforge_process("run", *words).stdout == f"{made / ENV}{seen}\n"


def test_a_name_that_an_environment_also_has_can_be_run_and_upgraded(made, do, home):
    (home / ".conda/envs/frames/conda-meta").mkdir(parents=True)
    assert envforge_process("run", "--", "frames").stdout == f"{made / ENV}\n"
    assert do("upgrade", "frames").json["path"] == str(made / ENV)


def test_two_environments_are_told_apart_by_activation(made, do, envforge, monkeypatch):
    do("create", "second")
    assert "second" in envforge("sync", "--json").json["error"]["message"]
    monkeypatch.setenv("CONDA_PREFIX", str(made / "second"))
    assert do("sync").json["path"] == str(made / "second")


@pytest.mark.slow
def test_another_repository_inside_does_not_get_this_one_s(made, envforge):
    Path("src/.git").mkdir()
    os.chdir("src")
    assert envforge("sync", "--json").error == (2, "bad-usage")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_a_stranger_s_environment_in_a_folder_above_is_not_run(made, envforge):
    os.chown(ENV, 4242, 4242)
    os.chdir("src")
    assert envforge("run", "python").exit_code == 2


def test_a_path_that_is_typed_in_a_subfolder_is_locked_from_the_project(made, do):
    name, data = wheel("ours", "1.0")
    Path("src", name).write_bytes(data)
    os.chdir("src")
    do("add", f"./{name}")
    assert lock_file.read(made / LOCK).projects[0].source.location == f"src/{name}"
    os.chdir("..")
    write_list("frames", "bars")
    do("sync")
    assert {"ours", "bars"} <= installed().keys()


def test_kernel_adds_what_it_needs_and_registers(made, do, index, home):
    index("ipykernel", "6.0", "2023-01-01")
    for _ in range(2):
        assert do("kernel").json["kernel"] == ENV.name
    kernel = json.loads((home / ".local/share/jupyter/kernels" / ENV / "kernel.json").read_text())
    assert (kernel["argv"][0], "ipykernel" in LOCK.read_text()) == (
        str(made / ENV / "bin/python"),
        True,
    )


def test_editors_find_what_they_look_for(made, do, home, monkeypatch):
    """VS Code takes a folder of the project's with conda-meta, and PyCharm one with this script."""
    monkeypatch.setattr(os, "environ", {"PATH": "elsewhere"})
    runpy.run_path(made / ENV / "bin/activate_this.py")
    assert os.environ["PATH"] == f"{made / ENV}/bin:elsewhere" and (ENV / "conda-meta").is_dir()


def test_one_outside_the_project_is_in_the_list_that_editors_read(project, do, home):
    path = do("create", "../outside", "--cpu").json["path"]
    assert (home / ".conda/environments.txt").read_text() == f"{path}\n"


def test_a_notebook_s_plotting_backend_does_not_reach_the_command(made):
    code = "import os; print(os.environ.get('MPLBACKEND'))"
    for given, seen in (("module://matplotlib_inline.backend_inline", "None"), ("Agg", "Agg")):
        done = envforge_process("run", "python", "-c", code, env={"MPLBACKEND": given})
        assert done.stdout.strip() == seen
