"""add, remove, sync, list and delete, on a copy of the 1.15 environment."""

import pytest

pytestmark = pytest.mark.wine
NAME = "José daily"
NOTEBOOK = "import ujson; print(ujson.dumps([1]), flush=True); input()"


def names(result, side):
    assert result.exit_code == 0, result.stdout + result.stderr
    return [each["name"] for each in result.json[side]]


def test_an_environment_is_changed_listed_and_deleted(wine, created):
    prefix = wine.work / NAME
    python, site = wine.on_windows(prefix / "python.exe"), prefix / "Lib/site-packages"

    def change(command, *arguments):
        return wine.envforge(command, NAME, *arguments, "--no-verify", "--json")

    def listed():
        found = wine.envforge("list", "--json").json["environments"]
        return {each["path"]: each["state"] for each in found}

    assert change("create", "--lock", r"tf 1.15\envforge.lock").exit_code == 0
    added = wine.envforge("add", NAME, "ujson", "tabulate", "--json")
    assert names(added, "added") == ["tabulate", "ujson"]
    assert added.json["report"]["verdict"] == "cpu-verified"
    assert "Usage" in wine.succeed(wine.on_windows(prefix / "Scripts/tabulate.exe"), "-h").stdout
    assert listed()[wine.on_windows(prefix)] == "ready"
    packages = wine.envforge("list", NAME, "--json").json["packages"]
    assert [e["name"] for e in packages if e["layer"] in ("user", "by-hand")] == [
        "tabulate",
        "ujson",
    ]

    notebook = wine.spawn(python, "-c", NOTEBOOK)
    try:
        assert notebook.stdout.readline() == "[1]\n"
        assert names(change("remove", "ujson"), "removed") == ["ujson"]
        assert "ModuleNotFoundError" in wine.run(python, "-c", "import ujson").stderr
    finally:
        notebook.communicate("\n", timeout=60)

    wine.succeed(python, "-m", "pip", "install", "iniconfig")
    (site / "tabulate.py").unlink()
    synced = change("sync")
    assert (names(synced, "removed"), names(synced, "changed")) == (["iniconfig"], ["tabulate"])
    wine.succeed(python, "-c", "import tabulate")
    assert change("sync").json["applied"] is False

    (prefix / "notes.txt").write_text("mine")
    deleted = wine.envforge("delete", NAME, "--yes", "--json")
    assert deleted.exit_code == 0, deleted.stdout + deleted.stderr
    assert deleted.json["left"] == [wine.on_windows(prefix / "notes.txt")]
    assert {each.name for each in prefix.iterdir()} == {"notes.txt", ".envforge-deleted"}
    assert wine.on_windows(prefix) not in listed()
