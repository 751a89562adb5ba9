"""Fitted layers as Keras layers."""

from collections.abc import Sequence

from tfann.keras_io.startup import keras
from tfann.network import Layer


def sequential(name: str, layers: Sequence[Layer]) -> keras.Sequential:
    dense = [
        keras.layers.Dense(len(layer.bias), layer.activation, kernel_initializer="zeros")
        for layer in layers
    ]
    model = keras.Sequential([keras.Input((len(layers[0].kernel),)), *dense], name=name)
    model.set_weights([array for layer in layers for array in (layer.kernel, layer.bias)])
    return model
