"""Real environments, built once by an envforge that was installed from its wheel."""

import functools
import os
import shutil
import sys

import pytest
from uv import find_uv_bin

from provisioner.progress import SILENT
from provisioner.store.programs import pinned_programs
from provisioner.workflows.session import Session
from tests.conftest import ROOT, execute
from tools.stand_in_driver import compile_driver


def pytest_collection_modifyitems(items):
    """The disk holds few stacks, so a module's tests of one release run together."""
    places = {each.path: place for place, each in enumerate(items)}

    def turn(test):
        # One route's image takes 30 GB to build, so those go first, while the cache is small.
        is_largest = test.get_closest_marker("engine") and test.path.stem == "test_routes"
        has_cases = test.get_closest_marker("e2e") and hasattr(test, "callspec")
        version = test.callspec.params.get("version", "") if has_cases else ""
        return not is_largest, places[test.path], not version, version

    items.sort(key=turn)


def succeed(*command, **options):
    result = execute(*command, **options)
    assert result.exit_code == 0, result.stdout + result.stderr
    return result


def install(source, folder):
    succeed(find_uv_bin(), "venv", "--python", sys.executable, folder)
    succeed(find_uv_bin(), "pip", "install", "--python", folder, source)
    return folder / "bin" / "envforge"


@pytest.fixture(scope="session")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("e2e")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def module_work(tmp_path_factory):
    """For environments that one module shares, and the next has no room for."""
    folder = tmp_path_factory.mktemp("module")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def installed(work):
    succeed(find_uv_bin(), "build", "--wheel", "--out-dir", work / "dist", ROOT)
    program = install(next((work / "dist").glob("*.whl")), work / "tool")

    def call(*arguments, **options):
        result = execute(program, *arguments, **{"cwd": work, **options})
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return call


@pytest.fixture(scope="session")
def created(installed):
    """The result of `create --tf VERSION`, run on first use."""
    return functools.cache(lambda version: installed("create", "--tf", version, "--json"))


@pytest.fixture(scope="session")
def environment(created, work):
    def find(version):
        assert created(version).exit_code == 0, created(version).stdout
        return work / f"tf-{version}"

    return find


@pytest.fixture(scope="session")
def disk_at_start(work):
    return shutil.disk_usage(work).used


@pytest.fixture(autouse=True)
def room(installed, created, work, disk_at_start):
    """Above TEST_DISK_GB, the cache is pruned. If that is not enough, the shared stacks go too."""

    def is_over():
        limit = float(os.environ.get("TEST_DISK_GB", "inf")) * 1e9
        return shutil.disk_usage(work).used - disk_at_start > limit

    if is_over():
        assert installed("cache", "prune").exit_code == 0
    if is_over():
        created.cache_clear()
        for each in work.glob("tf-*"):
            shutil.rmtree(each)
        assert installed("cache", "prune").exit_code == 0


@pytest.fixture
def spare(installed, environment, tmp_path):
    """A 2.6 environment that the test may damage, as long as it writes into no binary."""
    lock = environment("2.6") / "envforge.lock"
    assert installed("create", tmp_path / "spare", "--lock", lock, "--no-verify").exit_code == 0
    yield tmp_path / "spare"
    shutil.rmtree(tmp_path)


@pytest.fixture(scope="module")
def images_are_removed():
    """Those with a test's tag, and each build's first stage, which is larger than its image."""

    def listed(*choice):
        return set(succeed("docker", "images", *choice).stdout.split())

    kinds = [
        ("--format={{.Repository}}:{{.Tag}}", "envforge-test/*"),
        ("--quiet", "--filter=dangling=true"),
    ]
    before = [listed(*each) for each in kinds]
    yield
    for kind, earlier in zip(kinds, before, strict=True):
        for image in listed(*kind) - earlier:
            execute("docker", "rmi", image)


@pytest.fixture(scope="session")
def listing_driver(work):
    return compile_driver(work / "driver")


@pytest.fixture(scope="session")
def cpu_lock(installed, work):
    """For tests that are not about CUDA. It still has sdists and a package of the user."""
    result = installed("lock", "--tf", "2.6", "--cpu", "--with", "tqdm", "-o", "cpu.lock")
    assert result.exit_code == 0, result.stderr
    return work / "cpu.lock"


@pytest.fixture(scope="session")
def micromamba(work):
    with Session(SILENT).open_store() as store:
        archive = store.archive(pinned_programs()["micromamba"], SILENT)
    succeed("tar", "-C", work, "-xjf", archive, "bin/micromamba")
    return work / "bin" / "micromamba"
