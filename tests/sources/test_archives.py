"""Wheels and source archives, by path or URL."""

import gzip
import json
import shutil
import sys
from pathlib import Path

import pytest

from provisioner.lockfile import lock_file
from tests.conftest import execute
from tests.mirror import Mirror
from tests.packages import SITE, sha256, tar_of, wheel, zip_of
from tests.readers.folder.conftest import write
from tests.sources.conftest import STACK, project, value_of
from tests.workflows.test_rebuild import REBUILD, stand_in_probe

NAME, WHEEL = wheel("acme", "2.0", {"acme.py": "VALUE = 'first'"}, requires=["frames"])


def locked(path="envforge.lock"):
    return lock_file.read(Path(path)).projects


def sources(top):
    folder = project("sources", "acme", ["frames"])
    files = filter(Path.is_file, folder.rglob("*"))
    return {f"{top}{each.relative_to(folder)}": each.read_bytes() for each in files}


@pytest.fixture
def url(mirror):
    Path(NAME).write_bytes(WHEEL)
    mirror.files[f"/w/{NAME}"] = WHEEL
    return f"{mirror.url}/w/{NAME}"


@pytest.mark.parametrize("line", ["./{name}", "{name}", "{url}", "acme @ {url}#sha256={digest}"])
@pytest.mark.parametrize("option", ["--with", "-r"])
def test_a_wheel_is_locked_by_its_hash(lock, url, line, option):
    line = line.format(name=NAME, url=url, digest=sha256(WHEEL))
    Path("list").write_text(line)
    assert "frames" in lock(option, "list" if option == "-r" else line)
    (one,) = locked()
    assert (one.name, one.version, one.sha256, one.size) == (
        "acme",
        "2.0",
        sha256(WHEEL),
        len(WHEEL),
    )


def test_a_wheel_is_installed_and_a_changed_one_is_noticed(create, url):
    assert create(*STACK, "--with", NAME).json["built"]
    assert value_of("acme") == "first"
    origin = json.loads(Path("env", SITE, "acme-2.0.dist-info/direct_url.json").read_text())
    assert origin["url"] == Path(NAME).resolve().as_uri()
    assert not create(*STACK, "--with", NAME).json["built"]
    Path(NAME).write_bytes(wheel("acme", "2.0")[1])
    assert create(*STACK, "--with", NAME).error == (2, "path-occupied")
    Path("env").rename("old")
    shutil.rmtree("cache")
    assert create("--lock", "old/envforge.lock").error == (1, "hash-mismatch")
    Path(NAME).unlink()
    assert create("--lock", "old/envforge.lock").error == (2, "project-missing")


@pytest.mark.parametrize(
    ("path", "top", "fragment"),
    [
        ("acme-1.0.tar.gz", "acme-1.0/", ""),
        ("archive/main.zip", "acme-main/python/", "#subdirectory=python"),
        ("zipball/main", "", ""),
    ],
)
def test_a_source_archive_is_built(create, mirror, path, top, fragment):
    files = sources(top)
    mirror.files[f"/{path}"] = gzip.compress(tar_of(files)) if ".gz" in path else zip_of(files)
    assert create(*STACK, "--with", f"{mirror.url}/{path}{fragment}").exit_code == 0
    assert value_of("acme") == "first"
    assert Path("env", SITE, "frames").is_dir()


def test_a_login_is_used_and_not_kept(create, url, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    with Mirror() as private:
        private.login, private.files[f"/{NAME}"] = "me:secret", WHEEL
        typed = private.url.replace("//", "//me:${TOKEN}@") + f"/{NAME}?key=secret"
        result = create(*STACK, "--with", typed)
    assert result.exit_code == 0
    assert locked("env/envforge.lock")[0].source.location == f"{private.url}/{NAME}"
    written = [Path("env/envforge.lock"), *Path("env", SITE).glob("acme-*/*")]
    assert "secret" not in result.stdout + result.stderr + "".join(e.read_text() for e in written)


def test_what_is_no_such_package_is_refused(lock, url, mirror):
    Path("cut-1-py3-none-any.whl").write_bytes(WHEEL[:99])
    Path("up.tar").write_bytes(tar_of({"../setup.py": b""}))
    Path("empty.zip").write_bytes(zip_of({"a/b": b""}))
    for name in ("cut-1-py3-none-any.whl", "up.tar", "empty.zip", "gone.whl", f"other @ {url}"):
        assert lock("--with", name).error == (2, "bad-requirement"), name
    assert lock("--with", f"{url}#sha256={'0' * 64}").error == (1, "hash-mismatch")
    assert lock("--with", f"{mirror.url}/{NAME}").exit_code == 1
    for tag in ("cp36-cp36m-linux_x86_64", "py3-none-win_amd64"):
        Path(f"acme-2.0-{tag}.whl").write_bytes(WHEEL)
        assert lock("--with", f"acme-2.0-{tag}.whl").error == (3, "python-unsupported")


@pytest.mark.parametrize("is_local", [True, False])
def test_a_pack_holds_it(envforge, create, url, is_local):
    packed = envforge("pack", *STACK, "--with", NAME if is_local else url, "-o", "a.pack", "--json")
    assert packed.json["plan"]["warnings"] == []
    shutil.rmtree("cache")
    Path(NAME).unlink()
    assert create("--lock", "a.pack", "--offline").exit_code == 0
    assert value_of("acme") == "first"


@pytest.mark.parametrize("kind", ["dockerfile", "apptainer", "devcontainer"])
def test_an_image_s_folder_holds_it(envforge, lock, url, kind):
    command = ("export", "--format", kind, *STACK, "-o", "out", "--json")
    assert envforge(*command, "--with", url).json["plan"]["warnings"] == []
    assert Path("out/archives", NAME).read_bytes() == WHEEL
    assert sha256(WHEEL) in Path("out/archives/requirements.txt").read_text()
    envforge(*command)
    assert not list(Path("out").glob("archives/*"))


def test_an_environment_file_names_it(envforge, lock, url):
    for given, written in ((url, url), (NAME, f"../{NAME}")):
        envforge("export", "--format=environment", *STACK, "--with", given, "-o", "out/e.yml")
        assert written in Path("out/e.yml").read_text()


@pytest.mark.slow
def test_pip_takes_an_exported_list(envforge, lock, mirror, url):
    for tool in ("setuptools", "wheel"):
        mirror.add_pypi(tool, *wheel(tool, "0.1"))
    name, data = wheel("other", "1")
    write({name: data}, "my wheels")
    envforge(
        "export", "--format=requirements", *STACK, "--with", url, "--with", f"my wheels/{name}"
    )
    pip = (sys._base_executable, "-m", "pip", "install", "--no-deps", "--require-hashes")
    done = execute(*pip, "--target=target", "-r", "requirements.txt")
    assert Path("target/acme.py").exists(), done.stderr
    assert Path("target/other").is_dir()


def test_add_sync_and_remove(envforge, create, url):
    create(*STACK)
    assert envforge("add", "env", url, "--no-verify").exit_code == 0
    shutil.rmtree(Path("env", SITE, "acme-2.0.dist-info"))
    Path("env", SITE, "acme.py").unlink()
    assert envforge("sync", "env", "--no-verify").exit_code == 0
    assert value_of("acme") == "first"
    assert envforge("remove", "env", "acme", "--no-verify").exit_code == 0
    assert "No module" in value_of("acme")


def test_a_rebuild_keeps_it(envforge, create, url, monkeypatch):
    stand_in_probe(monkeypatch, lambda path: "passed")
    create(*STACK, "--with", url)
    before = locked("env/envforge.lock")
    assert envforge(*REBUILD, "--with", "modern").exit_code == 0
    assert (locked("env/envforge.lock"), value_of("acme")) == (before, "first")
