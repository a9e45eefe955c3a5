"""Something small trains through each route that the environment uses."""

import importlib
import os
from typing import Any, Dict, List

import numpy

from .. import keras2
from .comparisons import compare
from .events import CheckFailed, check

_RANDOM = numpy.random.RandomState(0)
_INPUTS, _TARGETS = (_RANDOM.rand(8, width).astype("float32") for width in (3, 1))
_RATE = 0.125


def _demand_a_fall(losses):
    # type: (List[float]) -> None
    if not losses[-1] < losses[0]:
        raise CheckFailed("the loss did not fall: {}".format(losses))


def _train_in_a_session(tf, layer):
    # type: (Any, Any) -> None
    with tf.Graph().as_default():
        inputs = tf.placeholder(tf.float32, _INPUTS.shape)
        loss = tf.losses.mean_squared_error(_TARGETS, layer(inputs))
        step = tf.train.GradientDescentOptimizer(_RATE).minimize(loss)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            _demand_a_fall([session.run([loss, step], {inputs: _INPUTS})[0] for _ in range(5)])


def _interface(tf):
    # type: (Any) -> str
    if not hasattr(tf, "Session") or tf.executing_eagerly():
        raise CheckFailed("`import tensorflow` gives 2.x; is ENVFORGE_TF1 set to 0?")
    _train_in_a_session(tf, lambda inputs: tf.layers.dense(inputs, 1))
    return "a layer trains in a session"


def _contrib(tf):
    # type: (Any) -> str
    layers = tf.contrib.layers

    def normalised(inputs):
        # type: (Any) -> Any
        return layers.fully_connected(inputs, 1, None, normalizer_fn=layers.batch_norm)

    _train_in_a_session(tf, normalised)
    return "a layer with batch normalisation trains"


def _step_save_reload(keras):
    # type: (Any) -> None
    """The step is compared with NumPy's, since a Keras that ignores `lr=` trains too."""
    kernel = numpy.ones((3, 1), "float32")
    model = keras.models.Sequential([keras.layers.Dense(1, use_bias=False, input_shape=(3,))])
    model.set_weights([kernel])
    model.compile(keras.optimizers.SGD(lr=_RATE), "mean_squared_error")
    model.train_on_batch(_INPUTS, _TARGETS)
    slope = 2 * _INPUTS.T.dot(_INPUTS.dot(kernel) - _TARGETS) / _TARGETS.size
    model.save("route.h5")
    compare(keras.models.load_model("route.h5").get_weights()[0], kernel - _RATE * slope)


def _old_keras(tf):
    # type: (Any) -> str
    keras = importlib.import_module("keras")
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(device_count={"GPU": 0})):
        _step_save_reload(keras)
    return "Keras {} trains, saves and reloads".format(keras.__version__)


def _keras_2(tf):
    # type: (Any) -> str
    keras = importlib.import_module("keras")
    if keras.__name__ != "tf_keras" or keras.Model is not tf.keras.Model:
        reason = "`keras` is not tf_keras; is {} or {} set to 0?"
        raise CheckFailed(reason.format(keras2.SWITCH, keras2.LEGACY_KERAS))
    _step_save_reload(keras)
    return "tf_keras trains at the rate in `lr=`, saves and reloads"


def check_each(tf, job):
    # type: (Any, Dict[str, Any]) -> None
    from ..contrib.originals import FOLDER

    is_tf1 = job.get("tf1")
    for name, is_in_use, train in (
        ("TensorFlow 1 interface", is_tf1, _interface),
        # Also if the folder has gone, which is a fault.
        ("tf.contrib", is_tf1 and (job.get("originals") or os.path.isdir(FOLDER)), _contrib),
        ("standalone Keras", is_tf1 and keras2.has_old_keras(), _old_keras),
        ("Keras 2", job.get("keras2"), _keras_2),
    ):
        if is_in_use:
            with check(name) as outcome:
                outcome.detail = train(tf)
