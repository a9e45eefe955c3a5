"""Real launchers, a real air gap, conda and Jupyter."""

import shutil

import pytest
from jupyter_client.manager import run_kernel

from tests.e2e import slurm
from tests.e2e.conftest import succeed

pytestmark = pytest.mark.e2e
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none"


@pytest.fixture(scope="module")
def prefix(installed, cpu_lock, module_work):
    path = module_work / "shared env"
    assert installed("create", path, "--lock", cpu_lock, "--no-verify").exit_code == 0
    return path


@pytest.fixture(scope="module")
def cluster():
    with slurm.cluster() as variables:
        yield variables


def verdicts(result):
    return [(n["node"], n["rank"], n["verdict"]) for n in result.json["report"]["nodes"]]


def test_a_pack_builds_with_no_network_and_an_empty_cache(installed, cpu_lock, work, tmp_path):
    assert installed("pack", "--lock", cpu_lock, "-o", tmp_path / "tf.pack").exit_code == 0
    create = (work / "tool/bin/envforge", "create", "env", "--lock", "tf.pack", "--json")
    result = succeed(
        *("unshare", "--map-root-user", "--net", *create),
        env={"ENVFORGE_CACHE_DIR": str(tmp_path / "cache")},
        cwd=tmp_path,
    )
    assert result.json["report"]["verdict"] == "cpu-verified"
    shutil.rmtree(tmp_path)


def test_mpirun_reports_each_rank(installed, prefix):
    result = installed("verify", prefix, "--launcher", f"{MPIRUN} -np 3", "--json")
    assert [each[1:] for each in verdicts(result)] == [(rank, "cpu-verified") for rank in "012"]
    assert result.exit_code == 0
    assert not list(prefix.glob(".envforge-probe*"))


def test_srun_reports_each_node_and_one_that_never_answers(installed, prefix, cluster):
    launcher = """srun -N2 sh -c '[ $SLURMD_NODENAME = two ] || exec "$@"' sh"""
    result = installed("verify", prefix, "--launcher", launcher, "--json", env=cluster)
    assert verdicts(result) == [("one", "0", "cpu-verified"), ("two", "1", "failed")]
    assert result.exit_code == 1


def test_a_job_that_slurm_refuses_fails_with_its_reason(installed, prefix, cluster):
    result = installed("verify", prefix, "--launcher", "srun -N2 --gres=gpu:1", env=cluster)
    assert result.exit_code == 1
    assert "Invalid generic resource" in " ".join(result.stdout.split())


def test_the_exported_job_runs_under_sbatch(installed, cpu_lock, prefix, cluster, tmp_path):
    installed("export", "--lock", cpu_lock, "--format=slurm", "--prefix", prefix, "-o", tmp_path)
    sbatch = ("sbatch", "--wait", "--nodes=2", "--output=job.log", "verify.sbatch")
    succeed(*sbatch, env=cluster, cwd=tmp_path)
    for node in slurm.NODES:
        assert f"cpu-verified on {node}" in (tmp_path / "job.log").read_text()


def test_conda_finds_the_name_and_a_notebook_cell_imports_tensorflow(
    installed, micromamba, work, tmp_path, monkeypatch
):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    home = {"CONDA_ENVS_PATH": str(tmp_path / "envs"), "HOME": str(tmp_path)}
    result = installed("create", "--tf=2.6", "--cpu", "--name=tf26", "--kernel", "--json", env=home)
    assert result.json["kernel"] == "tf26"
    cell = "import sys, tensorflow; print(sys.prefix, tensorflow.__version__)"
    expected = f"{tmp_path}/envs/tf26 2.6.5\n"
    messages = []
    with run_kernel(kernel_name="tf26") as client:
        client.execute_interactive(cell, output_hook=messages.append, timeout=120)
    assert expected in "".join(each["content"].get("text", "") for each in messages)

    root = {"MAMBA_ROOT_PREFIX": str(work / "mamba")}
    succeed(micromamba, "create", "-yp", tmp_path / "conda", "-c", "conda-forge", "conda", env=root)
    script = '. conda/etc/profile.d/conda.sh; conda activate "$1"; python -c "$2"; conda list'
    for target in ("tf26", "./envs/tf26"):
        printed = succeed(
            "bash", "-ec", script, "bash", target, cell, env=home, cwd=tmp_path
        ).stdout
        assert printed.startswith(expected)
        assert "\npython " in printed
    shutil.rmtree(tmp_path)
