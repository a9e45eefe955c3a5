import os
import shutil
from pathlib import Path

import pytest

from provisioner.system import fingerprints
from tests.conftest import CACHE
from tests.packages import SITE

SHARED_FILES = ["lib/big.bin", f"{SITE}/tensorflow/__init__.py"]


def edit_in_place(path, keep_date=True):
    before = os.stat(path)
    os.chmod(path, before.st_mode | 0o200)  # root would not need this for a shared file
    with open(path, "r+b") as file:
        file.write(b"edited")
    os.chmod(path, before.st_mode)
    if keep_date:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_second_environment_shares_files_and_needs_no_network(envforge, stack):
    envforge(*stack.create("one"))
    stack.mirror.requests.clear()
    assert envforge(*stack.create("two"), "--offline").exit_code == 0
    stack.assert_whole("two")
    assert os.path.samefile("one/lib/big.bin", "two/lib/big.bin")
    assert stack.mirror.requests == []


def test_offline_with_a_cold_cache_says_what_is_missing(envforge, stack):
    assert envforge(*stack.create(), "--offline").error == (1, "not-cached")
    assert stack.mirror.requests == []


@pytest.mark.parametrize("name", SHARED_FILES)
@pytest.mark.parametrize("course", ["plain", "date put back", "then rm -r", "then delete"])
def test_an_edit_of_the_same_size_reaches_no_new_environment(envforge, stack, name, course):
    envforge(*stack.create("one"))
    edit_in_place(f"one/{name}", keep_date=course != "plain")
    if course == "then rm -r":
        shutil.rmtree("one")
    if course == "then delete":
        assert envforge("delete", "one", "--yes").exit_code == 0
    assert envforge(*stack.create("two"), "--offline").exit_code == 0
    stack.assert_whole("two")


def test_nothing_is_hashed_again_after_delete(envforge, stack, monkeypatch):
    envforge(*stack.create("one"))
    assert envforge("delete", "one", "--yes").exit_code == 0
    hashed = []
    monkeypatch.setattr(fingerprints, "fingerprint_of", hashed.append)
    assert envforge(*stack.create("two"), "--offline").exit_code == 0
    assert hashed == []


def test_a_damaged_download_is_fetched_again(envforge, stack):
    envforge(*stack.create("one"))
    shutil.rmtree(CACHE / "store")
    edit_in_place(next(CACHE.glob(f"archives/*/{stack.cuda}")))
    envforge(*stack.create("two"))
    stack.assert_whole("two")
    assert stack.mirror.downloads_of(stack.cuda) == [None, None]


def test_verify_finds_and_discards_damage(envforge, stack):
    envforge(*stack.create())
    assert envforge("cache", "verify", "--json").json == {"schema": 1, "checked": 6, "damaged": []}
    edit_in_place(next(CACHE.glob(f"archives/*/{stack.tensorflow}")))
    edit_in_place("env/lib/big.bin")
    result = envforge("cache", "verify", "--json")
    assert result.exit_code == 1
    assert [name.partition("-")[0] for name in result.json["damaged"]] == ["tensorflow", "cudnn"]
    assert envforge("cache", "verify").exit_code == 0


@pytest.mark.slow
@pytest.mark.large_cuda
def test_clean_frees_what_info_promised_and_harms_nothing(envforge, stack):
    envforge(*stack.create())
    for mine in ("cache/mine.txt", "cache/logs/mine.log"):
        Path(mine).parent.mkdir(exist_ok=True)
        Path(mine).touch()
    usage = envforge("cache", "info", "--json").json
    assert (usage["downloads"], usage["unpacked"]) == (3, 3)
    assert usage["size"] - usage["freeable"] >= len(stack.CUDA_BYTES)
    assert envforge("cache", "clean", "--json").json["freed"] == usage["freeable"]
    assert envforge("cache", "info", "--json").json["size"] == 0
    assert {path.name for path in Path("cache").rglob("mine.*")} == {"mine.txt", "mine.log"}
    stack.assert_whole("env")


@pytest.mark.parametrize("command", ["info", "verify", "clean"])
def test_a_cache_that_does_not_exist_yet(envforge, command):
    assert envforge("cache", command).exit_code == 0
