import json
import shutil
import zipfile
from pathlib import Path

import pytest

from provisioner.system.machine import host_platform
from provisioner.system.platforms import LINUX_64
from tests.conftest import CACHE, ROOT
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


@pytest.mark.parametrize("excess", ["members", "contents", "nesting", "expansion", "bzip2"])
def test_a_pack_past_a_limit_is_refused_before_anything_is_copied(envforge, stack, packed, excess):
    members, method = members_of(packed), zipfile.ZIP_DEFLATED
    if excess == "members":
        members.update((f"{number:0200}", b"") for number in range(10_000))
    elif excess == "contents":
        members["envforge-pack.json"] += b" " * (3 << 20)
    elif excess == "nesting":
        members["envforge-pack.json"] = b"[" * 100_000
    elif excess == "expansion":
        members[f"packages/{stack.tensorflow}"] = bytes(100 << 20)
    else:
        members, method = {name: data[:9999] for name, data in members.items()}, zipfile.ZIP_BZIP2
    zip_again(packed, members, method)
    assert envforge(*FROM_PACK).error == (2, "pack-damaged")
    assert not list(Path("cache").rglob("archives/*"))


def zip_again(path, members, method):
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as pack:
        for name, data in members.items():
            pack.writestr(name, data)


def test_a_pack_that_was_zipped_again_still_builds(envforge, packed):
    zip_again(packed, members_of(packed), zipfile.ZIP_DEFLATED)
    assert envforge(*FROM_PACK).exit_code == 0


def test_a_hash_in_a_pack_is_never_taken_for_a_path(envforge, mirror):
    Path("mine.txt").write_text("mine")
    members = members_of(SAMPLE)
    contents = json.loads(members["envforge-pack.json"])
    for wheel in contents["built"].values():
        wheel[1] = str(Path("mine.txt").resolve())
    Path("tf.pack").write_bytes(zip_of({**members, "envforge-pack.json": json.dumps(contents)}))
    assert envforge(*FROM_PACK).error == (2, "pack-damaged")
    assert Path("mine.txt").read_bytes() == b"mine"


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
    assert [each.name for each in CACHE.glob("built/*/*.whl")] == ["old-1.0-py3-none-any.whl"]
    assert mirror.requests == []
