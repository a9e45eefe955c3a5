"""What a cold build downloads first."""

import random
import threading
import time
from pathlib import Path

import pytest

from provisioner.install import packages


@pytest.fixture
def large_wheel(stack, monkeypatch):
    """As large, for a build, as the stack's .tar.bz2."""
    data = random.Random(1).randbytes(len(stack.CUDA_BYTES))
    file = stack.add_wheel("heavy", "1.0", {"heavy/data": data})
    monkeypatch.setattr(packages, "_LARGE", len(data) - 1)
    return file


def test_a_large_bzip2_shares_the_link_with_small_files_only(envforge, stack, large_wheel):
    mirror, meanwhile = stack.mirror, []
    mirror.faults[stack.cuda] = ["stalled"]

    def watch():
        mirror.stalling.wait(20)
        for _ in range(2000):
            if mirror.downloads_of(stack.tensorflow):
                break
            time.sleep(0.01)
        time.sleep(0.2)  # for a request that should not come
        meanwhile.extend(len(mirror.downloads_of(e)) for e in (stack.tensorflow, large_wheel))
        mirror.closing.set()

    threading.Thread(target=watch).start()
    assert envforge(*stack.create()).exit_code == 0
    assert meanwhile == [1, 0]
    stack.assert_whole("env")


def test_what_waits_for_a_missing_bzip2_is_never_fetched(envforge, stack, large_wheel):
    stack.mirror.faults[stack.cuda] = [404]
    assert envforge(*stack.create()).error == (1, "not-on-server")
    assert stack.mirror.downloads_of(large_wheel) == []
    assert not Path("env").exists()
