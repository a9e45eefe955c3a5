"""The commands for installing and starting run."""

import os
import shutil

import pytest

from tests.conftest import ROOT, execute
from tests.e2e.conftest import succeed
from tests.manual import blocks

pytestmark = pytest.mark.e2e


def test_the_readme(installed, work, tmp_path):
    project = tmp_path / "project"
    succeed("git", "init", project)
    (project / "requirements.txt").write_text("tensorflow-gpu==2.6.*\npandas\n")
    (project / "train.py").write_text("import tensorflow\n")
    env = {"PATH": f"{work / 'tool/bin'}:{os.defpath}"}
    install, life = blocks(ROOT / "README.md", "sh")
    _, start = install.split("\n", 1)  # the fixture has installed the wheel
    assert succeed("sh", "-ec", start, env=env, cwd=tmp_path).stdout.endswith("\n2.6.5\n")
    succeed("sh", "-ec", life, env=env, cwd=project)
    assert "tqdm" in (project / "envforge.lock").read_text()
    shutil.rmtree(tmp_path)


def test_installing_with_no_python_on_the_path(micromamba, tmp_path):
    page = ROOT / "docs/images.md"
    (block,) = (each for each in blocks(page) if each.startswith("micromamba"))
    env = {"PATH": str(micromamba.parent), "MAMBA_ROOT_PREFIX": str(tmp_path / "mamba")}
    result = execute("/bin/sh", "-ec", block.replace("~", str(tmp_path)), env=env, cwd=ROOT)
    assert result.exit_code == 0, result.stdout + result.stderr
    assert "TensorFlow 2.6.5, Python 3.9" in result.stdout
    shutil.rmtree(tmp_path)
