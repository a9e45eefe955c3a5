import functools
import gc
import json
import os
import pickle
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import trustme
from hypothesis import settings

from provisioner.cli.main import GC_THRESHOLD, run
from provisioner.host import cuda_search, detection, devices
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock, Runtime
from provisioner.matrix import files as matrix_files
from provisioner.matrix.files import build_matrix, load_matrix, read_tables
from provisioner.solver import locks
from tests import shortcuts
from tests.mirror import Mirror
from tests.packages import PYTHON, RESUMABLE_CUDA, TENSORFLOW, TinyStack, wheel

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests" / "samples"
SAMPLE_LOCK = SAMPLES / "format-1.lock"
CACHE = Path("cache/envforge-v2")  # from a test's working folder
COMMAND = [sys.executable, "-m", "provisioner"]

# A shell starts background jobs with Ctrl-C ignored, which the tested commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")


def pytest_sessionstart():
    gc.set_threshold(GC_THRESHOLD)  # as the command does


def pytest_collection_finish():
    gc.freeze()


@dataclass
class Result:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        value = json.loads(self.stdout)
        assert value["schema"] == 1
        return value

    @property
    def error(self):
        return self.exit_code, self.json["error"]["code"]

    @property
    def checks(self):
        return {check["name"]: check for check in self.json["report"]["checks"]}


def planning(hint):
    """The words of a hint's command, changed so that it builds nothing."""
    _, *words = shlex.split(hint.partition(": envforge ")[2])
    return ["resolve", *words]


def execute(*command, env=None, timeout=1800, **options):
    done = subprocess.run(
        list(map(str, command)),
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
        **({"stdin": subprocess.DEVNULL} if "input" not in options else {}),
        **options,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def envforge_process(*arguments, **options):
    result = execute(*COMMAND, *arguments, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


@pytest.fixture(scope="session")
def matrix():
    return load_matrix()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A working folder, home and cache of the test's own, with none of the user's settings."""
    for name in list(os.environ):
        if (
            name.upper().startswith(("PIP_", "UV_", "CONDA", "MAMBA", "XDG_", "CUDA_", "JUPYTER"))
            or name.upper().endswith("_PROXY")
            or name in ("PYTHONPATH", "LD_LIBRARY_PATH")
        ):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("ENVFORGE_NVIDIA_INDEX_URL", (tmp_path / "no-index").as_uri())
    monkeypatch.setenv("ENVFORGE_PYTORCH_INDEX_URL", (tmp_path / "no-index").as_uri())
    monkeypatch.setattr(cuda_search, "USUAL_PLACES", ("~/cuda*", "~/cudnn*"))
    monkeypatch.setenv("ENVFORGE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def envforge(home, capsys, monkeypatch):
    """Runs the command in this process, on a machine with no GPU."""
    monkeypatch.setattr(
        detection.nvml,
        "query",
        lambda: devices.Detection(status=devices.DriverStatus.NO_GPU, source="nvml"),
    )

    def call(*arguments):
        status = run(list(map(str, arguments)))
        return Result(status, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    """In place of the machine's hundreds, which every run of uv would load."""
    path = tmp_path_factory.mktemp("trusted") / "ca.pem"
    trustme.CA().cert_pem.write_to_path(path)
    return path


@pytest.fixture
def mirror(home, monkeypatch, one_certificate, request):
    if not request.node.get_closest_marker("real_workers"):
        shortcuts.take(monkeypatch)
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(one_certificate))
    with Mirror() as server:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", server.url)
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
        yield server


@pytest.fixture
def mirrors(home, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "https://me:secret@conda.example.org/t/secret")
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:secret@index.example.org/simple")


@pytest.fixture
def stack(mirror, tmp_path, request):
    if request.node.get_closest_marker("large_cuda"):
        return TinyStack(mirror, tmp_path / "tiny.lock", RESUMABLE_CUDA)
    return TinyStack(mirror, tmp_path / "tiny.lock")


@functools.cache
def _pickled_tables(folder):
    return pickle.dumps(read_tables(folder))


def _read_once(folder):
    return pickle.loads(_pickled_tables(folder))


@functools.cache
def _matrix_of(tables, framework):
    return build_matrix(pickle.loads(tables), framework)


@pytest.fixture
def solvable(stack, monkeypatch):
    """The stand-in Python is this one, so the matrix is told that TENSORFLOW has a wheel for it."""
    for tool in ("pip", "setuptools", "wheel"):
        stack.add_conda(tool, "0.1", {f"share/{tool}": b""}, "python")
    tables = _read_once(matrix_files.MATRICES)
    tables["wheels"]["tensorflow-cpu"][TENSORFLOW][str(stack.lock.plan.platform)] = PYTHON
    read, own = _read_once, matrix_files.MATRICES
    monkeypatch.setattr(matrix_files, "read_tables", lambda e: tables if e == own else read(e))
    monkeypatch.setattr(matrix_files, "build_matrix", lambda t, f: _matrix_of(pickle.dumps(t), f))
    load_matrix.cache_clear()
    yield stack
    load_matrix.cache_clear()


@pytest.fixture
def lock(envforge, solvable):
    """Solves against small packages, and returns the pins or the failure."""
    for name, version, requires, day in [
        ("tensorflow-cpu", TENSORFLOW, ["numpy", "helper"], "2023-11-14"),
        ("numpy", "1.25.0", [], "2023-06-01"),
        ("numpy", "1.26.0", [], "2023-09-16"),
        ("numpy", "2.0.0", [], "2024-06-16"),
        ("helper", "1.0", [], "2023-01-01"),
        ("helper", "2.0", [], "2025-01-01"),
        ("frames", "1.0", ["numpy"], "2023-01-01"),
        ("frames", "2.0", ["numpy"], "2025-01-01"),
        ("frames", "3.0", ["numpy>=2"], "2026-01-01"),
        ("modern", "1.0", ["helper>=2"], "2025-01-01"),
        ("demanding", "1.0", ["numpy>=2"], "2025-01-01"),
        ("tensorflow-text", TENSORFLOW, ["tensorflow"], "2023-11-20"),
        ("tensorflow-text", "2.22.0", ["tensorflow"], "2026-12-01"),
    ]:
        solvable.mirror.add_pypi(name, *wheel(name, version, requires=requires), uploaded=day)

    def solve(*extra):
        result = envforge("lock", "--tf", TENSORFLOW, "--cpu", "--python", PYTHON, "--json", *extra)
        if result.exit_code:
            return result
        return {each.name: each.version for each in lock_file.read(Path("envforge.lock")).pypi}

    return solve


@pytest.fixture
def stand_in_solver(monkeypatch):
    """Gives an empty lock, where only the plan matters. tests/solver has the real one."""

    def lock_for(resolution, *_, **__):
        request, plan = resolution.request, resolution.plan
        return Lock(request=request, plan=plan, runtime=Runtime(), conda=(), pypi=())

    monkeypatch.setattr(locks, "lock_for", lock_for)


@pytest.fixture
def snapshot():
    """Compares with a stored file. UPDATE_SNAPSHOTS=1 rewrites it; read the diff afterwards."""

    def compare(name, text):
        path = ROOT / "tests" / "snapshots" / name
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.write_text(text)
        assert text == path.read_text()

    return compare
