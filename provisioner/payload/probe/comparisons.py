"""The inputs that every framework is given, and what NumPy makes of them."""

import itertools

import numpy

from .events import CheckFailed

MYPY = False
if MYPY:
    from typing import Any, List

# Of the largest value. TF32 and float16 keep 10 bits, and cuDNN's Winograd loses a few more.
_EXACT, _ROUNDED = 1e-3, 3e-2


def compare(actual, expected, tolerance=_EXACT):
    # type: (Any, Any, float) -> str
    actual = numpy.asarray(actual, dtype="complex128")
    if actual.shape != expected.shape:
        raise CheckFailed("the shape is {}, not {}".format(actual.shape, expected.shape))
    if not numpy.isfinite(actual).all():
        raise CheckFailed("the result holds NaN or infinity")
    error = numpy.abs(actual - expected).max()
    if not error <= tolerance * max(1.0, numpy.abs(expected).max()):
        raise CheckFailed("wrong numbers: off from NumPy by up to {:.3g}".format(error))
    return "matches NumPy"


def integers(*shape):
    # type: (*int) -> Any
    """Their sums and products are exact, so the tolerance can be tight."""
    return numpy.random.RandomState(sum(shape)).randint(-4, 5, shape).astype("float32")


def _fractions(element, *shape):
    # type: (str, *int) -> Any
    return numpy.random.RandomState(sum(shape)).uniform(-1, 1, shape).astype(element)


def _convolved(image, kernel, upstream):
    # type: (Any, Any, Any) -> List[Any]
    """The convolution, and its gradients by the image and by the kernel."""
    image, kernel, upstream = (each.astype("float64") for each in (image, kernel, upstream))
    output, by_image, by_kernel = (numpy.zeros(each.shape) for each in (upstream, image, kernel))
    for i, j in itertools.product(range(3), range(3)):
        window = (slice(None), slice(i, i + 8), slice(j, j + 6))
        output += image[window].dot(kernel[i, j])
        by_image[window] += upstream.dot(kernel[i, j].T)
        by_kernel[i, j] = numpy.einsum("nyxc,nyxk->ck", image[window], upstream)
    return [output, by_image, by_kernel]


IMAGE, KERNEL, _UPSTREAM = integers(2, 10, 8, 3), integers(3, 3, 3, 4), integers(2, 8, 6, 4)
CONVOLVED = _convolved(IMAGE, KERNEL, _UPSTREAM)[0]


class Comparisons(object):
    """A framework supplies the operations, which take NumPy's arrays, with channels last."""

    def _convolution(self, image, kernel):
        # type: (Any, Any) -> Any
        raise NotImplementedError

    def _gradients(self, image, kernel, upstream):
        # type: (Any, Any, Any) -> Any
        """The convolution first."""
        raise NotImplementedError

    def _product(self, left, right):
        # type: (Any, Any) -> Any
        raise NotImplementedError

    def _transform(self, signal):
        # type: (Any) -> Any
        raise NotImplementedError

    def _step(self, kernel, bias, inputs, targets, rate):
        # type: (Any, Any, Any, Any, float) -> Any
        """A dense layer's kernel and bias after one step down the mean squared error."""
        raise NotImplementedError

    def convolution(self):
        # type: () -> str
        return compare(self._convolution(IMAGE, KERNEL), CONVOLVED)

    def _compare_gradients(self, inputs, tolerance):
        # type: (List[Any], float) -> str
        pairs = zip(self._gradients(*inputs), _convolved(*inputs))
        return [compare(actual, expected, tolerance) for actual, expected in pairs][-1]

    def gradient(self):
        # type: () -> str
        return self._compare_gradients([IMAGE, KERNEL, _UPSTREAM], _EXACT)

    def rounded_convolution(self, element):
        # type: (str) -> str
        """Tensor cores take channels in multiples of 8."""
        shapes = ((2, 10, 8, 32), (3, 3, 32, 32), (2, 8, 6, 32))
        return self._compare_gradients([_fractions(element, *each) for each in shapes], _ROUNDED)

    def rounded_product(self, element):
        # type: (str) -> str
        left, right = _fractions(element, 256, 128), _fractions(element, 128, 192)
        expected = left.astype("float64").dot(right)
        return compare(self._product(left, right), expected, _ROUNDED)

    def fourier_transform(self):
        # type: () -> str
        signal = (integers(4, 512) + 1j * integers(512)).astype("complex64")
        return compare(self._transform(signal), numpy.fft.fft(signal))

    def training_step(self):
        # type: () -> str
        inputs, targets, rate = integers(8, 6), integers(8, 2), 0.125
        kernel, bias = integers(6, 2), integers(2)
        trained = self._step(kernel, bias, inputs, targets, rate)
        slope = 2 * (inputs.dot(kernel) + bias - targets) / targets.size
        compare(trained[0], kernel - rate * inputs.T.dot(slope))
        return compare(trained[1], bias - rate * slope.sum(axis=0))
