"""PyTorch's operations on one device, each compared with NumPy.

Values cross as lists, so that a NumPy which PyTorch cannot use fails one check and not all.
"""

import os
import re
import sys

import numpy

from ... import compat
from ..comparisons import IMAGE, Comparisons, compare, integers
from ..events import CheckFailed, CheckSkipped

MYPY = False
if MYPY:
    from typing import Any, List, Tuple

_CHANNELS_FIRST, _CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)
_FILTERS_FIRST, _FILTERS_LAST = (3, 2, 0, 1), (2, 3, 1, 0)
_SCRIPT = "def kernel(x):\n    return x * x * x + x\n"
_CUDA_SOURCE = "template <typename T> T kernel_of(T x) { return x * x * x + x; }"
_OVERLAP = 0.3


def _surviving(boxes, scores):
    # type: (Any, Any) -> Any
    areas, kept = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1), []  # type: Any, List[int]
    for index in numpy.argsort(-scores):
        box, others = boxes[index], boxes[kept]
        sides = numpy.minimum(box[2:], others[:, 2:]) - numpy.maximum(box[:2], others[:, :2])
        shared = sides.clip(0).prod(axis=1)
        if (shared <= _OVERLAP * (areas[index] + areas[kept] - shared)).all():
            kept.append(index)
    return numpy.array(kept)


class Arithmetic(Comparisons):
    def __init__(self, torch, device):
        # type: (Any, str) -> None
        self.torch, self.device = torch, device

    def _tensor(self, array):
        # type: (Any) -> Any
        element = getattr(self.torch, array.dtype.name)
        return self.torch.tensor(array.tolist(), dtype=element, device=self.device)

    def _array(self, tensor):
        # type: (Any) -> Any
        if tensor.device.type != self.device:
            raise CheckFailed("the result is on {}, not on {}".format(tensor.device, self.device))
        return numpy.array(tensor.detach().double().tolist())

    def _convolve(self, image, kernel):
        # type: (Any, Any) -> Tuple[Any, List[Any]]
        arrays = (image.transpose(_CHANNELS_FIRST), kernel.transpose(_FILTERS_FIRST))
        inputs = [self._tensor(each).requires_grad_() for each in arrays]
        return self.torch.nn.functional.conv2d(*inputs), inputs

    def _convolution(self, image, kernel):
        # type: (Any, Any) -> Any
        return self._array(self._convolve(image, kernel)[0]).transpose(_CHANNELS_LAST)

    def _gradients(self, image, kernel, upstream):
        # type: (Any, Any, Any) -> Any
        output, inputs = self._convolve(image, kernel)
        output.backward(self._tensor(upstream.transpose(_CHANNELS_FIRST)))
        images = [self._array(each).transpose(_CHANNELS_LAST) for each in (output, inputs[0].grad)]
        return images + [self._array(inputs[1].grad).transpose(_FILTERS_LAST)]

    def _product(self, left, right):
        # type: (Any, Any) -> Any
        return self._array(self._tensor(left).mm(self._tensor(right)))

    def _transform(self, signal):
        # type: (Any) -> Any
        torch, pairs = self.torch, self._tensor(numpy.stack([signal.real, signal.imag], -1))
        if not callable(torch.fft):
            pairs = torch.view_as_real(torch.fft.fft(torch.view_as_complex(pairs)))
        elif self.device == "cpu" and not torch.backends.mkl.is_available():
            raise CheckSkipped("this release needs MKL for that, and the build has none")
        else:  # up to 1.7
            pairs = torch.fft(pairs, 1)
        return self._array(pairs).dot([1, 1j])

    def _step(self, kernel, bias, inputs, targets, rate):
        # type: (Any, Any, Any, Any, float) -> Any
        nn = self.torch.nn
        layer = nn.Linear(*kernel.shape).to(self.device)
        layer.load_state_dict({"weight": self._tensor(kernel.T), "bias": self._tensor(bias)})
        optimizer = self.torch.optim.SGD(layer.parameters(), lr=rate)
        nn.functional.mse_loss(layer(self._tensor(inputs)), self._tensor(targets)).backward()
        optimizer.step()
        return self._array(layer.weight).T, self._array(layer.bias)

    def exchange(self):
        # type: () -> str
        return compare((self.torch.from_numpy(IMAGE).to(self.device) * 2).cpu().numpy(), IMAGE * 2)

    def suppression(self):
        # type: () -> str
        import torchvision

        if not hasattr(torchvision, "ops"):
            raise CheckSkipped("its operators came with 0.3")
        corners = integers(24, 2) + 4
        boxes = numpy.hstack([corners, corners + 5])
        scores = numpy.random.RandomState(0).permutation(24).astype("float32")
        kept = torchvision.ops.nms(self._tensor(boxes), self._tensor(scores), _OVERLAP)
        compare(numpy.array(kept.tolist()), _surviving(boxes, scores))
        return "matches NumPy, in {}".format(torchvision.__version__)

    def run_time_kernel(self):
        # type: () -> str
        """Not by torch.compile, whose first kernel takes a minute and a host's compiler."""
        inputs = self._tensor(IMAGE)
        if self.device != "cpu" and hasattr(self.torch.cuda, "jiterator"):  # from 1.12
            os.environ["USE_PYTORCH_KERNEL_CACHE"] = "0"
            output = self.torch.cuda.jiterator._create_jit_fn(_CUDA_SOURCE)(inputs)
        else:
            output = self._fused(inputs)
        compare(self._array(output), IMAGE**3 + IMAGE)
        # On a GPU, later releases compile this at first use too.
        return compare(self._array(inputs.prod(3)), IMAGE.prod(3))

    def _fused(self, inputs):
        # type: (Any) -> Any
        if not hasattr(self.torch.jit, "CompilationUnit"):
            raise CheckSkipped("this release has no TorchScript")
        if self.device == "cpu":
            self._fuse_on_the_cpu()
        kernel = self.torch.jit.CompilationUnit(_SCRIPT).kernel
        try:
            output = [kernel(inputs) for _ in range(4)][-1]  # the first runs only profile it
        except RuntimeError as error:
            if "compile a fused CPU kernel" in str(error):  # which no user's code asks for
                raise CheckSkipped("this machine's C++ compiler could not build it")
            raise
        if not re.search("(Fusion|TensorExpr)Group", str(kernel.graph_for(inputs))):
            raise CheckSkipped("this build's TorchScript compiled no kernel")
        return output

    def _fuse_on_the_cpu(self):
        # type: () -> None
        switches = self.torch._C
        switches._jit_override_can_fuse_on_cpu(True)
        if getattr(switches, "_llvm_enabled", bool)():
            return
        if not (sys.platform.startswith("linux") and compat.which(os.environ.get("CXX", "g++"))):
            raise CheckSkipped("on the CPU, this build needs g++ for that, and there is none")
        # The fuser that calls g++ is the earliest, and runs only with the later ones off.
        for name, value in (
            ("_jit_set_texpr_fuser_enabled", False),
            ("_jit_set_profiling_executor", False),
            ("_jit_set_profiling_mode", False),
            ("_jit_override_can_fuse_on_cpu_legacy", True),
        ):
            getattr(switches, name, bool)(value)
