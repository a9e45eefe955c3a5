import pytest
from packaging.version import Version

from provisioner.frameworks.api_names import look_up
from tests.e2e.conftest import succeed

pytestmark = pytest.mark.e2e

LIST_NAMES = """
import types
import tensorflow

queue, seen = [("tensorflow", tensorflow)], set()
for path, module in queue:
    for name in (each for each in dir(module) if not each.startswith("_")):
        try:
            value = getattr(module, name)
            is_module = isinstance(value, types.ModuleType) and bool(dir(value))
        except Exception:  # a lazy module that cannot load
            continue
        print(path + "." + name)
        is_own = is_module and value.__name__.startswith(("tensor", "keras"))
        if is_own and id(value) not in seen and path.count(".") < 3:
            seen.add(id(value))
            queue.append((path + "." + name, value))
"""


@pytest.mark.parametrize("version", ["1.4", "1.15", "2.13", "2.17"])
def test_the_table_rules_out_no_name_that_a_real_release_has(installed, tmp_path, version):
    path = tmp_path / "env"
    assert installed("create", path, "--tf", version, "--cpu", "--no-verify").exit_code == 0
    printed = succeed(path / "bin" / "python", "-c", LIST_NAMES).stdout.split()
    found = {name: look_up(name) for name in printed if name.startswith("tensorflow.")}
    assert [name for name in found if Version(version) in found[name].missing] == []
    assert sum(Version(version) in each.confirmed for each in found.values()) > len(found) * 0.6
