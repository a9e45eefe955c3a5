import json
import os
import shutil
from pathlib import Path

import pytest
import yaml

from provisioner.lockfile import lock_file
from tests.conftest import ROOT, execute
from tests.packages import SITE


def test_an_environment_is_a_conda_prefix_that_holds_its_lock(envforge, stack):
    result = envforge(*stack.create())
    assert (result.json["built"], result.json["report"]) == (True, None)
    assert "3 of 3 packages to download" in result.stderr
    stack.assert_whole("env")
    assert Path("env/conda-meta/history").exists()
    recorded = [json.loads(path.read_text()) for path in Path("env/conda-meta").glob("*.json")]
    assert {each["sha256"] for each in recorded} == {each.sha256 for each in stack.conda}
    assert lock_file.read(Path("env/envforge.lock")).builds_same_as(stack.lock)
    described = yaml.safe_load(Path("env/environment.yml").read_text())
    assert described["dependencies"][-1] == {"pip": ["tensorflow==2.15.1"]}
    assert [len(stack.mirror.downloads_of(each.file)) for each in stack.lock.packages] == [1, 1, 1]
    assert sorted(os.listdir()) == ["cache", "env", "home", "tiny.lock"]


def test_activation_and_deactivation(envforge, stack):
    envforge(*stack.create("my env"))
    script = (
        'was=$PATH; . "./my env/bin/activate"; command -v python; deactivate; [ "$was" = "$PATH" ]'
    )
    for shell in ("sh", "bash"):
        result = execute(shell, "-euc", script)
        assert (result.exit_code, result.stdout) == (0, f"{Path.cwd()}/my env/bin/python\n")


def test_the_hook_waits_for_tensorflow_and_lets_the_user_win(envforge, stack):
    envforge(*stack.create())
    show = "print(os.environ.get('TF_FORCE_GPU_ALLOW_GROWTH'))"
    code = f"import os; {show}; import tensorflow; {show}"
    assert execute("env/bin/python", "-c", code).stdout.split() == ["None", "true"]
    chosen = {"TF_FORCE_GPU_ALLOW_GROWTH": "false"}
    assert execute("env/bin/python", "-c", code, env=chosen).stdout.split() == ["false", "false"]


def test_the_same_command_again_changes_nothing(envforge, stack):
    envforge(*stack.create())
    Path("env/mine.txt").write_text("mine")
    stack.mirror.requests.clear()
    assert envforge(*stack.create()).json["built"] is False
    assert Path("env/mine.txt").exists()
    assert stack.mirror.requests == []


def test_a_dry_run_builds_nothing(envforge, stack):
    result = envforge(*stack.create(), "--dry-run")
    assert result.json["report"] is None
    assert not Path("env").exists()
    assert stack.mirror.requests == []


@pytest.mark.parametrize("names", [["data.csv"], [".hidden"], [".envforge-building", "data.csv"]])
def test_a_folder_with_anything_else_is_refused_untouched(envforge, stack, names):
    Path("env").mkdir()
    for name in names:
        Path("env", name).touch()
    assert envforge(*stack.create()).error == (2, "path-occupied")
    assert sorted(os.listdir("env")) == names


def test_another_or_a_moved_environment_is_refused(envforge, stack):
    envforge(*stack.create())
    assert envforge("create", "env", "--tf", "2.6", "--json").error == (2, "path-occupied")
    shutil.move("env", "moved")
    assert "moved" in envforge(*stack.create("moved")).json["error"]["message"]


@pytest.mark.parametrize(
    "path", ["tiny.lock/env", "a'b", "a$(id)", "a\nb", "a:b", "a;b", "a|b", "a>b", "x" * 250]
)
def test_an_unusable_path_is_bad_input(envforge, stack, path):
    assert envforge(*stack.create(path)).error == (2, "path-unusable")


def test_another_platform_is_not_built_here(envforge):
    result = envforge("create", "--tf", "2.10", "--platform", "win-64", "--json")
    assert result.error == (2, "wrong-platform")


def test_too_little_disk_is_refused_before_any_download(envforge, stack, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert envforge(*stack.create()).error == (1, "disk-full")
    assert stack.mirror.requests == []
    assert not Path("env").exists()


def test_no_network_gives_a_short_message(envforge, stack, monkeypatch):
    monkeypatch.setattr("provisioner.network.client.FIRST_WAIT", 0.001)
    stack.mirror.__exit__()
    assert envforge(*stack.create()).error == (1, "network-error")
    assert not Path("env").exists()


@pytest.mark.real_workers
def test_bytecode_is_ready_and_pip_sees_an_ordinary_install(envforge, stack):
    envforge(*stack.create())
    assert list(Path("env", SITE, "tensorflow/__pycache__").glob("*.pyc"))
    assert not list(Path("env", SITE).glob("*/direct_url.json"))


def test_the_sample_record_of_format_1_is_recognised(envforge, stack):
    envforge(*stack.create())
    sample = json.loads((ROOT / "tests/samples/environment-format-1.json").read_text())
    record = Path("env/.envforge.json")
    record.write_text(json.dumps({**sample, "path": str(Path("env").resolve())}))
    assert envforge(*stack.create()).json["built"] is False
    record.write_text(json.dumps({**sample, "format": 2}))
    assert envforge(*stack.create()).error == (2, "environment-too-new")
