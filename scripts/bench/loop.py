"""The training loop against the TF1 procedure and keras.fit, and the command line's start-up."""

import sys
import tempfile

from common import (
    DEMO,
    ROOT,
    TFANN,
    keras_network,
    keras_rate,
    standardised,
    table,
    tfann_rate,
    whole_process,
)
from tf1 import tf, tf1_rate


def per_step(name: str, widths: list[int], batch: int, steps: int, rate: float) -> None:
    frame = table(1600)
    x, y = standardised(frame)
    settings = DEMO | {"every_hidden_floor_num": widths, "learning_rate": rate, "device": "cpu"}
    ours = tfann_rate(frame, batch_size=batch, total_step=steps + 1000, **settings)
    peer_steps = steps // 5 // 200 * 200
    batches = (
        tf.data.Dataset.from_tensor_slices((x, y))
        .batch(batch, drop_remainder=True)
        .cache()
        .repeat()
    )
    peers = {
        "TF1": tf1_rate(x, y, widths, peer_steps, batch),
        "keras.fit": max(
            keras_rate(keras_network(3, widths), batches, peer_steps, xla=xla)
            for xla in (False, True)
        ),
    }
    print(
        f"{name}: {ours:,.0f} steps/s;", ", ".join(f"{ours / r:.2f}x {p}" for p, r in peers.items())
    )


def processes() -> None:
    with tempfile.TemporaryDirectory() as folder:
        config = ["--config", ROOT / "configs" / "demo.yaml", "--model", folder]
        ours = whole_process(*TFANN, "train", *config)[0]
        theirs = whole_process(
            sys.executable, ROOT / "scripts/bench/tf1.py", ROOT / "configs/train.csv", 200_000
        )[0]
        print(f"the demo as a process: {ours:.1f} s, TF1 {theirs:.1f} s: {theirs / ours:.1f}x")
        commands = {
            "--help": [*TFANN, "--help"],
            "predict": [*TFANN, "predict", *config, "--output", f"{folder}/out.csv"],
            "import": [
                sys.executable,
                "-c",
                "import sys; sys.modules['jax'] = None; import tensorflow",
            ],
        }
        best = {
            name: min(whole_process(*command)[0] for _ in range(3))
            for name, command in commands.items()
        }
        print(f"--help {best['--help']:.2f} s; predict {best['predict']:.2f} s, which is", end=" ")
        print(f"{best['predict'] / best['import']:.2f} of importing TensorFlow")


if __name__ == "__main__":
    per_step("demo", [50], 1600, 30_000, 1e-5)
    per_step("batch 32", [50], 32, 100_000, 1e-5)
    per_step("3x256", [256] * 3, 1600, 1000, 1e-6)
    processes()
