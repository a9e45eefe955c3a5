"""tf.contrib on each host against 1.15 itself: the same variables, and the same numbers."""

import functools
import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import execute
from tests.e2e.conftest import succeed

pytestmark = pytest.mark.e2e

HERE = Path(__file__).parent
HOSTS = ("2.5", "2.15", "2.21")
SOURCES = "".join(path.read_text() for path in HERE.glob("comparison/programs/*.py"))
FAMILIES = sorted(set(re.findall(r'@program\("(\w+)"\)', SOURCES)))
NEED_AN_ESTIMATOR = ("estimator", "tpu")
TOLERANCE = 1e-4


@pytest.fixture(scope="module")
def python(installed, module_work):
    @functools.cache
    def build(release):
        route = [] if release == "1.15" else ["--tf1"]
        prefix = module_work / release
        result = installed("create", prefix, "--tf", release, "--cpu", "--with", "scipy", *route)
        assert result.exit_code == 0, result.stdout + result.stderr
        return prefix / "bin" / "python"

    return build


@pytest.fixture(scope="module")
def results(python, tmp_path_factory):
    """By family and program. Each release runs once, and 1.15 first."""
    folder = tmp_path_factory.mktemp("comparison")

    @functools.cache
    def run(release):
        mode, written = "save" if release == "1.15" else "restore", folder / f"{release}.json"
        succeed(python(release), "-m", "comparison.runner", mode, folder, written, cwd=HERE)
        return json.loads(written.read_text())

    run("1.15")
    return run


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("host", HOSTS)
def test_a_family_gives_the_numbers_of_1_15(results, host, family):
    for name, expected in results("1.15")[family].items():
        actual = results(host)[family][name]
        assert "error" not in expected, expected["error"]
        if host == "2.21" and family in NEED_AN_ESTIMATOR:
            assert re.search("is not served|no attribute 'estimator'", actual["error"])
            continue
        assert "error" not in actual, actual["error"]
        assert expected["losses"] or expected["outputs"], name
        assert actual["variables"] == expected["variables"], name
        close = functools.partial(
            np.testing.assert_allclose, rtol=TOLERANCE, equal_nan=False, err_msg=name
        )
        close(actual["losses"], expected["losses"])
        for pair in zip(actual["outputs"], expected["outputs"], strict=True):
            close(*pair, atol=TOLERANCE / 10)  # single values may lie near zero


@pytest.mark.parametrize("host", HOSTS)
def test_flags_behave_as_in_either_era(python, host):
    printed = succeed(python(host), "-m", "comparison.old_flags", cwd=HERE).stdout
    assert printed.strip() == "['--unknown=1'] False"


@pytest.mark.parametrize("host", HOSTS)
def test_contrib_is_lazy_and_changes_no_shared_module(python, host):
    assert succeed(python(host), "-m", "comparison.confinement", cwd=HERE).stdout.strip() == "[]"


@pytest.mark.parametrize("host", HOSTS)
def test_a_deep_path_may_come_first_and_a_lost_kernel_is_named(python, host):
    code = (
        "from tensorflow.contrib.layers.python.layers.initializers import xavier_initializer\n"
        "from tensorflow.layers import dense\n"
        "from tensorflow.contrib.image import rotate\n"
        "from tensorflow.contrib.image import connected_components\n"
    )
    error = execute(python(host), "-c", code).stderr.splitlines()[-1]
    assert re.search(r"image\.connected_components is not served .* native kernel", error)
