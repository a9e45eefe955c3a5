"""--cuda-from, on stand-in libraries. tests/e2e has real ones."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from provisioner.host.cuda_folders import read_cuda
from provisioner.lockfile import lock_file
from provisioner.model.request import Target
from provisioner.model.route import Route
from provisioner.resolver.resolution import resolve
from provisioner.system.platforms import WIN_64
from tests.conftest import execute
from tests.stand_ins.cuda_folder import cuda_9, cudnn, toolkit
from tests.wrecks import make_venv

OLD = ("--tf", "1.12", "--gpu", "GTX 1060")


@pytest.fixture
def cuda(home):
    return cuda_9(home.parent / "a cuda")


@pytest.fixture
def refusal(envforge):
    def message(*folders, selection=OLD):
        options = [word for each in folders for word in ("--cuda-from", each)]
        result = envforge("resolve", *selection, *options, "--json")
        assert result.error == (3, "cuda-from-unfit")
        return result.json["error"]["message"]

    return message


def test_the_plan_has_the_real_versions_and_the_patch_with_native_code(envforge, home):
    folders = [toolkit(home / "toolkit"), cudnn(home / "module", "7.3.1")]
    options = ("--cuda-from", folders[0], "--cuda-from", "~/module/lib64/")
    plan = envforge("resolve", *OLD, *options, "--json").json["plan"]
    assert (plan["tensorflow"], plan["cuda"], plan["cudnn"]) == ("1.12.0", "9.0", "7.3")
    assert plan["gpus"][0]["fit"] == "native"
    assert plan["cuda_from"] == [str(folders[0]), str(folders[1] / "lib64")]
    assert plan["warnings"] == []
    late = envforge("resolve", "--tf", "1.12.3", "--gpu", "6.1", *options, "--json").json["plan"]
    assert any(each.startswith("--tf 1.12.0 has native code") for each in late["warnings"])


def test_what_is_missing_is_named(refusal, home):
    root = toolkit(home / "toolkit")
    (root / "lib64/libcufft.so.9.0.176").unlink()
    assert refusal(root).splitlines()[1:] == [
        "It needs cuDNN 7.2 or a later 7.x, and none is there.",
        "Missing: libcufft.so.9.0, libcudnn.so.7.",
    ]


@pytest.mark.parametrize(
    ("release", "version", "cuda", "cause"),
    [
        ("1.12", "7.1.4", "9.0", "It needs cuDNN 7.2 or a later 7.x, and this is 7.1.4."),
        ("1.7", "7.1.4", "9.0", "It needs cuDNN 7.0, and this is 7.1.4."),
        ("1.12", "6.0.21", "9.0", "and this is 6.0.21."),
        ("1.12", "7.6.5", "10.0", "Its cuDNN is for CUDA 10.0, not 9.0."),
    ],
)
def test_a_wrong_cudnn_is_refused(refusal, home, release, version, cuda, cause):
    root = cudnn(toolkit(home / "x"), version, cuda)
    assert cause in refusal(root, selection=("--tf", release))


def test_the_library_is_believed_over_its_name_and_header(refusal, cuda, home):
    older = cudnn(home / "older", "7.0.5")
    shutil.copy(older / "lib64/libcudnn.so.7", cuda / "lib64/libcudnn.so.7.6.5")
    assert "and this is 7.0.5" in refusal(cuda)


@pytest.mark.parametrize("relabel", [shutil.copy, lambda old, new: new.symlink_to(old)])
def test_9_2_relabelled_as_9_0_is_refused(refusal, home, relabel):
    root = cudnn(toolkit(home / "x", "9.2.148"), cuda="9.2")
    for library in root.glob("lib64/*.so.9.2"):
        relabel(library, library.with_suffix(".0"))
    message = refusal(root)
    assert "It needs CUDA 9.0, and this is 9.2.148." in message
    assert "under a changed name, or damaged: libcudart.so.9.0, libcublas.so.9.0" in message


def test_the_release_that_the_folder_suits_is_offered(envforge, home):
    root = cudnn(toolkit(home / "x", "10.1.243"), cuda="10.1")
    error = envforge("resolve", *OLD, "--cuda-from", root, "--json").json["error"]
    assert error["alternatives"] == ["2.1", "2.2", "2.3"]
    latest = envforge("resolve", "--tf", "latest", "--cuda-from", root, "--json")
    assert latest.json["plan"]["tensorflow"] == "2.3.4"


def test_windows_libraries_are_read_by_their_names_and_headers(envforge, matrix, home):
    (home / "bin").mkdir()
    for name in matrix.stacks["cuda11.2-cudnn8.1"].libraries[WIN_64]:
        (home / "bin" / name).write_text(f"MZ {name}\0")
    options = ("resolve", "--tf", "2.6", "--platform", "win-64", "--cuda-from", home, "--json")
    assert "cannot be told" in envforge(*options).json["error"]["message"]
    (home / "include").mkdir()
    (home / "include/cuda_runtime_api.h").write_bytes(
        b"/* \xa9 */\r\n#define CUDART_VERSION  11020\r\n"
    )
    macros = "#define CUDNN_MAJOR 8\r\n#define CUDNN_MINOR 2\r\n#define CUDNN_PATCHLEVEL 1\r\n"
    (home / "include/cudnn_version.h").write_text(macros)
    plan = envforge(*options).json["plan"]
    assert (plan["cuda"], plan["cudnn"]) == ("11.2", "8.2")


@pytest.mark.parametrize("text", ["", "absent", "home", "a\nb", "/dev/null", "x" * 5000])
def test_a_folder_without_cuda_is_bad_input(envforge, text):
    assert envforge("resolve", *OLD, "--cuda-from", text, "--json").error == (2, "bad-cuda-folder")


@pytest.mark.parametrize(
    "words", [("resolve", "--cpu"), ("dockerfile",), ("create", "--image", "a", "--dry-run")]
)
def test_the_cpu_and_images_take_none(envforge, cuda, words):
    result = envforge(*words, "--tf", "1.12", "--cuda-from", cuda, "--json")
    assert result.error == (2, "bad-usage")


def test_what_the_machine_has_is_offered_as_a_command(envforge, home, monkeypatch):
    def first_hint():
        result = envforge("lock", *OLD, "--json")
        assert result.error == (3, "cuda-unavailable")
        return result.json["error"]["hints"][0].partition(": envforge lock ")[2]

    cudnn(toolkit(home / "cuda-10.0", "10.0.130"), cuda="10.0")
    toolkit(home / "cuda-9.0")
    assert "--cpu" in first_hint()
    monkeypatch.setenv("LD_LIBRARY_PATH", f":{cudnn(home / 'a module')}/lib64:/absent")
    plan = envforge("resolve", *shlex.split(first_hint())).json["plan"]
    assert plan["cuda_from"] == [str(home / "a module/lib64"), str(home / "cuda-9.0")]


@pytest.fixture
def local_lock(stack, matrix, cuda):
    route, lock = Route(cuda=read_cuda(matrix, [cuda])), stack.lock
    names = tuple(each.name for each in route.cuda.libraries)
    lock = replace(
        lock,
        request=replace(lock.request, version="1.12", route=route),
        plan=replace(lock.plan, route=route),
        runtime=replace(lock.runtime, libraries=names).on(route),
    )
    stack.path.write_text(lock_file.dumps(lock))
    return lock


def test_the_request_survives_the_lock(matrix, stack, local_lock):
    again = lock_file.read(stack.path)
    assert again.runtime == local_lock.runtime
    assert (
        resolve(matrix, again.request, Target(), must_build=False).plan.route
        == local_lock.plan.route
    )


@pytest.mark.slow
def test_the_hook_loads_those_files_and_their_loss_is_named(envforge, stack, local_lock, cuda):
    assert envforge(*stack.create()).exit_code == 0
    code = "import tensorflow; print(open('/proc/self/maps').read())"
    maps = execute("env/bin/python", "-c", code).stdout
    assert f"{cuda}/lib64/libcublas.so.9.0.176" in maps
    assert f"{cuda}/lib64/libcudnn.so.7.6.5" in maps
    assert Path("env/share/envforge/cuda/nvvm/libdevice/libdevice.10.bc").exists()
    (cuda / "lib64/libcudnn.so.7").unlink()
    detail = envforge("verify", "env", "--json").checks["libcudnn.so.7"]["detail"]
    assert detail.endswith(f"it is missing from {cuda}/lib64")
    refused = envforge(*stack.create("second"))
    assert refused.error == (2, "bad-cuda-folder")
    assert "lacks libcudnn.so.7 here" in refused.json["error"]["message"]
    assert not Path("second").exists()


@pytest.mark.parametrize(
    "line",
    [
        'export LD_LIBRARY_PATH="$HOME/site/own cuda/lib64:$LD_LIBRARY_PATH"  # for 1.12\n',
        "CUDA_HOME='{home}/site/own cuda'\r\n",
    ],
)
def test_a_rebuild_takes_the_cuda_that_activation_named(envforge, home, stand_in_solver, line):
    make_venv("env", "tensorflow-gpu==1.12.0", "3.6")
    own, _ = cuda_9(home / "site/own cuda"), cuda_9(home / "cuda-9.0")
    with Path("env/bin/activate").open("a") as script:
        script.write(f"# export CUDA_HOME={home}/cuda-9.0\n{line.format(home=home)}")
    plan = envforge("rebuild", "env", "--gpu", "GTX 1060", "--dry-run", "--json").json["plan"]
    assert (plan["tensorflow"], plan["cuda_from"]) == ("1.12.0", [str(own)])
