"""Packages that bring NVIDIA's wheels, solved by real uv against small ones on a mirror."""

from pathlib import Path

import pytest

from provisioner.lockfile import lock_file, shipped
from provisioner.matrix import files as matrix_files
from provisioner.matrix.cuda_owners import contested
from provisioner.solver import one_cuda
from tests.packages import PYTHON, TENSORFLOW, wheel

ON_CONDA = "2.10.0"  # a release whose CUDA comes from conda; neither has a shipped lock
CUDA_11 = "cuda-runtime-cu11==11.7.99 cuda-cupti-cu11==11.7.101 cudnn-cu11==8.5.0.96"
CUDA_12 = "cuda-runtime-cu12==12.1.105 cudnn-cu12==8.9.2.26 nccl-cu12==2.19.3"
NEW_CUDNN = "cuda-runtime-cu12==12.4.127 cudnn-cu12==9.1.0.70 nccl-cu12==2.21.5"
CUDA_13 = "cuda-runtime==13.0.96 cudnn-cu13==9.19.0.56 nccl-cu13==2.28.9"
NVIDIA_NEEDS = {
    "flame": {"1.0": "", "2.0": CUDA_11, "3.0": CUDA_12, "4.0": NEW_CUDNN, "5.0": CUDA_13},
    "boost": {"1.0": "nccl-cu12", "2.0": "nccl-cu13"},
    "arrays": {"1.0": "cudnn-cu12>=8.9 cuda-runtime-cu12>=12.1", "2.0": "cudnn-cu13"},
}


@pytest.fixture
def index(solvable):
    tables, add = matrix_files.read_tables(matrix_files.MATRICES), solvable.mirror.add_pypi
    pins = {f"nvidia-{each}" for each in f"{CUDA_11} {CUDA_12} {NEW_CUDNN} {CUDA_13}".split()}
    pins |= {pin for stack in tables["stack"] for pin in stack.get("pypi", ())}
    pins |= {pin for release in tables["release"] for pin in release.get("cuda_packages", ())}
    for name, version in (pin.split("==") for pin in pins):
        add(name, *wheel(name, version))
    for version in (TENSORFLOW, ON_CONDA):
        tables["wheels"]["tensorflow"][version][str(solvable.lock.plan.platform)] = PYTHON
        add("tensorflow", *wheel("tensorflow", version))
    add("tensorflow-cpu", *wheel("tensorflow-cpu", TENSORFLOW))
    for name, versions in NVIDIA_NEEDS.items():
        for version, needs in versions.items():
            add(name, *wheel(name, version, requires=[f"nvidia-{n}" for n in needs.split()]))
    add("trainer", *wheel("trainer", "1.0", requires=["flame"]))
    solvable.add_conda("cudatoolkit", "11.2.2", {"lib/cudart": b""}, "cuda")
    solvable.add_conda("cudatoolkit", "11.8.0", {"lib/cudart": b""}, "cuda")
    solvable.add_conda("cudnn", "8.1.0", {"lib/cudnn": b""}, "cuda")
    return tables


@pytest.fixture
def solve(envforge, index):
    def solve(version, *options):
        result = envforge("lock", "--tf", version, "--json", *options)
        assert result.exit_code == 0, result.stdout
        lock = lock_file.read(Path("envforge.lock"))
        assert not contested((p.name for p in lock.conda), (p.name for p in lock.pypi))
        return lock, {each.name: each.version for each in lock.pypi}, result.json["plan"]

    return solve


@pytest.mark.parametrize("wanted", ["flame", "flame==3.0", "trainer"])
def test_tensorflow_shares_the_cuda_of_the_newest_version_that_it_can(solve, wanted):
    lock, pins, plan = solve(TENSORFLOW, "--with", wanted)
    assert (pins["flame"], pins["nvidia-cudnn-cu12"]) == ("3.0", "8.9.2.26")
    assert (plan["cuda"], plan["cudnn"]) == ("12.1", "8.9")
    assert pins["nvidia-cuda-nvcc-cu12"] == "12.9.86"
    assert ("flame 3.0 (not 5.0)" in " ".join(plan["warnings"])) == (wanted != "flame==3.0")
    for limit in lock.runtime.constraints:
        assert limit.name not in pins or pins[limit.name] in limit.specifier


@pytest.mark.parametrize("wanted", ["boost", "arrays"])
def test_a_package_that_takes_a_range_leaves_the_tested_cuda(solve, wanted):
    _, pins, _ = solve(TENSORFLOW, "--with", wanted)
    assert pins == {**solve(TENSORFLOW)[1], wanted: "1.0"}


def test_wheels_take_the_place_of_conda_s_cuda(solve):
    lock, pins, plan = solve(ON_CONDA, "--with", "flame")
    assert (pins["flame"], plan["cuda"], plan["cudnn"]) == ("2.0", "11.7", "8.5")
    assert not {"cudatoolkit", "cudnn"} & {each.name for each in lock.conda}
    assert "nvidia-cusolver-cu11" in pins
    assert "libcupti.so.11.7" in lock.runtime.libraries


def test_conda_s_cuda_stays_beside_a_library_that_it_lacks(solve):
    lock, pins, plan = solve(ON_CONDA, "--with", "boost")
    assert (pins["boost"], plan["cuda"]) == ("2.0", "11.2")
    assert "cudatoolkit" in {each.name for each in lock.conda}


def test_a_cuda_that_the_gpu_cannot_use_is_not_shared(solve):
    _, pins, plan = solve(ON_CONDA, "--with", "flame", "--gpu", "H100")
    assert (pins["flame"], plan["cuda"]) == ("1.0", "11.8")
    assert "may bundle a CUDA of its own" in plan["warnings"][-1]


def test_two_of_the_user_s_packages_share_too(solve):
    _, pins, _ = solve(TENSORFLOW, "--cpu", "--with", "flame", "--with", "boost==1.0")
    assert pins["flame"] == "4.0"


def test_a_version_that_shares_may_need_a_newer_glibc_than_tensorflow(solve, mirror):
    name, data = wheel("flame", "3.1", requires=[f"nvidia-{each}" for each in CUDA_12.split()])
    mirror.add_pypi("flame", name.replace("-any", "-manylinux_2_28_x86_64"), data)
    assert solve(TENSORFLOW, "--with", "flame")[1]["flame"] == "3.1"


def test_a_cpu_build_leaves_cuda_to_the_packages(solve):
    assert solve(TENSORFLOW, "--cpu", "--with", "flame")[1]["flame"] == "5.0"


@pytest.mark.parametrize("version", ["4.0", "5.0"])
def test_a_refusal_names_a_version_that_shares(envforge, index, version):
    result = envforge("lock", "--tf", TENSORFLOW, "--with", f"flame=={version}", "--json")
    assert result.error == (3, "requirements-conflict")
    assert "nvidia-cudnn-cu1" in result.json["error"]["message"]
    assert result.json["error"]["hints"][0].endswith(f"--tf {TENSORFLOW} --with flame==3.0 --json")
    assert not Path("envforge.lock").exists()


@pytest.mark.slow
def test_a_refusal_names_a_release_that_shares(envforge, index, solve):
    del index["wheels"]["tensorflow"]["2.15.1"]  # so that 2.15 means the one on the mirror
    matrix_files.load_matrix.cache_clear()
    result = envforge("lock", "--tf", ON_CONDA, "--with", "flame==3.0", "--json")
    assert result.json["error"]["alternatives"] == ["2.15"]
    assert solve("2.15", "--with", "flame==3.0")[1]["flame"] == "3.0"


@pytest.mark.slow
def test_the_same_create_again_finds_the_shared_stack(envforge, index):
    command = ("create", "env", "--tf", TENSORFLOW, "--with", "flame", "--no-verify", "--json")
    assert envforge(*command).json["plan"]["cuda"] == "12.1"
    assert envforge(*command).json["plan"]["cuda"] == "12.1"


def test_no_tested_stack_is_taken_for_two():
    locks = {path.name: lock_file.read(path) for path in shipped.FOLDER.glob("*.lock")}
    assert [name for name, lock in locks.items() if one_cuda._contested(lock)] == []
