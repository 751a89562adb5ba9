"""The Python API. The command line is a thin layer on it."""

from tfann.api.calls import load, suggest, train, tune
from tfann.api.model import Model

__all__ = ["Model", "load", "suggest", "train", "tune"]
