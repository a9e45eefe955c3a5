"""Stage 2: TensorFlow imports, convolves and trains, with every GPU hidden."""

from .. import compat, runtime
from .events import IMPORT, PASSED, CheckFailed, CheckSkipped, check

MYPY = False
if MYPY:
    from typing import Any, Dict


def _train_save_reload(tf):
    # type: (Any) -> str
    import numpy

    from .comparisons import compare

    if tf.__version__.split(".")[:2] in (["1", str(minor)] for minor in range(4)):
        raise CheckSkipped("Keras joined TensorFlow in 1.4")
    keras = tf.keras
    images = numpy.random.RandomState(0).rand(32, 6, 6, 1).astype("float32")
    targets = images.sum(axis=(1, 2)) / 4
    start = keras.layers.Input(shape=(6, 6, 1))
    end = keras.layers.Dense(1)(keras.layers.Flatten()(keras.layers.Conv2D(2, 3)(start)))
    model = keras.models.Model(start, end)
    model.compile(optimizer="adam", loss="mean_squared_error")
    losses = model.fit(images, targets, batch_size=8, epochs=3, verbose=0).history["loss"]
    if not losses[-1] < losses[0]:
        raise CheckFailed("the loss did not fall: {}".format(losses))
    if not runtime.find_on_path("h5py"):
        raise CheckSkipped("the model fits, but saving it needs h5py")
    path = "model.keras" if hasattr(keras, "ops") else "model.h5"  # ops came with Keras 3
    model.save(path)
    reloaded = keras.models.load_model(path)
    compare(reloaded.predict(images, verbose=0), model.predict(images, verbose=0))
    return "fits, saves and reloads"


def _hide_gpus(tf):
    # type: (Any) -> None
    """CUDA_VISIBLE_DEVICES would abort WSL2's driver, and means nothing to Apple's GPU."""
    if hasattr(getattr(getattr(tf, "config", None), "experimental", None), "set_visible_devices"):
        tf.config.experimental.set_visible_devices([], "GPU")
    elif hasattr(tf, "keras"):  # before 1.14, each session is told
        tf.keras.backend.set_session(tf.Session(config=tf.ConfigProto(device_count={"GPU": 0})))


def run(job):
    # type: (Dict[str, Any]) -> None
    with check("TensorFlow import", IMPORT) as imported:
        try:
            import tensorflow as tf
        except ImportError as error:
            lacks_driver = any(
                each in compat.text_of(error) for each in ("libcuda.so.1", "nvcuda.dll")
            )
            if job["needs_driver"] and not job["gpus"] and lacks_driver:
                reason = "this release links the NVIDIA driver, so it imports only where one is"
                raise CheckSkipped(reason)
            raise
        imported.detail = tf.__version__
        _hide_gpus(tf)
    if imported.status != PASSED:
        for name in ("CPU convolution", "Keras model"):
            with check(name):
                raise CheckSkipped("TensorFlow was not imported")
        return
    with check("CPU convolution") as outcome:
        from .arithmetic import Arithmetic

        outcome.detail = Arithmetic(tf, "/cpu:0").convolution()
    with check("Keras model") as outcome:
        outcome.detail = _train_save_reload(tf)
    if job.get("tf1") or job.get("keras2"):
        from . import routes

        routes.check_each(tf, job)
