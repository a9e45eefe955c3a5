"""Solves with a private index beside the public one, both on loopback."""

import gzip
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from provisioner.network import client
from provisioner.network.repositories import Repositories
from provisioner.solver import pypi
from tests.mirror import Mirror
from tests.packages import sha256, tar_of, wheel


def publish(index, name, version, requires=(), day="2023-01-01"):
    index.add_pypi(name, *wheel(name, version, requires=requires), uploaded=day)


@pytest.fixture
def private(lock, mirror, monkeypatch):
    publish(mirror, "pip", "0.1")
    with Mirror() as server:
        server.html_only = True  # so it gives no upload times
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{server.url}/simple")
        yield server


@pytest.mark.parametrize("options", [(), ("--as-of", "2024-01-01")])
@pytest.mark.parametrize("public", ["0.6", "9.0", "99.0"])
@pytest.mark.parametrize("asked", ["acme", "app"])
def test_a_private_package_is_not_replaced(lock, mirror, private, asked, public, options):
    publish(private, "acme", "9.0")
    publish(mirror, "acme", public, ["frames"])
    publish(mirror, "app", "1.0", ["acme"])
    pins = lock("--with", asked, *options)
    assert pins["acme"] == "9.0" and "frames" not in pins
    locked = next(p for p in lock_file.read(Path("envforge.lock")).pypi if p.name == "acme")
    assert locked.sha256 == private.projects["acme"][0]["hashes"]["sha256"]


def test_slow_indexes_keep_their_order_and_are_not_asked_again(lock, mirror, private, monkeypatch):
    monkeypatch.setattr(pypi, "_SLOW_RUN", 0)
    monkeypatch.setattr(pypi, "_THIS_MACHINE", ())
    publish(private, "acme", "1.0")
    publish(mirror, "acme", "99.0")
    publish(mirror, "app", "1.0", ["acme", "plain"])
    publish(mirror, "plain", "1.0")
    assert lock("--with", "app")["acme"] == "1.0"
    mirror.requests.clear()
    assert lock("--with", "app", "--with", "plain")["acme"] == "1.0"
    # Once by envforge, and once by the run of uv that shows the index to be slow.
    assert len(mirror.downloads_of("/simple/plain/")) <= 2


def test_the_namesake_of_a_dependency_is_not_even_built(lock, mirror, private, tmp_path):
    files = {
        "acme-99.0/pyproject.toml": b"[build-system]\nrequires = []\n"
        b"build-backend = 'backend'\nbackend-path = ['.']",
        "acme-99.0/backend.py": f"open({str(tmp_path / 'built')!r}, 'w')".encode(),
    }
    mirror.add_pypi("acme", "acme-99.0.tar.gz", gzip.compress(tar_of(files)))
    publish(private, "acme", "1.0")
    publish(private, "app", "1.0", ["acme"])
    assert lock("--with", "app")["acme"] == "1.0"
    assert not (tmp_path / "built").exists()


def test_a_locked_file_is_taken_from_the_index_that_may_have_its_hash(mirror, private, tmp_path):
    publish(mirror, "acme", "1.0", ["frames"])
    name, data = wheel("acme", "1.0")
    private.files |= {"/simple/acme/": f'<a href="/{name}">.</a>'.encode(), f"/{name}": data}
    Repositories(tmp_path).download_pypi("acme", tmp_path / name, sha256(data), lambda _: None)
    assert (tmp_path / name).read_bytes() == data


def test_the_private_index_may_be_the_main_one(lock, mirror, private, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"{private.url}/simple")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{mirror.url}/simple")
    publish(private, "acme", "1.0")
    publish(mirror, "acme", "2.0")
    assert lock("--with", "acme")["acme"] == "1.0"


def test_a_range_that_only_the_namesake_meets_is_refused(lock, mirror, private):
    publish(private, "acme", "1.0")
    publish(private, "app", "1.0", ["acme>=2"])
    publish(mirror, "acme", "2.0")
    result = lock("--with", "app")
    assert result.error == (3, "requirements-conflict")
    assert f"acme comes only from {private.url}" in result.json["error"]["message"]


def test_a_copy_of_a_public_package_hides_nothing_and_keeps_its_date(lock, mirror, private):
    for version, uploaded in [("1.0", "2022-01-01"), ("2.0", "2023-01-01"), ("3.0", "2025-01-01")]:
        name, data = wheel("shared", version)
        mirror.add_pypi("shared", name, data, uploaded)
        if version != "2.0":
            private.add_pypi("shared", name, data)
    assert lock("--with", "shared")["shared"] == "2.0"


def test_undated_dependencies_cost_the_others_no_date(lock, private):
    publish(private, "app", "1.0")
    publish(private, "app", "2.0", ["core"])
    publish(private, "core", "1.0", ["base", "frames"])
    publish(private, "base", "1.0")
    pins = lock("--with", "app")
    assert (pins["app"], pins["base"], pins["frames"]) == ("2.0", "1.0", "1.0")


def test_the_dated_versions_of_a_partly_dated_package_keep_their_day(lock, mirror):
    del mirror.projects["frames"][0]["upload-time"]
    assert lock("--with", "frames")["frames"] == "1.0"


def test_a_mirror_that_dates_only_new_uploads_cannot_date_an_old_release(lock, mirror):
    for files in mirror.projects.values():
        for file in files:
            del file["upload-time"]
    publish(mirror, "tensorflow-cpu", "2.20.0", day="2025-08-13")
    assert lock().error == (1, "index-has-no-dates")


@pytest.mark.parametrize("place", ["extra", "main", "extra, logged in"])
def test_an_index_may_answer_403_for_what_it_lacks(
    envforge, lock, stack, private, monkeypatch, place
):
    private.absent = stack.mirror.absent = 403
    publish(private, "acme", "1.0")
    if place != "extra":
        private.files["/simple/"] = b"<a href='acme/'>acme</a>"
    if place == "main":
        monkeypatch.setenv("PIP_INDEX_URL", f"{private.url}/simple")
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{stack.mirror.url}/simple")
    elif place != "extra":
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{private.url}/simple".replace("//", "//a:b@"))
    stack.mirror.files["/simple/"] = b"<a href='pip/'>pip</a>"
    assert lock("--with", "acme")["acme"] == "1.0"
    assert envforge(*stack.create()).exit_code == 0


def test_a_login_that_is_refused_brings_no_namesake(lock, mirror, private, monkeypatch):
    private.absent = 403
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{private.url}/simple".replace("//", "//a:b@"))
    publish(mirror, "acme", "2.0")
    assert lock("--with", "acme").error == (1, "access-denied")


@pytest.mark.parametrize("sign", ["login", "seen before"])
def test_a_private_index_that_is_down_brings_no_namesake(lock, mirror, private, monkeypatch, sign):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.001)
    publish(private, "acme", "1.0")
    publish(mirror, "acme", "2.0")
    if sign == "login":
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{private.url}/simple".replace("//", "//a:b@"))
    else:
        lock("--with", "acme")
    private.__exit__()
    assert lock("--with", "acme", "--with", "frames").error == (1, "network-error")
