from pathlib import Path

import pytest

from tests.conftest import execute
from tests.packages import SITE, wheel

pytestmark = pytest.mark.real_workers


def test_a_wheel_cannot_reach_outside_its_folder(envforge, stack, tmp_path):
    files = {"../../../../../../escaped.py": "", f"{tmp_path}/escaped.py": "", "fine.py": ""}
    stack.add_wheel("fine", "1.0", files)
    result = envforge(*stack.create())
    assert result.error == (1, "wheel-failed")
    assert list(tmp_path.rglob("escaped.py")) == []


@pytest.mark.parametrize(
    ("file", "data"),
    [
        ("odd-1.0-py3-none-linux_s390x.whl", wheel("odd", "1.0")[1]),
        ("odd-1.0-py3-none-any.whl", b"no zip"),
        wheel("odd", "1.0", scripts="odd = no entry point"),
    ],
    ids=["for another processor", "no zip", "bad entry point"],
)
def test_a_wheel_that_cannot_be_installed_is_named(envforge, stack, file, data):
    stack.add_pypi("odd", "1.0", file, data)
    result = envforge(*stack.create())
    assert result.error == (1, "wheel-failed")
    assert file in result.json["error"]["message"]


@pytest.mark.parametrize("as_on_windows", [False, True])
def test_scripts_and_data_go_to_their_places_and_are_recorded(
    envforge, stack, monkeypatch, as_on_windows
):
    monkeypatch.setattr("installer.destinations._WINDOWS", as_on_windows)
    files = {
        "odd-1.0.data/scripts/where": "#!python\nimport sys; print(sys.prefix)\n",
        "odd-1.0.data/scripts/greet": "#!/bin/sh\necho hello\n",
        "odd-1.0.data/data/share/odd.txt": "data",
    }
    stack.add_wheel("odd", "1.0", files)
    envforge(*stack.create())
    assert execute("env/bin/where").stdout == f"{Path.cwd()}/env\n"
    assert execute("env/bin/greet").stdout == "hello\n"
    assert Path("env/share/odd.txt").read_text() == "data"
    assert "../../../share/odd.txt," in Path("env", SITE, "odd-1.0.dist-info/RECORD").read_text()
