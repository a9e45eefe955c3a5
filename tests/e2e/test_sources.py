"""Real packages that have no wheel, and an operator of a project's own."""

import shutil

import pytest

from provisioner.lockfile import lock_file
from tests.e2e.conftest import succeed
from tests.e2e.test_gpu_stage import on_card, seen_with  # noqa: F401 (a fixture)
from tests.readers.folder.conftest import write

pytestmark = pytest.mark.e2e
KERNEL = """
__global__ void twice(const float* in, float* out, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] = 2 * in[i];
}
void launch(const float* in, float* out, int count) { twice<<<1, 32>>>(in, out, count); }
"""
OPERATOR = """
#include <cuda_runtime.h>
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
using namespace tensorflow;
void launch(const float* in, float* out, int count);
REGISTER_OP("Twice").Input("x: float").Output("y: float");
struct Twice : OpKernel {
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    Tensor* out = nullptr;
    const Tensor& in = context->input(0);
    OP_REQUIRES_OK(context, context->allocate_output(0, in.shape(), &out));
    launch(in.flat<float>().data(), out->flat<float>().data(), in.NumElements());
    cudaError_t status = cudaGetLastError();
    OP_REQUIRES(context, status == cudaSuccess, errors::Internal(cudaGetErrorString(status)));
  }
};
REGISTER_KERNEL_BUILDER(Name("Twice").Device(DEVICE_GPU), Twice);
"""
COMPILE = """set -e
"$CUDA_HOME/bin/nvcc" -c -o kernel.o kernel.cu -arch=sm_89 -Xcompiler -fPIC
g++ -shared -fPIC -o twice.so twice.cc kernel.o $TF_CFLAGS -L"$CUDA_HOME/lib64" -lcudart $TF_LFLAGS
"""
TRAIN = """import tensorflow as tf
twice = tf.load_op_library("./twice.so").twice
print(twice(tf.ones([4])).device)
"""


def test_builds_find_the_environment_s_headers_with_its_own_compilers(installed, tmp_path):
    wanted = ("lru-dict==1.1.6", "pyaudio==0.2.11", "sounddevice==0.3.10")
    options = ("--cpu", "--compilers", *(word for each in wanted for word in ("--with", each)))
    made = installed("create", tmp_path / "env", "--tf", "1.12", *options, "--json")
    assert made.json["report"]["verdict"] == "cpu-verified", made.stdout
    assert made.checks["Your packages"]["detail"].endswith("lru-dict, pyaudio, sounddevice")
    shutil.rmtree(tmp_path / "env")


def test_a_package_that_needs_swig_is_built_or_refused_with_a_version_that_is(installed, tmp_path):
    listed = write({"list.txt": "tensorflow==2.11.0\nbox2d==2.3.2\n"}, tmp_path) / "list.txt"
    made = installed("create", tmp_path / "env", "-r", listed, "--cpu", "--no-verify", "--json")
    if made.exit_code:
        assert "Downloading" not in made.stderr
        command = made.json["error"]["hints"][0].partition(": envforge ")[2]
        assert "--with box2d==2.3.10" in command
        assert installed(*command.replace("'", "").split()).exit_code == 0
    succeed(tmp_path / "env/bin/python", "-c", "import Box2D; Box2D.b2World().Step(1, 1, 1)")
    shutil.rmtree(tmp_path / "env")


def test_an_import_is_kept_although_a_dependency_of_it_is_hard_to_build(installed, tmp_path):
    folder = write({"train.py": "import tensorflow as tf, tensorflow_gnn\n"}, tmp_path)
    options = ("--tf", "2.11", "--as-of", "2023-01-17", "--cpu", "-o", tmp_path / "lock")
    locked = installed("lock", "-r", folder, *options)
    assert locked.exit_code == 0, locked.stderr
    assert "tensorflow-gnn" in {each.name for each in lock_file.read(tmp_path / "lock").pypi}


def test_a_cuda_operator_compiles_by_the_project_s_script_and_loads(installed, on_card, tmp_path):  # noqa: F811
    files = {"kernel.cu": KERNEL, "twice.cc": OPERATOR, "compile.sh": COMPILE, "train.py": TRAIN}
    folder = write({**files, "requirements.txt": "tensorflow==2.12.0"}, tmp_path / "clone")
    prefix = tmp_path / "env"
    made = installed("create", prefix, "-r", folder, "--gpu", "RTX 4070", "--no-verify", "--json")
    assert made.json["plan"]["cuda"] == "12.2", made.stdout
    script = f". {prefix}/bin/activate; sh compile.sh; deactivate; echo $CUDA_HOME:$TF_CFLAGS"
    after = succeed("sh", "-ec", script, cwd=folder, env={"CUDA_HOME": "/mine"})
    assert after.stdout == "/mine:\n"
    variables = on_card(prefix, "8.9")
    ran = succeed(prefix / "bin/python", "train.py", cwd=folder, env=variables)
    assert ran.stdout.strip().endswith("GPU:0")
    assert not [each for each in seen_with(variables) if each.startswith("refused")]
    shutil.rmtree(prefix)
