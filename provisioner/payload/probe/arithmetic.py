"""TensorFlow's operations on one device, each compared with NumPy.

Graphs and sessions are the one interface that every release from 1.0 on has.
"""

import itertools
from typing import Any, Callable, Sequence

import numpy

from .events import CheckFailed, CheckSkipped


def compare(actual, expected):
    # type: (Any, Any) -> str
    actual = numpy.asarray(actual, dtype="float64")
    if actual.shape != expected.shape:
        raise CheckFailed("the shape is {}, not {}".format(actual.shape, expected.shape))
    if not numpy.isfinite(actual).all():
        raise CheckFailed("the result holds NaN or infinity")
    error = numpy.abs(actual - expected).max()
    if not error <= 1e-3 * max(1.0, numpy.abs(expected).max()):
        raise CheckFailed("wrong numbers: off from NumPy by up to {:.3g}".format(error))
    return "matches NumPy"


def _integers(*shape):
    # type: (*int) -> Any
    """Their sums and products are exact, so the tolerance can be tight."""
    return numpy.random.RandomState(sum(shape)).randint(-4, 5, shape).astype("float32")


_IMAGE, _KERNEL = _integers(2, 10, 8, 3), _integers(3, 3, 3, 4)
_WINDOWS = [
    (i, j, (slice(None), slice(i, i + 8), slice(j, j + 6)))
    for i, j in itertools.product(range(3), range(3))
]
_CONVOLVED = sum(_IMAGE[window].dot(_KERNEL[i, j]) for i, j, window in _WINDOWS)


class Arithmetic:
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
            with self.v1.Session(config=self.v1.ConfigProto(allow_soft_placement=False)) as session:
                return session.run(output, {slot: inputs[i] for i, slot in enumerate(slots)})

    def _convolve(self, image, kernel):
        # type: (Any, Any) -> Any
        return self.tf.nn.conv2d(image, kernel, [1, 1, 1, 1], "VALID")

    def convolution(self):
        # type: () -> str
        return compare(self._evaluate(self._convolve, _IMAGE, _KERNEL), _CONVOLVED)

    def gradient(self):
        # type: () -> str
        upstream = _integers(2, 8, 6, 4)
        by_image, by_kernel = numpy.zeros(_IMAGE.shape), numpy.zeros(_KERNEL.shape)
        for i, j, window in _WINDOWS:
            by_image[window] += upstream.dot(_KERNEL[i, j].T)
            by_kernel[i, j] = numpy.einsum("nyxc,nyxk->ck", _IMAGE[window], upstream)

        def build(image, kernel, weights):
            # type: (Any, Any, Any) -> Any
            return self.tf.gradients(self._convolve(image, kernel), [image, kernel], weights)

        actual = self._evaluate(build, _IMAGE, _KERNEL, upstream)
        compare(actual[0], by_image)
        return compare(actual[1], by_kernel)

    def max_pooling(self):
        # type: () -> str
        window = [1, 2, 2, 1]
        actual = self._evaluate(lambda x: self.tf.nn.max_pool(x, window, window, "VALID"), _IMAGE)
        return compare(actual, _IMAGE.reshape(2, 5, 2, 4, 2, 3).max(axis=(2, 4)))

    def matrix_product(self):
        # type: () -> str
        left, right = _integers(48, 64), _integers(64, 32)
        return compare(self._evaluate(self.tf.matmul, left, right), left.dot(right))

    def element_wise(self):
        # type: () -> str
        """These and the casts are generated apart from the C++ kernels, for other architectures."""
        return compare(self._evaluate(lambda x: x + x * x, _IMAGE), _IMAGE + _IMAGE * _IMAGE)

    def cast(self):
        # type: () -> str
        return compare(self._evaluate(lambda x: self.tf.cast(x, "float64"), _IMAGE), _IMAGE)

    def run_time_kernel(self):
        # type: () -> str
        """Kernels for rare types, such as Abs for int8, are compiled on first use."""
        if not self._has_kernel("Abs", self.tf.int8):
            raise CheckSkipped("this build compiles no kernels at run time, apart from XLA's")
        return compare(self._evaluate(self.tf.abs, _IMAGE.astype("int8")), numpy.abs(_IMAGE))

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

    def keras_step(self):
        # type: () -> str
        if self.version < (1, 4):
            raise CheckSkipped("Keras joined TensorFlow in 1.4")
        # Keras needs soft placement, and would quietly take the CPU if the device were missing.
        self._evaluate(self.tf.negative, _IMAGE)
        keras, rate = self.tf.keras, 0.125
        inputs, targets = _integers(8, 6), _integers(8, 2)
        kernel, bias = _integers(6, 2), _integers(2)
        with self.tf.device(self.device):
            start = keras.layers.Input(batch_shape=inputs.shape)
            model = keras.models.Model(start, keras.layers.Dense(2)(start))
            model.set_weights([kernel, bias])
            model.compile(optimizer=keras.optimizers.SGD(rate), loss="mean_squared_error")
            model.train_on_batch(inputs, targets)
            trained = model.get_weights()
        slope = 2 * (inputs.dot(kernel) + bias - targets) / targets.size
        compare(trained[0], kernel - rate * inputs.T.dot(slope))
        return compare(trained[1], bias - rate * slope.sum(axis=0))

    def xla(self):
        # type: () -> str
        tf = self.tf
        bias = _integers(4)

        def function(image, kernel, offsets):
            # type: (Any, Any, Any) -> Any
            # XLA fuses the first line into one cuDNN call, and links libdevice for the sine.
            layer = tf.nn.relu(tf.nn.bias_add(self._convolve(image, kernel), offsets))
            return tf.sin(layer / 32)

        if self.version < (1, 14) or not getattr(tf.test, "is_built_with_xla", lambda: True)():
            raise CheckSkipped("this build offers no XLA compilation")
        inputs = (_IMAGE, _KERNEL, bias)
        if self.version < (2, 1):
            actual = self._evaluate(lambda *x: tf.xla.experimental.compile(function, x)[0], *inputs)
        else:
            option = "jit_compile" if self.version >= (2, 5) else "experimental_compile"
            actual = self._evaluate(tf.function(function, **{option: True}), *inputs)
        return compare(actual, numpy.sin(numpy.maximum(_CONVOLVED + bias, 0) / 32))
