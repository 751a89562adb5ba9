"""Each format's module. A module has `write(interface, path)` and `run(interface, path, values)`.

It may set IS_FLOAT32, HAS_STRINGS, FILLS_ALL, MOST_WEIGHTS, SHEETS and `description(interface)`.
"""

FORMATS = {
    "savedmodel": "savedmodel",
    "keras": "keras_file",
    "onnx": "onnx_file",
    "litert": "litert",
    "c": "c",
    "python": "python",
    "matlab": "matlab",
    "excel": "excel",
    "equation": "equation",
}
