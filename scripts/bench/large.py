"""Training on Parquet parts of 20 columns: time, memory, and rows per second against keras.fit.

[BATCH=256] large.py [MILLIONS ...]. One pass (at least 3,000 steps) of Adam on 2x64 ReLU. The peer
reads shuffled binary records that were written for it beforehand, and is not charged for that.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import TFANN, keras_network, keras_rate, standardised, table, whole_process

import tfann

BATCH, WIDTHS, PART = int(os.environ.get("BATCH", 256)), [64, 64], 200_000


def peer_rate(folder: Path, steps: int) -> float:
    import tensorflow as tf

    def decode(record):
        rows = tf.reshape(tf.io.decode_raw(record, tf.float32), (BATCH, 20))
        return rows[:, :-1], rows[:, -1:]

    records = tf.data.FixedLengthRecordDataset(str(folder / "records"), BATCH * 20 * 4)
    batches = records.repeat().shuffle(256).map(decode, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    steps = max(200, min(steps, 6000) // 200 * 200)
    return BATCH * max(
        keras_rate(keras_network(19, WIDTHS, "relu"), batches, steps, "adam", xla)
        for xla in (False, True)
    )


def run(rows: int, folder: Path) -> None:
    (folder / "parts").mkdir()
    for part in range(rows // PART):
        frame = table(PART, 19, part)
        frame.astype("float32").to_parquet(
            folder / "parts" / f"{part}.parquet", use_dictionary=False
        )
        with (folder / "records").open("ab") as file:
            file.write(np.hstack(standardised(frame))[: PART // BATCH * BATCH].tobytes())
    steps = max(rows // BATCH, 3000)
    settings = {"optimizer": "adam", "every_hidden_floor_num": WIDTHS, "activation": "relu"}
    settings |= {"batch_size": BATCH, "total_step": steps, "device": "cpu"}
    options = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    took, peak = whole_process(*TFANN, "train", "parts", "--model", "m", *options, folder=folder)
    model = tfann.load(folder / "m")
    history = model.fitted.history
    rate = BATCH * (history[-1, 0] - history[1, 0]) / (history[-1, 4] - history[1, 4])
    print(
        f"{rows:,} rows: {took:.0f} s, {peak:.0f} MB, R2 {model.outcome['train']['y']['r2']:.4f}; "
        f"training {rate:,.0f} rows/s, {rate / peer_rate(folder, steps):.2f}x keras.fit",
        flush=True,
    )


if __name__ == "__main__":
    for millions in map(float, sys.argv[1:] or (0.2, 2, 20)):
        with tempfile.TemporaryDirectory() as scratch:
            run(round(millions * 1e6), Path(scratch))
