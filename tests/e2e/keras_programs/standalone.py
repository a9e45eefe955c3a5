"""Standalone Keras as it was written in 2018: `standalone.py SAVED_FOLDER RESULT_FILE [CASE...]`.

The first run, on 1.15, fills the folder. Later ones start from its files.
"""

import functools
import json
import os
import sys
import tempfile
import traceback

import h5py
import keras
import numpy as np
import tensorflow as tf
from keras import backend as K
from keras import callbacks, layers, optimizers
from keras.engine.topology import Layer
from keras.layers.advanced_activations import LeakyReLU
from keras.layers.core import Dense, Lambda
from keras.layers.merge import concatenate
from keras.layers.normalization import BatchNormalization
from keras.models import Model, Sequential, load_model, model_from_yaml
from keras.preprocessing.image import ImageDataGenerator
from keras.preprocessing.sequence import pad_sequences
from keras.utils import np_utils

SAVED, OWN = sys.argv[1], tempfile.mkdtemp(dir=os.path.dirname(sys.argv[2]))
VERSION = tuple(int(part) for part in keras.__version__.split("."))
IS_REFERENCE = tf.__version__.startswith("1.")
np.random.seed(0)  # Keras seeds its initializers from here
RANDOM = np.random.RandomState(0)
IMAGES, VECTORS = RANDOM.rand(16, 8, 8, 3), RANDOM.randn(16, 6).astype(np.float)
WORDS = pad_sequences([RANDOM.randint(1, 20, 2 + row % 4) for row in range(16)], 6)
LABELS = np_utils.to_categorical(np.arange(16) % 3, 3)


class Ordered:
    """The optimizers' backend. They race, so that without it no two runs on 1.15 agree."""

    def __getattr__(self, name):
        return getattr(K, name)

    def gradients(self, loss, variables):
        """No weight changes while another's gradient has yet to read it."""
        return tf.tuple(K.gradients(loss, variables), control_inputs=[loss])

    def update_add(self, counter, increment):
        self.counted = K.update_add(counter, increment)
        return self.counted

    def cast(self, counter, dtype):
        """1.15 counts a step first in most graphs. The hosts must do so unasked."""
        return K.cast(self.counted if IS_REFERENCE else counter, dtype)


optimizers.K = Ordered()
if IS_REFERENCE and (2, 0, 8) < VERSION < (2, 3):
    # TensorFlow 1.13, of this Keras' day, did without it.
    K.tensorflow_backend._TfDeviceCaptureOp._set_device_from_string = lambda operation, name: (
        operation._set_device(tf.DeviceSpec.from_string(name))
    )
if IS_REFERENCE:
    np.load = functools.partial(np.load, allow_pickle=True)  # as before NumPy 1.16.3


def restored(model, name):
    path = os.path.join(SAVED, name + ".h5")
    if not os.path.exists(path):
        model.save_weights(path)
    model.load_weights(path)
    return model


def train(model, inputs, targets=LABELS):
    history = model.fit(inputs, targets, batch_size=8, epochs=3, shuffle=False, verbose=0).history
    return [*history["loss"], *np.ravel(model.evaluate(inputs, targets, verbose=0))]


def classifier(name, optimizer="sgd"):
    model = Sequential([Dense(5, activation="tanh", input_dim=6), Dense(3, activation="softmax")])
    model.compile(optimizer, "categorical_crossentropy", metrics=["accuracy"])
    return restored(model, name)


def convolutional(name):
    images = layers.Input((8, 8, 3))
    left = layers.Conv2D(4, 3, padding="same", kernel_regularizer=keras.regularizers.l2())(images)
    left = LeakyReLU(0.1)(BatchNormalization()(left))
    right = layers.UpSampling2D()(layers.MaxPooling2D()(layers.SeparableConv2D(2, 1)(images)))
    joined = layers.Conv2DTranspose(2, 2, strides=2)(concatenate([left, right]))
    model = Model(images, Dense(3, activation="softmax")(layers.Flatten()(joined)))
    model.compile(optimizers.SGD(lr=0.01, momentum=0.9, decay=0.1), "categorical_crossentropy")
    return restored(model, name)


def case_steps_are_counted_once():
    model = classifier("dense", optimizers.SGD(lr=0.5, decay=0.5))
    losses = train(model, VECTORS)
    return [*losses, *(K.eval(K.cast(model.optimizer.iterations, "float32")) for _ in range(2))]


def case_convolutions():
    return train(convolutional("convolutions"), IMAGES)


def case_recurrent():
    model = Sequential()
    model.add(layers.Embedding(20, 4, mask_zero=True, input_length=6))
    model.add(layers.Bidirectional(layers.LSTM(3, return_sequences=True)))
    model.add(layers.TimeDistributed(Dense(4)))
    model.add(layers.GRU(3))
    model.add(Dense(3, activation="sigmoid"))
    model.compile(optimizers.RMSprop(lr=0.01), "binary_crossentropy")
    return train(restored(model, "recurrent"), WORDS)


def case_optimizers():
    chosen = ["adam", "adadelta", optimizers.Adamax(lr=0.01, clipnorm=0.1)]
    chosen.append(optimizers.TFOptimizer(tf.train.MomentumOptimizer(0.1, 0.9)))
    return [loss for each in chosen for loss in train(classifier("dense", each), VECTORS)]


class Scale(Layer):
    def build(self, input_shape):
        self.scale = self.add_weight(name="scale", shape=input_shape[1:], initializer="uniform")
        super().build(input_shape)

    def call(self, inputs):
        return inputs * self.scale


def case_scalar_loss_from_a_loop():
    # Keras 2.2.5 no longer imports it.
    loop = K.control_flow_ops.while_loop if VERSION < (2, 2, 5) else tf.while_loop

    def loss(pair):
        def add_row(row, total):
            return row + 1, total + K.sum(K.square(pair[0][row] - pair[1][row]))

        return loop(lambda row, _: row < K.shape(pair[0])[0], add_row, [0, 0.0])[1]

    inputs, targets = layers.Input((6,)), layers.Input((3,))
    total = Lambda(loss, output_shape=(1,), name="total")([Dense(3)(Scale()(inputs)), targets])
    model = Model([inputs, targets], total)
    model.compile(optimizers.Adam(lr=0.01), {"total": lambda _, predicted: predicted})
    return train(restored(model, "loop"), [VECTORS, LABELS], np.zeros(16))


def case_ctc():
    scores = K.softmax(K.constant(IMAGES[:2].reshape(2, 48, 4)))
    cost = K.ctc_batch_cost(LABELS[:2], scores, K.constant([[48], [40]]), K.constant([[3], [2]]))
    return list(K.eval(cost).ravel())


def case_session():
    session = tf.Session()
    K.set_session(session)
    assert K.get_session() is session
    model, getter = classifier("dense"), K.tensorflow_backend
    assert getter.tf.Session is tf.Session
    assert VERSION >= (2, 2, 5) or K.tf.Session is tf.Session
    dropped = layers.Dropout(0.5)(model.output)
    slope = K.function([model.input], K.gradients(model.output[0, 0], model.input))
    output = session.run(dropped, {model.input: VECTORS, K.learning_phase(): 0})
    return [*output[0], *slope([VECTORS])[0][0]]


def case_saved_models():
    path, own = os.path.join(SAVED, "whole.h5"), os.path.join(OWN, "whole.h5")
    if not os.path.exists(path):
        first = classifier("dense", "adam")
        train(first, VECTORS)
        first.save(path)
    model = load_model(path)
    losses = train(model, VECTORS)
    model.save(own)
    with h5py.File(own, "r") as file:
        assert file.attrs["backend"].decode() == "tensorflow"
    described = model_from_yaml(model.to_yaml())
    described.load_weights(own, by_name=True)
    return [*losses, *train(load_model(own), VECTORS), *described.predict(VECTORS)[0]]


class Batches(keras.utils.Sequence):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return VECTORS[index::2], LABELS[index::2]

    def on_epoch_end(self):
        """Keras 2.0.8 waits for ever without it."""


def case_sequence_with_callbacks():
    logs, best = os.path.join(OWN, "logs"), os.path.join(OWN, "best.h5")
    used = [
        callbacks.TensorBoard(logs, histogram_freq=1),
        callbacks.ModelCheckpoint(best, save_best_only=True),
        callbacks.LearningRateScheduler(lambda epoch: 0.1 / (1 + epoch)),
        callbacks.ReduceLROnPlateau(),
        callbacks.EarlyStopping(patience=5),
        callbacks.CSVLogger(os.path.join(OWN, "log.csv")),
    ]
    options = {"callbacks": used, "validation_data": (VECTORS, LABELS), "shuffle": False}
    layered = classifier("dense")
    model = Model(layered.input, layered.output)
    model.compile("sgd", "categorical_crossentropy")
    history = model.fit_generator(Batches(), 2, 3, verbose=1, **options).history
    events = tf.train.summary_iterator(os.path.join(logs, os.listdir(logs)[0]))
    logged = [v.simple_value for each in events for v in each.summary.value if v.tag == "loss"]
    return [*history["val_loss"], *logged, *load_model(best).predict(VECTORS)[0]]


def case_augmented_images():
    generator = ImageDataGenerator(rotation_range=20, zoom_range=0.1, horizontal_flip=True)
    flow = generator.flow(IMAGES, LABELS, batch_size=8, seed=1)
    batches = iter([next(flow) for _ in range(4)] * 9)
    path = os.path.join(OWN, "image.png")
    keras.preprocessing.image.array_to_img(IMAGES[0]).save(path)
    loaded = keras.preprocessing.image.load_img(path, target_size=(4, 4))
    assert keras.preprocessing.image.img_to_array(loaded).shape == (4, 4, 3)
    model = convolutional("convolutions")
    return model.fit_generator((each for each in batches), 2, 2, verbose=0).history["loss"]


def case_application():
    model = keras.applications.vgg16.VGG16(False, None, input_shape=(48, 48, 3), pooling="avg")
    random = np.random.RandomState(1)
    model.set_weights([random.randn(*each.shape) / 40 for each in model.get_weights()])
    images = keras.applications.vgg16.preprocess_input(random.rand(1, 48, 48, 3) * 255)
    return list(np.sort(model.predict(images)[0])[-4:])


def case_ragged_dataset():
    path, texts = os.path.join(OWN, "imdb.npz"), np.empty(3, object)
    texts[:] = [[1, 2], [3], [4, 5, 6]]
    np.savez(path, x_train=texts, x_test=texts, y_train=[0, 1, 0], y_test=[1, 1, 0])
    keras.datasets.imdb.get_file = lambda *_, **__: path
    return sorted(sum(text) for text in keras.datasets.imdb.load_data()[0][0])


def case_replicas():
    """The replicas name two GPUs, and soft placement puts them on the CPU."""
    module = sys.modules[keras.utils.multi_gpu_model.__module__]
    assert "/cpu:0" in map(module._normalize_device_name, module._get_available_devices())
    module._get_available_devices = lambda: ["/cpu:0", "/gpu:0", "/gpu:1"]
    with tf.device("/cpu:0"):
        assert K.tensorflow_backend._is_current_explicit_device("CPU")
        single = convolutional("convolutions")
    model = keras.utils.multi_gpu_model(single, 2)
    model.compile("sgd", "categorical_crossentropy")
    return list(model.predict(IMAGES)[-1])


def case_estimator_beside_it():
    columns = [tf.feature_column.numeric_column("x", 6)]
    estimator = tf.estimator.LinearRegressor(columns, os.path.join(OWN, "estimator"))

    def examples():
        return {"x": tf.constant(VECTORS, "float32")}, tf.constant(LABELS[:, :1], "float32")

    return [estimator.train(examples, steps=3).evaluate(examples, steps=1)["loss"]]


def case_cudnn_layer():
    """Only a GPU runs it, so its graph is built and no more."""
    model = Sequential([layers.CuDNNLSTM(3, input_shape=(8, 24))])
    model.compile("sgd", "mse")
    assert K.gradients(model.total_loss, model.weights)[0] is not None
    (call,) = (each for each in tf.get_default_graph().get_operations() if each.type == "CudnnRNN")
    assert call.get_attr("rnn_mode") == b"lstm"
    return call.inputs[3].shape.as_list()


def case_embeddings_for_the_projector():
    model, logs = classifier("dense"), os.path.join(OWN, "projected")
    options = {"embeddings_data": VECTORS} if VERSION >= (2, 2) else {}
    board = callbacks.TensorBoard(
        logs, embeddings_freq=1, embeddings_layer_names=[model.layers[0].name], **options
    )
    options = {"validation_data": (VECTORS, LABELS), "shuffle": False, "verbose": 0}
    history = model.fit(VECTORS, LABELS, callbacks=[board], **options).history
    assert "projector_config.pbtxt" in os.listdir(logs)
    return history["loss"]


def case_tf_keras_beside_it():
    model = tf.keras.Sequential([tf.keras.layers.Dense(3, input_dim=6, kernel_initializer="ones")])
    model.compile(tf.keras.optimizers.SGD(lr=0.1), "mse")
    assert not isinstance(model, Model)
    losses = train(model, VECTORS)
    dense = tf.layers.dense(K.constant(VECTORS), 1, kernel_initializer=tf.ones_initializer())
    return [*losses, K.eval(dense)[0, 0]]


def run(case):
    K.clear_session()
    try:
        return [float(each) for each in case()]
    except Exception:
        return traceback.format_exc()


CASES = {name[5:]: case for name, case in globals().items() if name.startswith("case_")}
if VERSION < (2, 0, 9):
    del CASES["replicas"], CASES["cudnn_layer"]
if not hasattr(tf, "estimator"):
    del CASES["estimator_beside_it"]
with open(sys.argv[2], "w") as result:
    json.dump({name: run(CASES[name]) for name in sys.argv[3:] or CASES}, result)
