"""Stage 3: a convolution through cuDNN alone, which tells a broken driver from a framework."""

import ctypes
import itertools
import random

from .. import compat
from . import libraries
from .driver import Driver
from .events import CheckFailed, CheckSkipped, check

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Sequence

_FLOAT, _NCHW, _CROSS_CORRELATION, _IMPLICIT_PRECOMP_GEMM = 0, 0, 1, 1
_BATCH, _CHANNELS, _HEIGHT, _WIDTH, _FILTERS, _SIZE = 2, 3, 9, 8, 4, 3
_OUTPUT = (_BATCH, _FILTERS, _HEIGHT - _SIZE + 1, _WIDTH - _SIZE + 1)


def _reference(image, kernel):
    # type: (List[float], List[float]) -> List[float]
    window = list(itertools.product(range(_CHANNELS), range(_SIZE), range(_SIZE)))
    return [
        sum(
            image[((n * _CHANNELS + c) * _HEIGHT + y + i) * _WIDTH + x + j]
            * kernel[((k * _CHANNELS + c) * _SIZE + i) * _SIZE + j]
            for c, i, j in window
        )
        for n, k, y, x in itertools.product(*map(range, _OUTPUT))
    ]


class _Cudnn:
    def __init__(self, library):
        # type: (ctypes.CDLL) -> None
        self.library = library
        library.cudnnGetErrorString.restype = ctypes.c_char_p

    def call(self, name, *arguments):
        # type: (str, *Any) -> None
        status = getattr(self.library, name)(*arguments)
        if status:
            what = "Could not create cudnn handle" if name == "cudnnCreate" else name + " failed"
            reason = compat.text_of(self.library.cudnnGetErrorString(status))
            raise CheckFailed("{}: {}".format(what, reason))

    def create(self, kind):
        # type: (str) -> ctypes.c_void_p
        created = ctypes.c_void_p()
        self.call("cudnnCreate" + kind, ctypes.byref(created))
        return created

    def tensor(self, *shape):
        # type: (*int) -> ctypes.c_void_p
        descriptor = self.create("TensorDescriptor")
        self.call("cudnnSetTensor4dDescriptor", descriptor, _NCHW, _FLOAT, *shape)
        return descriptor


def _allocate(driver, size):
    # type: (Driver, int) -> ctypes.c_void_p
    pointer = ctypes.c_void_p()
    driver.call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(max(size, 1)))
    return pointer


def _upload(driver, values):
    # type: (Driver, Sequence[float]) -> ctypes.c_void_p
    array = (ctypes.c_float * len(values))(*values)
    pointer = _allocate(driver, ctypes.sizeof(array))
    driver.call("cuMemcpyHtoD_v2", pointer, array, ctypes.c_size_t(ctypes.sizeof(array)))
    return pointer


def _convolve(library, image, kernel, count):
    # type: (ctypes.CDLL, List[float], List[float], int) -> List[float]
    driver = Driver()
    driver.enter_context()

    cudnn = _Cudnn(library)
    handle = cudnn.create("")
    source, target = cudnn.tensor(_BATCH, _CHANNELS, _HEIGHT, _WIDTH), cudnn.tensor(*_OUTPUT)
    weights = cudnn.create("FilterDescriptor")
    shape = (_FILTERS, _CHANNELS, _SIZE, _SIZE)
    cudnn.call("cudnnSetFilter4dDescriptor", weights, _FLOAT, _NCHW, *shape)
    convolution = cudnn.create("ConvolutionDescriptor")
    geometry = (0, 0, 1, 1, 1, 1)  # padding, stride and dilation, each by height and width
    settings = geometry + (_CROSS_CORRELATION, _FLOAT)
    cudnn.call("cudnnSetConvolution2dDescriptor", convolution, *settings)
    workspace_size = ctypes.c_size_t()
    problem = (handle, source, weights, convolution, target, _IMPLICIT_PRECOMP_GEMM)
    cudnn.call(
        "cudnnGetConvolutionForwardWorkspaceSize", *problem + (ctypes.byref(workspace_size),)
    )

    # NaN to begin with, so that a call that writes nothing cannot pass.
    output = _upload(driver, [float("nan")] * count)
    cudnn.call(
        "cudnnConvolutionForward",
        handle,
        ctypes.byref(ctypes.c_float(1)),
        source,
        _upload(driver, image),
        weights,
        _upload(driver, kernel),
        convolution,
        _IMPLICIT_PRECOMP_GEMM,
        _allocate(driver, workspace_size.value),
        workspace_size,
        ctypes.byref(ctypes.c_float(0)),
        target,
        output,
    )
    driver.call("cuCtxSynchronize")
    result = (ctypes.c_float * count)()
    driver.call("cuMemcpyDtoH_v2", result, output, ctypes.c_size_t(ctypes.sizeof(result)))
    return list(result)


def _load_cudnn(job):
    # type: (Dict[str, Any]) -> ctypes.CDLL
    """In TensorFlow's order, so that cuDNN finds the same cuBLAS and sub-libraries."""
    cudnn = None
    for name in job["libraries"]:
        if libraries.short_name(name) == "cudnn":
            cudnn = libraries.load(name, job["owned"])
            continue
        try:
            libraries.load(name, job["owned"])
        except CheckFailed:
            pass  # stage 1 has reported it
    if cudnn is None:
        raise CheckSkipped("which cuDNN this TensorFlow build uses is unknown")
    return cudnn


def check_convolution(name, load):
    # type: (str, Callable[[], ctypes.CDLL]) -> None
    with check(name) as outcome:
        numbers = random.Random(0)
        # Sums of small integers are exact, so the tolerance can be tight.
        image = [
            float(numbers.randint(-4, 4)) for _ in range(_BATCH * _CHANNELS * _HEIGHT * _WIDTH)
        ]
        kernel = [float(numbers.randint(-4, 4)) for _ in range(_FILTERS * _CHANNELS * _SIZE**2)]
        expected = _reference(image, kernel)
        library = load()
        actual = _convolve(library, image, kernel, len(expected))
        wrong = sum(not abs(actual[i] - value) <= 1e-2 for i, value in enumerate(expected))
        if wrong:
            raise CheckFailed("{} of {} values are wrong".format(wrong, len(expected)))
        outcome.detail = "cuDNN {}.{}.{} matches the reference".format(
            *libraries.cudnn_version(library)
        )


def run(job):
    # type: (Dict[str, Any]) -> None
    check_convolution("cuDNN convolution", lambda: _load_cudnn(job))
