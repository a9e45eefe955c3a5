"""With find-links or no-index set, no package is replaced by its public namesake."""

from pathlib import Path

import pytest

from provisioner.errors import InputError
from provisioner.network.repositories import Repositories
from tests.packages import wheel

REFUSED = (2, "bad-configuration")


@pytest.fixture
def wheels(mirror):
    """The private acme, whose public namesake has the same version."""
    mirror.add_pypi("acme", *wheel("acme", "1.0", requires=["frames"]), uploaded="2023-01-01")
    mirror.add_pypi("app", *wheel("app", "1.0", requires=["acme"]), uploaded="2023-01-01")
    name, data = wheel("acme", "1.0")
    Path("wheels").mkdir()
    Path("wheels", name).write_bytes(data)
    mirror.files["/links"] = f'<a href="{name}">.</a>'.encode()
    return Path("wheels", name).absolute()


def test_a_dependency_in_find_links_is_refused_until_its_file_is_given(lock, wheels, monkeypatch):
    assert lock("--with", "app")["acme"] == "1.0"  # which the cache remembers
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
    refused = lock("--with", "app")
    assert not isinstance(refused, dict) and refused.error == REFUSED
    assert wheels.name in refused.json["error"]["hints"][0]
    assert lock("--with", "app", "--with", wheels).keys() & {"app", "frames"} == {"app"}


@pytest.mark.parametrize(
    ("where", "setting"),
    [
        ("PIP_FIND_LINKS", "/absent {folder}"),
        ("PIP_FIND_LINKS", "file://{folder}"),
        ("PIP_FIND_LINKS", "{file}"),
        ("PIP_FIND_LINKS", "{server}/absent {server}/links"),
        ("UV_FIND_LINKS", "/absent,{folder}"),
        ("PIP_CONFIG_FILE", "[install]\nfind_links =\n  /absent\n  {folder}"),
        ("UV_CONFIG_FILE", "find-links = ['{folder}']"),
        ("UV_CONFIG_FILE", "[[index]]\nurl = '{folder}'\nformat = 'flat'"),
        ("PIP_NO_INDEX", "1"),
        ("PIP_CONFIG_FILE", "[global]\nno-index = yes"),
        ("UV_CONFIG_FILE", "[pip]\nno-index = true"),
    ],
)
def test_each_way_to_set_them(mirror, wheels, monkeypatch, tmp_path, where, setting):
    setting = setting.format(folder=wheels.parent, file=wheels, server=mirror.url)
    Path("settings").write_text(setting)
    monkeypatch.setenv(where, "settings" if where.endswith("FILE") else setting)
    with pytest.raises(InputError, match="no-index" if "no-index" in setting else "acme"):
        Repositories(tmp_path).project_files("acme")


def test_a_copy_of_the_index_s_own_file_stands_in_no_way(mirror, wheels, monkeypatch, tmp_path):
    name, data = wheel("acme-tools", "1.0")
    mirror.add_pypi("acme-tools", name, data)
    wheels.with_name(name).write_bytes(data)
    wheels.with_name("notes.txt").touch()
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
    monkeypatch.setenv("PIP_NO_INDEX", "0")
    assert all(Repositories(tmp_path).projects_files(["acme-tools", "app"]).values())


@pytest.mark.parametrize(
    ("name", "version", "is_refused"),
    [
        ("torch", "2.1.0+cpu", False),
        ("torchvision", "0.16.0+cu118", False),
        ("tensorflow", "2.15.1+site", False),
        ("torch", "2.1.0", True),
        ("acme", "1.0+cpu", True),
    ],
)
def test_only_a_framework_s_variant_stands_in_no_way(
    mirror, monkeypatch, tmp_path, name, version, is_refused
):
    mirror.add_pypi(name, *wheel(name, "0.1"))
    file, data = wheel(name, version)
    (tmp_path / file).write_bytes(data)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    repositories = Repositories(tmp_path / "cache")
    if is_refused:
        with pytest.raises(InputError, match=f"its own {name},"):
            repositories.project_files(name)
    else:
        offered = [each.name for each in repositories.project_files(name)]
        assert wheel(name, "0.1")[0] in offered and file not in offered


def test_no_index_leaves_a_build_from_the_cache_alone(envforge, stack, monkeypatch):
    build = ("--lock", "tiny.lock", "--no-verify", "--json")
    assert envforge("create", "first", *build).exit_code == 0
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert envforge("create", "second", *build).exit_code == 0
