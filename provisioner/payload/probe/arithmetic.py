"""TensorFlow's operations on one device, each compared with NumPy.

Graphs and sessions are the one interface that every release from 1.0 on has.
"""

import numpy

from .comparisons import CONVOLVED, IMAGE, KERNEL, Comparisons, compare, integers
from .events import CheckSkipped

MYPY = False
if MYPY:
    from typing import Any, Callable


class Arithmetic(Comparisons):
    def __init__(self, tf, device):
        # type: (Any, str) -> None
        self.tf = tf
        self.v1 = tf if hasattr(tf, "Session") else tf.compat.v1
        self.device = device
        self.version = tuple(int(part) for part in tf.__version__.split(".")[:2])

    def _evaluate(self, build, *inputs):
        # type: (Callable[..., Any], *Any) -> Any
        # Placeholders keep the optimiser from folding the work into constants on the CPU.
        with self.tf.Graph().as_default():
            slots = [self.v1.placeholder(value.dtype.name, value.shape) for value in inputs]
            with self.tf.device(self.device):
                output = build(*slots)
            gpus = {"GPU": 0} if "cpu" in self.device else {}
            config = self.v1.ConfigProto(allow_soft_placement=False, device_count=gpus)
            with self.v1.Session(config=config) as session:
                return session.run(output, {slot: inputs[i] for i, slot in enumerate(slots)})

    def _convolve(self, image, kernel):
        # type: (Any, Any) -> Any
        return self.tf.nn.conv2d(image, kernel, [1, 1, 1, 1], "VALID")

    def _convolution(self, image, kernel):
        # type: (Any, Any) -> Any
        return self._evaluate(self._convolve, image, kernel)

    def _gradients(self, *inputs):
        # type: (*Any) -> Any
        def build(image, kernel, upstream):
            # type: (Any, Any, Any) -> Any
            output = self._convolve(image, kernel)
            return [output] + self.tf.gradients(output, [image, kernel], upstream)

        return self._evaluate(build, *inputs)

    def _product(self, left, right):
        # type: (Any, Any) -> Any
        return self._evaluate(self.tf.matmul, left, right)

    def _transform(self, signal):
        # type: (Any) -> Any
        return self._evaluate(getattr(self.tf, "signal", self.tf).fft, signal)

    def max_pooling(self):
        # type: () -> str
        window = [1, 2, 2, 1]
        actual = self._evaluate(lambda x: self.tf.nn.max_pool(x, window, window, "VALID"), IMAGE)
        return compare(actual, IMAGE.reshape(2, 5, 2, 4, 2, 3).max(axis=(2, 4)))

    def matrix_product(self):
        # type: () -> str
        left, right = integers(48, 64), integers(64, 32)
        return compare(self._evaluate(self.tf.matmul, left, right), left.dot(right))

    def element_wise(self):
        # type: () -> str
        """These and the casts are generated apart from the C++ kernels, for other architectures."""
        return compare(self._evaluate(lambda x: x + x * x, IMAGE), IMAGE + IMAGE * IMAGE)

    def cast(self):
        # type: () -> str
        return compare(self._evaluate(lambda x: self.tf.cast(x, "float64"), IMAGE), IMAGE)

    def run_time_kernel(self):
        # type: () -> str
        """Kernels for rare types, such as Abs for int8, are compiled on first use."""
        if not self._has_kernel("Abs", self.tf.int8):
            raise CheckSkipped("this build compiles no kernels at run time, apart from XLA's")
        return compare(self._evaluate(self.tf.abs, IMAGE.astype("int8")), numpy.abs(IMAGE))

    def _has_kernel(self, operation, element):
        # type: (str, Any) -> bool
        if self.version < (2, 4):  # the first with generated kernels
            return False
        from tensorflow.python.framework.kernels import get_registered_kernels_for_op

        device_type = self.tf.DeviceSpec.from_string(self.device).device_type
        return any(
            element.as_datatype_enum in constraint.allowed_values.list.type
            for kernel in get_registered_kernels_for_op(operation).kernel
            if kernel.device_type == device_type
            for constraint in kernel.constraint
        )

    def _step(self, kernel, bias, inputs, targets, rate):
        # type: (Any, Any, Any, Any, float) -> Any
        if self.version < (1, 4):
            raise CheckSkipped("Keras joined TensorFlow in 1.4")
        # Keras needs soft placement, and would quietly take the CPU if the device were missing.
        self._evaluate(self.tf.negative, IMAGE)
        keras = self.tf.keras
        with self.tf.device(self.device):
            start = keras.layers.Input(batch_shape=inputs.shape)
            model = keras.models.Model(start, keras.layers.Dense(2)(start))
            model.set_weights([kernel, bias])
            model.compile(optimizer=keras.optimizers.SGD(rate), loss="mean_squared_error")
            model.train_on_batch(inputs, targets)
            return model.get_weights()

    def xla(self):
        # type: () -> str
        tf = self.tf
        bias = integers(4)

        def function(image, kernel, offsets):
            # type: (Any, Any, Any) -> Any
            # XLA fuses the first line into one cuDNN call, and links libdevice for the sine.
            layer = tf.nn.relu(tf.nn.bias_add(self._convolve(image, kernel), offsets))
            return tf.sin(layer / 32)

        if self.version < (1, 14) or not getattr(tf.test, "is_built_with_xla", lambda: True)():
            raise CheckSkipped("this build offers no XLA compilation")
        inputs = (IMAGE, KERNEL, bias)
        if self.version < (2, 1):
            actual = self._evaluate(lambda *x: tf.xla.experimental.compile(function, x)[0], *inputs)
        else:
            option = "jit_compile" if self.version >= (2, 5) else "experimental_compile"
            actual = self._evaluate(tf.function(function, **{option: True}), *inputs)
        return compare(actual, numpy.sin(numpy.maximum(CONVOLVED + bias, 0) / 32))
