"""The README's commands run, and print what it shows."""

import os
import shutil

import pytest

from tests.conftest import ROOT, execute
from tests.manual import blocks

pytestmark = pytest.mark.e2e


def test_the_readme(installed, work, tmp_path):
    (tmp_path / "requirements.txt").write_text("tensorflow-gpu==2.6.*\npandas\n")
    env = {"PATH": f"{work / 'tool/bin'}:{os.defpath}"}
    for block in blocks(ROOT / "README.md"):
        first, *rest = block.splitlines()
        if first.startswith("$ "):
            result = execute("sh", "-c", f"{first[2:]} 2>&1", env=env, cwd=tmp_path)
            printed = iter(result.stdout.splitlines())
            assert all(line in printed for line in rest), result.stdout  # and in that order
            continue
        for line in (first, *rest):
            if not line.startswith("pipx install"):  # the fixture has installed the wheel
                result = execute("sh", "-c", line, env=env, cwd=tmp_path)
                assert result.exit_code == 0, line + result.stdout + result.stderr
    assert (tmp_path / "tf-2.6-image/Dockerfile").exists()
    shutil.rmtree(tmp_path)
