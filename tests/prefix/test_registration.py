import json
from pathlib import Path

import pytest

from tests.conftest import envforge_process


@pytest.mark.slow
@pytest.mark.parametrize("folder", [".conda/envs", "my-envs"])
def test_a_name_goes_where_conda_looks_and_serves_as_a_path(envforge, stack, home, folder):
    if folder == "my-envs":
        (home / ".condarc").write_text("envs_dirs: [~/my-envs]")
    for _ in range(2):
        assert envforge("create", "--name=tf", "--lock", stack.path, "--no-verify").exit_code == 0
    prefix = home / folder / "tf"
    stack.assert_whole(prefix)
    assert (home / ".conda/environments.txt").read_text() == f"{prefix}\n"
    assert envforge_process("run", "tf", "--", "tf").stdout == f"{prefix}\n"
    assert envforge("doctor", "tf", "--json").json["findings"] == []
    assert envforge("rebuild", "tf", "--dry-run", "--json").json["path"] == str(prefix)


@pytest.mark.parametrize("name", ["base", "../x", "a b", "a$(id)", "a\n", ""])
def test_an_unusable_name_is_bad_input(envforge, stack, name):
    result = envforge("create", f"--name={name}", "--lock", stack.path, "--json")
    assert result.error == (2, "bad-name")


def test_what_the_user_added_to_a_kernel_stays(envforge, stack, home):
    stack.add_wheel("ipykernel", "6.0", layer="user")
    envforge(*stack.create(), "--kernel")
    file = home / ".local/share/jupyter/kernels/env/kernel.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "env": {"DATA": "/data"}}))
    assert envforge(*stack.create(), "--kernel").json["kernel"] == "env"
    assert json.loads(file.read_text())["env"] == {"DATA": "/data"}


def test_a_kernel_never_replaces_another_environment_s(envforge, stack, home):
    assert envforge(*stack.create(), "--kernel").error == (2, "bad-usage")
    stack.add_wheel("ipykernel", "6.0", layer="user")
    paths = ("a/My Env", "b/My Env", "a/My Env")
    names = [envforge(*stack.create(path), "--kernel").json["kernel"] for path in paths]
    assert names[0] == names[2] == "my-env" != names[1]
    for name, path in zip(names, paths, strict=True):
        kernel = json.loads((home / f".local/share/jupyter/kernels/{name}/kernel.json").read_text())
        assert kernel["argv"][0] == f"{Path.cwd()}/{path}/bin/python"
