"""The TF1 procedure: a graph, one Session.run with feed_dict a step, a checkpoint every 1,000.

As a program: tf1.py TABLE STEPS trains the demo's network.
"""

import itertools
import os
import sys
import tempfile
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf


def tf1_rate(x: np.ndarray, y: np.ndarray, widths: list[int], steps: int, batch: int) -> float:
    """Steps per second, once the graph is built."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), tempfile.TemporaryDirectory() as folder:
        inputs, truth = (v1.placeholder(tf.float32, (None, a.shape[1])) for a in (x, y))
        h, penalty = inputs, 0.0
        for depth, shape in enumerate(itertools.pairwise([x.shape[1], *widths, 1])):
            kernel = v1.Variable(tf.random.normal(shape, stddev=1 if len(widths) == 1 else 0.05))
            h = h @ kernel + v1.Variable(tf.random.normal(shape[1:]))
            h, penalty = (
                tf.tanh(h) if depth < len(widths) else h,
                penalty + tf.reduce_sum(abs(kernel)),
            )
        loss = tf.reduce_sum((h - truth) ** 2) + 1e-4 * penalty
        update = v1.train.GradientDescentOptimizer(1e-5 / len(widths) ** 3).minimize(loss)
        saver = v1.train.Saver()
        with v1.Session() as session:
            session.run(v1.global_variables_initializer())
            session.run(update, {inputs: x[:batch], truth: y[:batch]})
            start = time.perf_counter()
            for step in range(1, steps + 1):
                first = step * batch % len(x)
                feed = {inputs: x[first : first + batch], truth: y[first : first + batch]}
                session.run(update, feed)
                if step % 1000 == 0:
                    session.run(loss, feed)
                    saver.save(session, f"{folder}/model")
            return steps / (time.perf_counter() - start)


if __name__ == "__main__":
    rows = np.loadtxt(sys.argv[1], np.float32, delimiter=",", skiprows=1)
    tf1_rate(rows[:, :-1].copy(), rows[:, -1:].copy(), [50], int(sys.argv[2]), len(rows))
