"""Old code on real TensorFlow for Windows, unactivated, in a path with a space."""

import pytest

from tests.e2e.test_routes import ALL_OF_2018, KERAS_2, LEARNT, WITH_KERAS_2_2

pytestmark = pytest.mark.wine


@pytest.mark.parametrize(
    ("selection", "program", "count"),
    [
        (("--tf", "2.5", "--python", "3.7", *WITH_KERAS_2_2), ALL_OF_2018, 3),
        # From 3.12, Python's `platform` calls a function that Wine 8 lacks.
        (("--tf", "2.16", "--python", "3.11", "--keras2", "--cpu"), KERAS_2, 1),
    ],
    ids=["tf1", "keras2"],
)
def test_old_code_trains_unchanged(wine, selection, program, count):
    result = wine.envforge("create", "old code", *selection, "--json")
    try:
        assert result.exit_code == 0, result.stdout + result.stderr
        assert result.json["report"]["verdict"] == "cpu-verified"
        (wine.work / "program.py").write_text(program)
        python = wine.on_windows(wine.work / "old code/python.exe")
        assert wine.succeed(python, "program.py").stdout == LEARNT * count
    finally:
        deleted = wine.envforge("delete", "old code", "--yes", "--json")
    assert deleted.json["left"] == []
