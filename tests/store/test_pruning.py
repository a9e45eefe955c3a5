import shutil
import subprocess
from pathlib import Path

import pytest

from provisioner.store import pruning, upkeep
from tests.conftest import CACHE, COMMAND


def names(part):
    return sorted(each.name.partition("-")[0] for each in (CACHE / part).glob("*"))


@pytest.fixture
def two(envforge, stack):
    """`env`, and the remains of a deleted one that had a package more."""
    envforge(*stack.create())
    stack.add_wheel("extra", "1.0")
    envforge(*stack.create("gone"))
    envforge("delete", "gone", "--yes")


@pytest.mark.large_cuda
def test_only_what_an_environment_uses_stays(envforge, stack, two):
    (CACHE / "listed").mkdir()
    (CACHE / "listed/private").touch()  # which keeps a stranger's namesake out
    assert envforge("cache", "prune", "--json").json["freed"] > len(stack.CUDA_BYTES)
    assert (names("store"), names("archives")) == (["cudnn", "python", "tensorflow"], [])
    assert (CACHE / "listed/private").exists()
    stack.assert_whole("env")
    assert envforge("create", "new", "--lock", "env/envforge.lock", "--no-verify", "--offline")
    stack.assert_whole("new")


def test_what_was_used_lately_can_be_kept(envforge, two):
    assert envforge("cache", "prune", "--keep-days", "1", "--json").json["freed"] == 0


def test_another_person_s_environment_keeps_its_packages(envforge, two, home):
    Path("away").mkdir()
    Path("env").rename("away/env")
    shutil.rmtree(home / ".local/state")
    envforge("cache", "prune")
    is_shared = Path("away/env/lib/big.bin").stat().st_nlink > 1
    assert ("cudnn" in names("store")) == is_shared


@pytest.mark.large_cuda
def test_a_large_cache_is_pointed_out_after_a_download(envforge, stack, monkeypatch):
    monkeypatch.setattr(pruning, "LARGE", 1e6)
    assert "envforge cache prune" in envforge(*stack.create()).stderr


def test_a_prune_that_was_stopped_misleads_no_build(envforge, stack, two, monkeypatch):
    def stop(paths):
        for path in paths:
            next(each for each in sorted(path.rglob("*"), reverse=True) if each.is_file()).unlink()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(upkeep, "remove_all", stop)
        assert envforge("cache", "prune").exit_code == 130
    envforge(*stack.create("new"))
    stack.assert_whole("new")
    assert list(Path("new").glob("lib/*/site-packages/extra/__init__.py"))


@pytest.mark.parametrize("victim", [None, "build", "prune"])
@pytest.mark.slow
def test_prune_beside_a_running_build(stack, envforge, victim):
    stack.mirror.faults[stack.cuda].append("stalled")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, stack.create())], **quiet) as build:
        assert stack.mirror.stalling.wait(30)
        with subprocess.Popen([*COMMAND, "cache", "prune"], **quiet) as prune:
            assert "Waiting" in prune.stderr.readline()
            if victim:
                {"build": build, "prune": prune}[victim].kill()
            stack.mirror.closing.set()
    assert (build.returncode, prune.returncode) == (
        -9 * (victim == "build"),
        -9 * (victim == "prune"),
    )
    assert envforge(*stack.create()).json["built"] is (victim == "build")
    stack.assert_whole("env")
