"""Small packages, built in code, that stand in for the real 4 GB."""

import base64
import bz2
import functools
import gzip
import hashlib
import io
import json
import os
import random
import sys
import tarfile
import zipfile
from pathlib import Path

import zstandard
from packaging.version import Version

from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import CondaPackage, Layer, Lock, PypiPackage, Runtime
from provisioner.model.plan import Plan
from provisioner.model.request import Request
from provisioner.requirements import Rule
from provisioner.system.machine import host_platform

PYTHON = "{}.{}".format(*sys.version_info)
SITE = f"lib/python{PYTHON}/site-packages"
TENSORFLOW = "2.15.0"  # the release that tests solve for; the mirror's dates are set around it
RESUMABLE_CUDA = b"\x7fELF" + random.Random(0).randbytes(5 << 20)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def tar_of(files):
    """A value is a file's bytes, or a TarInfo for anything else."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            if isinstance(content, tarfile.TarInfo):
                content.name = name
                tar.addfile(content)
                continue
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755 if name.startswith("bin/") else 0o644
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def conda_package(name, version, files, suffix=".conda", build="0"):
    record = {"name": name, "version": version, "build": build, "build_number": 0}
    record.update(subdir=str(host_platform()), depends=[])
    paths = [
        {"_path": path, "path_type": "hardlink", "sha256": sha256(data), "size_in_bytes": len(data)}
        for path, data in files.items()
    ]
    info = {
        "info/index.json": json.dumps(record).encode(),
        "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}).encode(),
    }
    if suffix == ".conda":
        parts = {"info-x.tar.zst": info, "pkg-x.tar.zst": files}
        data = zip_of({key: zstandard.compress(tar_of(part)) for key, part in parts.items()})
    else:
        data = bzip2(tar_of({**info, **files}))
    record.update(sha256=sha256(data), md5=hashlib.md5(data).hexdigest(), size=len(data))
    return record, f"{name}-{version}-{build}{suffix}", data


bzip2 = functools.cache(bz2.compress)


def wheel(name, version, files=None, requires=(), scripts=None):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        **(files or {f"{module}/__init__.py": f"__version__ = '{version}'\n"}),
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **({f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}\n"} if scripts else {}),
    }
    rows = []
    for path, text in files.items():
        data = text.encode() if isinstance(text, str) else text
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
        rows.append(f"{path},sha256={digest.decode()},{len(data)}\n")
    files[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    return f"{module}-{version}-py3-none-any.whl", zip_of(files)


def sdist(name, version, files=None, requires=(), before=""):
    """With a backend of its own, which needs no tools. `before` runs first in its build."""
    built, data = wheel(name, version, requires=requires)
    backend = f"""{before}
def build_wheel(folder, config_settings=None, metadata_directory=None):
    import shutil
    shutil.copy({built!r}, folder)
    return {built!r}
"""
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    texts = {"pyproject.toml": project, "backend.py": backend, **(files or {})}
    files = {built: data, **{path: text.encode() for path, text in texts.items()}}
    archive = tar_of({f"{name}-{version}/{path}": each for path, each in files.items()})
    return f"{name}-{version}.tar.gz", gzip.compress(archive)


def python_files():
    """A copy of this interpreter, which pyvenv.cfg turns into an environment of its own."""
    real = Path(os.path.realpath(sys._base_executable))
    return {
        "bin/python": real.read_bytes(),
        "pyvenv.cfg": f"home = {real.parent}\n".encode(),
        f"{SITE}/README.txt": b"",
    }


class TinyStack:
    """A stand-in Python, CUDA and TensorFlow on a mirror, and their lock."""

    def __init__(self, mirror, path, cuda_bytes=RESUMABLE_CUDA[:4096]):
        self.mirror, self.path, self.CUDA_BYTES = mirror, path, cuda_bytes
        self.conda, self.pypi = [], []
        self.python = self.add_conda("python", f"{PYTHON}.0", python_files(), "python")
        self.cuda = self.add_conda(
            "cudnn", "8.9", {"lib/big.bin": self.CUDA_BYTES}, "cuda", ".tar.bz2"
        )
        source = "import sys\n__version__ = '2.15.1'\ndef main(): print(sys.prefix)\n"
        self.tensorflow = self.add_wheel(
            "tensorflow",
            "2.15.1",
            {"tensorflow/__init__.py": source},
            scripts="tf = tensorflow:main",
        )

    def add_conda(self, name, version, files, layer, suffix=".conda"):
        build = {
            "python": f"0_cp{PYTHON.replace('.', '')}"
            if sys.version_info >= (3, 13)
            else "0_cpython"
        }.get(name, "0")
        record, file, data = conda_package(name, version, files, suffix, build)
        self.mirror.add_conda(record, file, data)
        fields = {
            key: record[key]
            for key in ("name", "version", "build", "subdir", "sha256", "md5", "size")
        }
        self.conda.append(
            CondaPackage(**fields, channel="conda-forge", file=file, layer=Layer(layer))
        )
        return file

    def add_wheel(self, name, version, files=None, layer="framework", **options):
        return self.add_pypi(name, version, *wheel(name, version, files, **options), layer)

    def add_pypi(self, name, version, file, data, layer="framework"):
        self.mirror.add_pypi(name, file, data)
        self.pypi.append(
            PypiPackage(
                name=name,
                version=version,
                file=file,
                sha256=sha256(data),
                size=len(data),
                layer=Layer(layer),
            )
        )
        self.path.write_text(lock_file.dumps(self.lock))
        return file

    @property
    def lock(self):
        plan = Plan(
            version=Version("2.15.1"),
            distribution="tensorflow",
            python=Version(PYTHON),
            cuda=None,
            cudnn=None,
            platform=host_platform(),
        )
        runtime = Runtime(
            variables={"TF_FORCE_GPU_ALLOW_GROWTH": "true"}, constraints=(Rule("numpy<2"),)
        )
        return Lock(
            request=Request(version="2.15"),
            plan=plan,
            runtime=runtime,
            conda=tuple(self.conda),
            pypi=tuple(self.pypi),
        )

    def create(self, prefix="env"):
        return ("create", prefix, "--lock", self.path, "--no-verify", "--json")

    def assert_whole(self, prefix):
        from tests.conftest import execute

        prefix = Path(prefix).resolve()
        assert execute(prefix / "bin" / "tf").stdout == f"{prefix}\n"
        assert (prefix / "lib" / "big.bin").read_bytes() == self.CUDA_BYTES
        assert (prefix / ".envforge.json").exists()
        assert not (prefix / ".envforge-building").exists()
