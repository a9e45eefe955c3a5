"""Servers that misbehave."""

import gzip
from pathlib import Path

import pytest

from provisioner.network import client
from provisioner.network.repositories import Repositories
from tests.packages import sha256


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setenv("ENVFORGE_HTTP_TIMEOUT", "1")
    monkeypatch.setattr(client, "FIRST_WAIT", 0.001)


@pytest.mark.parametrize("fault", ["truncated", "stalled", "wrong-bytes", 429, 500])
@pytest.mark.large_cuda
def test_a_passing_fault_is_retried(envforge, stack, fault):
    for file in (stack.cuda, stack.tensorflow):
        stack.mirror.faults[file] = [fault]
    assert envforge(*stack.create()).exit_code == 0
    stack.assert_whole("env")
    first, second = stack.mirror.downloads_of(stack.cuda)
    assert (first, second is not None) == (None, fault in ("truncated", "stalled"))


@pytest.mark.large_cuda
def test_a_server_that_cannot_resume_is_read_from_the_start(envforge, stack):
    stack.mirror.faults[stack.cuda] = ["truncated", "no-ranges"]
    assert envforge(*stack.create()).exit_code == 0
    stack.assert_whole("env")


@pytest.mark.large_cuda
def test_a_line_that_keeps_breaking_gets_there_in_the_end(envforge, stack):
    stack.mirror.faults[stack.cuda] = ["truncated"] * (client.ATTEMPTS + 1)
    assert envforge(*stack.create()).exit_code == 0
    stack.assert_whole("env")


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("wrong-bytes", "hash-mismatch"),
        (429, "network-error"),
        (500, "network-error"),
        (403, "access-denied"),
        (404, "not-on-server"),
    ],
)
def test_a_lasting_fault_is_an_error_until_it_ends(envforge, stack, fault, code):
    stack.mirror.faults[stack.tensorflow] = [fault] * 20
    result = envforge(*stack.create())
    assert result.error == (1, code)
    assert stack.tensorflow in result.json["error"]["message"]
    assert not Path("env").exists()
    stack.mirror.faults.clear()
    assert envforge(*stack.create()).exit_code == 0
    stack.assert_whole("env")


def test_an_archive_that_is_labelled_as_gzip_encoded_keeps_its_bytes(mirror, tmp_path):
    data, path = gzip.compress(b"source"), tmp_path / "a-1.tar.gz"
    mirror.add_pypi("a", path.name, data)
    mirror.faults[path.name] = ["labelled-gzip"] * 9
    repositories = Repositories(tmp_path)
    repositories.download_pypi("a", path, sha256(data), lambda _: None)
    assert path.read_bytes() == repositories.read_pypi(repositories.project_files("a")[0].url)
