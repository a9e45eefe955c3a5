"""An sdist that is compiled against its environment's framework, which here is a stand-in."""

import gzip
import json
import sys
import venv
from pathlib import Path

import pytest
from packaging.version import Version

from provisioner.errors import EnvforgeError
from provisioner.lockfile.lock import Layer, PypiPackage
from provisioner.network.repositories import Repositories
from provisioner.store.extensions import Against
from provisioner.store.sdists import Build
from provisioner.store.store import key_of
from tests.packages import PYTHON, tar_of, wheel
from tests.store.test_sdists import PROJECT

BACKEND = """
import json, os, shutil, torch
def build_wheel(folder, config_settings=None, metadata_directory=None):
    json.dump(dict(os.environ), open({seen!r}, "w"))
    return os.path.basename(shutil.copy("ext-1.0-py3-none-any.whl", folder))
"""


def build(against, with_pip=True):
    """The variables that its backend saw."""
    prefix, seen = Path("env").resolve(), Path("seen.json").resolve()
    venv.create(prefix, with_pip=with_pip)
    site = prefix / f"lib/python{PYTHON}/site-packages"
    (site / "torch.py").write_text("__version__ = '2.1.2+cu121'")
    for folder in (prefix / "targets/x86_64-linux/include", site / "nvidia/cublas/include"):
        folder.mkdir(parents=True)
    name, data = wheel("ext", "1.0")
    backend = BACKEND.format(seen=str(seen)).encode()
    files = {"pyproject.toml": PROJECT, "backend.py": backend, name: data}
    sdist = Path("ext-1.0.tar.gz").resolve()
    sdist.write_bytes(gzip.compress(tar_of({f"ext-1.0/{n}": d for n, d in files.items()})))
    repositories = Repositories(Path("cache").resolve())
    python = prefix / "bin/python"
    Build(sdist, python, Version(PYTHON), repositories, against=against).wheel(
        Path("out").resolve()
    )
    return json.loads(seen.read_text())


@pytest.mark.skipif(sys.platform != "linux", reason="nvcc's layout is Linux's")
@pytest.mark.slow
def test_it_is_built_with_the_environments_nvcc_for_the_planned_cards(home):
    seen = build(Against("torch", "2.1.2", ("8.6", "8.9")))
    assert (seen["TORCH_CUDA_ARCH_LIST"], seen["FORCE_CUDA"]) == ("8.6;8.9", "1")
    assert seen["CUDA_HOME"] == str(Path("env").resolve())
    assert "nvidia/cublas/include" in seen["CPATH"]


def test_it_is_never_built_against_another_release_than_the_locks(home):
    with pytest.raises(EnvforgeError, match=r"needs torch 2\.2\.2 to be built against"):
        build(Against("torch", "2.2.2"), with_pip=False)


def test_each_build_of_the_framework_and_each_card_has_a_key_of_its_own():
    builds = [
        Against("torch", "2.1.2"),
        Against("torch", "2.1.2+cpu"),
        Against("torch", "2.1.2", ("8.9",)),
        Against("torch", "2.1.2", ("9.0",)),
    ]
    fields = {"name": "ext", "version": "1", "file": "ext-1.tar.gz", "sha256": "0" * 64}
    sdists = [PypiPackage(**fields, layer=Layer.USER, built_with=e.entries) for e in builds]
    assert len({key_of(each, Version("3.11")) for each in sdists}) == len(builds)
    assert [Against.among(("swig=4.0", *each.built_with)) for each in sdists] == builds
