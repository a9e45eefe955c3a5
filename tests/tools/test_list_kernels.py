import io
import tomllib
import zipfile

from tests.packages import zip_of
from tools.fuzz.fat_binaries import module
from tools.list_kernels import row


def measured(release, library, files):
    files = {"torch/version.py": "cuda = '11.7.99'", "torch/lib/libtorch_cuda.so": library, **files}
    with zipfile.ZipFile(io.BytesIO(zip_of(files))) as wheel:
        return tomllib.loads(row(release, wheel))["measured"][0]


def test_the_usual_module_is_taken_and_not_those_for_one_gpu():
    library = module((90,), "90", "7.7") * 5 + module((70, 86), "86", "7.6") * 2
    files = {
        "torch/include/caffe2/core/macros.h": '{"CUDNN_VERSION", "8.3.2"}',
        "torch-1.dist-info/METADATA": "Requires-Dist: nvidia-cudnn-cu11 (==8.5.0.96)",
    }
    found = measured("1.13", library, files)
    assert found["kernels"] == {"sass": "7.0 8.6", "ptx": "8.6", "ptx_version": "7.6"}
    assert (found["cuda"], found["cudnn"], found["source"]) == ("11.7", "8.5", "the wheel itself")


def test_a_cudnn_that_the_wheel_does_not_record_has_its_own_source():
    found = measured("1.1", module((35, 70), "50", "6.0"), {})
    assert found["cudnn"] == "7.5"
    assert "cuDNN from" in found["source"]
