"""Prediction: a million rows from CSV to CSV, one row from Python, and one row in C."""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import DEMO, TFANN, keras_network, seconds, table, whole_process

import tfann

PEER = """
import sys; sys.modules["jax"] = None
import keras, pandas
rows = pandas.read_csv("rows.csv")
model = keras.models.load_model("model/model.keras")
rows["predict"] = model.predict(rows.to_numpy("float32"), batch_size=65536, verbose=0)
rows.to_csv("out.csv", index=False)
"""
TIMER = """
#include <stdio.h>
#include <time.h>
#include "demo.c"
int main(void) {
    double in[3] = {1, 2, 3}, out[1], sum = 0;
    clock_t start = clock();
    for (int i = 0; i < 1000000; i++) {
        in[i % 3] = i % 500 / 100.0;
        demo_predict(in, out);
        sum += out[0];
    }
    printf("C: %.2f us a row\\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    return sum != sum;
}
"""


def files(folder: Path) -> None:
    tfann.train(table(1600, 10), **DEMO, total_step=1000, model_save_path=folder / "model")
    text = table(1_000_000, 10, seed=1).drop(columns="y").to_csv(index=False)
    (folder / "rows.csv").write_text(text)
    command = [*TFANN, "predict", "rows.csv", "--model", "model", "--output", "out.csv"]
    ours, theirs = (
        whole_process(*c, folder=folder) for c in (command, [sys.executable, "-c", PEER])
    )
    print(
        "1M x 10: {:.1f} s and {:.0f} MB; pandas and Keras {:.1f} s and {:.0f} MB:".format(
            *ours, *theirs
        ),
        f"{theirs[0] / ours[0]:.1f}x",
    )
    with (folder / "rows.csv").open("a") as file:
        file.writelines([text.partition("\n")[2]] * 9)
    print("10M x 10: {:.1f} s and {:.0f} MB".format(*whole_process(*command, folder=folder)))


def one_row(folder: Path) -> None:
    frame = table(1600)
    model, peer = tfann.train(frame, **DEMO, total_step=1000), keras_network(3, [50])
    row = frame.iloc[:1, :3]
    theirs = seconds(lambda: peer.predict(row.to_numpy(), verbose=0), 30)
    for name, data in (
        ("DataFrame", row),
        ("dict", row.iloc[0].to_dict()),
        ("array", row.to_numpy()),
    ):
        ours = seconds(lambda data=data: model.predict(data), 300)
        print(f"one row as a {name}: {ours * 1e6:.0f} us, {theirs / ours:.0f}x Keras predict")
    model.export("c", folder / "demo.c")
    (folder / "timer.c").write_text(TIMER)
    subprocess.run("cc -O2 timer.c -o timer -lm && ./timer", shell=True, cwd=folder, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        files(Path(scratch))
        one_row(Path(scratch))
