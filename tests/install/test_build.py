"""Kills, Ctrl-C, full disks and rival builds, on the real command with small packages."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from provisioner.install import links
from tests.conftest import CACHE, COMMAND, envforge_process, execute

pytestmark = pytest.mark.real_workers
SIGNALLED_AFTER = """
import os, pkgutil, sys, time
from provisioner.cli.main import main

place, name, number = sys.argv[1:4]
owner = pkgutil.resolve_name(f"provisioner.{place}")
real = getattr(owner, name)
def then_signal(*arguments, **options):
    real(*arguments, **options)
    os.kill(os.getpid(), int(number))
    time.sleep(30)
setattr(owner, name, then_signal)
del sys.argv[1:4]
main()
"""
PHASES = {
    "marking the folder": ("prefix.construction:Construction", "__init__"),
    "unpacking": ("store.conda_archive", "unpack"),
    "recording an entry": ("store.cache", "write_record"),
    "linking conda packages": ("install.links", "link_conda"),
    "installing a wheel": ("store.wheel_archive", "unpack"),
    "linking a wheel": ("install.links", "link_wheel"),
    "finishing": ("install.build", "finish"),
    "recording": ("prefix.state", "write_record"),
}
SIGNALS = [signal.SIGKILL, signal.SIGINT]


def start(*arguments):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def assert_stopped_then_recovers(envforge, stack, number, exit_code, stdout):
    if number == signal.SIGKILL:
        assert exit_code == -number
        assert envforge("verify", "env", "--json").error == (2, "build-unfinished")
    else:
        assert (exit_code, json.loads(stdout)["error"]["code"]) == (130, "interrupted")
        assert not Path("env").exists()
    assert envforge(*stack.create()).json["built"]
    stack.assert_whole("env")
    assert os.listdir(CACHE / "work") == []
    assert sorted(os.listdir()) == ["cache", "env", "home", "tiny.lock"]


@pytest.mark.slow
@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize(
    "phase", [pytest.param(e, marks=() if e == "finishing" else pytest.mark.slow) for e in PHASES]
)
def test_stopped_in_each_phase(envforge, stack, phase, number):
    stopped = execute(
        sys.executable, "-c", SIGNALLED_AFTER, *PHASES[phase], number.value, *stack.create()
    )
    assert "Traceback" not in stopped.stderr
    assert_stopped_then_recovers(envforge, stack, number, stopped.exit_code, stopped.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("number", [*SIGNALS, signal.SIGTERM])
@pytest.mark.large_cuda
def test_stopped_while_downloading_it_resumes(envforge, stack, number):
    stack.mirror.faults[stack.cuda] = ["stalled"]
    process = start(*stack.create())
    deadline = time.monotonic() + 60
    while not any(part.stat().st_size for part in CACHE.glob("archives/*/cudnn*.part")):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    process.send_signal(number)
    stdout, _ = process.communicate(timeout=20)  # well before the stall ends
    assert_stopped_then_recovers(envforge, stack, number, process.returncode, stdout)
    first, second = stack.mirror.downloads_of(stack.cuda)
    assert (first, second[:6]) == (None, "bytes=")


@pytest.mark.parametrize(
    ("paths", "built"), [(["env", "env"], [False, True]), (["one", "two"], [True, True])]
)
@pytest.mark.slow
def test_two_builds_at_once_download_once(stack, paths, built):
    processes = [start(*stack.create(path)) for path in paths]
    answers = [json.loads(process.communicate(timeout=120)[0]) for process in processes]
    assert sorted(answer["built"] for answer in answers) == built
    for path in paths:
        stack.assert_whole(path)
    assert len(stack.mirror.downloads_of(stack.cuda)) == 1


@pytest.mark.slow
def test_the_cache_is_not_cleaned_under_a_running_build(envforge, stack):
    stack.mirror.faults[stack.cuda] = ["stalled"]
    process = start(*stack.create())
    assert stack.mirror.stalling.wait(60)
    assert envforge("cache", "clean", "--json").error == (1, "cache-busy")
    stack.mirror.closing.set()
    process.communicate(timeout=60)
    stack.assert_whole("env")


@pytest.fixture
def small_disk(tmp_path):
    """Resizes a filesystem of the test's own, which is mounted at ./disk."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if execute("mount", "-t", "tmpfs", "-o", "size=1m", "test", disk).exit_code:
        pytest.skip("mounting a filesystem needs root")
    yield lambda size: subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)
    subprocess.run(["umount", "--lazy", disk], check=True)


# The estimate is switched off, as when something else fills the disk during a build.
WITHOUT_ESTIMATE = """
from provisioner.cli.main import main
import shutil
usage = shutil.disk_usage('.')._replace(free=10**12)
shutil.disk_usage = lambda _: usage
main()
"""


@pytest.mark.parametrize(
    ("cache", "prefix", "size"),
    [("disk/cache", "env", "2m"), ("disk/cache", "env", "8m"), ("cache", "disk/env", "2m")],
    ids=["downloading", "unpacking", "linking"],
)
@pytest.mark.large_cuda
@pytest.mark.slow
def test_a_full_disk(stack, small_disk, monkeypatch, cache, prefix, size):
    monkeypatch.setenv("ENVFORGE_CACHE_DIR", cache)
    small_disk(size)
    result = execute(sys.executable, "-c", WITHOUT_ESTIMATE, *stack.create(prefix))
    assert result.error == (1, "disk-full")
    assert not Path(prefix).exists()
    small_disk("200m")
    assert envforge_process(*stack.create(prefix)).exit_code == 0
    stack.assert_whole(prefix)


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="needs a second filesystem")
def test_a_cache_on_another_filesystem(envforge, stack, monkeypatch):
    cache = tempfile.mkdtemp(dir="/dev/shm")
    monkeypatch.setenv("ENVFORGE_CACHE_DIR", cache)
    try:
        assert envforge(*stack.create()).exit_code == 0
    finally:
        shutil.rmtree(cache)
    stack.assert_whole("env")


@pytest.mark.slow
@pytest.mark.parametrize(
    "folder", ["two words", "données-模型", "a#b%20c&d(e)[f]*", "-rf", "x" * 150], ids=range(5)
)
def test_odd_paths(envforge, stack, monkeypatch, folder):
    monkeypatch.setenv("ENVFORGE_CACHE_DIR", f"{folder}/cache")
    result = envforge(*stack.create(f"./{folder}/env"))
    assert (result.exit_code, "python3-config" in result.stderr) == (
        0,
        " " in folder or "&" in folder,
    )
    stack.assert_whole(f"{folder}/env")
    script = '. "$1/bin/activate"; tf'
    prefix = Path(folder, "env").resolve()
    assert execute("sh", "-c", script, "sh", prefix).stdout == f"{prefix}\n"


def test_linking_cuda_leaves_the_python_in_place_that_wheels_are_using(
    envforge, stack, monkeypatch
):
    link, seen = links.link_conda, []

    def link_and_look(target, *arguments):
        link(target, *arguments)
        seen.append(target.prefix.interpreter.lstat().st_ctime_ns)

    monkeypatch.setattr(links, "link_conda", link_and_look)
    assert envforge(*stack.create()).exit_code == 0
    assert seen == [seen[0]] * 2
