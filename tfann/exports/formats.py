"""Each format's module, which declares an `interface.Format` as FORMAT."""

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
    "html": "page",
}
