import struct

from packaging.version import Version

from tests.packages import zip_of
from tools.audit_wheels import disagreements
from tools.wheel_contents import read_wheel


def fat_binary(*entries):
    body = b"".join(
        struct.pack("<HHIQ12xI", kind, 257, 64, 8, number).ljust(72, b"\0")
        for kind, number in entries
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def test_a_wheel_is_read_and_compared_with_the_matrix(tmp_path, matrix):
    library = b"\0libcusolver.so.10\0" + fat_binary((2, 70), (2, 86), (1, 86)) * 3
    config = '#define TF_CUDA_VERSION "11.1"\n#define TF_CUDNN_VERSION "8"\n'
    path = tmp_path / "a.whl"
    path.write_bytes(zip_of({"tensorflow/a.so": library, "include/cuda_config.h": config}))
    wheel = read_wheel(path)
    assert (wheel.sass, wheel.ptx) == (("7.0", "8.6"), ("8.6",))
    found = list(disagreements(matrix.release_of("2.6"), Version("2.6.5"), wheel))
    assert "CUDA is 11.1, not 11.2" in found
    assert "ptx is '8.6', not '8.0'" in found
    assert "cuda11.2-cudnn8.1 lacks libcusolver.so.10" in found
