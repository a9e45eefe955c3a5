"""A project's life on real packages, with no path typed."""

import os
import re
import shutil

import pytest
import yaml
from jupyter_client.manager import run_kernel

from provisioner.lockfile import lock_file
from tests.conftest import ROOT, execute
from tests.e2e.conftest import install, succeed
from tests.manual import blocks

pytestmark = pytest.mark.e2e
PAGE, LAST_RELEASE = ROOT / "docs/daily.md", "a0da5ea"
TRAIN = """
import numpy as np, tensorflow as tf, tqdm
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
print("loss", model.train_on_batch(np.ones((2, 2)), np.ones((2, 1))))
"""


def git(folder, *words):
    who = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    dates = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2021-12-01T12:00:00Z")
    return succeed("git", "-C", folder, *who, *words, env=dates).stdout


def versions(path):
    lock = lock_file.read(path / "envforge.lock")
    return {(e.name, e.version) for e in lock.packages if not lock.is_for_the_machine(e)}


@pytest.fixture
def clone(tmp_path):
    origin = tmp_path / "origin"
    (origin / "src").mkdir(parents=True)
    (origin / "src/notes.txt").touch()
    (origin / "train.py").write_text(TRAIN)
    (origin / "requirements.txt").write_text("tensorflow==2.6.5\ntqdm\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "Train"]):
        git(origin, *words)

    def make(name, source=origin):
        git(tmp_path, "clone", source, name)
        return tmp_path / name

    yield make
    shutil.rmtree(tmp_path)


@pytest.fixture
def do(installed):
    def run(folder, *words):
        result = installed(*words, cwd=folder)
        assert result.exit_code == 0, result.stdout + result.stderr
        return result

    return run


def test_from_one_clone_to_another_card(clone, do, work):
    ours = clone("ours")
    assert do(ours, "create", "--cpu", "--json").json["report"]["verdict"] == "cpu-verified"
    assert "loss" in do(ours / "src", "run", "python", "../train.py").stdout
    with (ours / "requirements.txt").open("a") as listed:
        listed.write("pandas\n")
    assert "pandas" in [e["name"] for e in do(ours / "src", "sync", "--json").json["added"]]
    moved = do(ours, "upgrade", "tqdm", "--json").json["changed"]
    assert [each["name"] for each in moved] == ["tqdm"]
    git(ours, "add", ".")
    assert git(ours, "commit", "-m", "Lock").count("create mode") == 1

    theirs = clone("theirs", ours)
    plan = do(theirs, "create", "--gpu", "RTX 4070", "--json").json["plan"]
    assert (plan["cuda"][:3], plan["moved"]) == ("11.", [])
    assert versions(theirs / "tf-2.6") == versions(ours / "tf-2.6") == versions(ours)
    assert "loss" in do(theirs, "run", "python", "train.py").stdout
    assert git(theirs, "status", "--porcelain") == ""

    job, env = clone("job", ours), {"PATH": f"{work / 'tool/bin'}:{os.defpath}"}
    steps = yaml.safe_load(blocks(PAGE, "yaml")[0])["jobs"]["test"]["steps"]
    script = "\n".join(each["run"] for each in steps if each.get("run", "").startswith("envforge"))
    assert "loss" in succeed("sh", "-ec", script, cwd=job, env=env).stdout
    (job / "requirements.txt").write_text("tensorflow==2.6.5\ntqdm<4.50\npandas\n")
    stale = execute("sh", "-ec", script, cwd=job, env=env)
    assert (stale.exit_code, "behind the project: tqdm" in stale.stderr) == (1, True)


def test_the_notebook_s_recipe(clone, installed, work, tmp_path, monkeypatch):
    folder, host, printed = clone("ours"), tmp_path / "host", []
    install("ipykernel", host)
    succeed(host / "bin/python", "-m", "ipykernel", "install", "--prefix", host, "--name", "host")
    monkeypatch.setenv("JUPYTER_PATH", str(host / "share/jupyter"))
    monkeypatch.setenv("PATH", f"{work / 'tool/bin'}:{os.environ['PATH']}")
    with run_kernel(kernel_name="host", cwd=folder) as kernel:
        for cell in blocks(PAGE, "ipython"):
            reply = kernel.execute_interactive(cell, output_hook=printed.append, timeout=900)
            assert reply["content"]["status"] == "ok"
    assert re.search(r"(?m)^2\.6\.5$", "".join(e["content"].get("text", "") for e in printed))


def test_an_environment_of_the_last_release(clone, do, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    git(ROOT, "archive", LAST_RELEASE, "--prefix=old/", "-o", tmp_path / "old.tar.gz")
    ours, old = clone("ours"), install(tmp_path / "old.tar.gz", tmp_path / "old")
    succeed(old, "create", "--cpu", "--no-verify", cwd=ours)
    succeed(old, "add", "tf-2.6", "toml", "--no-verify", cwd=ours)
    before = versions(ours / "tf-2.6")
    assert "loss" in do(ours / "src", "run", "python", "../train.py").stdout
    assert do(ours / "src", "verify", "--json").json["report"]["verdict"] == "cpu-verified"
    do(ours, "cache", "prune", "--keep-days", "1")
    synced = do(ours, "sync", "--json").json
    assert (synced["added"], synced["removed"], versions(ours)) == ([], [], before)
    assert do(ours, "create", "--locked", "--no-verify", "--json").json["built"] is False
    assert do(ours, "upgrade", "--no-verify", "--json").json["changed"]
    (ours / "requirements.txt").write_text("tensorflow==2.6.5\ntqdm\niniconfig\n")
    do(ours, "sync", "--no-verify")
    assert {"toml", "iniconfig"} <= dict(versions(ours)).keys()
    assert do(ours, "kernel", "--json").json["kernel"] == "tf-2.6"
    do(ours, "fix", "--yes", "--", "python", "train.py")
    assert do(ours, "delete", "tf-2.6", "--yes", "--json").json["left"] == []
