"""list and delete."""

import json
import os
import shutil
from pathlib import Path

import pytest

from provisioner.prefix import registration, registry, removal
from provisioner.prefix.layout import Prefix
from provisioner.system.files import files_under
from tests.changes.conftest import install_by_hand
from tests.conftest import SAMPLES, execute
from tests.packages import PYTHON, SITE
from tests.prefix.test_released_formats import unpack
from tests.wrecks import add_package, make_venv

DELETE = ("delete", "env", "--yes", "--json")


@pytest.fixture
def made(envforge, stack):
    assert envforge(*stack.create()).exit_code == 0
    return Path("env").resolve()


def states(envforge):
    found = envforge("list", "--json").json["environments"]
    return {Path(each["path"]).name: each["state"] for each in found}


@pytest.mark.large_cuda
def test_list_finds_an_environment_from_anywhere(envforge, made, stack, monkeypatch):
    envforge("create", "--name", "named", "--lock", stack.path, "--no-verify")
    monkeypatch.chdir("/")
    env, named = envforge("list", "--json").json["environments"]
    assert env.pop("size") > len(stack.CUDA_BYTES)
    versions = {"tensorflow": "2.15.1", "torch": None, "python": PYTHON, "cuda": None}
    versions |= {"framework": "tensorflow", "version": "2.15.1"}
    assert env == {"path": str(made), "name": None, **versions, "state": "ready", "backups": []}
    assert named["name"] == "named"
    assert envforge("list").stdout.splitlines()[2].split()[:3] == ["named", "TensorFlow", "2.15.1"]


def test_list_copes_with_moves_and_deletions(envforge, made):
    made.rename("elsewhere")
    assert states(envforge) == {"elsewhere": "moved"}
    shutil.rmtree("elsewhere")
    assert states(envforge) == {"env": "missing"}
    assert envforge(*DELETE).exit_code == 0
    assert states(envforge) == {}


def test_the_registry_s_first_format_and_damaged_entries(envforge, home):
    registry.remember(Path("/home/user/env"))
    (entry,) = home.rglob("environments/*.json")
    shutil.copy(SAMPLES / "registry-format-1.json", entry)
    for number, text in enumerate(["", "[]", '{"path": 1}', '{"path": "\\u0000"}']):
        entry.with_stem(str(number)).write_text(text)
    assert states(envforge) == {"env": "missing"}


def test_packages_are_listed_with_their_layers(envforge, made):
    add_package(made / SITE, "mine", "1.0")
    found = envforge("list", "env", "--json").json["packages"]
    assert [tuple(each.values()) for each in found] == [
        ("cudnn", "8.9", "cuda"),
        ("mine", "1.0", "by-hand"),
        ("python", f"{PYTHON}.0", "python"),
        ("tensorflow", "2.15.1", "framework"),
    ]


def test_delete_takes_the_folder_the_kernel_and_the_name(envforge, made, home):
    other = Prefix(Path("other/env").resolve())
    for prefix in (other, Prefix(made)):
        registration.list_with_conda(prefix)
        kernel = registration.register_kernel(prefix, "TensorFlow")
    assert execute(made / "bin/tf", env={"PYTHONDONTWRITEBYTECODE": ""}).exit_code == 0
    done = envforge(*DELETE).json
    assert (done["kernels"], done["left"], made.exists()) == ([kernel], [], False)
    assert (home / ".conda/environments.txt").read_text() == f"{other}\n"
    assert os.listdir(home / ".local/share/jupyter/kernels") == ["env"]
    assert states(envforge) == {}


@pytest.mark.slow
def test_delete_refuses_a_name_that_could_mean_two(envforge, made, stack, home):
    envforge("create", "--name", "env", "--lock", stack.path, "--no-verify")
    named = home / ".conda/envs/env"
    refusal = envforge(*DELETE)
    assert refusal.error == (2, "ambiguous-name")
    assert f"give its path instead: {named}" in refusal.json["error"]["hints"]
    assert "env" not in [row.split()[0] for row in envforge("list").stdout.splitlines()]
    assert [envforge("delete", "./env", "--yes").exit_code for _ in range(2)] == [0, 2]
    assert (made.exists(), named.exists()) == (False, True)
    assert (envforge(*DELETE).exit_code, named.exists()) == (0, False)


def test_delete_asks_first(envforge, made):
    assert envforge("delete", "env", "--json").error == (2, "needs-confirmation")
    assert (made / "bin/python").exists()


def test_delete_leaves_whatever_may_be_the_user_s(envforge, made):
    mine = ["bin/activate", f"{SITE}/tensorflow/patch.py", "results/model.h5"]
    for path in mine:
        (made / path).parent.mkdir(exist_ok=True)
        (made / path).write_text("mine")
    assert envforge(*DELETE).json["left"] == [str(made / path) for path in mine]
    assert {(made / path).read_text() for path in mine} == {"mine"}


def test_delete_refuses_what_envforge_did_not_make(envforge):
    make_venv("env", "numpy==1.0")
    assert envforge(*DELETE).error == (2, "not-envforge-s")
    assert envforge("delete", "nothing", "--yes", "--json").error == (2, "not-an-environment")
    assert Path("env/pyvenv.cfg").exists()


def test_a_deletion_that_was_stopped_is_finished(envforge, made, monkeypatch):
    def stop(prefix):
        (prefix / "bin/python").unlink()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(removal, "clear", stop)
        assert envforge(*DELETE).exit_code == 130
    assert states(envforge) == {"env": "unfinished"}
    assert (envforge(*DELETE).exit_code, made.exists()) == (0, False)


def test_backups_are_shown_and_deleted_apart(envforge, made):
    site = make_venv("env.backup", "numpy==1.0")
    (site / "notes.py").write_text("mine")
    make_venv("env.backup-2", "numpy==1.0")  # only its name is like a backup's
    marker = json.loads((made / ".envforge.json").read_text())
    (made / ".envforge.json").write_text(json.dumps({**marker, "backup": "env.backup"}))
    ((backup,),) = (each["backups"] for each in envforge("list", "--json").json["environments"])
    assert (Path(backup["path"]).name, backup["size"] > 0) == ("env.backup", True)
    assert envforge(*DELETE, "--backups").json["left"] == [str(site / "notes.py")]
    assert (made / "bin/python").exists() and Path("env.backup-2/pyvenv.cfg").exists()
    assert envforge(*DELETE, "--backups").error == (2, "no-backup")


def test_an_environment_of_release_0_1_0_is_listed_and_deleted(envforge):
    unpack("rebuilt-format-1.tar.gz")
    Path("env/bin/activate").write_text("mine")
    assert states(envforge) == {"env": "ready"}
    assert len(envforge(*DELETE, "--backups").json["deleted"]) == 1
    envforge(*DELETE)
    # `private` is in no lock, so this may be its only copy.
    left = {path for path in files_under(Path("env")) if "/private" not in path}
    assert left == {".envforge-deleted", "bin/activate"}
    assert Path("env", SITE, "private/__init__.py").exists()


def test_delete_takes_what_pip_added_by_name_and_tagged_caches(envforge, made):
    install_by_hand("extra", "1.0")
    fonts = made / "var/cache/fontconfig"
    fonts.mkdir(parents=True)
    for name in ("CACHEDIR.TAG", "fonts.cache-9"):
        (fonts / name).touch()
    assert (envforge(*DELETE).json["left"], made.exists()) == ([], False)


def test_create_builds_around_what_delete_left(envforge, made, stack):
    mine = {"results/model.h5": "weights", "bin/activate": "edited"}
    (made / "results").mkdir()
    for path, text in mine.items():
        (made / path).write_text(text)
    envforge(*DELETE)
    assert (states(envforge), envforge(*DELETE).error) == ({}, (2, "not-an-environment"))
    assert envforge(*stack.create()).exit_code == 0
    stack.assert_whole(made)
    assert (made / "results/model.h5").read_text() == "weights"
    assert (made / "envforge-kept/files/bin/activate").read_text() == "edited"
    assert not (made / ".envforge-deleted").exists()
