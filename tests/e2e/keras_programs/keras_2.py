"""Keras 2 as it was written for 2.8: `keras_2.py SAVED_FOLDER RESULT_FILE [CASE...]`.

The first run, on 2.8, fills the folder. Later ones start from its files.
"""

import json
import os
import sys
import tempfile
import traceback

import keras
import numpy as np
import tensorflow as tf
from keras.engine.base_layer import Layer
from keras.layers.advanced_activations import LeakyReLU
from keras.layers.convolutional import Conv2D, MaxPooling2D
from keras.layers.core import Dense, Flatten
from keras.layers.embeddings import Embedding
from keras.layers.merge import concatenate
from keras.layers.recurrent_v2 import GRU, LSTM
from keras.layers.wrappers import Bidirectional
from keras.optimizer_v2.gradient_descent import SGD
from keras.optimizers import adam_v2
from keras.preprocessing.sequence import pad_sequences
from keras.utils import np_utils
from tensorflow.keras import layers, optimizers

SAVED, OWN = sys.argv[1], tempfile.mkdtemp(dir=os.path.dirname(sys.argv[2]))
tf.keras.utils.set_random_seed(0)  # the same first weights each time
RANDOM = np.random.RandomState(0)
IMAGES, VECTORS = RANDOM.rand(16, 8, 8, 3), RANDOM.randn(16, 6).astype(np.float)
WORDS = pad_sequences([RANDOM.randint(1, 20, 2 + row % 4) for row in range(16)], 6)
LABELS = np_utils.to_categorical(np.arange(16) % 3, 3)


def restored(model, name):
    path = os.path.join(SAVED, name)
    if not tf.io.gfile.glob(path + "*"):
        model.save_weights(path)
    model.load_weights(path)
    return model


def train(model, inputs, optimizer=None, **options):
    if optimizer:
        model.compile(optimizer, "categorical_crossentropy")
    history = model.fit(inputs, LABELS, 8, 3, verbose=0, shuffle=False, **options).history
    return [*history["loss"], model.evaluate(inputs, LABELS, verbose=0)]


def classifier():
    inputs = keras.Input((6,))
    hidden = Dense(5, "tanh")(inputs)
    hidden = hidden + tf.reduce_sum(inputs, axis=1, keepdims=True)
    return restored(keras.Model(inputs, Dense(3, "softmax")(hidden)), "dense.weights.h5")


def with_each(*chosen):
    return [loss for each in chosen for loss in train(classifier(), VECTORS, each)]


def case_old_arguments():
    return with_each(
        optimizers.SGD(lr=0.1, momentum=0.9, decay=0.1),
        tf.keras.optimizers.Adam(lr=0.05, decay=0.1),
        tf.optimizers.RMSprop(lr=0.02, decay=0.1),
        SGD(lr=0.2),
        adam_v2.Adam(lr=0.02),
    )


def case_names_and_configurations():
    described = {"class_name": "RMSprop", "config": {"lr": 0.02, "momentum": 0.5}}
    chosen = ["adam", "rmsprop", "nadam", optimizers.deserialize(described)]
    assert all(isinstance(optimizers.get(each), optimizers.Optimizer) for each in chosen)
    return with_each(*chosen)


def case_own_optimizer():
    class Signs(optimizers.Optimizer):
        def __init__(self):
            super().__init__("Signs")
            self._set_hyper("learning_rate", 0.01)

        def _resource_apply_dense(self, gradient, variable):
            return variable.assign_sub(self._get_hyper("learning_rate") * tf.sign(gradient))

    return with_each(Signs())


def case_convolutions():
    images = keras.Input((8, 8, 3))
    left = LeakyReLU()(layers.BatchNormalization()(Conv2D(4, 3, use_bias=False)(images)))
    joined = Flatten()(MaxPooling2D()(concatenate([left, layers.Conv2D(2, 3)(images)])))
    model = restored(keras.Model(images, Dense(3, "softmax")(joined)), "convolutions.ckpt")
    schedule = keras.callbacks.LearningRateScheduler(lambda epoch: 0.02 / (1 + epoch))
    return train(model, IMAGES, optimizers.SGD(), callbacks=[schedule])


def case_recurrent():
    stack = [Embedding(20, 4, input_length=6), Bidirectional(LSTM(3, return_sequences=True))]
    model = keras.Sequential([*stack, GRU(3), Dense(3, "softmax")])
    return train(restored(model, "recurrent.h5"), WORDS, optimizers.Adam(0.01))


def case_own_loop():
    model, optimizer, losses = classifier(), optimizers.Adam(lr=0.05), []
    assert isinstance(model, Layer)
    checkpoint, path = tf.train.Checkpoint(model=model, step=optimizer), os.path.join(SAVED, "loop")

    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.losses.categorical_crossentropy(LABELS, model(VECTORS)))
        optimizer.minimize(loss, model.weights, tape=tape)
        losses.append(loss)

    if not os.path.exists(path + ".index"):
        step()
        checkpoint.write(path)
    checkpoint.read(path)
    for _ in range(3):
        step()
    return losses[-3:]


def resumed(name):
    path, own = os.path.join(SAVED, name), os.path.join(OWN, name)
    if not os.path.exists(path):
        first = classifier()
        train(first, VECTORS, optimizers.Adam(lr=0.05))
        first.save(path)
    model = keras.models.load_model(path)
    losses = train(model, VECTORS, callbacks=[keras.callbacks.ModelCheckpoint(own)])
    model.save(own)
    return losses + train(keras.models.load_model(own), VECTORS)


def case_saved_folder():
    return resumed("folder")


def case_saved_files():
    return resumed("whole.h5") + resumed("whole.keras")


def run(case):
    keras.backend.clear_session()
    try:
        return [float(each) for each in case()]
    except Exception:
        return traceback.format_exc()


CASES = {name[5:]: case for name, case in globals().items() if name.startswith("case_")}
with open(sys.argv[2], "w") as result:
    json.dump({name: run(CASES[name]) for name in sys.argv[3:] or CASES}, result)
