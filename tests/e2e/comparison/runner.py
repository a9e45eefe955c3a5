"""Runs every program in one process, and writes what each gave as JSON.

    python -m comparison.runner save|restore CHECKPOINTS RESULTS [FAMILY ...]

1.15 saves each model's first state. Every release then trains from that state.
"""

import collections
import importlib
import json
import pkgutil
import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np
import tensorflow as tf

from . import programs
from .registry import PROGRAMS, Model

STEPS = 5
Run = collections.namedtuple("Run", "is_saving checkpoint scratch")


def train(model, run):
    if not isinstance(model, Model):
        model = Model(model)
    step = model.step
    if step is None:
        step = tf.train.GradientDescentOptimizer(0.05).minimize(model.loss)
    saver = tf.train.Saver()
    with tf.Session() as session:
        session.run([tf.local_variables_initializer(), tf.tables_initializer()])
        if run.is_saving:
            session.run(tf.global_variables_initializer())
            saver.save(session, str(run.checkpoint / "model"), write_meta_graph=False)
        saver.restore(session, str(run.checkpoint / "model"))
        losses = []
        for _ in range(STEPS):
            losses.append(session.run(model.loss))
            session.run(step)
        outputs = session.run(list(model.outputs))
    variables = [f"{each.op.name} {each.shape.as_list()}" for each in tf.global_variables()]
    return {"variables": variables, "losses": losses, "outputs": outputs}


def result_of(program, run):
    """A program builds a model for `train`, or takes the run and does that work itself."""
    with tf.Graph().as_default():
        if program.__code__.co_argcount:
            result = program(run)
        else:
            tf.set_random_seed(0)  # the same first state each time
            result = train(program(), run)
    return {
        "variables": sorted(result.get("variables", [])),
        "losses": [float(each) for each in result.get("losses", [])],
        "outputs": [np.ravel(each).astype(float).tolist() for each in result.get("outputs", [])],
    }


def main(mode, checkpoints, destination, *families):
    tf.logging.set_verbosity(tf.logging.ERROR)
    for module in pkgutil.iter_modules(programs.__path__):
        importlib.import_module(f"{programs.__name__}.{module.name}")
    results = {family: {} for family in families or PROGRAMS}
    for family in results:
        for program in PROGRAMS[family]:
            checkpoint = Path(checkpoints, family, program.__name__)
            checkpoint.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    result = result_of(program, Run(mode == "save", checkpoint, Path(scratch)))
                except Exception:  # fails its family's test, and lets the others run
                    result = {"error": traceback.format_exc()}
            results[family][program.__name__] = result
    Path(destination).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
