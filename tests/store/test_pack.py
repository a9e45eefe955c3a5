import json
import shutil
import zipfile
from pathlib import Path

import pytest

from provisioner.system.machine import host_platform
from provisioner.system.platforms import LINUX_64
from tests.conftest import ROOT
from tests.packages import zip_of

SAMPLE = ROOT / "tests" / "samples" / "format-1.pack"
FROM_PACK = ("create", "env", "--lock", "tf.pack", "--no-verify", "--json")


@pytest.fixture
def packed(envforge, stack):
    """A pack, an empty cache, and a mirror that has been asked for nothing since."""
    assert envforge("pack", "--lock", stack.path, "-o", "tf.pack").exit_code == 0
    shutil.rmtree("cache")
    stack.mirror.requests.clear()
    return Path("tf.pack")


def members_of(path):
    with zipfile.ZipFile(path) as pack:
        return {name: pack.read(name) for name in pack.namelist()}


def test_a_pack_builds_with_an_empty_cache_and_no_request(envforge, stack, packed):
    assert envforge(*FROM_PACK).exit_code == 0
    stack.assert_whole("env")
    assert stack.mirror.requests == []
    assert envforge(*stack.create()).json["built"] is False  # the lock's own environment


def test_the_same_lock_gives_the_same_bytes(envforge, stack, packed):
    first = packed.read_bytes()
    assert envforge("pack", "--lock", stack.path, "-o", packed).exit_code == 0
    assert packed.read_bytes() == first


@pytest.mark.parametrize("damage", ["altered", "absent", "cut short", "odd wheel name"])
def test_a_damaged_pack_is_refused(envforge, stack, packed, damage):
    members, wheel = members_of(packed), f"packages/{stack.tensorflow}"
    if damage == "altered":
        members[wheel] = members[wheel][::-1]
    elif damage == "absent":
        del members[wheel]
    elif damage == "odd wheel name":
        contents = {"format": 1, "built": {"0": ["../a.whl", "0"]}}
        members["envforge-pack.json"] = json.dumps(contents)
    packed.write_bytes(zip_of(members)[: 1000 if damage == "cut short" else None])
    assert envforge(*FROM_PACK).error == (2, "pack-damaged")
    assert not Path("env").exists()


def test_a_newer_format_asks_for_an_upgrade(envforge, packed):
    packed.write_bytes(zip_of({**members_of(packed), "envforge-pack.json": '{"format": 2}'}))
    assert envforge(*FROM_PACK).error == (2, "lock-too-new")


def test_another_file_is_not_overwritten(envforge, stack):
    Path("data.zip").write_bytes(zip_of({"mine": "mine"}))
    result = envforge("pack", "--lock", stack.path, "-o", "data.zip", "--json")
    assert result.error == (2, "output-exists")
    assert members_of("data.zip") == {"mine": b"mine"}


@pytest.mark.skipif(host_platform() != LINUX_64, reason="the sample is for linux-64")
def test_the_sample_of_format_1_opens_whole(envforge, mirror):
    result = envforge("create", "env", "--lock", SAMPLE, "--dry-run", "--json")
    assert result.json["plan"]["tensorflow"] == "2.15.1"
    assert "All 3 packages are in the cache" in result.stderr
    assert [each.name for each in Path("cache").glob("built/*/*.whl")] == [
        "old-1.0-py3-none-any.whl"
    ]
    assert mirror.requests == []
