"""-o writes through links, pipes and devices."""

import json
import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.conftest import COMMAND, envforge_process


@pytest.fixture(params=["lock", "export", "pack"])
def command(request, home, stack):
    return {
        "lock": ["lock", "--tf", "2.6", "--platform", "linux-64"],
        "export": ["export", "--lock", stack.path, "--format", "environment"],
        "pack": ["pack", "--lock", stack.path],
    }[request.param]


@pytest.fixture
def check(envforge, command, stack):
    """Asserts that some bytes are what the command writes to a plain file."""

    def compare(data):
        if command[0] == "pack":  # a zip that is streamed has its sizes in another place
            Path("got.pack").write_bytes(data)
            assert envforge("create", "env", "--lock", "got.pack", "--no-verify").exit_code == 0
            assert data[-22:].startswith(b"PK\5\6")
        else:
            assert envforge(*command, "-o", "plain").exit_code == 0
            assert data == Path("plain").read_bytes()

    return compare


@pytest.mark.parametrize("target_exists", [False, True])
def test_a_symbolic_link_stays_one(envforge, command, check, target_exists):
    Path("link").symlink_to("target")
    if target_exists:
        Path("target").touch(0o600)
    assert envforge(*command, "-o", "link").exit_code == 0
    assert Path("link").is_symlink()
    check(Path("target").read_bytes())
    assert not target_exists or stat.S_IMODE(os.stat("target").st_mode) == 0o600


def test_a_link_to_the_user_s_file_is_refused(envforge, command):
    Path("target").write_text("mine")
    Path("link").symlink_to("target")
    assert envforge(*command, "-o", "link", "--json").error == (2, "output-exists")
    assert Path("target").read_text() == "mine"


def test_a_fifo_is_written_to(envforge, command, check):
    os.mkfifo("fifo")
    os.link("fifo", "same")
    holder = os.open("same", os.O_RDWR)  # so that the reader ends even if nothing writes
    with ThreadPoolExecutor() as pool, open("same", "rb") as reader:
        received = pool.submit(reader.read)
        try:
            result = envforge(*command, "-o", "fifo", "--json")
        finally:
            os.close(holder)
        data = received.result()
    assert (result.exit_code, Path("fifo").is_fifo()) == (0, True)
    assert result.json.get("size", len(data)) == len(data)
    check(data)


def test_a_device_stays_one(envforge, command):
    try:
        os.mknod("null", stat.S_IFCHR | 0o666, os.stat(os.devnull).st_rdev)
        Path("null").write_text("")
    except PermissionError:
        pytest.skip("making a device needs root")
    assert envforge(*command, "-o", "null").exit_code == 0
    assert Path("null").is_char_device()


@pytest.fixture
def stdout(home):
    """The test's own /dev/stdout, which a fault could replace without harm."""
    Path("stdout").symlink_to("/dev/fd/1")
    return "stdout"


@pytest.mark.parametrize("way", ["piped", "appended"])
def test_stdout_carries_the_file_and_nothing_else(command, check, stdout, way):
    Path("log").write_bytes(b"before\n")
    with open("log", "ab") as log:
        done = subprocess.run(
            [*COMMAND, *command, "-o", stdout],
            stdout=subprocess.PIPE if way == "piped" else log,
            stderr=subprocess.PIPE,
        )
    assert (done.returncode, b"Wrote" in done.stderr) == (0, True)
    before, _, appended = Path("log").read_bytes().partition(b"\n")
    assert before == b"before"
    assert not Path("envforge_setup.py").exists()
    check(done.stdout or appended)


def test_stdout_cannot_carry_the_json_too(command, stdout):
    result = envforge_process(*command, "-o", stdout, "--json")
    assert (result.exit_code, json.loads(result.stdout)["error"]["code"]) == (2, "bad-usage")
