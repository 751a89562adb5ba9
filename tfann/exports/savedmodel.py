"""A TensorFlow SavedModel: one named float64 or string input for each column."""

from pathlib import Path
from typing import Any

import numpy as np

from tfann.exports.interface import Format, Interface
from tfann.exports.tensorflow_ops import named_outputs, on_cpu, signature, tf

MARK = Path("assets.extra", "tfann.txt")


def _table(codes: dict[str, float]) -> Any:
    values = tf.constant(list(codes.values()), tf.float64)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(list(codes), values), -1)


@on_cpu()
def write(interface: Interface, path: Path) -> None:
    schema, module = interface.schema, tf.Module()
    module.tables = {}
    for index, column in enumerate(schema.inputs):
        if column.levels:
            lookup = interface.lookup(column)
            module.tables[str(index)] = [_table(lookup.exact), _table(lookup.lower)]

    def codes(index: int, texts: Any) -> Any:
        exact, lower = module.tables[str(index)]
        texts = tf.strings.strip(texts)
        found = exact.lookup(texts)
        return tf.where(found < 0, lower.lookup(tf.strings.lower(texts, "utf-8")), found)

    def serve(columns: list[Any]) -> dict[str, Any]:
        numbers = [codes(i, c) if c.dtype == tf.string else c for i, c in enumerate(columns)]
        outputs = named_outputs(interface, numbers)
        if schema.classes:
            chances = tf.stack(list(outputs.values()), axis=1)
            likeliest = tf.gather(list(schema.classes), tf.argmax(chances, axis=1))
            outputs[interface.label_name] = tf.where(tf.math.is_nan(chances[:, 0]), "", likeliest)
        return outputs

    dtypes = [tf.string if column.levels else tf.float64 for column in schema.inputs]
    tf.saved_model.save(module, str(path), signature(interface, serve, dtypes))
    (path / MARK).parent.mkdir()
    (path / MARK).write_text("\n".join(interface.description(True)) + "\n", "utf-8")


@on_cpu()
def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    loaded = tf.saved_model.load(str(path))
    inputs = {name: tf.constant(cells) for name, cells in interface.named_columns(values).items()}
    outputs = loaded.signatures["serving_default"](**inputs)
    return np.column_stack([outputs[name] for name in interface.output_names])


FORMAT = Format(write, run, has_strings=True, mark=MARK)
