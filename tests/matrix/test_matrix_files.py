import copy
import json

import pytest

from provisioner.errors import EnvforgeError
from provisioner.lockfile import lock_file, shipped
from provisioner.matrix.files import build_matrix, read_tables
from provisioner.model.request import Request, Target
from provisioner.resolver.resolution import resolve
from provisioner.resolver.runtime import runtime_for
from provisioner.system.locations import MATRICES
from tools import support_table
from tools.build_locks import shipped_versions, variants


@pytest.fixture
def tables():
    return read_tables(MATRICES)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"source": ""}, "source is empty"),
        ({"cudn": "8"}, "unknown field cudn"),
        ({"stacks": ["cuda1-cudnn1"]}, "cuda1-cudnn1"),
        ({"stacks": ["cuda11.2-cudnn8.1"]}, "lacks cuDNN"),
        ({"version": "7.7"}, "no wheels"),
        ({"version": "2.21"}, "twice"),
        ({"minimum_ptxas": "13.0"}, "lacks ptxas 13.0"),
        ({"generated_kernels": {"sass": "", "ptx": "9.0", "ptx_version": "99.0"}}, "PTX 99.0"),
        ({"cudnn": 9.1}, "release 2.22"),
    ],
)
def test_a_faulty_entry_is_named(tables, change, problem):
    tables["release"][-1].update(change)
    with pytest.raises(EnvforgeError, match=problem):
        build_matrix(tables)


def test_a_release_is_added_by_data_alone(tables):
    tables["release"].append({**copy.deepcopy(tables["release"][-1]), "version": "2.99"})
    for name in ("tensorflow", "tensorflow-cpu"):
        tables["wheels"][name]["2.99.0"] = tables["wheels"][name]["2.22.0"]
    assert resolve(build_matrix(tables), Request(), Target()).plan.minor == "2.99"


def test_no_minor_is_missing(matrix):
    expected = [f"1.{minor}" for minor in range(16)] + [f"2.{minor}" for minor in range(23)]
    assert [str(release.version) for release in matrix.releases][: len(expected)] == expected


@pytest.mark.slow
def test_the_shipped_locks_are_those_that_the_matrix_calls_for(matrix):
    wanted = [each for version in shipped_versions(matrix) for each in variants(matrix, version)]
    assert {shipped.path_for(each.plan) for each in wanted} == set(shipped.FOLDER.iterdir())
    for resolution in wanted:
        plan, lock = resolution.plan, shipped.find(resolution.plan)
        assert lock.runtime == runtime_for(resolution)
        versions = {package.name: package.version for package in lock.pypi}
        assert {each.text for each in resolution.rules.cuda} <= {
            package.pin for package in lock.pypi
        }
        for limit in lock.runtime.constraints:
            assert limit.name not in versions or versions[limit.name] in limit.specifier
        text = shipped.path_for(plan).read_text()
        assert "://" not in text
        assert lock_file.dumps(lock) == text


def test_the_support_table_shows_the_recorded_results():
    results = json.loads(support_table.RESULTS.read_text())
    assert support_table.render(results) in support_table.PAGE.read_text()
    assert {path.stem for path in shipped.FOLDER.iterdir()} <= results.keys()
