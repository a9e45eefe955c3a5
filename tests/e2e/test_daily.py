"""The daily commands on real TensorFlow, which trains after each change."""

import pytest

from tests.e2e.conftest import succeed

pytestmark = pytest.mark.e2e


def test_an_environment_is_changed_listed_and_deleted(installed, spare):
    python = spare / "bin/python"

    def change(command, *arguments):
        result = installed(command, spare, *arguments, "--json")
        assert result.exit_code == 0, result.stdout + result.stderr
        assert result.json["plan"]["tensorflow"] == "2.6.5"
        assert result.checks["Keras model"]["status"] == "passed"
        sides = ("added", "removed", "changed")
        return [{each["name"] for each in result.json[side]} for side in sides]

    def listed():
        found = installed("list", "--json").json["environments"]
        return {each["path"]: each["state"] for each in found}

    before = (spare / "envforge.lock").read_bytes()
    added, removed, changed = change("add", "pandas")
    assert ({"pandas", "pytz"} <= added, removed, changed) == (True, set(), set())
    succeed(python, "-c", "import pandas")
    assert installed("add", spare, "numpy>=2", "--json").error == (3, "requirements-conflict")
    assert change("remove", "pandas") == [set(), added, set()]
    assert (spare / "envforge.lock").read_bytes() == before

    succeed(python, "-m", "pip", "install", "iniconfig", "six==1.14.0")
    (spare / "lib/python3.9/site-packages/keras/backend.py").unlink()
    assert change("sync") == [set(), {"iniconfig"}, {"keras", "six"}]

    assert listed()[str(spare)] == "ready"
    (spare / "notes.txt").write_text("mine")
    assert installed("delete", spare, "--yes", "--json").json["left"] == [str(spare / "notes.txt")]
    assert {each.name for each in spare.iterdir()} == {"notes.txt", ".envforge-deleted"}
    assert str(spare) not in listed()
